import pytest

from labelfront_service.settings import Settings
from tests.services import table


def test_a_job_and_its_labels_show_each_views_share(service):
    job = service.train(service.dataset(table(rows=120)))
    assert job["spec"]["params"]["views"] == ["linear", "additive", "trees", "kernel"]
    labels = service.labels(job["id"])
    for view, share in job["views"].items():
        mean = sum(label["views"][view] for label in labels) / len(labels)
        assert share == pytest.approx(mean, abs=1e-4)
    assert sum(job["views"].values()) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"encoder": "someone/model"}, "LABELFRONT_ENCODERS"),
        ({"encoder": "minilm"}, "column of text"),
        ({"encoder": "minilm", "fine_tune": True}, "column of text"),
        ({"fine_tune": True}, "needs an encoder"),
        ({"views": ["forest"]}, "params.views"),
        ({"views": []}, "params.views"),
    ],
)
def test_views_and_encoders_are_checked_at_once(idle_api, params, cause):
    api = idle_api()
    answer = api.http.post("/v1/jobs", json={"dataset": api.dataset(), "params": params})
    assert answer.status_code == 422
    assert cause in answer.text


def test_the_operator_lists_the_encoders(monkeypatch):
    assert Settings().encoders == {"minilm": "Xenova/all-MiniLM-L6-v2"}
    monkeypatch.setenv("LABELFRONT_ENCODERS", "own=/models/own, e5=some/model")
    assert Settings().encoders == {"own": "/models/own", "e5": "some/model"}
    monkeypatch.setenv("LABELFRONT_ENCODERS", "some/model")
    with pytest.raises(ValueError, match="name=source"):
        Settings()
