"""`demo`."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from labelfront_api.cli import arguments as given
from labelfront_api.cli.terminal import note, say

DIGIT_TAGS = {
    "even": {0, 2, 4, 6, 8},
    "prime": {2, 3, 5, 7},
    "square": {0, 1, 4, 9},
    "above six": {7, 8, 9},
    "multiple of three": {0, 3, 6, 9},
    "has a loop": {0, 6, 8, 9},
    "straight strokes": {1, 4, 7},
    "round": {0, 2, 3, 5, 6, 8, 9},
}


def demo(
    method: given.Method = "vmf-eda",
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the artifacts go.")] = Path(
        "labelfront-demo"
    ),
    url: given.Url = None,
    workers: given.Workers = None,
    as_json: given.Json = False,
) -> None:
    """Run a job on built-in data, through the real API and Ray.

    It tags scikit-learn's images of digits. With --method mo-svm it separates a generated spiral,
    and draws the front and the decision regions.
    """
    from labelfront_api.cli.results import TRAINED, ResultsFolder
    from labelfront_api.cli.session import Order, run

    ResultsFolder(out).check(TRAINED)
    header, rows = _spiral() if method == "mo-svm" else _digits()
    train, test = out / "data" / "demo-train.csv", out / "data" / "demo-test.csv"
    _write(train, header, [row for index, row in enumerate(rows) if index % 4])
    _write(test, header, rows[::4])
    spec, label = {"method": method, "name": "demo"}, header[-1]
    drawn = label if method == "mo-svm" else None
    order = Order([str(train)], str(test), spec, labels=label, pictures_of=drawn, through_api=True)
    run(order, out, url=url, workers=workers, as_json=as_json)
    if not as_json:
        if drawn:
            say("\nfront.svg shows every trade-off between margin and error, errors.svg where")
            say("overfitting begins, and regions.svg the decision regions from global to local.")
        say(f"\nOpen {out / 'report.html'} in a browser, or predict with no service:")
        say("  " + shlex.join(["labelfront", "predict", str(out / "model.safetensors"), str(test)]))


def _digits() -> tuple[list[str], list[list[Any]]]:
    from sklearn.datasets import load_digits

    note("Tagging 8 × 8 images of handwritten digits as even, prime, has a loop, and so on.")
    digits = load_digits()
    rows = [
        [*pixels, ";".join(tag for tag, members in DIGIT_TAGS.items() if digit in members)]
        for pixels, digit in zip(digits.data.astype(int).tolist(), digits.target, strict=True)
    ]
    return [*digits.feature_names, "tags"], rows


def _spiral() -> tuple[list[str], list[list[Any]]]:
    from labelfront.synthetic import spiral

    note("Separating the two arms of a noisy spiral, at every trade-off of margin and error.")
    points, arms = spiral()
    rows = zip(points.round(4).tolist(), arms.tolist(), strict=True)
    return ["x", "y", "arm"], [[*point, arm] for point, arm in rows]


def _write(path: Path, header: list[str], rows: Sequence[Sequence[Any]]) -> None:
    import csv

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
