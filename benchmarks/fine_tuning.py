"""`fine_tune` beside a plain fine-tuning script of the same encoder, each on a core."""

import time
from concurrent.futures import ProcessPoolExecutor

from threadpoolctl import threadpool_limits

from benchmarks.common import parser, print_table
from benchmarks.peers_views import cells
from benchmarks.views import CONTENDERS, f1_scores, stored
from labelfront.stages.warmup import warm_up

EPOCHS = {"nlupp-banking": 12, "semeval2018-ec-en": 3, "goemotions": 2}  # the script's


def measure(name: str, contender: str) -> tuple[float, float, float]:
    """Test macro-F1, micro-F1 and CPU seconds."""
    from benchmarks.peers_fine_tuning import fine_tuned  # Neither should pay for the imports.

    with stored(name) as (train, test), threadpool_limits(1):
        began = time.process_time()
        if contender == "script":
            texts, new = (cells(each, "text") for each in (train, test))
            predicted = fine_tuned(texts, train.label_matrix().toarray(), new, EPOCHS[name])
        else:
            predicted = CONTENDERS[contender](train, test)
        seconds = time.process_time() - began
        figures = *f1_scores(test.label_matrix().toarray() == 1, predicted), seconds
    print(name, contender, *(f"{figure:.3f}" for figure in figures), flush=True)
    return figures


def main() -> None:
    options = parser(__doc__)
    options.add_argument("sets", nargs="*", default=list(EPOCHS))
    given = options.parse_args()
    names, rows = given.sets[:1] if given.quick else given.sets, []
    warm_up()
    with ProcessPoolExecutor(2) as processes:
        runs = [[processes.submit(measure, n, each) for each in ("tuned", "script")] for n in names]
        for name, pair in zip(names, runs, strict=True):
            ours, theirs = (run.result() for run in pair)
            both = (f"{a:.3f} / {b:.3f}, {seconds:.0f} s" for a, b, seconds in (ours, theirs))
            rows.append([name, *both, f"{ours[2] / theirs[2]:.2f}"])
    header = ["set", "`fine_tune`", "the script", "CPU against the script"]
    print_table("Test macro-F1 / micro-F1, and CPU seconds", header, rows)


if __name__ == "__main__":
    main()
