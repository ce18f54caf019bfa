"""Jobs on a base: the labels that they keep are compared with the base's, bit for bit."""

import html
import io
import re

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import sqlalchemy as sa
from sklearn.metrics import f1_score

from labelfront.model import load_model
from labelfront.spec import JobSpec
from labelfront.stages.tasks import DataLost
from labelfront_api.cli import summary
from labelfront_service import jobs, tables
from labelfront_service.errors import Conflict
from labelfront_service.records import Caller
from labelfront_service.runner.in_process import attempts
from tests.core.stages.test_keys import sales
from tests.core.views.tiny_transformer import chases, saved_weights
from tests.released import Released
from tests.service.in_process import in_process
from tests.services import ok, table

LINEAR = {"views": ["linear"], "generations": 2}
CALLER = Caller("default")


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with in_process(tmp_path_factory.mktemp("base")) as api:
        yield api


def frame(rows, labels, seed):
    return pd.read_csv(io.BytesIO(table(rows, labels=5, seed=seed))).drop(
        columns=[f"y{i}" for i in range(5) if i not in labels]
    )


def csv(rows):
    return rows.to_csv(index=False).encode()


def tickets(tags, rows, seed):
    """A tag goes with the word that it is named after, in nine rows of ten."""
    rng = np.random.default_rng(seed)
    chosen = [rng.choice(tags, rng.integers(1, 3), replace=False) for _ in range(rows)]
    words = [
        [f"about{re.sub(r'[^a-z0-9]', '', t.lower())}" for t in row if rng.random() < 0.9]
        + [f"filler{n}" for n in rng.integers(30, size=6)]
        for row in chosen
    ]
    return pd.DataFrame({"text": map(" ".join, words), "tags": map("|".join, chosen)})


def model_of(api, job, tmp_path):
    path = tmp_path / job["id"]
    path.write_bytes(api.artifact(job["id"], "model.safetensors"))
    return load_model(path)


def outputs(model, rows):
    both = np.stack([model.decision_function(rows), model.predict_proba(rows)])
    return {name: both[..., index].tobytes() for index, name in enumerate(model.labels)}


def moved(api, before, after, rows, tmp_path):
    """The labels whose scores or probabilities differ in any bit."""
    first, second = (outputs(model_of(api, job, tmp_path), rows) for job in (before, after))
    return [name for name in second if first.get(name) != second[name]]


def thresholds(api, job, labels):
    return ok(api.http.post(f"/v1/jobs/{job['id']}/thresholds", json={"labels": labels}))


def by_name(api, job):
    return {label["name"]: label for label in api.labels(job["id"])}


def refusal(api, dataset, **spec):
    answer = api.http.post("/v1/jobs", json={"dataset": dataset, **spec})
    assert answer.status_code == 422, answer.text
    return answer.json()["code"], answer.json()["detail"]


