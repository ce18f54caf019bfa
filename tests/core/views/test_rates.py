from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.metrics import f1_score
from sklearn.preprocessing import OneHotEncoder

from labelfront.dataset.matrices import from_arrays
from labelfront.learners.base import LocalShards
from labelfront.learners.result import train_label
from labelfront.model import load_model
from labelfront.splits.spec import SplitSpec
from labelfront_runtime.views.preprocessor import Preprocessor
from tests.core.jobs import read_csv, run_job
from tests.core.model.test_explanations import assert_adds_up
from tests.core.views.test_views import prepared

VIEWS = ["linear", "rates"]


def orders(rows, seed=0):
    """Lateness goes with the pair of depot and route, and with neither of them alone."""
    rng = np.random.default_rng(seed)
    depot, route, size = rng.integers(32, size=(3, rows))
    late = np.random.default_rng(9).permutation(32) % 2
    late = (late[depot] != late[::-1][route]) != (rng.random(rows) < 0.05)
    columns = {"depot": 7 * depot, "route": route - 5.0, "size": size}
    return pd.DataFrame({**columns, "is_late": late.astype(int), "is_big": (size > 20).astype(int)})


def test_pairs_are_learned_validated_explained_and_exported(tmp_path):
    dataset, new = read_csv(tmp_path / "rows.csv", orders(8000)), orders(2000, seed=1)
    _, _, outcome = run_job(tmp_path / "job", dataset, params={"views": VIEWS}, labels=["is_late"])
    model = load_model(tmp_path / "job")
    f1 = f1_score(new.is_late, model.predict(new))
    assert f1 > 0.88
    assert outcome.metrics["validation"]["macro_f1"] == pytest.approx(f1, abs=0.03)

    new = new[["depot", "route", "size"]][:40].astype(np.float32)
    new.loc[0, "depot"], new.loc[1, "route"], new.loc[2, "depot"] = np.nan, 1e30, -0.0
    scores = model.decision_function(new)
    alone = [model.decision_function(new[row : row + 1])[0] for row in range(8)]
    np.testing.assert_array_equal(alone, scores[:8])
    assert assert_adds_up(model, new) == {"depot", "route", "size"}
    session = onnxruntime.InferenceSession(tmp_path / "job" / "model.onnx")
    np.testing.assert_allclose(session.run(["scores"], {"X": new.to_numpy()})[0], scores, atol=2e-5)


def test_a_label_with_one_positive_keeps_none_of_that_rows_codes(tmp_path):
    rows = orders(8000).assign(is_big=np.arange(8000) == 7)
    rows["route"] = "R" + rows.route.astype(str)
    rows.loc[3500:, "depot"] = 7  # a code that most rows have
    run_job(tmp_path / "job", read_csv(tmp_path / "rows.csv", rows), params={"views": VIEWS})
    model = load_model(tmp_path / "job")
    assert "rates" in model.preprocessor.views
    scores = model.decision_function(rows[:100])
    assert np.ptp(scores, axis=0).astype(bool).tolist() == [True, False]


def test_the_default_finds_codes_whose_pairs_are_too_many_for_its_trial(tmp_path):
    rows = orders(9000).drop(columns="is_big").assign(is_early=lambda rows: 1 - rows.is_late)
    _, preparation, _ = prepared(read_csv(tmp_path / "rows.csv", rows))
    assert set(preparation.preprocessor.rates.columns) == {"depot", "route"}


def test_the_features_are_the_values_and_pairs_of_five_labelled_rows(tmp_path):
    rows = orders(6000).drop(columns="is_big")
    rows["route"] = "R" + rows.route.astype(str)
    rows.loc[:3, "depot"], rows.loc[4:9, "depot"], rows.loc[10:19, "depot"] = 999, np.nan, 888
    rows.loc[10:17, "is_late"] = np.nan
    _, preparation, data = prepared(read_csv(tmp_path / "rows.csv", rows), views=VIEWS)
    assert not {888, 999} & set(preparation.preprocessor.rates.values)

    known = rows.is_late.notna().to_numpy()
    cells = rows[["depot", "route"]].map(str).assign(pair=lambda each: each.depot + each.route)
    expected = OneHotEncoder().fit_transform(cells)[known]
    expected = expected[:, expected.sum(axis=0).A1 >= 5]
    ours = data.take(np.flatnonzero(known))[:, data.layout.spans["rates"]] > 0
    assert ours.shape == expected.shape
    assert (ours.astype(int) @ ours.T.astype(int) != expected @ expected.T).nnz == 0


def test_shards_never_change_the_result_and_the_split_column_is_no_code(tmp_path):
    rows = orders(6000)[["size", "depot", "route", "is_late"]]
    dataset = read_csv(tmp_path / "rows.csv", rows)
    learner, preparation, data = prepared(dataset, SplitSpec(group="size"), views=VIEWS)
    label, fitted = preparation.label("is_late"), preparation.preprocessor
    alone, shared = (train_label(learner, data, label, LocalShards(data, n)) for n in (1, 3))
    assert alone.fit.details["views"]["rates"] > 0.8
    assert alone.to_bytes() == shared.to_bytes()

    block = dataset.block(0)
    without = replace(block, numbers=block.numbers[:, 1:])
    assert (fitted.transform(without) != fitted.transform(block)).nnz == 0
    document, arrays = fitted.state()
    document["maps"][0]["columns"][0] = "size"
    with pytest.raises(ValueError, match="belong to no column"):
        Preprocessor.from_state(document, arrays)


def test_codes_that_single_precision_confuses_are_not_exported(tmp_path):
    rows = orders(6000).assign(depot=lambda rows: rows.depot + 10**9)
    dataset = read_csv(tmp_path / "rows.csv", rows)
    run_job(tmp_path / "job", dataset, params={"views": ["rates"]}, labels=["is_late"])
    assert not (tmp_path / "job" / "model.onnx").exists()
    assert f1_score(rows.is_late, load_model(tmp_path / "job").predict(rows)) > 0.88


@pytest.mark.parametrize("shape", ["noise", "trend", "product", "ring"])
def test_quantities_get_no_rates(shape):
    rng = np.random.default_rng(0)
    X = rng.integers(-40, 40, size=(10_000, 3))
    first, second = X.T[:2] / 20
    odds = {"noise": 0, "trend": first, "product": first * second, "ring": first**2 + second**2 - 2}
    y = 3 * odds[shape] + rng.logistic(size=len(X)) > 0
    assert prepared(from_arrays(X, y), views=VIEWS)[2].layout.views == ("linear",)
