import io
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest

from labelfront import load_model
from tests.core.views.test_encoder import sightings
from tests.services import eventually, living, table, titled_job

TRAIN = ["train", "train.csv", "--labels", "y*", "--out", "out"]
ENDLESS = {"search": "paper", "population": 1000}


@pytest.fixture
def remote(cli, service, monkeypatch):
    monkeypatch.setenv("LABELFRONT_URL", service.url)
    return cli


def test_a_label_is_added_to_a_base(remote, service):
    base = service.train(
        service.dataset(), labels=["y0", "y1"], params={"views": ["linear"]}, seed=4
    )
    job = json.loads(remote(*TRAIN, "--base", base["id"], "--json").out)
    assert (job["spec"]["labels"], job["spec"]["seed"]) == (["y2"], 4)
    assert load_model("out").labels == ["y0", "y1", "y2"]


def test_train_then_predict(remote):
    trained = remote(*TRAIN, "--test", "test.csv")
    assert trained.code == 0
    metrics = json.loads(Path("out/metrics.json").read_text())
    assert f"{metrics['test']['macro_f1']:.3f}" in trained.out
    assert str(Path("out").resolve()) in trained.out
    assert "3 of 3 labels" in trained.err

    assert remote("predict", "out", "test.csv").out == Path("out/predictions.csv").read_text()
    remote("predict", "out", "test.csv", "--top-k", 2, "--probabilities", "--out", "p.parquet")
    found = pd.read_parquet("p.parquet")
    assert found["labels"].map(len).tolist() == [2] * 50
    assert found["probability:y0"].between(0, 1).all()

    Path("narrow.csv").write_text("x0\n1\n")
    assert remote("predict", "out", "narrow.csv", "--out", "p.parquet").code == 2
    assert len(pd.read_parquet("p.parquet")) == 50
    assert remote("predict", "out", "test.csv", "--out", "test.csv").code == 2
    assert Path("test.csv").read_bytes() == table(50, seed=1)


def test_the_encoding_that_a_refusal_offers_works_in_each_command(remote):
    rows = "".join(f"{'café' if n % 2 else 'thé'},{n % 7},{n % 2}\n" for n in range(60))
    Path("windows.csv").write_text(f"drink,size,y\n{rows}", encoding="cp1252")

    def with_first_reading(*command):
        refused = remote(*command)
        assert refused.code == 2
        offer = next(line for line in refused.err.splitlines() if line.startswith("  Western"))
        ended = remote(*command, *offer.partition(": ")[2].split())
        assert ended.code == 0
        return ended.out

    train = ["train", "windows.csv", "--labels", "y", "--option", "encoding=cp1252", "--json"]
    job = json.loads(with_first_reading(*train, "--test", "windows.csv", "--out", "out"))
    assert job["metrics"]["test"]["macro_f1"] == 1
    local = with_first_reading("predict", "out", "windows.csv")
    assert local == Path("out/predictions.csv").read_text()
    answer = json.loads(with_first_reading("models", "predict", job["id"], "windows.csv"))
    assert answer["predictions"] == [[], ["y"]] * 30

    Path("stray.csv").write_text("drink,size\ntea,3\ntea,big\n")
    assert "--option" not in remote("predict", "out", "stray.csv").err


def test_a_second_job_replaces_the_firsts_results_and_nothing_else(remote):
    remote(*TRAIN, "--test", "test.csv")
    Path("out/notes.txt").write_text("mine")
    settings = ["--only", "y1", "--metric", "mcc", "--param", "generations=7", "--seed", 3]
    job = json.loads(remote(*TRAIN, *settings, "--json").out)
    spec = job["spec"]
    assert (spec["labels"], spec["seed"]) == (["y1"], 3)
    assert (spec["params"]["metric"], spec["params"]["generations"]) == ("mcc", 7)
    assert set(os.listdir("out")) == {*job["artifacts"], "job.json", "notes.txt"}
    assert "predictions.csv" not in job["artifacts"]


def test_a_bad_test_file_is_named(remote):
    Path("narrow.csv").write_text("x0,y0,y1,y2\n1,0,1,0\n")
    ended = remote(*TRAIN, "--test", "narrow.csv")
    assert ended.code == 2
    assert "Error: narrow.csv: " in ended.err
    assert not Path("out").exists()


def test_a_test_file_need_not_have_the_split_column(remote):
    pd.read_csv("train.csv").drop(columns="x0").to_csv("later.csv", index=False)
    assert remote(*TRAIN, "--test", "later.csv", "--split", "time=x0").code == 0
    assert json.loads(Path("out/metrics.json").read_text())["test"]["rows"]


def test_jobs_are_listed_shown_and_downloaded(remote, service):
    id = service.train(service.dataset(), name="[bold]listed")["id"]
    assert f"{id} [bold]listed succeeded" in " ".join(remote("jobs", "list").out.split())
    listed = remote("jobs", "list", "--name", "[bold]listed", "--json").out
    assert [job["id"] for job in json.loads(listed)] == [id]
    assert "validation F1" in remote("jobs", "show", id).out
    assert remote("jobs", "download", id).code == 0
    assert Path(id, "labels.csv").read_bytes() == service.artifact(id, "labels.csv")
    assert remote("jobs", "show", "job_absent").code == 2


