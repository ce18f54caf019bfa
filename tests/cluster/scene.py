"""One job that is run again and again on a stack, to be disturbed in a new way each time."""

from contextlib import contextmanager

from tests.cluster import evidence, faults
from tests.cluster.hooks.sitecustomize import SLOW_SEED
from tests.cluster.stack import HOSTS, RUNNERS, WORKERS
from tests.services import eventually, ok, table

LABELS = 12
QUICK = {"views": ["linear"]}
ENDLESS = QUICK | {"generations": 100_000, "population": 1000}


class Scene:
    def __init__(self, stack):
        self.stack = stack
        self.api = stack.api
        self.dataset = self.api.dataset(table(labels=LABELS))
        test = self.api.dataset(table(labels=LABELS, seed=1))
        self._spec = {"test_dataset": test, "params": QUICK, "seed": SLOW_SEED, "fitness_shards": 1}
        self._undisturbed = evidence.model_of(self.api, self.succeeded(self.submit()))

    def submit(self, runner=RUNNERS[0], **spec):
        """A job that `runner` has claimed, since the other one looked away for a moment."""
        (other,) = set(RUNNERS) - {runner}
        with faults.paused(faults.runner_process(self.stack, other)):
            job = self.api.submit(self.dataset, **self._spec | spec)
            self.stack.wait_for(job, labels=0)
        return job

    @contextmanager
    def endless_job(self):
        job = self.submit(params=ENDLESS, seed=0)
        try:
            yield job
        finally:
            ok(self.api.http.post(f"/v1/jobs/{job}/cancel"))

    def warm_up(self):
        """Bring every host back, and have the first runner hold a worker on each worker node."""
        self.stack.start(*HOSTS)
        self.stack.wait_until_ready()

        def holds_all():
            self.succeeded(self.submit(labels=["y0", "y1"], test_dataset=None))
            return self.workers_of(RUNNERS[0]) == len(WORKERS)

        eventually(holds_all, pause=3)

    def is_busy(self, node):
        return any(p.cpu_percent(0.1) > 5 for p in faults.worker_processes(self.stack, node))

    def workers_of(self, runner):
        latest = "SELECT workers FROM runners WHERE name LIKE %s ORDER BY alive_until DESC"
        return self.stack.query(latest, f"{runner}-%")[0][0]

    def succeeded(self, job):
        ended = self.stack.wait_for(job)
        assert ended["state"] == "succeeded", ended["error"]
        return job

    @contextmanager
    def job_in_progress(self, **spec):
        """After the block, the job must end as if nothing had happened."""
        self.warm_up()
        self.stack.traces("trained", emptied=True)
        job = self.submit(**spec)
        self.stack.wait_for(job, labels=2)
        finished = [
            label["name"] for label in self.api.labels(job) if label["state"] == "succeeded"
        ]
        assert 0 < len(finished) < LABELS
        yield job
        self.succeeded(job)
        self.api.wait_until_ready()
        assert evidence.model_of(self.api, job) == self._undisturbed
        assert not evidence.corrupt_artifacts(self.api, job)
        trained = evidence.times_trained(self.stack)
        assert {name: trained[name] for name in finished} == dict.fromkeys(finished, 1)
