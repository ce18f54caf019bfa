"""The Python client against the real service."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_multilabel_classification

from labelfront import Client, VMFClassifier, load_model
from labelfront.client import ApiError
from labelfront.synthetic import spiral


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
