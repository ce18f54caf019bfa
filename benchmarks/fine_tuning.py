"""`fine_tune` beside a plain fine-tuning script of the same encoder, each on a core."""

from functools import partial

from benchmarks.common import parser, print_table
from benchmarks.peers_fine_tuning import fine_tuned
from benchmarks.peers_views import cells
from benchmarks.views import CONTENDERS, on_two_cores
from labelfront.dataset.stored import StoredDataset
from labelfront_runtime.arrays import Array

EPOCHS = {"nlupp-banking": 12, "semeval2018-ec-en": 3, "goemotions": 2}  # the script's


def script(epochs: int, train: StoredDataset, test: StoredDataset) -> Array:
    texts, new = (cells(each, "text") for each in (train, test))
    return fine_tuned(texts, train.label_matrix().toarray(), new, epochs)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("sets", nargs="*", default=list(EPOCHS))
    given = options.parse_args()
    names, rows = given.sets[:1] if given.quick else given.sets, []
    runs = {n: {"tuned": CONTENDERS["tuned"], "script": partial(script, EPOCHS[n])} for n in names}
    for name, (ours, theirs) in zip(names, on_two_cores(runs), strict=True):
        both = (f"{a:.3f} / {b:.3f}, {seconds:.0f} s" for a, b, seconds in (ours, theirs))
        rows.append([name, *both, f"{ours[2] / theirs[2]:.2f}"])
    header = ["set", "`fine_tune`", "the script", "CPU against the script"]
    print_table("Test macro-F1 / micro-F1, and CPU seconds", header, rows)


if __name__ == "__main__":
    main()