@pytest.mark.parametrize(
    "spec",
    [
        {"params": {"generations": 2, "views": ["linear", "trees"]}},
        {"params": {"search": "paper", "generations": 5}},
        {"method": "mo-svm", "params": {"population": 8, "generations": 3, "gamma": 0.2}},
    ],
    ids=["guided", "paper", "mo-svm"],
)
def test_weeks_of_jobs_move_only_what_they_train(api, spec, tmp_path):
    january, february, rows = (
        frame(150, [0, 1, 2], 0),
        frame(120, [1, 3], 1),
        frame(90, range(5), 2),
    )
    old, new, test = (api.dataset(csv(each)) for each in (january, february, rows))
    first = api.train(old, seed=7, **spec)
    base = thresholds(api, first, {"y0": {"probability": 0.8}, "y2": {"never": True}})
    before = by_name(api, base)
    api.http.delete(f"/v1/datasets/{old}").raise_for_status()

    second = api.train(new, base=base["id"], test_dataset=test)
    assert moved(api, base, second, rows, tmp_path) == ["y3"]
    assert (second["parent"], second["spec"]["labels"]) == (base["id"], ["y3"])
    for field in ("method", "params", "seed"):
        assert second["spec"][field] == first["spec"][field]
    for job in (first, base):
        api.http.delete(f"/v1/jobs/{job['id']}").raise_for_status()

    third = api.train(new, base=second["id"], labels=["y1"], test_dataset=test)
    assert moved(api, second, third, rows, tmp_path) == ["y1"]
    api.http.delete(f"/v1/jobs/{second['id']}").raise_for_status()
    labels, model = by_name(api, third), model_of(api, third, tmp_path)
    assert [each["kept"] for each in labels.values()] == [True, False, True, True]
    assert labels["y2"]["banned"]
    for name in ("y0", "y2"):
        assert labels[name]["metrics"]["validation"] == before[name]["metrics"]["validation"]
    assert labels["y1"]["positives"] == february["y1"].sum()
    assert third["metrics"]["validation"]["macro_f1"] == pytest.approx(
        labels["y1"]["metrics"]["validation"]["f1"]
    )
    f1 = f1_score(rows[model.labels], model.predict(rows), average=None, zero_division=0)
    assert [each["metrics"]["test"]["f1"] for each in labels.values()] == pytest.approx(f1)
    assert min(f1[1], f1[3]) > 0.5
    graph = onnxruntime.InferenceSession(api.artifact(third["id"], "model.onnx"))
    (scores,) = graph.run(["scores"], {"X": rows.filter(like="x").to_numpy(np.float32)})
    np.testing.assert_allclose(scores, model.decision_function(rows), atol=1e-3)

    fourth = thresholds(api, third, {"y0": {"probability": 0.1}, "y2": {"never": False}})
    assert moved(api, third, fourth, rows, tmp_path) == ["y0", "y2"]
    recall = (by_name(api, j)["y0"]["metrics"]["validation"]["recall"] for j in (third, fourth))
    assert next(recall) < next(recall)
    everywhere = model_of(api, thresholds(api, fourth, {"*": {"probability": 0.3}}), tmp_path)
    assert np.array_equal(everywhere.predict(rows), everywhere.predict_proba(rows) > 0.3)
    for page in ("", "/labels/0", "/labels/1", "/labels/3", "/try?row=1"):
        assert api.http.get(f"/jobs/{fourth['id']}{page}").status_code == 200, page
    if spec.get("method") == "mo-svm":
        url = f"/v1/jobs/{third['id']}"
        assert set(ok(api.http.get(f"{url}/artifacts/fronts.json"))["fronts"]) == set(labels)
        other = int(ok(api.http.get(f"{url}/labels/1/front"))["selected"] == 0)
        fifth = ok(api.http.post(f"{url}/reselect", json={"members": {"y1": other}}))
        assert moved(api, third, fifth, rows, tmp_path) == ["y1"]
        refused = api.http.post(f"{url}/reselect", json={"members": {"y0": 0}})
        assert refused.json()["code"] == "label_kept"


def test_a_label_is_trained_as_it_would_have_been_in_the_base(api, tmp_path):
    rows = frame(150, [0, 1, 2], 0)
    dataset = api.dataset(csv(rows))
    base = api.train(dataset, labels=["y0"], params=LINEAR)
    both, whole = api.train(dataset, base=base["id"]), api.train(dataset, params=LINEAR)
    assert moved(api, whole, both, rows, tmp_path) == []
    assert api.artifact(both["id"], "labels.csv") == api.artifact(whole["id"], "labels.csv")


