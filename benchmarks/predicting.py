"""Predictions and explanations in process, and the runtime's import."""

import csv
import io
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.common import data_folder, parser, print_table
from labelfront import VMFClassifier
from labelfront_runtime import load_model

SETS = ("text/nlupp-banking", "text/semeval2018-ec-en", "text/reuters", "tables/telco-churn")
SETS += ("tables/bank-marketing", "tables/myocardial", "tables/steel-plates")
BATCH_ROWS = 1000
ROWS, LABELS = 200, 20  # test rows, and the commonest labels: more would only slow the training


def milliseconds(predict: Callable[[Any], Any], rows: Sequence[Any]) -> float:
    """The median CPU time of a call."""
    predict(rows[0])
    times = []
    for row in rows:
        start = time.process_time()
        predict(row)
        times.append(time.process_time() - start)
    return 1e3 * float(np.median(times))


def load(name: str) -> tuple[Any, Any, Any]:
    """Training rows, their labels, and some test rows."""
    folder = data_folder() / name
    train, test = (pd.read_csv(folder / f"{part}.csv") for part in ("train", "test"))
    if name.startswith("text"):
        train, test = train.fillna(""), test.fillna("")
        Y = train.labels.str.get_dummies("|").drop(columns="", errors="ignore")
        return train[["text"]], Y[Y.sum().nlargest(LABELS).index], test[["text"]][:ROWS]
    labels = (folder / "labels.txt").read_text().splitlines()
    return train.drop(columns=labels), train[labels].squeeze(), test.drop(columns=labels)[:ROWS]


def fit_peer(X: Any, Y: Any) -> Any:
    """One product for all labels, which is the quickest that scikit-learn predicts them."""
    if list(X) == ["text"]:
        words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
        pipeline = make_pipeline(words, RidgeClassifier(max_iter=2)).fit(X.text, Y)
        pipeline[-1].coef_ = np.asfortranarray(pipeline[-1].coef_)
        return pipeline
    if X.select_dtypes("number").dropna().shape == X.shape:
        return make_pipeline(StandardScaler(), RidgeClassifier(max_iter=2)).fit(X, Y)
    columns = make_column_transformer(
        (SimpleImputer(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", max_categories=50),
    )
    return make_pipeline(columns, RidgeClassifier(max_iter=2)).fit(X, Y)


def peer(X: Any, Y: Any, test: Any) -> float:
    if list(X) == ["text"]:
        return milliseconds(fit_peer(X, Y).predict, [[text] for text in test.text])
    return milliseconds(fit_peer(X, Y).predict, [test[row : row + 1] for row in range(len(test))])


def measure(name: str) -> list[Any]:
    X, Y, test = load(name)
    with tempfile.TemporaryDirectory() as folder:
        model = load_model(VMFClassifier().fit(X, Y).save(folder))
    records = test.to_dict("records")
    strings = list(csv.DictReader(io.StringIO(test.to_csv(index=False))))
    together = model.decision_function(test)
    same = all(
        np.array_equal(np.vstack([model.decision_function([row]) for row in rows]), together)
        for rows in (records, strings)
    )
    typed, spelled = (
        milliseconds(model.predict_labels, [[row] for row in rows]) for rows in (records, strings)
    )
    batches = [X[:BATCH_ROWS]] * 3
    plain = milliseconds(model.predict_labels, batches)
    explained = milliseconds(lambda rows: model.answer(rows, top_k=1, explain=5), batches)
    return [
        name.split("/")[1],
        ", ".join(model.preprocessor.views),
        f"{typed:.2f}",
        f"{peer(X, Y, test):.2f}",
        f"{plain / len(batches[0]):.3f}",
        f"{spelled / typed:.1f}×",
        f"{explained / plain:.1f}×",
        "yes" if same else "no",
    ]


def import_seconds() -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", "from labelfront_runtime import load_model"], check=True)
    return time.perf_counter() - began


def main() -> None:
    quick = parser(__doc__).parse_args().quick
    warnings.simplefilter("ignore")
    header = ["set", "views", "one row", "scikit-learn", "in a batch"]
    header += ["as strings", "explained", "same scores"]
    with threadpool_limits(1):
        print_table("CPU milliseconds a row", header, map(measure, SETS[:1] if quick else SETS))
    seconds = min(import_seconds() for _ in range(5))
    print(f"\nStarting Python and importing the runtime takes {seconds:.2f} s.")


if __name__ == "__main__":
    main()
