"""The estimators, as thin shells over a job's stages."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from joblib import effective_n_jobs
from scipy import sparse
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, is_multilabel
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from labelfront.dataset.stored import StoredDataset
from labelfront.dataset.weights import relative_weights
from labelfront.estimators.data import as_table, checked_weights, dataset_of, group_notices, per_row
from labelfront.estimators.fronts import Front
from labelfront.estimators.tags import binarised, is_matrix, nested_rows, tag_sets
from labelfront.learners.choose import make_learner
from labelfront.learners.result import LabelResult
from labelfront.reports.charts.regions import points_of, why_not_planar
from labelfront.reports.notices import grouped
from labelfront.spec import JobSpec, Method, Params, parse_params
from labelfront.stages.checks import check_spec
from labelfront.stages.finish import model_alone
from labelfront.stages.local import train_all
from labelfront.stages.run import Run
from labelfront.stages.tasks import LocalExecutor
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import Notice
from labelfront_runtime.rows.records import spelled

_INPUT = {"accept_sparse": "csr", "ensure_all_finite": "allow-nan"}
_SURE = 1e-15  # how near to 0 and 1 a probability comes


class _Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """One model for a binary target, one per class for multiclass, one per label for multilabel."""

    _method: Method
    random_state: Any
    n_jobs: int | None
    # With metadata routing, a search passes `groups` on without a call of `set_fit_request`.
    __metadata_request__fit: ClassVar = {"groups": True}

    def fit(self, X: Any, y: Any, groups: Any = None, *, sample_weight: Any = None) -> Self:
        """`X` is a matrix, a DataFrame with any kinds of columns, or a list of texts.

        `y` has a class per row, a list of tags per row, or a 0/1 column per label. Rows with one
        value in `groups` are never on both sides of a validation split.

        Only the proportions of `sample_weight` count, and a row of weight 0 is left out.
        """
        return self._fit(X, y, groups, sample_weight)

    def _fit(self, X: Any, y: Any, groups: Any, sample_weight: Any = None) -> Self:
        params, names = self._params(), getattr(y, "column_names", getattr(y, "columns", None))
        if names is None and getattr(y, "name", None) is not None:
            names = [y.name]
        tags, y = _unnested(y)
        X, y = self._validated(X, y)
        groups = None if groups is None else per_row("groups", groups, y.shape[0])
        weights = None if sample_weight is None else checked_weights(sample_weight, y.shape[0])
        if weights is not None:
            kept = np.flatnonzero(weights)
            X = X.take(kept) if self._reads_columns else X[kept]
            y, groups, weights = (
                y[kept],
                None if groups is None else groups[kept],
                relative_weights(weights[kept]),
            )
        Y = self._indicators(y, tags, weighted=sample_weight is not None)
        columns = getattr(self, "feature_names_in_", None)
        dataset, split, notices = dataset_of(
            X, columns, Y, groups, weights, exclusive=self._target == "multiclass"
        )
        if self._target == "multiclass" and params.metric == "recall_at_precision":
            raise ValueError(
                "A minimum precision cannot be kept when every row must get a class. "
                "Give y as a 0/1 column per class."
            )
        seed, executor = self._seed(), LocalExecutor(threads=effective_n_jobs(self.n_jobs))
        spec = JobSpec(dataset="X", method=self._method, params=params, split=split, seed=seed)
        check_spec(dataset.info, spec)
        learner = make_learner(params, dataset.info)
        with threadpool_limits(1):  # as in the service: rounding depends on the number of threads
            preparation, stored, more = train_all(
                executor, dataset, learner, split=split, seed=seed
            )
            results = [
                replace(result, label=replace(result.label, name=name))
                for result, name in zip(stored, self._label_names(names), strict=True)
            ]
            run = Run("", spec, learner.version, dataset, "", None, preparation)
            self.model_, summaries, of_labels = model_alone(executor, run, results)
        _warn([*group_notices(groups), *notices, *more, *grouped(of_labels)])
        self.validation_ = [summary["validation"] for summary in summaries]
        self._keep(results, dataset)
        return self

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a model file that `load_model` opens, at this path or in this folder."""
        check_is_fitted(self, "model_")
        return self.model_.save(path)

    def decision_function(self, X: Any) -> Array:
        """Above 0 is a yes. Of more than two classes, exactly one is."""
        rows = self._rows(X)
        scores = self.model_.decision_function(rows).astype(np.float64)
        return scores[:, 0] if self._target == "binary" else scores

    def predict(self, X: Any) -> Any:
        """In the form that `y` had: a class, a list of tags, or a 0/1 for each label."""
        check_is_fitted(self, "model_")
        if self._target == "tags":
            tag_of = dict(zip(self.model_.labels, self.classes_.tolist(), strict=True))
            rows = self.model_.predict_labels(self._rows(X))
            return [sorted(map(tag_of.__getitem__, names)) for names in rows]
        if self._target == "multilabel":
            return self.model_.predict(self._rows(X)).astype(self._dtype, copy=False)
        scores = self.decision_function(X)
        chosen = scores.argmax(axis=1) if self._target == "multiclass" else (scores > 0).astype(int)
        return np.asarray(self.classes_[chosen])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. A row of several labels or tags is right only if all of them are."""
        check_is_fitted(self, "model_")
        rows = nested_rows(y)
        if self._target != "tags":
            return float(super().score(X, y if rows is None else np.array(rows), sample_weight))
        if rows is None:
            raise ValueError("The estimator was fitted on lists of tags, so y must have those too.")
        truth, said = tag_sets(rows), self.predict(X)
        check_consistent_length(truth, said, sample_weight)
        right = [tags == set(row) for tags, row in zip(truth, said, strict=True)]
        return float(np.average(right, weights=sample_weight))

    def predict_proba(self, X: Any) -> Array:
        """Calibrated on held-out rows. The metric decides `predict`, not the highest of these."""
        rows = self._rows(X)
        ranks = self.model_.stacked(rows, lambda decided: decided.ranks, np.float64)
        if self._target == "multiclass":
            return np.asarray(np.exp(ranks))
        chances = expit(np.hstack([-ranks, ranks]) if self._target == "binary" else ranks)
        return np.asarray(chances.clip(_SURE, 1 - _SURE))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.classifier_tags.multi_label = True
        return tags

    def _keep(self, results: Sequence[LabelResult], dataset: StoredDataset) -> None:
        """Set the fitted attributes that only one method has."""

    def _params(self) -> Params:
        given = self.get_params()
        del given["random_state"], given["n_jobs"]
        return parse_params(self._method, {k: v for k, v in given.items() if v is not None})

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _validated(self, X: Any, y: Any) -> tuple[Any, Any]:
        table = as_table(X)
        self._reads_columns = table is not None
        if table is None:
            X, y = validate_data(self, X, y, multi_output=True, ensure_min_samples=2, **_INPUT)
            return X, y
        y = validate_data(self, y=y, multi_output=True)
        check_consistent_length(np.arange(table.num_rows), y)
        self.n_features_in_ = table.num_columns
        self.feature_names_in_ = np.array(table.column_names, object)
        return table, y

    def _label_names(self, columns: Any) -> list[str]:
        """Labels train under their numbers, so that their names have no effect on the model."""
        if self._target == "binary" and columns is not None and set(self.classes_) == {0, 1}:
            return [str(columns[0])]
        if self._target != "multilabel":
            classes = self.classes_[1:] if self._target == "binary" else self.classes_
            # Classes of pandas' nullable integers have become floats.
            return [spelled(each) if isinstance(each, float) else str(each) for each in classes]
        named = columns is not None and len(set(map(str, columns))) == len(self.classes_)
        return list(map(str, columns if named else self.classes_))

    def _indicators(self, y: Any, tags: Array | None, *, weighted: bool) -> Any:
        among = " where sample_weight is above 0" if weighted else ""
        if tags is not None:
            used = np.unique(y.indices)  # A tag may have gone with the rows of weight 0.
            if not len(used):
                raise ValueError(f"y has no tag to learn{among}.")
            self._target, self.classes_ = "tags", tags[used]
            return y[:, used]
        check_classification_targets(y)
        if y.ndim == 2 and y.shape[1] > 1:
            if not is_multilabel(y) or y.min() < 0 or y.max() > 1:
                raise ValueError(
                    "A multilabel y must hold 0 and 1. If its rows are tags, give each as a set."
                )
            self._target, self._dtype = "multilabel", y.dtype
            self.classes_ = np.arange(y.shape[1])
            return y
        y = column_or_1d(y.toarray() if sparse.issparse(y) else y, warn=True)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y has only one class{among}, and training needs two.")
        self._target = "binary" if len(self.classes_) == 2 else "multiclass"
        if self._target == "binary":
            return codes
        return sparse.csr_array((np.ones(len(y), np.int8), codes, np.arange(len(y) + 1)))

    def _rows(self, X: Any) -> Any:
        check_is_fitted(self, "model_")
        if self._reads_columns:
            return X
        return validate_data(self, X, reset=False, **_INPUT)


class VMFClassifier(_Classifier):
    """Blends of several views of a row, found by a von Mises-Fisher search that maximises `metric`.

    The parameters are those of the method `vmf-eda`, and None leaves one at its default. `n_jobs`
    threads train labels side by side, and never change the result.

    After `fit`, `model_` is the `labelfront.model.Model` and `validation_` has each label's
    metrics on held-out rows.
    """

    _method = "vmf-eda"

    def __init__(
        self,
        *,
        search: str = "guided",
        metric: str = "f1",
        beta: float | None = None,
        min_precision: float | None = None,
        generations: int | None = None,
        population: int | None = None,
        eta: float | None = None,
        eta_growth: float | None = None,
        class_margin: float | None = None,
        voters: int | None = None,
        views: Sequence[str] | None = None,
        encoder: str | None = None,
        fine_tune: bool | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.search = search
        self.metric = metric
        self.beta = beta
        self.min_precision = min_precision
        self.generations = generations
        self.population = population
        self.eta = eta
        self.eta_growth = eta_growth
        self.class_margin = class_margin
        self.voters = voters
        self.views = views
        self.encoder = encoder
        self.fine_tune = fine_tune
        self.random_state = random_state
        self.n_jobs = n_jobs


class MOSVMClassifier(_Classifier):
    """Kernel SVMs with no C to tune: of each label's whole front, the member best by `metric`.

    The parameters are those of the method `mo-svm`, and the rest is as for `VMFClassifier`.
    `fronts_` has each label's `members` and which is `selected`, or None for a one-class label.
    A front draws itself with `plot_front`, `plot_errors` and `plot_regions`.
    """

    _method = "mo-svm"

    def __init__(
        self,
        *,
        kernel: str = "rbf",
        gamma: float | None = None,
        degree: int | None = None,
        coef0: float | None = None,
        scale: bool = True,
        holdout: float | None = None,
        search: str = "memetic",
        metric: str = "f1",
        beta: float | None = None,
        min_precision: float | None = None,
        generations: int | None = None,
        population: int | None = None,
        max_c: float | None = None,
        memory_mib: int | None = None,
        landmarks: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.scale = scale
        self.holdout = holdout
        self.search = search
        self.metric = metric
        self.beta = beta
        self.min_precision = min_precision
        self.generations = generations
        self.population = population
        self.max_c = max_c
        self.memory_mib = memory_mib
        self.landmarks = landmarks
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None, **weights: Any) -> Self:
        """As for `VMFClassifier`, except that unequal weights are refused.

        `sample_weight` is not in the signature, since ensembles would take that for support.
        """
        return self._fit(X, y, groups, **weights)

    def _keep(self, results: Sequence[LabelResult], dataset: StoredDataset) -> None:
        preprocessor = self.model_.preprocessor
        points = None if why_not_planar(preprocessor) else points_of(preprocessor, dataset.blocks)
        self.fronts_ = [
            Front(result, self.model_, points) if "front" in result.fit.details else None
            for result in results
        ]


def _unnested(y: Any) -> tuple[Array | None, Any]:
    """The tags, if `y` has lists of them, and `y` in a form that scikit-learn takes."""
    if (rows := nested_rows(y)) is None:
        return None, y
    return (None, np.array(rows)) if is_matrix(rows) else binarised(rows)


def _warn(notices: Sequence[Notice]) -> None:
    for notice in notices:
        warnings.warn(notice.message, stacklevel=4)
