"""The Compose stack on nine hosts. One module, so that it starts once and ends with these tests."""

import itertools
import json
import subprocess
import time

import httpx
import pytest
from botocore import UNSIGNED
from botocore.exceptions import ClientError
from threadpoolctl import threadpool_limits

from benchmarks import chaos, out_of_core
from labelfront.dataset.store import MemoryStore
from labelfront.dataset.stored import StoredDataset
from labelfront.learners.base import LocalShards
from labelfront.learners.choose import make_learner
from labelfront.learners.result import train_label
from labelfront.spec import JobSpec
from labelfront.stages.local import in_memory
from labelfront.stages.parts import record_of
from labelfront.stages.read import ingest
from tests.cluster import faults
from tests.cluster.scene import LABELS, QUICK, Scene
from tests.cluster.stack import BUCKET, HOSTS, RUNNERS, WORKERS, compose_stack, obstacle
from tests.services import eventually, table

OUTAGE_SECONDS = 30


@pytest.fixture(scope="module")
def whole_stack():
    if reason := obstacle():
        pytest.skip(reason)
    with compose_stack() as stack:
        stack.start(*set(HOSTS) - {WORKERS[1]})
        stack.wait_until_ready()
        yield stack


@pytest.fixture
def stack(whole_stack):
    """Prints what the hosts logged during the test, which pytest shows if it fails."""
    hosts = whole_stack.hosts.values()
    before = {host: len(host.output()) for host in hosts}
    yield whole_stack
    for host in hosts:
        print(f"--- {host.name}\n{host.output()[before[host] :][-6000:]}")


@pytest.fixture(scope="module")
def undisturbed(whole_stack):
    return Scene(whole_stack)


@pytest.fixture
def scene(stack, undisturbed):
    return undisturbed


def demands(stack):
    """The part of the autoscaler's status that lists what the runners have asked for."""
    status = stack.hosts["ray-head"].run("ray", "status")
    return status.partition("From request_resources:")[2].partition("Pending Demands:")[0]


def test_the_autoscaler_sees_waiting_labels_and_a_node_that_joins_gets_work(stack, scene):
    stack.stop(WORKERS[1])
    with scene.endless_job():
        eventually(lambda: f"{{'CPU': 1}}: {LABELS} " in demands(stack), pause=4)
        stack.start(WORKERS[1])
        eventually(lambda: scene.workers_of(RUNNERS[0]) == 2, pause=1)
        eventually(lambda: all(scene.is_busy(node) for node in WORKERS))
    eventually(lambda: "CPU" not in demands(stack), pause=2)


def test_hosts_share_no_folder_and_have_no_route_out(stack):
    stack.hosts["runner-1"].run("touch", "/tmp/mark", "/dev/shm/mark")
    for host in (stack.hosts[name] for name in HOSTS if stack.hosts[name].running):
        marks = host.run("find", "/tmp", "/dev/shm", "-maxdepth", "3", "-name", "mark").split()
        assert len(marks) == (2 if host.name == "runner-1" else 0)
        assert [line.split()[0] for line in host.run("ip", "route").splitlines()] == [
            "10.77.0.0/24"
        ]


def test_the_api_ray_and_s3_refuse_strangers(stack):
    assert httpx.get(f"{stack.api.url}/v1/jobs", trust_env=False).status_code == 401
    for client in (stack.s3_client("wrong"), stack.s3_client("", signature_version=UNSIGNED)):
        with pytest.raises(ClientError, match=r"AccessDenied|SignatureDoesNotMatch"):
            client.list_objects_v2(Bucket=BUCKET)
    ask = ["ray", "health-check", "--address=ray-head:6379"]
    stack.hosts["runner-1"].run(*ask)
    with pytest.raises(subprocess.CalledProcessError):
        stack.hosts["runner-1"].run("env", "RAY_AUTH_TOKEN=wrong", *ask)


def test_the_health_check_the_metrics_and_the_logs(stack, scene):
    stack.hosts["api-1"].run(*stack.services["api"]["healthcheck"]["test"][1:])
    job = scene.succeeded(scene.submit(seed=0))
    assert "labelfront_runners 2.0" in stack.apis["api-2"].http.get("/metrics").text
    lines = [line for line in stack.hosts["runner-1"].output().splitlines() if job in line]
    assert {json.loads(line)["job_id"] for line in lines} == {job}
    for host in stack.hosts.values():
        secrets = (stack.variables[name] for name in stack.variables if name != "WORKER_CPUS")
        assert not any(secret in host.output() for secret in secrets), host.name


@pytest.mark.parametrize("runner", RUNNERS, ids=["on the same runner", "on another runner"])
def test_a_small_job_is_not_stuck_behind_a_huge_one(stack, scene, runner):
    scene.warm_up()
    with scene.endless_job() as huge:
        eventually(lambda: all(scene.is_busy(node) for node in WORKERS))
        small = scene.succeeded(scene.submit(runner, seed=0))
        assert (stack.holder(huge), stack.holder(small)) == (RUNNERS[0], runner)
        assert scene.api.job(huge)["progress"]["labels_done"] == 0


@pytest.mark.parametrize("part", ["trainer", "shard"])
def test_a_worker_is_killed(stack, scene, part):
    with scene.job_in_progress(fitness_shards=2) as job:
        # Only the trainer has run a task since the trace was emptied.
        traces = stack.traces("tasks", emptied=True)
        (host,) = eventually(lambda: [name for name in WORKERS if traces[name].read_text()])
        (trainer,) = faults.worker_processes(stack, host)
        (shard,) = set(faults.worker_processes(stack, *WORKERS)) - {trainer}
        faults.kill([shard if part == "shard" else trainer])
    assert logged(stack, job, "a task failed")


