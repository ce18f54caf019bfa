"""The pages of what releases 0.1.0 and 0.2.0 stored."""

import re

import pytest
from playwright.sync_api import expect

from tests.released import Released


def test_every_page_of_every_method_opens(idle, tmp_path):
    released = Released(tmp_path)
    api, _ = idle()
    ids = [released.id(name) for name in released.jobs]
    pages = [f"/jobs/{id}{rest}" for id in ids for rest in ("", "/labels/0", "/try", "/score")]
    pages += [f"/compare?job={ids[0]}&job={id}" for id in ids[:3]]
    pages += [f"/new?dataset={released.id(name)}" for name in released.datasets]
    failed = {page: code for page in pages if (code := api.http.get(page).status_code) != 200}
    assert failed == {}


@pytest.mark.parametrize(
    ("release", "name", "parent", "setting"),
    [
        (
            "0.1.0",
            "mixed-mosvm-reselected",
            "mixed-mosvm",
            r"member of 'b\w+'\s*as trained\s*member 2",
        ),
        ("0.2.0", "tags-probability", "tags-guided", r"'billing'\s*as trained\s*probability 0.8"),
    ],
)
def test_a_user_reaches_every_page_of_an_old_job(
    idle, visit, tmp_path, release, name, parent, setting
):
    old = Released(tmp_path, release=release)
    job, tab = old.jobs[name], visit(idle()[0])
    page, address = tab.page, f"/jobs/{old.id(name)}"
    page.goto(address)
    macro_f1 = job["job"]["metrics"]["test"]["macro_f1"]
    expect(page.locator(".big").first).to_have_text(f"{macro_f1:.3f}")
    tab.look(f"job-{release}")

    label = job["labels"][0]
    tab.press(label["name"])
    expect(page.locator(".big").first).to_have_text(f"{label['metrics']['validation']['f1']:.3f}")
    tab.look(f"label-{release}")
    page.locator("#suspects tbody a").first.click()
    expect(page.locator("#ranking")).to_contain_text(label["name"])

    for link, heading in (("Score a file", "Score a file"), ("Report", parent)):
        page.goto(address)
        tab.press(link)
        expect(page.locator("h1")).to_have_text(heading)
    page.goto(address)
    tab.press("Compare the two")
    expect(page.locator("#differences tbody tr")).to_have_text([re.compile(setting)])

    for scoring in list(old.scorings.values())[:1]:
        page.goto(f"/jobs/{scoring['job']['id']}")
        expect(page.locator("h1")).to_have_text("tags-test scored with tags-unmet")
        expect(page.locator("#drift")).to_contain_text("columns moved")
        expect(page.locator("#labels tbody tr")).to_have_count(4)
    for link in ("Jobs", "Datasets", "Models"):
        tab.press(link)
        expect(page).to_have_title(f"{link} · Labelfront")
        tab.look(f"{link.lower()}-{release}")
