"""What a team does with a model that is in use: score a file, change labels, and move its name."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn.metrics import precision_score, recall_score

from tests.services import ok
from tests.web.samples import TOPICS, csv, tickets, upload

LINEAR = {"views": ["linear"]}
NAMES = list(TOPICS)[:3]


def month(seed, vip=0.1):
    rows = tickets(200, NAMES, seed)
    return rows.assign(vip=(rows.index % 20 < 20 * vip).astype(int))


def train(service, name, **options):
    dataset = service.dataset(csv(month(0)), labels="tags", name="january.csv", options=options)
    return service.train(dataset, name=name, params=LINEAR)


@pytest.fixture(scope="module")
def job(service):
    return train(service, "weekly")["id"]


@pytest.fixture(scope="module")
def ageless(service):
    """It ignored a column, and its training data has been deleted."""
    job = train(service, "ageless", columns={"age": "ignore"})
    service.http.delete(f"/v1/datasets/{job['spec']['dataset']}").raise_for_status()
    return job["id"]


def job_of(page):
    return re.search(r"job_\w+", page.url)[0]


def score(tab, job, rows):
    tab.page.goto(f"/jobs/{job}/score")
    tab.choose("file", upload(csv(rows), "february.csv"))
    tab.press("Score")
    expect(tab.page.locator("#drift")).to_be_visible()


def test_a_scoring_job_shows_the_figures_of_its_file(service, visit, job):
    tab, rows = visit(service), month(1, vip=0.45)[:150]
    page = tab.page
    rows.loc[rows.index % 3 == 0, "channel"] = "<b>fax"
    score(tab, job, rows)
    tab.look("scoring-job")
    expect(page.locator("h1")).to_have_text("february.csv scored with weekly")
    said = ok(service.http.post(f"/v1/jobs/{job}/predict", files={"file": ("rows", csv(rows))}))
    page.locator("#sort-positives").click()
    lines = []
    for name in sorted(NAMES, key=lambda name: rows.tags.str.contains(name).sum()):
        truth, given = rows.tags.str.contains(name), [name in each for each in said["predictions"]]
        figures = (f"{metric(truth, given):.3f}" for metric in (precision_score, recall_score))
        lines.append(re.compile(r"\s+".join([name, str(truth.sum()), *figures])))
    expect(page.locator("#labels tbody tr")).to_have_text(lines)
    expect(page.locator("#labels tbody a")).to_have_text(["Training page"] * 3)

    drift = page.locator("#drift")
    expect(drift.get_by_role("row", name="vip")).to_contain_text(
        f"10% → {100 * rows.vip.mean():.3g}%"
    )
    expect(drift.get_by_role("row", name="channel")).to_contain_text("'<b>fax' (33.3%)")
    with page.expect_download() as download:
        tab.press("Predictions")
    assert pd.read_csv(download.value.path()).ticket_id.tolist() == rows.ticket_id.tolist()


def test_an_unlabelled_file_is_scored_without_the_training_data(service, visit, ageless):
    tab = visit(service)
    score(tab, ageless, month(1).drop(columns="tags"))
    expect(tab.page.locator("main")).to_contain_text("The rows have no labels")
    expect(tab.page.locator("#drift")).to_contain_text("0 of 3 columns moved")

    stored = service.job(job_of(tab.page))["scoring"]["dataset"]
    tab.page.goto(f"/jobs/{ageless}/score")
    tab.page.locator(f"[value={stored}]").check()
    tab.look("score-stored")
    tab.press("Score")
    expect(tab.page.locator("#drift")).to_be_visible()
    assert service.job(job_of(tab.page))["scoring"]["dataset"] == stored


def test_other_columns_are_shown_and_asked_about(service, visit, job, ageless):
    tab = visit(service)
    page = tab.page
    page.goto(f"/compare?job={job}&job={ageless}")
    kinds = page.get_by_role("row", name="column 'age'").locator("td")
    assert sorted(kinds.all_inner_texts()[1:]) == ["ignore", "number"]
    tab.look("compare-columns")

    ok(service.http.put("/v1/models/weekly", json={"job": ageless}))
    page.goto(f"/jobs/{job}")
    page.get_by_label("Model name").fill("weekly")
    for tab.agrees, answering in ((False, ageless), (True, job)):
        with page.expect_event("dialog"):
            tab.press("Name it")
        expect(page.get_by_role("button", name="Name it")).to_be_enabled()
        assert re.search("other columns.*'age'", tab.questions[-1], re.DOTALL)
        assert ok(service.http.get("/v1/models/weekly"))["job"] == answering


def test_suspects_and_mistakes_name_the_lines_of_the_file(service, visit):
    lines = csv(month(0)).decode().splitlines()
    lines = ["Tickets of January", "", *lines[:3], "", "", *lines[3:]]
    files = {"file": ("<b>jan.csv", "\n".join(lines))}
    dataset = ok(service.http.post("/v1/datasets", files=files, data={"labels": "tags"}))
    job = service.train(dataset["id"], params=LINEAR)["id"]
    tab = visit(service)
    page = tab.page
    page.goto(f"/jobs/{job}/labels/0")
    tab.look("label-lines")
    for shown in (page.locator("#suspects tbody tr").first, page.locator(".mistake").first):
        file, line = shown.locator("a").inner_text().split(", line ")
        assert file == "<b>jan.csv"
        expect(shown).to_contain_text(lines[int(line) - 1].split(",")[1])
    with page.expect_download() as download:
        tab.press("Download all")
    saved = pd.read_csv(download.value.path())
    assert set(saved.file) == {"<b>jan.csv"}
    assert saved.text.tolist() == [lines[line - 1].split(",")[1] for line in saved.line]


def test_a_label_is_banned_and_the_ban_is_lifted(service, visit, job):
    tab, content = visit(service), csv(month(1))
    page = tab.page

    def predictions():
        path = f"/v1/jobs/{job_of(page)}/predict"
        return ok(service.http.post(path, files={"file": ("rows", content)}))["predictions"]

    page.goto(f"/jobs/{job}")
    before = predictions()
    assert ["billing"] in before
    tab.press("billing")
    tab.press("Ban this label")
    expect(page.locator("main header .badge")).to_have_text("banned")
    tab.look("label-banned")
    assert predictions() == [[name for name in row if name != "billing"] for row in before]
    page.locator("main header a").first.click()
    expect(page.locator("#labels tr", has_text="banned")).to_contain_text("billing")
    tab.press("Compare the two")
    expect(page.locator("#differences tbody td")).to_have_text(
        ["threshold of 'billing'", "as trained", "banned"]
    )
    page.go_back()
    tab.press("billing")
    tab.press("Lift the ban")
    expect(page.get_by_role("button", name="Ban this label")).to_be_visible()
    assert predictions() == before


def test_a_label_is_retrained_and_the_others_are_kept(service, visit, job):
    tab = visit(service)
    page = tab.page
    page.goto(f"/jobs/{job}")
    link = page.get_by_role("link", name="Add or retrain labels")
    expect(link).to_have_attribute("href", f"../new?base={job}")
    tab.press("login")
    tab.press("Retrain this label")
    page.wait_for_url(f"/new?base={job}&label=login")
    tab.choose("file", upload(csv(month(1)), "february.csv"))
    expect(page.locator("#reading")).to_contain_text("How february.csv was read")
    tab.press("Start training")
    expect(page.locator("#title .badge")).to_have_text("succeeded")
    expect(page.locator("#parent")).to_have_text("Built on weekly")
    expect(page.locator("#kept")).to_have_text("It keeps 2 labels of its base and trains 1: login.")
    kept = page.locator("#labels tr", has_text="kept").locator("a")
    assert sorted(kept.all_inner_texts()) == ["billing", "delivery"]
    tab.look("job-on-base")
    tab.press("Compare the two")
    expect(page.locator("#differences")).to_contain_text("february.csv")
    page.go_back()
    tab.press("billing")
    expect(page.locator("main header")).to_contain_text("kept from the base")
    tab.look("label-kept")
    page.get_by_label("Threshold").press("Home")
    promised = [int(page.locator(f"[data-figure={key}]").inner_text()) for key in ("fp", "fn")]
    with page.expect_navigation():
        tab.press("Save as a new job")
    [moved] = [each for each in service.labels(job_of(page)) if each["name"] == "billing"]
    assert [moved["metrics"]["validation"][key] for key in ("fp", "fn")] == promised
    tab.press("Jobs")
    expect(page.locator("tbody tr").first).to_contain_text("validation, without kept labels")
