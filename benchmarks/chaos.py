"""Random faults over a stream of jobs, on the Compose stack. It needs what tests/cluster needs."""

import random
import sys
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from benchmarks.common import parser, print_table
from tests.cluster import evidence, faults
from tests.cluster.stack import APIS, HOSTS, RUNNERS, WORKERS, Stack, compose_stack, obstacle
from tests.services import FINAL, eventually, table

LABELS = 8
SPECS = [
    {"params": {"generations": 20, "population": 400}},
    {"params": {"search": "paper", "generations": 100}, "fitness_shards": 2},
    {"method": "mo-svm"},
]
QUICK_SPECS = SPECS[:1]
QUICK_FAULTS = 4

# What is done to what, and the longest that it lasts in seconds. A lease lasts 15.
KINDS = {
    ("kill", "trainer or shard"): 0,
    ("kill", "runner process"): 0,
    ("pause", "runner process"): 30,
    ("down", "worker node"): 10,
    ("down", "Ray head"): 10,
    ("down", "API"): 10,
    ("down", "database"): 30,
    ("down", "storage"): 30,
    ("cut", "worker node"): 30,
    ("cut", "runner host"): 30,
    ("cut", "database"): 30,
    ("cut", "storage"): 30,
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
    pick: int  # which of several hosts or processes
    jobs: list[int]  # submitted before it, each as a choice among the specs
    after_labels: int  # of the first of these jobs


@dataclass
class Report:
    jobs: int = 0
    lost: list[str] = field(default_factory=list)
    corrupt: list[str] = field(default_factory=list)
    different: list[str] = field(default_factory=list)
    in_flight: int = 0  # faults that met an unfinished job


def plan(seed: int, count: int) -> list[Fault]:
    """Kinds are drawn without replacement, so that each comes about equally often."""
    rng = random.Random(seed)
    kinds = [kind for _ in range(count) for kind in rng.sample(list(KINDS), len(KINDS))]
    return [
        Fault(
            *kind,
            seconds=rng.uniform(0, KINDS[kind]),
            pick=rng.randrange(60),
            jobs=[rng.randrange(60) for _ in range(rng.choice([1, 1, 2]))],
            after_labels=rng.randrange(LABELS // 2),
        )
        for kind in kinds[:count]
    ]


def inflict(stack: Stack, fault: Fault, job: str) -> AbstractContextManager[None]:
    """A runner's fault strikes the one that holds `job`."""
    hosts = TARGETS.get(fault.target) or [stack.holder(job) or RUNNERS[0]]
    host = hosts[fault.pick % len(hosts)]
    if fault.action in ("down", "cut"):
        return (faults.down if fault.action == "down" else faults.cut_off)(stack, host)
    if fault.target == "runner process":
        victims = eventually(lambda: faults.runner_process(stack, host))
    else:
        workers = eventually(lambda: faults.worker_processes(stack, *WORKERS))
        victims = [workers[fault.pick % len(workers)]]
    if fault.action == "pause":
        return faults.paused(victims)
    faults.kill(victims)
    return nullcontext()


def run(stack: Stack, planned: list[Fault], specs: list[dict[str, Any]]) -> Report:
    """No fault waits for the stack to recover from the last one, only for a job to be running."""
    train, test = (stack.api.dataset(table(labels=LABELS, seed=seed)) for seed in (0, 1))
    specs = [spec | {"dataset": train, "test_dataset": test} for spec in specs]
    undisturbed = [evidence.model_of(stack.api, stack.api.train(**spec)["id"]) for spec in specs]
    report, expected = Report(), {}
    for number, fault in enumerate(planned, 1):
        jobs = []
        for choice in fault.jobs:
            key = {"Idempotency-Key": f"{train}-{len(expected)}"}
            spec = specs[choice % len(specs)]
            jobs.append(stack.ask("POST", "/v1/jobs", json=spec, headers=key)["id"])
            expected[jobs[-1]] = undisturbed[choice % len(specs)]
        met = stack.wait_for(jobs[0], fault.after_labels)["state"] not in FINAL
        print(f"{number}: {fault.action} {fault.target}, {fault.seconds:.0f} s", file=sys.stderr)
        with inflict(stack, fault, jobs[0]):
            time.sleep(fault.seconds)
        report.in_flight += met
    judge(stack, expected, report)
    made = stack.query("SELECT id FROM jobs WHERE dataset = %s", train)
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


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seed", type=int, default=0)
    arguments = options.parse_args()
    if reason := obstacle():
        sys.exit(f"Cannot run: {reason}.")
    count, specs = (QUICK_FAULTS, QUICK_SPECS) if arguments.quick else (50, SPECS)
    with compose_stack() as stack:
        stack.start(*HOSTS)
        stack.wait_until_ready()
        report = run(stack, plan(arguments.seed, count), specs)
    harm = [report.lost, report.corrupt, report.different]
    print_table(
        f"Chaos, seed {arguments.seed}",
        ["faults", "during a job", "jobs", "lost", "corrupt artifacts", "different models"],
        [[count, report.in_flight, report.jobs, *map(len, harm)]],
    )
    sys.exit("\n".join(line for lines in harm for line in lines) or None)


if __name__ == "__main__":
    main()
