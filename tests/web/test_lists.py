"""The lists of jobs and datasets, on an API with no runner."""

import re

from playwright.sync_api import expect

from labelfront_api.web import home
from labelfront_service.events import change_job
from tests.released import Released
from tests.services import ok


def test_ticks_outlast_a_page_of_the_list(idle, visit, tmp_path, monkeypatch):
    monkeypatch.setattr(home, "PAGE_ROWS", 7)
    old = Released(tmp_path)
    first, second = old.id("mixed-guided"), old.id("numeric-mosvm")
    tab = visit(idle()[0])
    page = tab.page
    page.goto("/")
    expect(page.locator(f"[value={first}]")).to_have_count(0)
    page.locator(f"[value={second}]").check()
    expect(page.locator("#ticks")).to_have_text("Tick one more job")
    for _ in range(2):
        with page.expect_navigation():
            tab.press("Older")
    page.locator(f"[value={first}]").check()
    page.reload()
    tab.look("jobs-ticked")
    tab.press("Compare two")
    names = [re.compile("mixed-guided"), re.compile("numeric-mosvm")]
    expect(page.locator(".tiles h2")).to_have_text(names)

    page.goto(f"/jobs/{first}")
    tab.press("Compare")
    page.locator(f"[value={second}]").check()
    tab.press("Compare two")
    expect(page.locator(".tiles h2")).to_have_text(names)


def test_an_emptied_page_gives_way_to_the_others(idle, visit, monkeypatch):
    monkeypatch.setattr(home, "PAGE_ROWS", 2)
    api, backend = idle()
    datasets = [api.dataset(name=name) for name in ("oldest", "middle", "newest")]
    jobs = [api.submit(datasets[-1], name=name) for name in ("first", "second", "third")]
    with backend.database.write() as connection:
        change_job(connection, jobs[0], "state", state="cancelled")
    tab = visit(api)
    page, names = tab.page, tab.page.locator("tbody a")
    page.goto("/datasets")
    tab.press("Older")
    expect(names).to_have_text(["oldest"])
    tab.press("Delete")
    expect(names).to_have_text(["newest", "middle"])

    page.goto("/")
    tab.press("Older")
    expect(names).to_have_text(["first"])
    api.http.delete(f"/v1/jobs/{jobs[0]}").raise_for_status()
    page.reload()
    expect(names).to_have_text(["third", "second"])


def test_jobs_and_datasets_are_told_apart_and_renamed(idle, visit):
    api, _ = idle()
    months = [api.dataset(name=name) for name in ("january.csv", "february.csv", "march.csv")]
    job = api.submit(months[:2], test_dataset=months[2])
    api.submit(months[::2], name="tickets")
    tab = visit(api)
    page = tab.page
    page.goto("/")
    titles = ["tickets january.csv + march.csv", "january.csv + february.csv"]
    expect(page.locator("tbody td.text")).to_have_text(titles)

    tab.press(titles[1])
    expect(page.locator("main header")).to_contain_text("tested on march.csv")
    tab.typed = "<b>winter"
    tab.press("Rename")
    expect(page.locator("h1")).to_have_text("<b>winter")
    assert api.job(job)["name"] == "<b>winter"

    tab.press("Datasets")
    page.get_by_role("row", name="march.csv").get_by_role("button", name="Rename").click()
    expect(page.locator("tbody a").first).to_have_text("<b>winter")
    assert ok(api.http.get(f"/v1/datasets/{months[2]}"))["name"] == "<b>winter"
    tab.look("datasets-renamed")
