"""Can validation figures be trusted, and does a promised precision hold on new rows?"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import parser, print_table, run_job, running_service, upload_mulan
from labelfront import Client, load_model
from labelfront_runtime.arrays import Array

PROMISE = 0.9
TEST_ROWS = 50_000
SHAPES = ((1000, 20), (5000, 20), (5000, 200))  # training rows, features


def generate(rows: int, features: int, labels: int) -> tuple[Array, Array]:
    """Half-spaces on 5% to 40% of the rows, from nearly clean to too noisy for the promise."""
    rng = np.random.default_rng([rows, features])
    X = rng.normal(size=(rows, features))
    signal = X @ rng.normal(size=(features, labels))
    signal = signal / signal.std(axis=0) + rng.normal(0, np.linspace(0.1, 1, labels), signal.shape)
    cuts = np.quantile(signal, rng.uniform(0.6, 0.95, labels), axis=0).diagonal()
    return X, (signal > cuts).astype(np.int8)


def honesty(client: Client, name: str) -> list[object]:
    metrics = run_job(client, **upload_mulan(client, name))["metrics"]
    row: list[object] = [name]
    for key in ("macro_f1", "micro_f1"):
        validation, test = metrics["validation"][key], metrics["test"][key]
        row += [validation, test, f"{validation - test:+.3f}"]
    return row


def promise(client: Client, rows: int, features: int, labels: int) -> list[object]:
    X, Y = generate(rows + TEST_ROWS, features, labels)
    params = {"metric": "recall_at_precision", "min_precision": PROMISE}
    job = run_job(client, dataset=client.upload(X[:rows], Y[:rows])["id"], params=params)
    with tempfile.TemporaryDirectory() as folder:
        client.download(job, folder)
        predicted = load_model(Path(folder, "model.safetensors")).predict(X[rows:]) > 0
    promising = predicted.any(axis=0)
    predicted, truth = predicted[:, promising], Y[rows:, promising]
    hits = (predicted * truth).sum(axis=0)
    precision, recall = hits / predicted.sum(axis=0), hits / truth.sum(axis=0)
    kept = f"{np.sum(precision >= PROMISE)} ({np.mean(precision >= PROMISE):.0%})"
    return [rows, features, labels, len(hits), kept, precision.min(), recall.mean()]


def main() -> None:
    quick = parser(__doc__).parse_args().quick
    with running_service() as client:
        print_table(
            "Validation against test",
            ["set", "validation macro-F1", "test", "gap", "validation micro-F1", "test", "gap"],
            [honesty(client, name) for name in (["yeast"] if quick else ["yeast", "bibtex"])],
        )
        print_table(
            f"A promised precision of {PROMISE}, on {TEST_ROWS:,} new rows",
            ["rows", "features", "labels", "promise it", "keep it", "lowest", "their mean recall"],
            [
                promise(client, *shape, 10 if quick else 100)
                for shape in SHAPES[: 1 if quick else None]
            ],
        )


if __name__ == "__main__":
    main()
