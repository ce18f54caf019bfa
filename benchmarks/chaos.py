"""Random faults in every stage of a stream of jobs, on the Compose stack.

It needs what tests/cluster needs.
"""

import fnmatch
import itertools
import math
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import products
from benchmarks.common import parser, print_table
from tests.cluster import evidence, faults
from tests.cluster.stack import APIS, HOSTS, RUNNERS, WORKERS, Stack, compose_stack, obstacle
from tests.services import FINAL, eventually, table

LABELS = 3
DATA = table(rows=600, labels=LABELS)  # more than the stack's APIs read themselves
# With this seed, the stack's hooks make partitions and nodes so small that the rows do not fit.
MANY_LABELS_SEED = 8
SPECS = [
    {"params": {"views": ["linear", "additive"]}},
    {"params": {"search": "paper", "generations": 20}, "fitness_shards": 2},
    {"method": "mo-svm", "params": {"generations": 5}},
    {"seed": MANY_LABELS_SEED},
]
QUICK_SPECS = SPECS[:1]
QUICK_FAULTS = 5
# The module of the task that a fault waits for.
STAGES = {
    "read": "read",
    "prepare": "features",
    "train": "train",
    "decide": "decide",
    "score": "score",
    "publish": "publish",
}

# What is done to what, and the longest that it lasts in seconds. A lease lasts 15.
BRIEF_KINDS = {
    ("kill", "trainer or shard"): 0,
    ("damage", "block"): 0,
    ("damage", "preparation"): 0,
    ("damage", "part"): 0,
    ("pause", "runner process"): 30,
    ("down", "database"): 30,
    ("cut", "worker node"): 30,
    ("cut", "runner host"): 30,
    ("cut", "database"): 30,
    ("cut", "storage"): 30,
}
# These restart whole hosts, and come half as often.
GRAVE_KINDS = {
    ("kill", "runner process"): 0,
    ("down", "worker node"): 10,
    ("down", "Ray head"): 10,
    ("down", "API"): 10,
    ("down", "storage"): 30,
}
# The first stage in which a file that is to be damaged exists, and the pattern of its name.
FILES = {
    "block": ("prepare", "*/block-*"),
    "preparation": ("train", "*/prepared/*"),
    "part": ("publish", "*"),
}
TARGETS = {
    "worker node": WORKERS,
    "Ray head": ["ray-head"],
    "API": APIS,
    "database": ["postgres"],
    "storage": ["s3"],
}


@dataclass(frozen=True)
class Fault:
    action: str
    target: str
    seconds: float
    pick: int  # which of several hosts, processes or files
    stage: str
    spec: int


@dataclass
class Report:
    jobs: int = 0
    lost: list[str] = field(default_factory=list)
    corrupt: list[str] = field(default_factory=list)
    different: list[str] = field(default_factory=list)
    stages: Counter[str] = field(default_factory=Counter)  # faults that met a task of this stage


class Files(NamedTuple):
    train: bytes
    test: bytes
    labels: str


def files_of(spec: dict[str, Any]) -> Files:
    if spec.get("seed") != MANY_LABELS_SEED:
        return Files(DATA, table(labels=LABELS, seed=1), "y*")
    with tempfile.TemporaryDirectory() as folder:
        train, test = products.write(Path(folder), products.Shape(2400, 3000, 2100, 24, 2, 100))
        return Files(train.read_bytes(), test.read_bytes(), "")


def plan(seed: int, count: int) -> list[Fault]:
    """Kinds are drawn without replacement. Most faults are short, and a fifth outlast a lease."""
    rng, longest = random.Random(seed), BRIEF_KINDS | GRAVE_KINDS
    deck = [*BRIEF_KINDS, *BRIEF_KINDS, *GRAVE_KINDS]
    kinds = [kind for _ in range(count) for kind in rng.sample(deck, len(deck))]
    stages = itertools.cycle(STAGES)
    return [
        Fault(
            *kind,
            seconds=longest[kind] * rng.random() ** 3,
            pick=rng.randrange(60),
            stage=FILES[kind[1]][0] if kind[1] in FILES else next(stages),
            spec=rng.randrange(60),
        )
        for kind in kinds[:count]
    ]


def inflict(stack: Stack, fault: Fault, dataset: str, job: str) -> AbstractContextManager[None]:
    """A runner's fault strikes the one that holds the job, or its dataset."""
    if fault.action == "damage":
        _, pattern = FILES[fault.target]
        owner = f"parts/{job}" if fault.target == "part" else f"datasets/{dataset}"
        keys = eventually(lambda: fnmatch.filter(stack.objects(f"state/{owner}/"), pattern))
        faults.damage(stack, keys[fault.pick % len(keys)])
        return nullcontext()
    hosts = TARGETS.get(fault.target) or [stack.holder(job) or stack.holder(dataset) or RUNNERS[0]]
    host = hosts[fault.pick % len(hosts)]
    if fault.action in ("down", "cut"):
        return (faults.down if fault.action == "down" else faults.cut_off)(stack, host)
    if fault.target == "runner process":
        victims = eventually(lambda: faults.runner_process(stack, host))
    else:
        workers = eventually(lambda: faults.worker_processes(stack, *WORKERS))
        victims = faults.busy(workers)[:1] or [workers[fault.pick % len(workers)]]
    if fault.action == "pause":
        return faults.paused(victims)
    faults.kill(victims)
    return nullcontext()


