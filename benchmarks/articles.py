"""The default job on Reuters, from raw text to artifacts, beside TF-IDF and `LinearSVC`."""

import tempfile
import time
from pathlib import Path

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks.common import data_folder, parser, print_table
from benchmarks.many_labels import job_on
from benchmarks.views import f1_scores
from tests.services import serving


def peer(folder: Path, longest: int) -> list[float]:
    began = time.process_time()
    train, test = (pd.read_csv(folder / f"{part}.csv").fillna("") for part in ("train", "test"))
    words, tags = (
        TfidfVectorizer(ngram_range=(1, longest), sublinear_tf=True),
        MultiLabelBinarizer(),
    )
    X, Y = words.fit_transform(train.text), tags.fit_transform(train.labels.str.split("|"))
    predicted = OneVsRestClassifier(LinearSVC()).fit(X, Y).predict(words.transform(test.text))
    seconds = time.process_time() - began
    return [*f1_scores(tags.transform(test.labels.str.split("|")), predicted), seconds]


def main() -> None:
    texts = data_folder() / "text"
    small = texts / "nlupp-banking"
    folder = small if parser(__doc__).parse_args().quick else texts / "reuters"
    with tempfile.TemporaryDirectory() as home, serving(Path(home), workers=2) as service:
        job_on(service, small / "train.csv", small / "test.csv")  # so that nothing is still to load
        job = job_on(service, folder / "train.csv", folder / "test.csv")
    test, seconds = job["metrics"]["test"], job["cpu"].total()
    rows = {"Labelfront": [test["macro_f1"], test["micro_f1"], seconds]}
    with threadpool_limits(1):
        rows |= {"words and pairs": peer(folder, 2), "words alone": peer(folder, 1)}
    table = [
        [name, *row[:2], f"{row[2]:.1f}", f"{seconds / row[2]:.1f}"] for name, row in rows.items()
    ]
    print_table(folder.name, ["", "macro-F1", "micro-F1", "CPU s", "Labelfront's times it"], table)


if __name__ == "__main__":
    main()
