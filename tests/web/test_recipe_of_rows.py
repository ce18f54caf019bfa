"""Recipes that follow from another job's, on a service that has never seen that job."""

import html
import re

import pytest

from labelfront.client import Client
from tests.core.jobs import tickets
from tests.service.in_process import running


@pytest.mark.parametrize("kind", ["scoring", "training"])
def test_rows_that_were_read_like_a_job_are_replayed_elsewhere(
    service, idle, tmp_path, monkeypatch, kind
):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("january.csv", "february.csv")):
        tickets(80, seed).to_csv(name, index=False)
    with Client(service.url) as client:
        spec = {"params": {"views": ["linear"]}}
        january = client.upload("january.csv", labels="is_*")
        first = client.wait(client.submit(january, **spec), progress=False)
        february = client.upload("february.csv", like=first)
        client.rename_dataset(february, "Last month")
        if kind == "scoring":
            job = client.score(client.thresholds(first, {"is_big": {"never": True}}), february)
        else:
            job = client.submit([january, february], **spec)
        paths = client.download(client.wait(job, progress=False), "first")

    recipe = re.search(r"<pre[^>]*>(.*)</pre>", paths["report.html"].read_text(), re.S)[1]
    empty, backend = idle()
    monkeypatch.setenv("LABELFRONT_URL", empty.url)
    with running(backend):
        exec(html.unescape(recipe), names := {})
        names["client"].close()
    name = "predictions.csv" if kind == "scoring" else "model.safetensors"
    assert (tmp_path / "results" / name).read_bytes() == paths[name].read_bytes()