def test_a_cancelled_job_ends_a_wait_with_code_1_and_can_be_retried(remote, service):
    id = service.submit(service.dataset(table(5000, 50, 20)), params=ENDLESS)
    assert remote("jobs", "cancel", id).code == 0
    assert remote("jobs", "show", id, "--wait").code == 1
    assert "it is cancelled" in remote("jobs", "download", id).err
    retried = json.loads(remote("jobs", "retry", id, "--json").out)
    remote("jobs", "cancel", retried["id"])
    assert retried["parent"] == id


def test_an_absent_service_gives_code_3(cli):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        ended = cli("jobs", "list", "--url", f"127.0.0.1:{unused.getsockname()[1]}")
    assert ended.code == 3
    assert "No service answers" in ended.err


@pytest.mark.parametrize("method", ["vmf-eda", "mo-svm"])
def test_the_demo_ends_with_a_command_that_works(remote, method):
    ended = remote("demo", "--method", method)
    assert json.loads(Path("labelfront-demo/metrics.json").read_text())["test"]["macro_f1"] > 0.8
    pictures = {path.stem for path in Path("labelfront-demo").glob("*.svg") if path.stat().st_size}
    assert pictures == ({"front", "errors", "regions"} if method == "mo-svm" else set())
    predicted = remote(*ended.out.splitlines()[-1].split()[1:])
    assert len(pd.read_csv(io.StringIO(predicted.out))) in (250, 450)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM], ids=lambda sent: sent.name)
def test_a_signal_leaves_no_process_and_no_file_of_the_private_service(tmp_path, sent):
    (tmp_path / "train.csv").write_bytes(table(5000, 50, 20))
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-m", "labelfront_api.cli", *TRAIN, "--workers", "1"]
    with subprocess.Popen(
        [*command, "--params", json.dumps(ENDLESS)],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(scratch), "LABELFRONT_URL": ""},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # as on a terminal
    ) as process:
        assert any(line.startswith("Training") for line in process.stderr)
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(sent)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 128 + sent
    assert len(family) > 3
    assert eventually(lambda: not living(family), seconds=30)
    assert not list(scratch.glob("labelfront-*"))


def test_a_job_is_scored_checked_and_compared(remote):
    split = ["--split", "group=x1", "--param", 'views=["linear"]']
    job = json.loads(remote(*TRAIN, "--test", "test.csv", *split, "--json").out)
    pd.read_csv("test.csv").drop(columns="x1").to_csv("new.csv", index=False)
    scored = remote("jobs", "score", job["id"], "new.csv", "--out", "new")
    assert scored.code == 0, scored.err
    assert f"{job['metrics']['test']['macro_f1_low']:.3f} to" in scored.out
    assert "50 of 50 rows" in scored.out
    assert "Drifted columns: none" in scored.out

    other = json.loads(Path("new/job.json").read_text())["id"]
    assert "may be chance" in remote("jobs", "compare", job["id"], other).out
    found = json.loads(remote("jobs", "suspects", job["id"], "--limit", 2, "--json").out)
    assert f"{found[1]['probability']:.3f}" in remote("jobs", "suspects", job["id"]).out
    assert remote("jobs", "suspects", job["id"], "--label", "y9").code == 2

    Path("bare.csv").write_text(pd.read_csv("new.csv").filter(like="x").to_csv(index=False))
    assert remote("jobs", "score", job["id"], "bare.csv", "--out", "new").code == 0
    assert not Path("new/metrics.json").exists()
    Path("new/review.csv").write_text(filled := Path("new/review.csv").read_text() + "mine")
    again = remote("jobs", "score", job["id"], "bare.csv", "--out", "new")
    assert (again.code, Path("new/review.csv").read_text()) == (2, filled)
    Path("new/review.csv").unlink()
    Path("narrow.csv").write_text("x0\n1\n")
    narrow = remote("jobs", "score", job["id"], "narrow.csv", "--out", "new")
    assert (narrow.code, "lacks" in narrow.err) == (2, True)


def test_an_encoder_is_fetched_into_storage_once_and_goes_with_the_model(remote, service):
    sightings().to_csv("notes.csv", index=False)
    command = ["train", "notes.csv", "--labels", "is_animal", "--column", "note=text"]
    assert remote(*command, "--encoder", "minilm", "--out", "out").code == 0
    [stored] = service.home.rglob("encoders/*/tokenizer.json")
    stored.write_text("damaged")
    assert remote(*command, "--encoder", "minilm", "--seed", 1, "--out", "out").code == 0
    new = ["we saw a lion by the road today", "we saw a taxi by the road today"]
    assert load_model("out").predict_labels(new) == [["is_animal"], []]


@pytest.mark.parametrize(("labels", "first"), [(3, "macro-F1"), (110, "precision@1")])
def test_many_labels_lead_with_precision_at_k(cli, service, labels, first):
    job, _, _ = titled_job(service, labels)
    lines = cli("jobs", "show", job, "--url", service.url).out.splitlines()
    assert lines[3].split()[0] == first
    assert labels > 3 or any(line.startswith("p1 (Äpfel)") for line in lines)
    for page in (service.http.get(f"/jobs/{job}").content, service.artifact(job, "report.html")):
        assert page.decode().split("<dt>")[1].lower().startswith(first.lower())
