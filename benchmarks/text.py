"""Raw text through `labelfront train`, and one data set in four formats."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import dump_svmlight_file

from benchmarks.common import (
    LabelledRows,
    data_folder,
    load_mulan,
    mulan_files,
    parser,
    print_table,
)
from labelfront_api.local import local_service

TARGETS = {"macro_f1": 0.48, "micro_f1": 0.55}


def train(url: str, out: Path, files: tuple[Path, Path], *options: str | Path) -> None:
    command = [Path(sys.executable).with_name("labelfront"), "train", files[0], "--test", files[1]]
    command += ["--url", url, "--out", out, "--json", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr or done.stdout)


def goemotions(url: str, scratch: Path, quick: bool) -> None:
    folder, out = data_folder() / "goemotions", scratch / "goemotions"
    options = ["--option", "names=text,emotions,id", "--labels", "emotions"]
    options += ["--label-file", folder / "labels.txt", *(["--most-balanced", "2"] if quick else [])]
    train(url, out, (folder / "train.tsv", folder / "test.tsv"), *options)
    metrics = json.loads((out / "metrics.json").read_text())
    rows = [
        [name, metrics["validation"][name], metrics["test"][name], f"{target:.2f}"]
        for name, target in TARGETS.items()
    ]
    title = f"GoEmotions from raw text, {metrics['test']['rows']:,} test rows"
    print_table(title, ["metric", "validation", "test", "target"], rows)


def write(rows: LabelledRows, path: Path) -> Path:
    """With pandas and scikit-learn, as a user would."""
    if path.suffix == ".libsvm":
        dump_svmlight_file(rows.X, rows.Y, str(path), multilabel=True)
        return path
    frame = pd.DataFrame(rows.X).add_prefix("x").join(pd.DataFrame(rows.Y, columns=rows.labels))
    (frame.to_csv if path.suffix == ".csv" else frame.to_parquet)(path, index=False)
    return path


def formats(url: str, scratch: Path) -> None:
    arff, parts = mulan_files("yeast"), load_mulan("yeast")
    names = scratch / "labels.txt"
    names.write_text("\n".join(parts[0].labels))
    train(url, scratch / "arff", (arff.train, arff.test), "--label-file", arff.labels)
    for format in ("csv", "parquet", "libsvm"):
        training, test = (write(rows, scratch / f"{i}.{format}") for i, rows in enumerate(parts))
        labels = ("--label-file", names) if format == "libsvm" else ("--labels", "Class*")
        train(url, scratch / format, (training, test), *labels)

    def scores(format: str) -> np.ndarray:
        frame = pd.read_csv(scratch / format / "predictions.csv")
        return frame[[f"score:{label}" for label in parts[0].labels]].to_numpy()

    table = []
    for format in ("arff", "csv", "parquet", "libsvm"):
        test = json.loads((scratch / format / "metrics.json").read_text())["test"]
        different = np.count_nonzero(scores(format) != scores("arff"))
        table.append([format, test["macro_f1"], test["micro_f1"], different])
    header = ["format", "macro-F1", "micro-F1", f"of {scores('arff').size:,} scores, unlike ARFF's"]
    print_table("yeast in four formats", header, table)


def main() -> None:
    quick = parser(__doc__).parse_args().quick
    with tempfile.TemporaryDirectory() as scratch, local_service(Path(scratch, "home"), 2) as url:
        goemotions(url, Path(scratch), quick)
        formats(url, Path(scratch))


if __name__ == "__main__":
    main()