def test_another_file_is_read_with_the_bases_columns_and_spelling(api, tmp_path):
    january, february = (
        tickets(["bug", "Billing", "rare"], 120, 0),
        tickets(["billing", "rare", "outage"], 120, 1),
    )
    january["desk"], february["desk"] = ["1", "2", "b"] * 40, [1, 2] * 60
    january.loc[:5, "text"] += " aboutoutage"  # The base's vocabulary needs the word.
    february["extra"] = np.arange(120) % 7
    old, new = (api.dataset(csv(each), labels="tags") for each in (january, february))
    base = api.train(old, params=LINEAR)
    rows = tickets(["bug", "billing", "outage"], 60, 2).assign(desk="b")
    test = api.dataset(csv(rows), labels="tags")
    for datasets in (new, [old, new]):
        job = api.train(datasets, base=base["id"], test_dataset=test)
        assert moved(api, base, job, rows, tmp_path) == ["outage"]
        assert {"columns_unused", "kept_labels"} <= {each["code"] for each in job["warnings"]}
        labels = by_name(api, job)
        assert min(labels[n]["metrics"]["test"]["f1"] for n in ("bug", "Billing", "outage")) > 0.8

    url = f"/v1/jobs/{job['id']}"
    assert {each["label"] for each in ok(api.http.get(f"{url}/suspects"))["items"]} == {"outage"}
    assert api.http.get(f"{url}/suspects?label=bug").json()["code"] == "label_kept"
    answer = ok(
        api.http.post(
            f"{url}/predict?explain=1",
            json={"rows": [{"text": "aboutbug aboutoutage", "desk": "b"}]},
        )
    )
    words = {name: each[0]["word"] for name, each in answer["explanations"][0].items()}
    assert words == {"bug": "aboutbug", "outage": "aboutoutage"}
    scoring = api.wait(ok(api.http.post(f"{url}/score", json={"dataset": test}))["id"])
    assert scoring["metrics"]["test"] == job["metrics"]["test"]
    compared = api.http.get(f"/v1/jobs/{base['id']}/comparison", params={"to": job["id"]})
    assert compared.json()["code"] == "different_rows"
    assert api.http.get(f"/compare?job={base['id']}&job={job['id']}").status_code == 200


def test_a_label_whose_words_the_base_lacks_gets_a_warning(api):
    old, new = (csv(tickets(["a", "b", third], 100, 0)) for third in ("c", "d"))
    base = api.train(api.dataset(old, labels="tags"), params=LINEAR)["id"]
    for label, warned in (("d", ["Words such as 'aboutd' go with 'd'"]), ("a", [])):
        job = api.train(api.dataset(new, labels="tags"), base=base, labels=[label])
        messages = [each["message"] for each in job["warnings"] if each["code"] == "new_words"]
        assert [message.partition(",")[0] for message in messages] == warned


def test_labels_in_new_columns_join_a_column_of_tags(api):
    def with_flag(rows):
        return rows.assign(urgent=rows["text"].str.contains("aboutb ").astype(int))

    january = tickets(["a", "b", "c"], 120, 0)
    base = api.train(api.dataset(csv(january), labels="tags"), params=LINEAR)
    new = api.dataset(csv(with_flag(january).drop(columns="tags")), labels="urgent")
    job = api.train(new, base=base["id"])["id"]
    rows = with_flag(tickets(["a", "b", "c"], 50, 1))
    test = api.dataset(csv(rows), labels=None, options={"like": job})
    scoring = api.wait(ok(api.http.post(f"/v1/jobs/{job}/score", json={"dataset": test}))["id"])
    assert scoring["metrics"]["test"]["labels_with_positives"] == 4
    assert scoring["metrics"]["test"]["macro_f1"] > 0.8


def test_rare_labels_on_shortlists(api, tmp_path):
    old, new = ([f"topic{n}x" for n in range(*ends)] for ends in ((0, 230), (20, 300)))
    january = tickets(old, 900, 0)
    january["text"] += [f" abouttopic{230 + row % 70}x" for row in range(900)]
    base = api.train(api.dataset(csv(january), labels="tags"))
    assert "names" in base["views"]
    rows = tickets(new, 300, 2)
    # These rows were scored before they are trained on.
    dataset = api.dataset(csv(tickets(new, 1100, 1)), labels=None, options={"like": base["id"]})
    job = api.train(dataset, base=base["id"], test_dataset=api.dataset(csv(rows), labels="tags"))
    added = set(job["spec"]["labels"])
    assert set(moved(api, base, job, rows, tmp_path)) == added
    tested = [each["metrics"]["test"] for n, each in by_name(api, job).items() if n in added]
    assert sum(each["tp"] for each in tested) > 0.5 * sum(each["positives"] for each in tested)
    again = api.train(dataset, base=job["id"], labels=["topic100x"])
    assert moved(api, job, again, rows, tmp_path) == ["topic100x"]
    lower = thresholds(api, again, {"topic50x": {"probability": 0.01}})
    assert moved(api, again, lower, rows, tmp_path) == ["topic50x"]


