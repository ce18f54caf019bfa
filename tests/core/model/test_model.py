import csv
import io
import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labelfront import load_model
from labelfront.dataset.matrices import from_arrays
from labelfront_runtime import model as model_module
from labelfront_runtime.errors import InputError
from labelfront_runtime.tables import csv_cells
from tests.core.jobs import MadeUp, read_csv, run_job, tickets

NEW = tickets(40, seed=1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    dataset = read_csv(folder / "train.csv", tickets(300), columns={"batch": "number"})
    run_job(folder, dataset, split={"fold": "batch"})
    NEW.to_csv(folder / "new.csv", index=False)
    return folder


def exported(model, rows, **options):
    out = io.BytesIO()
    model.export(rows, out, **options)
    return io.BytesIO(out.getvalue())


def test_a_table_of_every_kind_of_column_is_learned(folder):
    model = load_model(folder)
    assert model.labels == ["is_late", "is_big"]
    assert (model.predict(NEW) == NEW[model.labels]).mean().min() >= 0.9
    assert np.mean((model.predict_proba(NEW) - NEW[model.labels].to_numpy()) ** 2) < 0.05


def test_every_form_of_the_same_rows_gives_the_same_scores(folder):
    model = load_model(folder / "model.safetensors")
    expected = model.decision_function(folder / "new.csv")
    bare = NEW[["body", "opened", "colour", "size"]]  # no id, labels or split column
    objects = json.loads(bare.to_json(orient="records", date_format="iso", double_precision=15))
    for rows in (
        str(folder / "new.csv"),
        NEW,
        bare,
        pa.table(bare),
        objects,
        bare.to_dict("records"),
    ):
        np.testing.assert_array_equal(model.decision_function(rows), expected)
    np.testing.assert_array_equal(model.decision_function(objects[3]), expected[3:4])
    assert model.predict([]).shape == model.predict(NEW[:0]).shape == (0, 2)


def test_a_model_of_one_text_column_takes_sentences(tmp_path):
    run_job(tmp_path, read_csv(tmp_path / "in.csv", tickets(200)[["body", "is_late"]]))
    texts = ["My parcel is LATE!", "the box is fine"]
    for rows in (texts, pd.Series(texts), np.array(texts)):
        assert load_model(tmp_path).predict_labels(rows) == [["is_late"], []]


def test_top_k_ranks_by_probability(folder):
    model = load_model(folder)
    order = np.argsort(-model.predict_proba(NEW), axis=1)
    assert model.predict_labels(NEW, top_k=9) == np.array(model.labels)[order].tolist()
    assert model.predict_labels(NEW, top_k=1) == np.array(model.labels)[order[:, :1]].tolist()


def test_exports_have_ids_labels_and_exact_scores(folder, monkeypatch):
    monkeypatch.setattr(model_module, "CHUNK_SCORES", 14)
    model, path = load_model(folder), folder / "new.csv"
    text = pd.read_csv(exported(model, path, probabilities=True), keep_default_na=False)
    table = pd.read_parquet(exported(model, path, probabilities=True, format="parquet"))
    numbers = [f"{kind}:{label}" for kind in ("score", "probability") for label in model.labels]
    expected = np.hstack([model.decision_function(NEW), model.predict_proba(NEW)])
    for frame in (text, table):
        assert list(frame) == ["ticket", "labels", *numbers]
        assert list(frame.ticket) == list(NEW.ticket)
        np.testing.assert_array_equal(frame[numbers].to_numpy(np.float32), expected)
    assert list(map(list, table.labels)) == model.predict_labels(NEW)
    assert list(text.labels) == list(map(",".join, table.labels))
    assert exported(model, []).read() == b"labels,score:is_late,score:is_big\n"


def test_labels_with_commas_are_exported_as_json(tmp_path):
    X = np.random.default_rng(0).normal(size=(30, 2))
    run_job(tmp_path, from_arrays(X, np.ones((30, 2)), ["a, b", '"日本語"']))
    assert json.loads(pd.read_csv(exported(load_model(tmp_path), X)).labels[0]) == [
        "a, b",
        '"日本語"',
    ]


@given(st.text("=+-@'\",; \t\r\n1.a日"))
def test_a_csv_cell_is_no_formula_and_gives_its_text_back(text):
    [[cell, _]] = csv.reader(io.StringIO(csv_cells([text])[0].as_py() + ",", newline=""))
    assert not re.match(r"[=+\-@\t\r]", cell) or np.isfinite(float(cell))
    assert re.sub(r"^'(?='*[=+\-@\t\r])", "", cell) == text


def test_rows_that_do_not_fit_are_refused(folder, tmp_path):
    with pytest.raises(InputError, match="'size'"):
        load_model(folder).predict(NEW.drop(columns="size"))
    X = np.random.default_rng(0).normal(size=(30, 3))
    run_job(tmp_path, from_arrays(X, X > 0), learner=MadeUp())
    for rows, says in ((X[:, :2], "3 numbers"), (X[0], "3 numbers"), (X * np.inf, "infinite")):
        with pytest.raises(InputError, match=says):
            load_model(tmp_path).predict(rows)


def test_prediction_imports_no_ray_no_compiler_and_no_learner(folder):
    program = (
        "import sys, labelfront; labelfront.load_model(sys.argv[1]).predict(sys.argv[2]);"
        "print(*sys.modules)"
    )
    command = [sys.executable, "-c", program, folder, folder / "new.csv"]
    loaded = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    assert not {"ray", "numba", "sklearn", "onnx", "labelfront.learners"} & set(loaded)
