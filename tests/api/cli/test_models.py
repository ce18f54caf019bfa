import json

from labelfront import Client
from tests.services import table


def test_a_name_is_set_used_rolled_back_and_deleted(cli, service, monkeypatch):
    monkeypatch.setenv("LABELFRONT_URL", service.url)
    dataset = service.dataset()
    first, second = (service.train(dataset, labels=[label])["id"] for label in ("y0", "y1"))

    def answer():
        return json.loads(cli("models", "predict", "v1.0", "test.csv", "--top-k", "1").out)

    assert first in cli("models", "set", "v1.0", first).out
    assert "never pointed at another" in cli("models", "rollback", "v1.0").err
    cli("models", "set", "v1.0", second)
    assert (answer()["job"], answer()["predictions"]) == (second, [["y1"]] * 50)
    assert f"v1.0 points at {first}" in cli("models", "rollback", "v1.0").out
    assert answer()["scores"] == [[s] for s in service.scores(first, table(50, seed=1))["y0"]]
    assert second in cli("models", "show", "v1.0").out
    assert first in cli("models", "list").out
    with Client(service.url) as client:
        own = client.predict(client.model("v1.0"), [[1] * 6], 1, scores="predicted", explain=2)
    assert (own["job"], len(own["explanations"][0]["y0"]), "labels" in own) == (first, 2, False)
    assert cli("models", "delete", "v1.0").code == 0
    assert cli("models", "show", "v1.0").code == 2
