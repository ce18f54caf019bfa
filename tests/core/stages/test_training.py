import pickle
from dataclasses import replace

import numpy as np
import pytest

from labelfront.dataset.matrices import from_arrays
from labelfront.learners.choose import make_learner
from labelfront.learners.result import LabelResult, train_label
from labelfront.spec import JobSpec, parse_params
from labelfront.splits.spec import SplitSpec
from labelfront.stages.checks import check_spec
from labelfront.stages.local import in_memory, train_all
from labelfront.stages.tasks import LocalExecutor
from labelfront_runtime.errors import InputError, Notice
from tests.core.decisions.decided import decide_all
from tests.core.jobs import MadeUp, read_csv, run_job, tickets


def dataset():
    Y = (np.arange(100)[:, None] < [90, 45, 10, 60, 0, 20]).astype(float)
    Y[40:, 5] = np.nan
    names = ["most", "billing", "few", "over", "none", "half known"]
    return from_arrays(np.random.default_rng(0).normal(size=(100, 3)), Y, names)


def checked(info, **spec):
    return check_spec(info, JobSpec(dataset="ds", **spec))


def test_the_most_balanced_labels_have_as_many_positives_as_negatives():
    assert checked(dataset().info, labels={"most_balanced": 3}) == ["half known", "billing", "over"]


@pytest.mark.parametrize(
    ("spec", "says"),
    [
        ({"labels": ["is_late", "is_bgi"]}, "nearest match is 'is_big'"),
        ({"labels": {"most_balanced": 3}}, "the dataset has 2"),
        ({"split": {"group": "color"}}, "nearest match is 'colour'"),
        ({"split": {"group": "is_big"}}, "holds labels"),
        ({"split": {"time": "opened"}}, "ignored"),
    ],
)
def test_a_wrong_spec_is_refused_with_its_cause(tmp_path, spec, says):
    info = read_csv(tmp_path / "in.csv", tickets(30), columns={"opened": "ignore"}).info
    with pytest.raises(InputError, match=says):
        checked(info, **spec)


def test_data_that_cannot_be_trained_on_is_refused():
    with pytest.raises(InputError, match="no labels"):
        checked(from_arrays(np.eye(3)).info)
    with pytest.raises(InputError, match="at least 2 rows"):
        checked(from_arrays([[1.0]], [[1]]).info)


@pytest.mark.parametrize(
    "split", [{"group": "colour"}, {"time": "opened"}, {"fold": "batch"}, {"group": "ticket"}]
)
def test_the_split_column_is_no_feature(tmp_path, split):
    stored = read_csv(tmp_path / "in.csv", tickets(100))
    preparation, data = in_memory(stored, MadeUp(), split=SplitSpec(**split))
    names = map(preparation.preprocessor.feature_name, range(data.features))
    used = {name.split()[0].rstrip(":") for name in names}
    assert used == {"batch", "size", "colour", "opened", "body"} - set(split.values())
    assert data.blocks[0].shape == (100, data.features)


def test_a_preparation_travels_and_gives_read_only_arrays():
    preparation, data = in_memory(dataset(), MadeUp())
    y = pickle.loads(pickle.dumps(preparation)).label("half known").y
    assert y.tolist() == [1] * 20 + [0] * 20 + [-1] * 60
    assert data.positives_per_label == 225 / 6
    assert not any(a.flags.writeable for a in (y, data.blocks[0], data.starts, data.split.folds))


def test_features_that_the_cluster_cannot_hold_are_read_from_storage():
    titles = []

    class Small(LocalExecutor):
        room = capacity = 0

        def hold(self, tasks):
            tasks = list(tasks)
            titles.extend(task.title for task in tasks)
            return super().hold(tasks)

    X = np.random.default_rng(0).normal(size=(9000, 3))
    rows = from_arrays(X, X[:, :1] > 0)
    learner = make_learner(parse_params("vmf-eda", {"views": ["linear"]}), rows.info)
    held, stored = (train_all(each, rows, learner)[1][0] for each in (LocalExecutor(), Small()))
    assert stored.to_bytes() == held.to_bytes()
    assert titles
    assert not any(title.startswith("Loading") for title in titles)


def test_a_one_class_label_never_reaches_the_learner():
    preparation, data = in_memory(dataset(), MadeUp())
    result = train_label(None, data, preparation.label("none"), None)
    assert result.fit.predictor.bias.tolist() == [-1]
    (decided,) = decide_all([result], data.split)
    assert decided.codes == ["constant_labels"]
    assert decided.calibration == pytest.approx((0, np.log(1 / 101)))


def test_a_result_survives_storage_and_a_newer_one_is_refused(monkeypatch):
    learner = MadeUp([(2, MadeUp.POLY)])
    preparation, data = in_memory(dataset(), learner)
    result = train_label(learner, data, preparation.label("few"), None)
    extras = {
        "details": {"convergence": [np.float32(0.5)]},
        "arrays": {"alpha": np.eye(3)[:, :2], "right": np.array([True])},
        "notices": [Notice(code="c", message="m")],
    }
    result = replace(result, fit=replace(result.fit, **extras))
    copy = LabelResult.from_bytes(result.to_bytes())
    assert copy.to_bytes() == result.to_bytes()
    np.testing.assert_equal(vars(copy.fit.heldout), vars(result.fit.heldout))
    assert copy.fit.predictor.expansion.kernel == MadeUp.POLY
    np.testing.assert_equal({name: getattr(copy.fit, name) for name in extras}, extras)
    content = result.to_bytes()
    monkeypatch.setattr("labelfront.learners.result.FORMAT_VERSION", 0)
    with pytest.raises(InputError, match="Upgrade"):
        LabelResult.from_bytes(content)


@pytest.mark.parametrize("rows", [2, 3, 6])
@pytest.mark.parametrize("split", [None, {"time": "0"}])
def test_a_job_on_a_handful_of_rows_succeeds(tmp_path, rows, split):
    X = np.c_[np.arange(rows), np.arange(rows) % 2]
    _, _, outcome = run_job(tmp_path, from_arrays(X, np.c_[X[:, 1], X[:, 0] == 0]), split=split)
    assert [summary["positives"] for summary in outcome.labels] == [rows // 2, 1]
