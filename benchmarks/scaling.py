"""What a second worker and a second fitness shard gain, and whether `auto` picks the better.

Times are whole jobs of the paper's search on a running service, from submission to `succeeded`.
Each is the least of several runs, since other tenants of a machine only ever add time. Run it on
two or more idle cores.
"""

from statistics import mean
from typing import Any

from benchmarks.common import (
    data_folder,
    job_seconds,
    mulan_files,
    parser,
    print_table,
    running_service,
)
from labelfront.client import Client

SHARDS = (1, 2, "auto")
# Set, labels, population, generations.
MANY = ("delicious", 60, None, 200)
SHARDED = {
    "heavy": ("imdb", 1, 300, 150),
    "heavier": ("imdb", 1, 1000, 100),
    "light": ("tmc2007-500", 1, None, 800),
    "light, 8 labels": ("tmc2007-500", 8, None, 200),
}


class Bench:
    def __init__(self, client: Client, *, quick: bool) -> None:
        self._client = client
        self._quick = quick
        self._datasets: dict[str, str] = {}

    def seconds(self, work: tuple[Any, ...], shards: int | str, jobs: int = 1) -> float:
        """The mean of so many equal jobs, which run at once."""
        name, labels, population, generations = work
        if self._quick:
            labels, generations = min(labels, 4), 10
        spec = {
            "dataset": self._dataset(name),
            "labels": {"most_balanced": labels},
            "params": {"search": "paper", "population": population, "generations": generations},
            "fitness_shards": shards,
        }
        posted = [self._client.submit(**spec) for _ in range(jobs)]
        return mean(job_seconds(self._client.wait(job, progress=False)) for job in posted)

    def _dataset(self, name: str) -> str:
        """Uploaded on first use, and then trained on once, so that every worker is warm."""
        if name not in self._datasets:
            if name == "imdb":
                dataset = self._client.upload(data_folder() / "imdb" / "Imdb.arff.bz2")
            else:
                files = mulan_files(name)
                dataset = self._client.upload(files.train, label_file=files.labels)
            self._datasets[name] = dataset["id"]
            self.seconds((name, 1, None, 10), 2)
        return self._datasets[name]


def describe(work: tuple[Any, ...]) -> str:
    name, labels, population, generations = work
    population = f", population {population}" if population else ""
    return (
        f"{name}, {labels} label{'s' if labels > 1 else ''}{population}, {generations} generations"
    )


def shard_row(bench: Bench, work: tuple[Any, ...], repeats: int) -> list[str]:
    """Two unsharded jobs at once show what the machine's second core is worth at best."""
    ways = [*((shards, 1) for shards in SHARDS), (1, 2)]
    rounds = [[bench.seconds(work, *way) for way in ways] for _ in range(repeats)]
    one, two, auto, both = map(min, zip(*rounds, strict=True))
    figures = one, two, auto, one / two, auto / min(one, two), 2 * one / both
    return [describe(work), *(f"{figure:.2f}" for figure in figures)]


def workers(two: Bench, repeats: int, *, quick: bool) -> None:
    # The contenders take turns, so that each meets the same moods of the machine.
    with running_service(1) as other:
        both = Bench(other, quick=quick), two
        rounds = [[bench.seconds(MANY, "auto") for bench in both] for _ in range(repeats)]
    many = list(map(min, zip(*rounds, strict=True)))
    print_table(
        "Workers",
        ["job", "1 worker, s", "2 workers, s", "times as fast"],
        [[describe(MANY), *(f"{figure:.2f}" for figure in (*many, many[0] / many[1]))]],
    )


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--repeats", type=int, default=2, help="the least time is reported")
    options.add_argument("--only", choices=SHARDED, help="one row of the shards' table")
    given = options.parse_args()
    repeats = 1 if given.quick else given.repeats
    with running_service(2) as client:
        two = Bench(client, quick=given.quick)
        if not given.only:
            workers(two, repeats, quick=given.quick)
        kinds = [given.only] if given.only else list(SHARDED)
        rows = [[kind, *shard_row(two, SHARDED[kind], repeats)] for kind in kinds]
    header = ["work", "job", "1 shard, s", "2 shards, s", "auto, s", "2 over 1", "auto / better"]
    header.append("two jobs at once")
    print_table("Shards, on two workers", header, rows)


if __name__ == "__main__":
    main()
