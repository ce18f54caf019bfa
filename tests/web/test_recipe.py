"""A report's recipe, copied from the browser to another service."""

from tests.service.in_process import running
from tests.services import ok
from tests.web.samples import TOPICS, csv, tickets


def test_a_recipe_gives_the_same_model_on_an_empty_service(
    service, idle, visit, tmp_path, monkeypatch
):
    (folder := tmp_path / "files").mkdir()
    datasets = []
    for seed, name in enumerate(("<b>it's.csv", "february.csv")):
        (folder / name).write_bytes(content := csv(tickets(80, list(TOPICS)[:3], seed)))
        datasets.append(service.dataset(content, labels="tags", name=name))
    job = service.train(datasets, params={"views": ["linear"]}, seed=3)
    targets = {"billing": {"probability": 0.8}, "login": {"never": True}}
    job = ok(service.http.post(f"/v1/jobs/{job['id']}/thresholds", json={"labels": targets}))
    tab = visit(service)
    tab.page.goto(f"/jobs/{job['id']}")
    tab.press("Report")
    recipe = tab.page.get_by_label("Recipe").inner_text()

    empty, backend = idle()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("LABELFRONT_URL", empty.url)
    with running(backend):
        exec(recipe, names := {})
        names["client"].close()
    assert empty.job(names["job"]["id"])["metrics"] == job["metrics"]
    model = (folder / "results/model.safetensors").read_bytes()
    assert model == service.artifact(job["id"], "model.safetensors")
