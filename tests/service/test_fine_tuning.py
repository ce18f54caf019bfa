"""Fine-tuning on a real service, where `hooks/` ends a turn after ten steps."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.core.views.tiny_transformer import chases, saved_weights
from tests.service.hooked import hooked, noted
from tests.services import FINAL, eventually, ok

TUNED = {"encoder": "tiny", "fine_tune": True}
ROWS = chases(100).to_csv(index=False).encode()


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    source = saved_weights(tmp_path_factory.mktemp("tiny"))
    with hooked(tmp_path_factory.mktemp("tuning"), encoders=f"tiny={source}") as api:
        yield api


def dataset(api):
    return api.dataset(ROWS, labels="is_*", options={"columns": {"note": "text"}})


def held_at_step_10(api):
    (api.home / "hold-step").write_text("")
    (api.home / "steps").write_text("")
    job = api.submit(dataset(api), params=TUNED)
    shown = {"steps_done": 10, "steps_total": 80}
    api.wait(job, lambda job: job["progress"].get("fine_tuning") == shown or job["state"] in FINAL)
    eventually(lambda: dict(noted(api, "steps")).get("10"))
    return job


def test_it_makes_way_resumes_after_a_kill_and_a_cancel_and_gives_the_same_model(api):
    expected = api.scores(api.train(dataset(api), params=TUNED)["id"], ROWS)
    assert max(int(cores) for cores, _ in noted(api, "cores")) == 2
    job = held_at_step_10(api)
    assert "Fine-tuning the encoder: 10 of at most 80" in api.http.get(f"/jobs/{job}").text
    api.train(api.dataset())
    eventually(lambda: noted(api, "cores")[-1][0] == "1")
    psutil.Process(int(noted(api, "cores")[-1][1])).kill()
    assert "fine_tuning" not in ok(api.http.post(f"/v1/jobs/{job}/cancel"))["progress"]
    (api.home / "hold-step").unlink()
    again = api.wait(ok(api.http.post(f"/v1/jobs/{job}/retry"))["id"])
    assert api.scores(again["id"], ROWS) == expected
    assert [step for step, _ in noted(api, "steps")].count("9") == 1

    model = api.home / "model.safetensors"
    model.write_bytes(api.artifact(again["id"], model.name))
    program = f"""
import sys
from labelfront_runtime import load_model
print(load_model({str(model)!r}).decision_function([{chases(1).note[0]!r}]).size)
assert not {{"torch", "transformers", "labelfront"}} & set(sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=Path.home()) == b"1\n"


def test_auto_fine_tunes_and_says_so_in_its_spec(api):
    job = api.train(dataset(api), method="auto", params={"encoder": "tiny"})
    assert job["spec"]["params"]["fine_tune"] is True
    assert job["metrics"]["validation"]["rows"] < 20