def test_kept_and_trained_labels_learn_from_keys(api, tmp_path):
    def dataset(seed, labels):
        rows = sales(1200, seed).assign(is_again=lambda rows: rows["is_returned"])
        return api.dataset(csv(rows[["store_id", "price", *labels]]), labels="is_*")

    base = api.train(dataset(0, ["is_returned", "is_large"]), params=LINEAR)
    job, rows = api.train(dataset(1, ["is_again"]), base=base["id"]), sales(100, 2)
    keys = model_of(api, job, tmp_path).decisions.keys
    assert [key.labels.tolist() for key in keys] == [[0], [2]]
    assert moved(api, base, job, rows, tmp_path) == ["is_again"]
    stricter = thresholds(api, job, {"is_returned": {"probability": 0.9}})
    assert moved(api, job, stricter, rows, tmp_path) == ["is_returned"]


def test_a_hierarchy_is_refused_where_a_kept_parent_would_move(api, tmp_path):
    def dataset(tags, parents):
        files = {"file": csv(tickets(tags, 150, len(tags))), "label_file": b"id,parent\n" + parents}
        return ok(api.http.post("/v1/datasets", files=files, data={"labels": "tags"}))["id"]

    base = api.train(dataset(["cat", "dog", "car"], b"cat,pet\ndog,pet\ncar,\n"), params=LINEAR)
    new = dataset(["cat", "fish", "car", "bus"], b"cat,\nfish,pet\ncar,\nbus,\n")
    code, message = refusal(api, new, base=base["id"])
    assert (code, message.split()[0]) == ("kept_labels_would_move", "'pet'")
    rows = tickets(["cat", "dog", "fish", "bus"], 60, 0)
    apart = api.train(new, base=base["id"], labels=["bus"])
    assert moved(api, base, apart, rows, tmp_path) == ["bus"]
    job = api.train(new, base=base["id"], labels=["fish", "pet"])
    assert moved(api, base, job, rows, tmp_path) == ["pet", "fish"]
    assert "kept_children" in {each["code"] for each in job["warnings"]}
    model = model_of(api, job, tmp_path)
    scores = pd.DataFrame(model.decision_function(rows), columns=model.labels)
    assert (scores["pet"] >= scores[["cat", "dog", "fish"]].max(axis=1)).all()
    # Without a label file, only the base knows that these rows have the parent.
    bare = tickets(["cat", "car"], 80, 1)
    job = api.train(api.dataset(csv(bare), labels="tags"), base=base["id"], labels=["cat", "pet"])
    assert by_name(api, job)["pet"]["positives"] == bare["tags"].str.contains("cat").sum()


def test_weights_count_in_the_trained_labels_and_a_lost_ban_is_reported(api, tmp_path):
    def weighted(weights):
        return api.dataset(csv(rows.assign(w=weights)), options={"columns": {"w": "weight"}})

    rows, new = frame(150, [0, 1], 0), frame(300, [0, 1], 1)
    rows["y1"] ^= np.arange(150) % 5 == 0  # Weights move nothing where the classes lie apart.
    first = api.train(api.dataset(csv(rows)), params=LINEAR)
    base = thresholds(api, first, {"y0": {"probability": 0.6}, "y1": {"never": True}})
    job = api.train(weighted(1 + 20 * rows["y1"]), base=base["id"], labels=["y1"])
    assert moved(api, base, job, new, tmp_path) == ["y1"]
    before, after = (model_of(api, each, tmp_path).predict(new)[:, 1] for each in (first, job))
    assert after.sum() > 1.2 * before.sum()
    (reset,) = (each for each in job["warnings"] if each["code"] == "thresholds_reset")
    assert reset["message"].endswith("concerns 'y1'.")
    failed = api.wait(api.submit(weighted(1 - rows["y1"]), base=base["id"], labels=["y1"]))
    assert failed["error"]["code"] == "no_examples"