def test_a_worker_node_is_killed(stack, scene):
    with scene.job_in_progress() as job, faults.down(stack, WORKERS[0]):
        scene.succeeded(job)
    assert logged(stack, job, "a task failed")


def test_a_worker_node_is_cut_off(stack, scene):
    with scene.job_in_progress() as job, faults.cut_off(stack, WORKERS[1]):
        scene.succeeded(job)
    assert logged(stack, job, "a task failed")


def test_the_ray_head_is_killed(stack, scene):
    with scene.job_in_progress():
        starts = {name: stack.hosts[name].starts for name in (*RUNNERS, *WORKERS)}
        # Workers go on without a head. Held still, they cannot finish before its loss is felt.
        with faults.paused(faults.worker_processes(stack, *WORKERS)):
            stack.hosts["ray-head"].kill()
            eventually(lambda: all(stack.hosts[name].starts > starts[name] for name in starts))


def test_the_runner_is_killed(stack, scene):
    with scene.job_in_progress() as job:
        faults.kill(faults.runner_process(stack, RUNNERS[0]))
    assert logged(stack, job, "started") == 2


def test_a_runner_whose_node_is_given_up_makes_way(stack, scene):
    host = stack.hosts[RUNNERS[0]]
    with scene.job_in_progress():
        starts = host.starts
        with faults.paused(host.find("raylet/raylet")):
            eventually(lambda: "has given up this runner's node" in host.output())
        eventually(lambda: host.starts > starts)


def test_an_api_is_killed(stack, scene):
    with scene.job_in_progress() as job, faults.down(stack, "api-1"):
        assert stack.apis["api-2"].wait(job)["state"] == "succeeded"


def test_the_database_is_away(stack, scene):
    with scene.job_in_progress() as job, faults.down(stack, "postgres"):
        answer = stack.api.http.get(f"/v1/jobs/{job}")
        assert (answer.status_code, answer.json()["code"]) == (503, "database_unavailable")
        time.sleep(OUTAGE_SECONDS)


def test_the_storage_is_away(stack, scene):
    with scene.job_in_progress() as job, faults.down(stack, "s3"):
        time.sleep(OUTAGE_SECONDS)
        assert stack.api.job(job)["state"] == "running"


WATCH_WRITES = """
CREATE TABLE writes (number serial, job text, host text);
CREATE FUNCTION note_write() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN
    INSERT INTO writes (job, host) VALUES (to_jsonb(NEW) ->> TG_ARGV[0], host(inet_client_addr()));
    RETURN NULL;
END';
CREATE TRIGGER note AFTER UPDATE ON jobs FOR EACH ROW EXECUTE FUNCTION note_write('id');
CREATE TRIGGER note AFTER INSERT ON label_runs FOR EACH ROW EXECUTE FUNCTION note_write('job');
CREATE TRIGGER note AFTER INSERT ON events FOR EACH ROW EXECUTE FUNCTION note_write('job');
"""


def test_a_runner_paused_past_its_lease_can_no_longer_write(stack, scene):
    stale, heir = RUNNERS
    stack.query(WATCH_WRITES)
    with scene.job_in_progress() as job, faults.paused(faults.runner_process(stack, stale)):
        # It wakes with finished labels in hand, while the job is still running.
        eventually(lambda: stack.holder(job) == heir, pause=0.5)
    assert logged(stack, job, "stopped")
    writers = stack.query("SELECT host FROM writes WHERE job = %s ORDER BY number", job)
    turns = [host for (host,), _ in itertools.groupby(writers)]
    assert turns[-2:] == [stack.network.addresses[name] for name in (stale, heir)]
    assert turns.count(turns[-1]) == 1


def test_deleting_a_job_and_its_dataset_frees_s3(stack):
    before = stack.objects()
    dataset = stack.api.dataset(table(seed=2))
    job = stack.api.train(dataset, params=QUICK)["id"]
    assert all(any(id in key for key in stack.objects()) for id in (dataset, job))
    for path in (f"/v1/jobs/{job}", f"/v1/datasets/{dataset}"):
        stack.apis["api-2"].http.delete(path).raise_for_status()
    assert stack.objects() == before


def test_data_that_lies_spread_over_the_nodes_gives_the_in_memory_model(stack, tmp_path):
    out_of_core.write_rows(tmp_path / "rows", 3 * out_of_core.GROUP_ROWS, seed=0)
    job = stack.api.train(
        stack.api.dataset((tmp_path / "rows").read_bytes()), labels=["y0"], params=QUICK
    )

    folder = MemoryStore()
    info = ingest([tmp_path / "rows"], folder, labels="y*")
    assert len(info.block_rows) > 2
    learner = make_learner(JobSpec(dataset="any", params=QUICK).params, info)
    with threadpool_limits(1):
        preparation, data = in_memory(StoredDataset(folder), learner)
        result = train_label(learner, data, preparation.label("y0"), LocalShards(data))
    (part,) = stack.objects(f"state/parts/{job['id']}/")
    assert stack.s3.get_object(Bucket=BUCKET, Key=part)["Body"].read() == record_of(result)


def test_a_short_chaos_run(stack):
    stack.start(*HOSTS)
    stack.wait_until_ready()
    report = chaos.run(stack, chaos.plan(seed=0, count=chaos.QUICK_FAULTS), chaos.QUICK_SPECS)
    assert (report.jobs, report.stages["none"]) == (chaos.QUICK_FAULTS, 0)
    assert (report.lost, report.corrupt, report.different) == ([], [], [])


def logged(stack, job, message):
    lines = (line for name in RUNNERS for line in stack.hosts[name].output().splitlines())
    return sum(job in line and f'"{message}"' in line for line in lines)
