"""The Python client against the real service."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_multilabel_classification

from labelfront import Client, VMFClassifier, load_model
from labelfront.client import ApiError
from labelfront.synthetic import spiral
from tests.service.in_process import in_process


@pytest.fixture
def client(service):
    with Client(service.url) as client:
        yield client


def test_sparse_matrices_give_the_estimators_model(client, tmp_path):
    X, Y = make_multilabel_classification(300, 200, sparse=True, random_state=0)
    train = client.upload(X[:200], Y[:200])
    job = client.wait(client.submit(train, client.upload(X[200:], Y[200:], like=train)))
    assert job["metrics"]["test"]["micro_f1"] > 0.5
    paths = client.download(job, tmp_path, ["model.safetensors"])
    scores = load_model(paths["model.safetensors"]).decision_function(X[200:])
    np.testing.assert_array_equal(client.predict(job, X[200:])["scores"], scores)
    estimator = VMFClassifier().fit(X[:200], Y[:200])
    np.testing.assert_array_equal(estimator.decision_function(X[200:]), scores)


def test_a_dataframe_of_text_and_tags(client):
    topics = [["billing"], ["crash"], ["billing", "crash"], []] * 15
    texts = [
        f"hello there, about the {' and '.join(tags)} on day {i}" for i, tags in enumerate(topics)
    ]
    frame = pd.DataFrame({"text": texts, "tags": topics}).sample(frac=1, random_state=0)
    dataset = client.upload(frame, labels="tags", name="tickets")
    job = client.wait(client.submit(dataset), progress=False)
    rows = [{"text": "hello there, about the crash on day 3"}]
    for given in (rows, pd.DataFrame(rows)):
        assert client.predict(job, given)["predictions"] == [["crash"]]
    assert [label["name"] for label in client.labels(job)] == ["billing", "crash"]

    client.delete_job(job)
    client.delete_dataset(dataset)
    assert not list(client.datasets(name="tickets"))
    with pytest.raises(ApiError) as raised:
        client.job(job)
    assert raised.value.code == "job_not_found"


@pytest.mark.parametrize("holder", [np.array, pd.DataFrame])
@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (["NA", "EU", None], {}),
        (["a, b", "c", "?"], {"label_separator": "none"}),
        ([0, 2, -1], {}),
        ([1, 2, np.nan], {}),
    ],
    ids=str,
)
def test_classes_in_y_are_exclusive_and_may_have_gaps(client, holder, classes, options):
    X = holder(np.random.default_rng(0).normal(size=(12, 2)))
    y = pd.Series([*classes[:2] * 5, *classes[1:]], name="class")
    dataset = client.upload(X, y, options=options)
    assert (len(dataset["labels"]), dataset["exclusive"]) == (2, True)
    assert sorted(dataset["label_counts"].values()) == [5, 6]
    assert "missing_labels" in {warning["code"] for warning in dataset["warnings"]}


def test_a_gap_among_joined_tags_in_y_is_a_row_without_any(client):
    dataset = client.upload(np.eye(12), ["bug", "ui", "bug,ui", None] * 3)
    assert dataset["label_counts"] == {"bug": 6, "ui": 6}
    assert "missing_labels" not in {warning["code"] for warning in dataset["warnings"]}


def test_gaps_in_a_y_that_is_read_in_the_background_leave_one_dataset(tmp_path, monkeypatch):
    with in_process(tmp_path, background_bytes=100) as api, Client(api.url) as client:
        monkeypatch.setattr(client._connection, "http", api.http)
        dataset = client.upload(np.eye(12), ["cat", "dog", "eel", None] * 3)
        assert [(each["id"], each["exclusive"]) for each in client.datasets()] == [
            (dataset["id"], True)
        ]


def test_moving_along_a_front(client):
    dataset = client.upload(*spiral(200), labels=["arm"])
    job = client.wait(client.submit(dataset, method="mo-svm"))
    assert client.front(job, "arm")["selected"] > 0
    assert client.front(client.reselect(job, {"arm": np.int64(0)}), "arm")["selected"] == 0


def test_scores_are_identical_for_any_shards_and_any_order_of_labels(client):
    rng = np.random.default_rng(0)
    X = sparse.random_array((13_000, 40), density=0.2, rng=rng, format="csr")  # four blocks
    dataset = client.upload(X, X @ rng.normal(size=(40, 3)) > 0.5, labels=["a", "b", "c"])

    def scores(shards, labels):
        params = {"search": "paper", "generations": 50}
        job = client.submit(dataset, labels=list(labels), params=params, fitness_shards=shards)
        answer = client.predict(client.wait(job), X[:500])
        assert answer["labels"] == list(labels)
        return dict(zip(labels, np.transpose(answer["scores"]).tolist(), strict=True))

    expected = scores(1, "abc")
    assert len(set(expected["a"])) > 400
    for shards, labels in [(2, "abc"), (3, "cab"), (1, "cba")]:
        assert scores(shards, labels) == expected
    assert scores("auto", "b") == {"b": expected["b"]}
