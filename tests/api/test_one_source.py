"""For every learner and kind of label, a label's page says what the artifacts and the model do."""

import html
import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, precision_recall_curve

from labelfront import load_model
from labelfront.reports.charts.labels import precision_recall_plot
from tests.services import ok

GUIDED = {"params": {"views": ["linear"]}}
PAPER = {"params": {"search": "paper", "generations": 30}}
MOSVM = {"method": "mo-svm", "params": {"population": 8, "generations": 2}}
PROMISE = {"metric": "recall_at_precision", "min_precision": 0.7}
JOBS = {
    "guided tags": ("tags", GUIDED),
    "guided classes": ("classes", GUIDED),
    "guided two classes": ("two", GUIDED),
    "guided hierarchy": ("hierarchy", GUIDED),
    "guided promise": ("tags", {"params": GUIDED["params"] | PROMISE}),
    "guided by time": ("tags", GUIDED | {"split": {"time": "day"}}),
    "paper classes": ("classes", PAPER),
    "paper hierarchy": ("hierarchy", PAPER),
    "mo-svm tags": ("tags", MOSVM),
    "mo-svm two classes": ("two", MOSVM),
    "many tags": ("many tags", {}),
    "many classes": ("many classes", {}),
}


def table(kind):
    """Its labels include `a` and `b`."""
    rng = np.random.default_rng(0)
    if kind.startswith("many"):
        names = np.array(["a", "b", *(f"t{n}" for n in range(518))])
        tags = rng.permutation(np.r_[np.repeat([0, 1], 150), np.repeat(np.arange(2, 520), 2)])
        cues = np.where(
            rng.random((len(tags), 3)) < 0.6, tags[:, None], rng.permutation(tags)[:, None]
        )
        texts = [f"w{x} v{y} u{z} and so on {n % 7}" for n, (x, y, z) in enumerate(cues)]
        more = "|all" if kind == "many tags" else ""
        return pd.DataFrame({"text": texts, "y": [name + more for name in names[tags]]})
    frame = pd.DataFrame(rng.normal(size=(600, 3)).round(3), columns=[*"abc"])
    risk = frame + 0.8 * rng.normal(size=frame.shape) * [1, 1, 9]
    if kind in ("classes", "two"):
        y = (risk * [1, 1, 0.1] + [0.6, 0, 0]).iloc[:, : 2 if kind == "two" else 3].idxmax(axis=1)
    else:
        y = ["|".join(risk.columns[row > 0.4]) for row in risk.to_numpy()]
    return frame.add_prefix("x").assign(day=np.arange(600) // 6 * 1.5, y=y)


def train(api, kind, spec):
    files = {"file": table(kind).to_csv(index=False)}
    if kind == "hierarchy":
        files["label_file"] = "child,parent\nb,a\nc,a\n"
    return api.train(
        ok(api.http.post("/v1/datasets", files=files, data={"labels": "y"}))["id"], **spec
    )


class Label:
    """What the API, the artifacts and the page say of one label."""

    def __init__(self, api, job, name):
        (found,) = ok(api.http.get(f"/v1/jobs/{job['id']}/labels", params={"name": name}))["items"]
        self.index, self.metrics = found["index"], found["metrics"]["validation"]
        self.page = api.http.get(f"/jobs/{job['id']}/labels/{self.index}").raise_for_status().text
        kinds = ("truth", "score", "probability")
        content = io.BytesIO(api.artifact(job["id"], "validation.parquet"))
        held = pd.read_parquet(content, columns=[f"{kind}:{name}" for kind in kinds])
        self.held = held.set_axis(kinds, axis=1).dropna().astype({"truth": bool})
        self.held["said"] = self.held.score > 0

    def rows(self, start, end):
        """The rows, from 0, and their probabilities in a part of the page."""
        part = self.page.split(start)[1].split(end)[0]
        found = re.findall(r"row=(\d+)\".*?(\d\.\d{3})\b", part, re.DOTALL)
        return [int(row) - 1 for row, _ in found], [float(chance) for _, chance in found]

    @property
    def stops(self):
        return json.loads(html.unescape(re.search(r'data-stops="([^"]*)"', self.page)[1]))


def moved(api, job, **labels):
    return ok(api.http.post(f"/v1/jobs/{job['id']}/thresholds", json={"labels": labels}))


@pytest.mark.parametrize("name", JOBS)
def test_the_page_the_artifacts_and_the_model_agree(service, tmp_path, name):
    kind, spec = JOBS[name]
    job = train(service, kind, spec)
    label = Label(service, job, "a")
    held = label.held

    alarms, misses = held[held.said & ~held.truth], held[~held.said & held.truth]
    assert (label.metrics["fp"], label.metrics["fn"]) == (len(alarms), len(misses))
    assert label.metrics["f1"] == pytest.approx(f1_score(held.truth, held.said))
    for wrong, start, end, ascending in (
        (alarms, "Predicted, but not labelled", "Labelled, but missed", False),
        (misses, "Labelled, but missed", "Each row was scored", True),
    ):
        assert re.search(rf'{start} <span class="quiet">{len(wrong)} row', label.page)
        rows, chances = label.rows(start, end)
        worst = wrong.probability.sort_values(ascending=ascending)[:6]
        assert chances == pytest.approx(list(worst), abs=6e-4)
        assert chances == pytest.approx(list(wrong.probability[rows]), abs=6e-4)
    rows, chances = label.rows("<h2>Suspect rows", "</section>")
    assert rows
    assert chances == pytest.approx(list(held.probability[rows]), abs=6e-4)

    # The model's point, and the curve's corners, are points of the artifact's own curve.
    precision, recall, _ = precision_recall_curve(held.truth, held.score.clip(-1e30))
    gaps = np.hypot(precision - label.metrics["precision"], recall - label.metrics["recall"])
    assert gaps.min() < 1e-9
    stop = label.stops[len(label.stops) // 2]
    x, y = precision_recall_plot().pixels(stop["recall"], stop["precision"])
    assert (stop["x"], stop["y"]) == pytest.approx((x, y))

    saved = moved(service, job, a={"probability": stop["probability"]})
    after = Label(service, saved, "a")
    for figure in ("fp", "fn", "precision", "recall"):
        assert after.metrics[figure] == pytest.approx(stop[figure])
    np.testing.assert_array_equal(after.held.probability, held.probability)

    rows = table(kind).drop(columns="y")
    for each in (job, saved):
        (tmp_path / each["id"]).write_bytes(service.artifact(each["id"], "model.safetensors"))
    before, model = (load_model(tmp_path / each["id"]) for each in (job, saved))
    np.testing.assert_array_equal(model.predict_proba(rows), before.predict_proba(rows))
    if kind != "hierarchy":
        assert after.held.said.equals(after.held.probability.astype(float) > stop["probability"])
        said, chances = (
            model.predict(rows)[:, label.index],
            model.predict_proba(rows)[:, label.index],
        )
        sure = np.abs(chances - stop["probability"]) > 1e-6
        np.testing.assert_array_equal(said[sure], chances[sure] > stop["probability"])


def test_a_class_previews_around_another_that_has_a_probability(service):
    job = moved(service, train(service, "classes", GUIDED), b={"probability": 0.2})
    for stop in Label(service, job, "a").stops[10::60]:
        saved = Label(service, moved(service, job, a={"probability": stop["probability"]}), "a")
        assert (saved.metrics["fp"], saved.metrics["fn"]) == (stop["fp"], stop["fn"])


def test_a_class_that_can_take_no_probability_has_no_slider(service):
    frame = table("classes")
    frame.loc[0, "y"] = "single"
    files = {"file": frame.to_csv(index=False)}
    dataset = ok(service.http.post("/v1/datasets", files=files, data={"labels": "y"}))
    job = service.train(dataset["id"], **GUIDED)
    body = {"labels": {"single": {"probability": 0.5}}}
    assert service.http.post(f"/v1/jobs/{job['id']}/thresholds", json=body).status_code == 422
    assert "data-stops" not in Label(service, job, "single").page


@pytest.mark.parametrize(("name", "least"), [("guided classes", 0.8), ("many classes", 0.5)])
def test_every_class_is_held_to_the_probability_that_is_reported(service, tmp_path, name, least):
    kind, spec = JOBS[name]
    job = moved(service, train(service, kind, spec), **{"*": {"probability": least}})
    rows = table(kind).drop(columns="y")
    (tmp_path / "model").write_bytes(service.artifact(job["id"], "model.safetensors"))
    model = load_model(tmp_path / "model")
    said = model.predict(rows)
    assert 0 < said.sum() < len(rows)
    np.testing.assert_array_equal(said, model.predict_proba(rows) > least)
    label = Label(service, job, "a")
    assert label.held.said.equals(label.held.probability > least)
    assert re.search(rf"Least probability</td>\s*<td[^>]*>{least:.3f}<", label.page)


def test_a_member_of_two_classes_decides_as_listed_and_keeps_a_saved_threshold(service, tmp_path):
    job, frame = train(service, "two", MOSVM), table("two")
    fronts = [ok(service.http.get(f"/v1/jobs/{job['id']}/labels/{i}/front")) for i in (0, 1)]
    assert fronts[0] == fronts[1]
    assert fronts[0]["label"] == "b"
    courses = [ok(service.http.get(f"/v1/jobs/{job['id']}/labels/{i}/convergence")) for i in (0, 1)]
    assert courses[0] == courses[1]
    for name in "ab":
        page = Label(service, job, name).page
        assert "Hypervolume" in page
        assert "uses no feature" not in page
    assert b"Best fitness" not in service.artifact(job["id"], "report.html")
    member = 1 if fronts[0]["selected"] != 1 else 2

    def reselected(parent, name):
        body = {"members": {name: member}}
        child = ok(service.http.post(f"/v1/jobs/{parent['id']}/reselect", json=body))
        (tmp_path / child["id"]).write_bytes(service.artifact(child["id"], "model.safetensors"))
        return child, load_model(tmp_path / child["id"])

    child, model = reselected(job, "a")
    label, listed = Label(service, child, "b"), fronts[0]["members"][member]["holdout_f1"]
    rows = frame.iloc[label.held.index]
    assert f1_score(rows.y == "b", model.predict(rows)[:, 1]) == pytest.approx(listed)
    assert label.metrics["f1"] == pytest.approx(listed)
    assert (model.predict(frame).sum(axis=1) == 1).all()

    _, model = reselected(moved(service, job, a={"probability": 0.8}), "b")
    np.testing.assert_array_equal(
        model.predict(frame)[:, 0], model.predict_proba(frame)[:, 0] > 0.8
    )


@pytest.mark.parametrize("name", ["guided classes", "mo-svm tags", "many tags"])
def test_thresholds_move_after_the_data_is_deleted(service, name):
    kind, spec = JOBS[name]
    job, eager = train(service, kind, spec), {"*": {"metric": "fbeta", "beta": 3}}
    before = moved(service, job, **eager)
    service.http.delete(f"/v1/datasets/{job['spec']['dataset']}").raise_for_status()
    after = moved(service, job, **eager)
    assert after["metrics"] == before["metrics"] != job["metrics"]
    for artifact in ("model.safetensors", "validation.parquet"):
        assert service.artifact(after["id"], artifact) == service.artifact(before["id"], artifact)
