"""Contributions name the user's columns and words, and add up to the score."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from labelfront import load_model
from labelfront.dataset.matrices import from_arrays
from labelfront.learners.base import Predictor
from labelfront_runtime.decisions import Decisions
from labelfront_runtime.errors import InputError
from tests.core.jobs import MadeUp, read_csv, run_job, tickets
from tests.core.model.made import model_of, pruned
from tests.core.model.test_decisions import each_rule
from tests.released import JOBS

ALL = 10**6
TICKET = {
    "size": 3e6,
    "batch": 1,
    "colour": "red",
    "opened": "2024-03-01",
    "body": "my box is late",
}


def assert_adds_up(model, rows):
    """For every label, predicted or not. Returns the columns that are named."""
    [first, *_] = model.blocks(rows)
    few = [first.slice(0, min(first.rows, 6))]
    [answer] = model.answers(few, top_k=ALL, scores="predicted", explain=ALL)
    columns = set()
    for row, labels in enumerate(answer["predictions"]):
        for label, score in zip(labels, answer["scores"][row], strict=True):
            entries = answer["explanations"][row][label]
            amounts = [entry["contribution"] for entry in entries]
            assert amounts == sorted(amounts, reverse=True)
            total = answer["base_values"][row][label] + sum(amounts)
            assert total == pytest.approx(score, abs=1e-4, rel=1e-5)
            columns |= {entry["column"] for entry in entries}
    return columns


@pytest.mark.parametrize("job", JOBS)
def test_the_first_releases_models_are_explained(released, job):
    model = load_model(released.artifact(job))
    columns = assert_adds_up(model, released.rows(job))
    assert columns
    assert model.schema.width or columns <= set(model.schema.feature_names)


def test_every_form_of_predictor_is_explained(tmp_path):
    X = np.random.default_rng(0).normal(size=(60, 7)) / 2
    run_job(tmp_path, from_arrays(X, X > 0), learner=MadeUp())
    assert assert_adds_up(load_model(tmp_path), X) == set("0123456")


@each_rule
def test_final_scores_are_explained_under_every_rule(tmp_path, rule):
    X = np.random.default_rng(0).normal(size=(6, 50))
    assert assert_adds_up(model_of(tmp_path, pruned(6, 50, 9, bits=8), 50, rule), X)


@each_rule
def test_a_row_is_explained_alike_alone_and_in_runs(tmp_path, rule, monkeypatch):
    monkeypatch.setattr("labelfront_runtime.model.RUN_ROWS", 4)
    monkeypatch.setattr("labelfront_runtime.explanations._RUN_CELLS", 64)
    X = np.random.default_rng(0).integers(-1, 2, size=(7, 50)) * (np.arange(7) > 0)[:, None]
    model = model_of(tmp_path, pruned(6, 50, 9, bits=8), 50, rule)
    every = model.answer(X, top_k=3, explain=ALL)["explanations"]
    for row, whole in zip(X, every, strict=True):
        [alone] = model.answer(row[None], top_k=3, explain=2)["explanations"]
        assert alone == {label: entries[:2] for label, entries in whole.items()}


def test_a_linear_model_adds_weight_times_value(tmp_path):
    predictor = Predictor(np.array([0.5]), np.float32([[1, -2, 3, 4]]))
    rule = Decisions(np.array([[1.0, 0], [1, 0]]), np.zeros(2, "f"), exclusive=True)
    for predictors, decisions in (([predictor], None), ([predictor, None], rule)):
        model = model_of(tmp_path, predictors, 4, decisions)
        answer = model.answer([[2, 1, 1, 0]], explain=9)
        assert answer["base_values"] == [{"label 0": pytest.approx(0.5)}]
        found = {e["feature"]: e["contribution"] for e in answer["explanations"][0]["label 0"]}
        assert found == pytest.approx({"2": 3, "0": 2, "1": -2})
    with pytest.raises(InputError, match="at least 1"):
        model.answer([[2, 1, 1, 0]], explain=0)


def test_the_word_and_the_column_that_decide_come_first(tmp_path):
    run_job(tmp_path, read_csv(tmp_path / "in.csv", tickets(300)))
    model = load_model(tmp_path)
    [why] = model.answer([TICKET], explain=1)["explanations"]
    firsts = {label: entry["feature"] for label, [entry] in why.items()}
    assert firsts == {"is_late": "body: late", "is_big": "size"}
    out = io.BytesIO()
    model.export([TICKET], out, explain=1)
    assert json.loads(pd.read_csv(io.BytesIO(out.getvalue())).explanations[0]) == why


def test_punctuation_is_one_entry_and_the_contributions_still_add_up(tmp_path):
    endings = ["is late, again!", "came on time.", "is where?", "is late 😡"]
    rows = [(f"my box no{n} {endings[n % 4]}", int(n % 4 in (0, 3))) for n in range(120)]
    frame = pd.DataFrame(rows, columns=["body", "is_late"])
    run_job(tmp_path, read_csv(tmp_path / "in.csv", frame))
    model, texts = load_model(tmp_path), ["Late, again! Where? 😡", "late", "?!"]
    assert_adds_up(model, texts)
    marked, plain, bare = (
        {entry["feature"]: entry["word"] for entry in why["is_late"]}
        for why in model.answer(texts, top_k=1, explain=ALL)["explanations"]
    )
    assert set(marked.values()) == {"late", "again", "where", "😡", None}
    assert (plain, bare) == ({"body: late": "late"}, {"body (punctuation)": None})


def test_a_vocabulary_so_small_that_its_features_are_dense(tmp_path):
    rows = [("box is late", 1), ("box is fine", 0)] * 30
    frame = pd.DataFrame(rows, columns=["body", "is_late"])
    dataset = read_csv(tmp_path / "in.csv", frame, columns={"body": "text"})
    run_job(tmp_path, dataset, params={"views": ["linear"]})
    model = load_model(tmp_path)
    assert isinstance(model.preprocessor.transform(dataset.block(0)), np.ndarray)
    for text in ("box", "is", "late", "fine", "unheard", ""):
        assert_adds_up(model, [text])
