"""The default beside `auto` on training rows, each third predicted from the others.

On text, both get `minilm`, which `auto` fine-tunes. On tables they are the same, so the default is
alone. Thirds judge more rows than the test sets hold, and so show smaller differences.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.common import data_folder, parser, print_table
from benchmarks.views import CONTENDERS, chosen_sets, f1_scores, stored_files
from labelfront.stages.warmup import warm_up

MOST_ROWS = 12_000
COMPARED = {"tables": {"default": "default"}, "text": {"default": "minilm", "auto": "tuned"}}


def measure(group: str, name: str, thirds: int, scratch: Path) -> list[tuple[float, float]]:
    folder, contenders = data_folder() / group / name, COMPARED[group].values()
    labels = "labels" if group == "text" else ",".join((folder / "labels.txt").read_text().split())
    rows = pd.read_csv(folder / "train.csv", dtype=str, keep_default_na=False)
    rows = rows.sample(frac=1, random_state=1)[:MOST_ROWS]
    outcomes = []
    for third in range(thirds):
        held = np.arange(len(rows)) % 3 == third
        rows[~held].to_csv(scratch / "train.csv", index=False)
        rows[held].to_csv(scratch / "test.csv", index=False)
        train, test = stored_files(scratch, labels)
        truth = test.label_matrix().toarray() == 1
        outcomes.append([truth, *(CONTENDERS[each](train, test) for each in contenders)])
    truth, *predictions = map(np.vstack, zip(*outcomes, strict=True))
    return [f1_scores(truth, predicted) for predicted in predictions]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--sets", help="sets, joined by commas")
    options.add_argument("group", choices=COMPARED)
    options.add_argument("--thirds", type=int, default=3, help="how many are predicted")
    given = options.parse_args()
    names = chosen_sets(given.group, given)
    warm_up()
    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        rows = [measure(given.group, name, given.thirds, Path(scratch)) for name in names]
    table = zip([*names, "**mean**"], [*rows, np.mean(rows, axis=0)], strict=True)
    cells = [[name, *(f"{a:.3f} / {b:.3f}" for a, b in row)] for name, row in table]
    print_table("Macro-F1 / micro-F1", ["set", *COMPARED[given.group]], cells)


if __name__ == "__main__":
    main()