def test_the_terminal_lists_trained_labels_first_and_marks_the_others(api, capsys):
    dataset = api.dataset(csv(frame(100, [0, 1, 2], 0)))
    first = api.train(dataset, labels=["y0", "y1"], params=LINEAR)
    job = api.train(dataset, base=thresholds(api, first, {"y1": {"never": True}})["id"])
    summary.job(job, api.labels(job["id"]))
    rows = re.findall(r"^(y\d) [ \d.]+(.*?) *$", capsys.readouterr().out, re.MULTILINE)
    assert rows == [("y2", ""), ("y1", "kept, banned"), ("y0", "kept")]


def test_a_copy_of_the_data_lasts_only_as_long_as_its_jobs(api):
    def copies():
        with api.http.app.state.service.database.read() as connection:
            ids = set(connection.scalars(sa.select(tables.dataset_parts.c.whole)))
        return ids | {path.name for path in api.home.glob("storage/datasets/ds_union_*")}

    base = api.train(api.dataset(csv(frame(100, [0], 0))), params=LINEAR)["id"]
    new, earlier = api.dataset(csv(frame(100, [0, 1], 1))), copies()
    assert refusal(api, new, base=base, labels=["y9"])[0] == "unknown_label"
    assert copies() == earlier
    for job in [api.train(new, base=base, seed=seed) for seed in (1, 2)]:
        assert len(copies() - earlier) == 1
        api.http.delete(f"/v1/jobs/{job['id']}").raise_for_status()
    assert copies() == earlier


def test_what_cannot_be_is_refused_when_it_is_posted(api):
    rows = frame(100, [0, 1], 0)
    dataset = api.dataset(csv(rows))
    base = api.train(dataset, params=LINEAR)["id"]
    classes = api.dataset(csv(rows.assign(kind=["a", "b", "c", "d"] * 25)), labels="kind")
    again, unlabelled = {"base": base, "labels": ["y0"]}, csv(rows.filter(like="x"))
    for code, data, spec in (
        ("job_not_found", dataset, {"base": "job_0"}),
        ("nothing_to_train", dataset, {"base": base}),
        ("base_has_classes", dataset, {"base": api.train(classes, params=LINEAR)["id"]}),
        ("no_labels", api.dataset(unlabelled, labels=None, options={"like": base}), again),
        ("unknown_label", dataset, {"base": base, "labels": ["y9"]}),
        ("columns_differ", api.dataset(csv(rows.drop(columns="x0"))), again),
        ("no_examples", api.dataset(csv(rows.assign(y0=0))), again),
        ("invalid_request", dataset, again | {"params": {"kernel": "rbf"}}),
        ("base_features_differ", dataset, again | {"params": {"encoder": "minilm"}}),
        ("base_features_differ", dataset, again | {"params": {"views": ["kernel"]}}),
        ("base_features_differ", dataset, {"base": base, "labels": {"vocabulary": True}}),
    ):
        assert refusal(api, data, **spec)[0] == code
    params = api.train(dataset, **again, params={"metric": "mcc"})["spec"]["params"]
    assert (params["metric"], params["generations"]) == ("mcc", 2)


