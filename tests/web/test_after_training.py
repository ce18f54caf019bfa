"""Thresholds, suspects, scoring and comparing, in a browser."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.services import ok, table
from tests.web.samples import TOPICS, csv, tickets, upload

LINEAR = {"views": ["linear"]}


@pytest.fixture(scope="module")
def job(service):
    rows = tickets(names=["=SUM(A1)", *list(TOPICS)[1:4]])
    return service.train(service.dataset(csv(rows), labels="tags"), name="triage", params=LINEAR)


def job_of(page):
    return re.search(r"job_\w+", page.url)[0]


def test_a_threshold_is_dragged_and_saved(service, visit, job):
    tab = visit(service)
    page = tab.page
    page.goto(f"/jobs/{job['id']}/labels/0")
    expect(page.locator("#views")).to_contain_text("100%")
    with page.expect_download() as download:
        tab.press("Download all")
    saved = pd.read_csv(download.value.path())
    query = {"label": "=SUM(A1)", "limit": 1000}
    listed = ok(service.http.get(f"/v1/jobs/{job['id']}/suspects", params=query))["items"]
    assert saved.row.tolist() == [each["row"] for each in listed]
    assert saved.ticket_id.tolist() == [each["ids"]["ticket_id"] for each in listed]
    assert set(saved.label) == {"'=SUM(A1)"}

    page.locator("#curve svg").scroll_into_view_if_needed()
    box = page.locator("#curve svg").bounding_box()
    page.mouse.move(box["x"] + 0.8 * box["width"], box["y"] + 0.2 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + 0.53 * box["width"], box["y"] + 0.17 * box["height"])
    page.mouse.up()
    shown = float(page.locator("[data-figure=recall]").inner_text())
    assert shown == pytest.approx(0.5, abs=0.05)
    tab.look("threshold")
    tab.press("Save as a new job")
    page.wait_for_url(lambda url: job["id"] not in url)
    child = job_of(page)
    recall = service.labels(child)[0]["metrics"]["validation"]["recall"]
    assert recall == pytest.approx(shown, abs=0.08)

    page.goto(f"/jobs/{child}")
    expect(page.locator("#parent")).to_have_text("Made with other thresholds from triage")
    page.locator("#parent a").click()
    expect(page.locator("#children")).to_contain_text("other thresholds")
    page.goto(f"/compare?job={job['id']}&job={child}")
    expect(page.locator("#labels tbody tr").first).to_contain_text(re.compile(r"SUM.*real", re.S))
    tab.look("compare-paired")


def test_a_file_is_scored_and_its_drift_shown(service, visit, job):
    tab = visit(service)
    page = tab.page
    later = tickets(300, ["=SUM(A1)", *list(TOPICS)[1:4]], seed=1).assign(age=150, channel="fax")
    for name, rows in (("scored", later), ("scored-unlabelled", later.drop(columns="tags"))):
        page.goto(f"/jobs/{job['id']}")
        tab.press("Score a file")
        tab.choose("file", upload(csv(rows), "later.csv"))
        tab.look("score")
        tab.press("Score")
        expect(page.locator("#drift")).to_contain_text("2 of 3 columns moved")
        expect(page.locator("#parent")).to_have_text("Scored with triage")
        if test := service.job(job_of(page))["metrics"]["test"]:
            expect(page.locator(".big").first).to_have_text(f"{test['macro_f1']:.3f}")
        assert (test is not None) == ("tags" in rows)
        tab.look(name)


def test_compare_reaches_every_label_and_knows_the_same_rows(service, visit):
    contents = [table(rows=90, labels=30, seed=seed) for seed in (0, 0, 1)]
    first, again, other = (service.train(service.dataset(c), params=LINEAR)["id"] for c in contents)
    tab = visit(service)
    page, names = tab.page, tab.page.locator("#labels tbody td:first-child")
    for second, warnings in ((again, 0), (other, 1)):
        page.goto(f"/compare?job={first}&job={second}")
        expect(page.locator(".warning")).to_have_count(warnings)
        seen = names.all_inner_texts()
        tab.press("Next")
        expect(names).to_have_count(5)
        assert len({*seen, *names.all_inner_texts()}) == 30
        page.get_by_label("Search the labels").fill("y29")
        expect(names).to_have_text(["y29"])
    tab.look("compare-unpaired")