def reached(stack: Stack, stage: str, job: str) -> bool:
    """Wait until a worker begins a task of the stage. False if the job ends first."""
    traces = stack.traces("tasks").values()
    for turn in itertools.count(1):
        if any(STAGES[stage] in trace.read_text().split() for trace in traces):
            return True
        if turn % 100 == 0 and stack.ask("GET", f"/v1/jobs/{job}")["state"] in FINAL:
            break
        time.sleep(0.02)
    return False


def run(
    stack: Stack, planned: list[Fault], specs: list[dict[str, Any]], minutes: float = math.inf
) -> Report:
    """Each fault has a new dataset and job. It waits for their stage, and for no recovery."""
    deadline, files = time.time() + 60 * minutes, list(map(files_of, specs))
    tests = [stack.api.dataset(each.test, labels=each.labels) for each in files]
    specs = [spec | {"test_dataset": test} for spec, test in zip(specs, tests, strict=True)]
    calm = [
        stack.api.train(stack.api.dataset(each.train, labels=each.labels), **spec)["id"]
        for each, spec in zip(files, specs, strict=True)
    ]
    undisturbed = [evidence.model_of(stack.api, job) for job in calm]
    report, expected = Report(), {}
    for number, fault in enumerate(planned, 1):
        if time.time() > deadline:
            break
        post = {"method": "POST", "headers": {"Idempotency-Key": f"{tests[0]}-{number}"}}
        train, _, labels = files[fault.spec % len(specs)]
        upload = {"files": {"file": ("data", train)}, "data": {"labels": labels}}
        stack.traces("tasks", emptied=True)
        dataset = stack.ask(path="/v1/datasets", **post, **upload)["id"]
        spec = specs[fault.spec % len(specs)] | {"dataset": dataset}
        job = stack.ask(path="/v1/jobs", json=spec, **post)["id"]
        expected[job] = undisturbed[fault.spec % len(specs)]
        report.stages[fault.stage if reached(stack, fault.stage, job) else "none"] += 1
        print(f"{number}: {fault} {job}", file=sys.stderr)
        with inflict(stack, fault, dataset, job):
            time.sleep(fault.seconds)
    judge(stack, expected, report)
    made = stack.query("SELECT id FROM jobs WHERE test_dataset = ANY(%s)", tests)
    assert len(made) == len(specs) + len(expected), "a repeated request made a second job"
    return report


def judge(stack: Stack, expected: dict[str, Any], report: Report) -> None:
    ended = {job: stack.wait_for(job) for job in expected}
    stack.wait_until_ready()
    report.jobs = len(expected)
    for job, model in expected.items():
        if ended[job]["state"] != "succeeded":
            report.lost.append(f"{job}: {ended[job]['error']}")
        elif corrupt := evidence.corrupt_artifacts(stack.api, job):
            report.corrupt += [f"{job}/{name}" for name in corrupt]
        elif evidence.model_of(stack.api, job) != model:
            report.different.append(job)


def keep_logs(stack: Stack) -> None:
    folder = Path(tempfile.mkdtemp(prefix="chaos-logs-"))
    for name, host in stack.hosts.items():
        (folder / f"{name}.log").write_text(host.output())
    print(f"The hosts' logs are in {folder}.", file=sys.stderr)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seed", type=int, default=0)
    options.add_argument("--faults", type=int, default=500)
    options.add_argument("--minutes", type=float, default=math.inf, help="then no more faults")
    given = options.parse_args()
    if reason := obstacle():
        sys.exit(f"Cannot run: {reason}.")
    count, specs = (QUICK_FAULTS, QUICK_SPECS) if given.quick else (given.faults, SPECS)
    with compose_stack() as stack:
        stack.start(*HOSTS)
        stack.wait_until_ready()
        try:
            report = run(stack, plan(given.seed, count), specs, given.minutes)
        finally:
            keep_logs(stack)
    harm, stages = [report.lost, report.corrupt, report.different], [*STAGES, "none"]
    print_table(
        f"Chaos, seed {given.seed}",
        ["faults and jobs", *stages, "lost", "corrupt artifacts", "different models"],
        [[report.jobs, *(report.stages[stage] for stage in stages), *map(len, harm)]],
    )
    sys.exit("\n".join(line for lines in harm for line in lines) or None)


if __name__ == "__main__":
    main()