def test_cancel_retry_and_repair_leave_the_kept_labels_alone(tmp_path):
    rows = frame(100, [0, 1, 2], 0)
    with in_process(tmp_path / "home") as api:
        service, dataset = api.http.app.state.service, api.dataset(csv(rows))
        base = api.train(dataset, labels=["y0"], params=LINEAR)
    job = jobs.submit(service, CALLER, JobSpec(dataset=dataset, base=base["id"])).id
    with pytest.raises(Conflict, match="has not finished"):
        jobs.delete(service, CALLER.project, base["id"])

    def fail(*_):
        raise DataLost

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("labelfront_service.runner.job.finish", fail)
        next(attempts(service, "runner")).run()
    for part in (tmp_path / "home/storage/parts" / job).iterdir():
        part.write_bytes(b"damaged")
    cancelled = jobs.cancel(service, CALLER.project, jobs.retry(service, CALLER, job).id)
    assert cancelled.labels_done == 3
    with in_process(tmp_path / "home") as api:
        retried = api.wait(ok(api.http.post(f"/v1/jobs/{cancelled.id}/retry"))["id"])
        assert moved(api, base, retried, rows, tmp_path) == ["y1", "y2"]


def test_the_recipe_repeats_the_base_first(api, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    datasets = []
    for name, labels in (("old.csv", [0]), ("new.csv", [0, 1])):
        (tmp_path / name).write_bytes(content := csv(frame(100, labels, len(labels))))
        datasets.append(api.dataset(content, name=name))
    base = thresholds(api, api.train(datasets[0], params=LINEAR), {"y0": {"probability": 0.9}})
    job = api.train(datasets[1], base=base["id"])
    report = api.artifact(job["id"], "report.html").decode()
    recipe = html.unescape(re.search(r'"Recipe">(.*?)</pre>', report, re.DOTALL)[1])
    with in_process(tmp_path / "empty") as empty:
        monkeypatch.setattr("httpx.Client", lambda **_: empty.http)
        exec(recipe, {})
    model = (tmp_path / "results/model.safetensors").read_bytes()
    assert model == api.artifact(job["id"], "model.safetensors")


@pytest.mark.parametrize(
    ("release", "names"),
    [
        ("0.1.0", ["numeric-guided", "sparse-mosvm-reselected"]),
        ("0.2.0", ["tags-unmet", "tags-probability", "many-moved", "numeric-mosvm-moved"]),
    ],
)
def test_a_job_of_an_earlier_release_is_a_base(release, names, tmp_path):
    old = Released(tmp_path / "home", release=release)
    with in_process(old.home) as api:
        for name in names:
            base, rows = api.job(old.id(name)), old.rows(name)
            labels = sorted(api.labels(base["id"]), key=lambda label: -label["positives"])
            trained, kept = labels[0]["name"], labels[1]
            given = {"labels": [trained], "seed": 5, "params": {"metric": "f1", "generations": 2}}
            job = api.train(base["spec"]["dataset"], base=base["id"], **given)
            assert moved(api, base, job, rows, tmp_path) == [trained], name
            figures = by_name(api, job)[kept["name"]]["metrics"]["validation"]
            assert figures["tp"] == kept["metrics"]["validation"]["tp"], name
            if name != "tags-unmet":
                lower = thresholds(api, job, {kept["name"]: {"probability": 0.2}})
                assert moved(api, job, lower, rows, tmp_path) == [kept["name"]], name


def test_a_tuned_encoder_is_used_only_on_rows_that_it_has_not_seen(tmp_path):
    def dataset(seed, name):
        rows = chases(80, seed).rename(columns={"is_dog_first": name})
        return api.dataset(csv(rows), labels=name, options={"columns": {"note": "text"}})

    with in_process(tmp_path / "home", encoders=f"tiny={saved_weights(tmp_path / 'tiny')}") as api:
        base = api.train(dataset(0, "first"), method="auto", params={"encoder": "tiny"})
        for seed, name, uses_it in ((1, "b", True), (1, "c", True), (0, "d", False)):
            job = api.train(dataset(seed, name), base=base["id"])
            assert moved(api, base, job, chases(20, 2), tmp_path) == [name]
            assert ("encoder" in by_name(api, job)[name]["views"]) == uses_it
            assert ("encoder_left_out" not in {w["code"] for w in job["warnings"]}) == uses_it
            base = job
