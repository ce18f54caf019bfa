"""On public sets: does a minimum precision hold on the test rows, and is any label over-predicted?

A minimum counts as missed where a label's test precision is below it by more than the test set's
own sampling error explains: a one-sided binomial test at 5%.
"""

from typing import Any

import numpy as np
from scipy.stats import binom

from benchmarks.common import (
    data_folder,
    parser,
    print_table,
    run_job,
    running_service,
    upload_mulan,
)
from labelfront.client import ApiError, Client
from labelfront_runtime.arrays import Array

MINIMUM = {"metric": "recall_at_precision", "min_precision": 0.8}
GROUPS = {
    "text": ["text/reuters", "text/semeval2018-ec-en", "text/nlupp-banking"],
    "tables": ["tables/ai4i", "tables/steel-plates", "tables/telco-churn", "tables/bank-marketing"],
    "Mulan": ["emotions", "yeast", "scene", "enron", "medical", "bibtex"],
    # Its test rows are not like its training rows: labels are from 0.8 to 1.7 times as common.
    "tmc2007-500": ["tmc2007-500"],
}
METRICS = ("f1", "fbeta", "mcc", "accuracy", "balanced_accuracy")
METHODS: dict[str, dict[str, Any]] = {
    "guided": {"params": {"views": ["linear"]}},
    "paper": {"params": {"search": "paper"}},
    "mo-svm": {"method": "mo-svm", "params": {"population": 20}},
}


def upload(client: Client, name: str) -> dict[str, str]:
    if "/" not in name:
        return upload_mulan(client, name)
    folder = data_folder() / name
    names = folder / "labels.txt"
    labels = ",".join(names.read_text().splitlines()) if names.exists() else "labels"
    train = client.upload(folder / "train.csv", labels=labels)["id"]
    return {"dataset": train, "test_dataset": client.upload(folder / "test.csv", like=train)["id"]}


def train(client: Client, datasets: dict[str, str], method: str, **params: Any) -> dict[str, Any]:
    spec = METHODS[method]
    return run_job(client, **datasets, **spec | {"params": spec["params"] | params})


def counts(client: Client, job: dict[str, Any]) -> Array:
    """By label: the test rows' tp, fp, fn and tn, and the share of positives in training."""
    return np.array(
        [
            [label["metrics"]["test"][count] for count in ("tp", "fp", "fn", "tn")]
            + [label["positives"] / (label["positives"] + label["negatives"])]
            for label in client.labels(job)
            if label["positives"]
        ]
    )


def both_ways(client: Client, name: str, method: str) -> list[Array]:
    """The counts under a minimum set in training, and under one set afterwards."""
    datasets = upload(client, name)
    trained = counts(client, train(client, datasets, method, **MINIMUM))
    try:
        later = client.thresholds(train(client, datasets, method), {"*": MINIMUM})
    except ApiError as error:
        if error.code != "wish_unmet":
            raise
        return [trained, trained[:0]]
    return [trained, counts(client, later)]


def kept(table: Array) -> list[Any]:
    tp, fp, fn, *_ = table[table[:, :2].any(axis=1)].T
    least = MINIMUM["min_precision"]
    holds = int(np.sum(binom.cdf(tp, tp + fp, least) >= 0.05))
    share = f"{holds} ({holds / max(len(tp), 1):.0%})"
    recall = np.sum(tp / np.maximum(tp + fn, 1)) / max(len(tp), 1)
    return [len(tp), int(np.sum(tp / (tp + fp) >= least)), share, recall]


def precision_table(client: Client, groups: dict[str, list[str]], method: str) -> None:
    found = {
        group: list(
            map(np.vstack, zip(*(both_ways(client, n, method) for n in names), strict=True))
        )
        for group, names in groups.items()
    }
    alike = [tables for group, tables in found.items() if group != "tmc2007-500"]
    found["**all but tmc2007-500**"] = list(map(np.vstack, zip(*alike, strict=True)))
    print_table(
        f"A minimum precision of {MINIMUM['min_precision']}, {method}",
        ["sets", "minimum set", "labels", "reach it", "within sampling error", "mean recall"],
        [
            [group, made, *kept(table)]
            for group, tables in found.items()
            for made, table in zip(("in training", "afterwards"), tables, strict=True)
        ],
    )


def rates_table(client: Client, name: str, method: str) -> None:
    datasets, rows = upload(client, name), []
    for metric in METRICS:
        job = train(client, datasets, method, metric=metric)
        tp, fp, fn, tn, rate = counts(client, job).T
        share = (tp + fp) / (tp + fp + fn + tn)
        most = f"{(share / rate).max():.1f}"
        rows.append([f"`{metric}`", most, job["metrics"]["test"]["micro_f1"]])
    print_table(f"{name}, {method}", ["metric", "most times its rate", "test micro-F1"], rows)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--method", choices=METHODS, default="guided")
    options.add_argument("--only", choices=["precision", "rates"], help="one of the two tables")
    given = options.parse_args()
    with running_service() as client:
        if given.only != "rates":
            precision_table(client, {"Mulan": ["scene"]} if given.quick else GROUPS, given.method)
        if given.only != "precision":
            rates_table(client, "medical" if given.quick else "bibtex", given.method)


if __name__ == "__main__":
    main()
