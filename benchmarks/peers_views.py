"""What an expert would use on a table or on text: boosted trees, or an encoder and a linear model.

Each label has a model for each of five folds. Its threshold has the best out-of-fold F1, and test
rows get the mean of the five models.
"""

import subprocess
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import _safe_indexing

from benchmarks.peers import best_f1, environment
from labelfront.dataset.stored import StoredDataset
from labelfront_runtime.arrays import Array
from labelfront_runtime.views.base import dense

COSTS = (1, 10, 100)


def lightgbm(train: StoredDataset, test: StoredDataset) -> Array:
    """Its defaults, with its own handling of categories and missing values, and TF-IDF of text."""
    from lightgbm import LGBMClassifier

    X, X_test = _frames(train, test)
    if texts := train.info.reading.names("text"):
        # No leaf of LightGBM's has under 20 rows, so it could not use a rarer word.
        words = [(TfidfVectorizer(min_df=20), name) for name in texts]
        categories = OneHotEncoder(handle_unknown="ignore"), train.info.reading.names("category")
        columns = make_column_transformer(*words, categories, remainder="passthrough")
        X = columns.fit_transform(X.assign(**{name: cells(train, name) for name in texts}))
        X_test = columns.transform(X_test.assign(**{name: cells(test, name) for name in texts}))
    return _predict(X, train, X_test, [lambda: LGBMClassifier(n_jobs=1, verbose=-1)])


def catboost(train: StoredDataset, test: StoredDataset) -> Array:
    """Its defaults, with its own handling of categories and missing values."""
    from catboost import CatBoostClassifier

    X, X_test = _frames(train, test)
    settings = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
    categories = train.info.reading.names("category")
    return _predict(
        X, train, X_test, [lambda: CatBoostClassifier(cat_features=categories, **settings)]
    )


def install_autogluon() -> Path:
    """It needs an older pandas and Arrow, and so runs in an environment of its own."""
    return environment("autogluon", ["autogluon.tabular[lightgbm,catboost,xgboost]==1.6.*"])


def autogluon(train: StoredDataset, test: StoredDataset) -> Array:
    labels = pd.DataFrame(train.label_matrix().toarray() == 1).add_prefix("y")
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in zip(("X", "X_test", "Y"), (*_frames(train, test), labels), strict=True):
            frame.to_parquet(Path(folder, name))
        script = Path(__file__).with_name("peers_autogluon.py")
        subprocess.run([install_autogluon(), "-I", script], cwd=folder, check=True)
        return np.asarray(np.load(Path(folder, "predicted.npy")))


def encoder_and_logistic_regression(train: StoredDataset, test: StoredDataset) -> Array:
    """The vectors that our `minilm` view gets, and each label's best C."""
    from labelfront.dataset.store import MemoryStore
    from labelfront.stages.encoders import fetch, local_sources

    encoder = fetch("minilm", local_sources(), MemoryStore()).load()
    (column,) = train.info.reading.names("text")
    X, X_test = (
        pd.DataFrame(np.vstack([encoder.encode(block.strings[column]) for block in data.blocks]))
        for data in (train, test)
    )
    makers = [lambda cost=cost: LogisticRegression(C=cost, max_iter=300) for cost in COSTS]
    return _predict(X, train, X_test, makers)


def _frames(train: StoredDataset, test: StoredDataset) -> tuple[pd.DataFrame, pd.DataFrame]:
    blocks = [*train.blocks, *test.blocks]
    frame = pd.DataFrame(np.vstack([dense(block.numbers) for block in blocks])).add_prefix("x")
    for name in train.info.reading.names("category"):
        frame[name] = pd.Categorical(cells(train, name) + cells(test, name))
    return frame[: train.info.rows], frame[train.info.rows :]


def cells(data: StoredDataset, name: str) -> list[str]:
    return [cell or "" for block in data.blocks for cell in block.strings[name].to_pylist()]


def _predict(X: Any, train: StoredDataset, X_test: Any, makers: list[Callable[[], Any]]) -> Array:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        columns = [_label(X, y == 1, X_test, makers) for y in train.label_matrix().toarray().T]
    return np.column_stack(columns)


def _label(X: Any, y: Array, X_test: Any, makers: list[Callable[[], Any]]) -> Array:
    if y.sum() < 2:
        return np.zeros(X_test.shape[0], bool)
    folds, tried = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)), []
    for make in makers:
        unseen, new = np.empty(len(y)), np.zeros(X_test.shape[0])
        for rows, held in folds:
            model = make().fit(_safe_indexing(X, rows), y[rows])
            unseen[held] = model.predict_proba(_safe_indexing(X, held))[:, 1]
            new += model.predict_proba(X_test)[:, 1] / len(folds)
        f1, threshold = best_f1(unseen, y)
        tried.append((f1, new > threshold))
    return max(tried, key=lambda each: each[0])[1]
