"""Empty, waiting and failed states, and long tables, on an API with no runner."""

import re

from playwright.sync_api import expect

from labelfront.stages.parts import Location
from labelfront.stages.train import Trained
from labelfront_service import labels
from labelfront_service.events import change_job
from tests.services import table


def advance(backend, job, trained, **values):
    """Do to the database what a runner would. `trained` has each label's true positives of 1000."""
    counts = [(1000, 10, False, tp, 5, 1000 - tp, 5) for tp in trained.values()]
    changes = Trained.of(list(trained), [Location(f"parts/{job}/none", 0, 0)] * len(counts), counts)
    with backend.database.write() as connection:
        labels.record(connection, job, changes)
        change_job(connection, job, "progress", labels_done=len(trained), **values)


def test_a_new_service_and_a_wrong_address_say_what_to_do(idle, visit):
    tab = visit(idle()[0])
    tab.refusals = {404, 422}
    for name, path, words in (
        ("empty-jobs", "/sign-in", "No jobs yet"),
        ("empty-datasets", "/datasets", "No datasets yet"),
        ("empty-models", "/models", "No named models yet"),
        ("empty-new", "/new", "Drop a file here"),
        ("not-found", "/jobs/<b>x", "There is no job '<b>x'"),
        ("compare-none", "/compare", "exactly two"),
    ):
        tab.page.goto(path)
        expect(tab.page.locator("main")).to_contain_text(words)
        tab.look(name)


def test_progress_cancel_retry_and_failure(idle, visit):
    api, backend = idle()
    job = api.submit(api.dataset(), name="<b>x")
    tab = visit(api)
    page = tab.page
    page.goto(f"/jobs/{job}")
    expect(page.locator("#progress")).to_contain_text("Waiting for a runner")
    advance(backend, job, {0: 900}, state="running")
    expect(page.locator("#progress")).to_contain_text("1 of 3 labels trained")
    page.get_by_label("Search the labels").fill("Y1")
    advance(backend, job, {0: 900, 1: 500})
    expect(page.locator("#labels tbody a")).to_have_text(["y1"])
    expect(page.get_by_label("Search the labels")).to_be_focused()
    page.get_by_label("Search the labels").fill("")
    expect(page.locator("#labels tbody tr")).to_have_count(3)
    tab.look("running")

    cancel = page.get_by_role("button", name="Cancel").bounding_box()
    tab.press("Cancel")
    expect(page.locator("main")).to_contain_text("was cancelled with 2 of")
    under = page.evaluate("({x, y}) => document.elementFromPoint(x + 9, y + 9).tagName", cancel)
    assert under not in ("BUTTON", "A")
    tab.look("cancelled")
    tab.press("Retry")
    expect(page.locator("#progress")).to_be_visible()
    child = re.search(r"job_\w+", page.url)[0]
    assert api.job(child)["parent"] == job
    expect(page.locator("#parent")).to_have_text("A retry of <b>x")
    page.go_back()
    tab.press("Go to its retry")
    page.wait_for_url(f"/jobs/{child}")

    with backend.database.write() as connection:
        labels.record_failures(connection, child, {2: "Out of <b>memory"})
        error = {"code": "label_failed", "message": "Label '<b>x' failed 3 times."}
        change_job(connection, child, "state", state="failed", error=error)
    expect(page.locator(".note.failed:visible")).to_contain_text("Label '<b>x' failed 3 times.")
    expect(page.locator("#labels tbody tr").first).to_contain_text("Out of <b>memory")
    tab.look("failed")


def test_a_thousand_labels_are_sorted_searched_and_paged(idle, visit):
    api, backend = idle()
    job = api.submit(api.dataset(table(rows=20, labels=1000)))
    advance(backend, job, {index: index for index in range(999)}, state="cancelled")
    tab = visit(api)
    page, names = tab.page, tab.page.locator("#labels tbody td:first-child")
    page.goto(f"/jobs/{job}")
    expect(names).to_have_text([f"y{index}" for index in range(30)])
    tab.press("Next")
    expect(names.first).to_have_text("y30")
    page.locator("#sort-f1").click()
    expect(names.first).to_have_text("y998")
    page.get_by_label("Search the labels").fill("y99")
    found = [f"y{index}" for index in (*range(998, 989, -1), 99, 999)]
    expect(names).to_have_text(found)
    page.reload()
    expect(names).to_have_text(found)
    page.get_by_label("Search the labels").fill("<b>x")
    expect(page.locator("#labels")).to_have_text("No label matches.")


def test_a_retry_that_cannot_work_is_not_offered(idle, visit):
    api, backend = idle()
    dataset, tab = api.dataset(), visit(api)
    split, deleted = api.submit(dataset), api.submit(other := api.dataset())
    folds = api.submit(dataset)
    with backend.database.write() as connection:
        error = {"code": "bad_split", "message": "`split` leaves no rows."}
        change_job(connection, split, "state", state="failed", error=error)
        error = {"code": "too_many_folds", "message": "There are more folds than rows."}
        change_job(connection, folds, "state", state="failed", error=error)
        change_job(connection, deleted, "state", state="cancelled")
    api.http.delete(f"/v1/datasets/{other}")
    for job, words in (
        (deleted, "has been deleted"),
        (folds, "a fold column with fewer values"),
        (split, "column under “Validate on”"),
    ):
        tab.page.goto(f"/jobs/{job}")
        expect(tab.page.locator("main .note")).to_contain_text(words)
        expect(tab.page.get_by_role("button", name="Retry")).to_have_count(0)
    tab.look("bad-split")
    tab.press("Start a new job")
    expect(tab.page.get_by_role("textbox", name="Label columns")).to_have_value("y*")


def test_a_job_that_waits_says_so(idle, visit):
    api, backend = idle()
    job, tab = api.submit(api.dataset()), visit(api)
    page = tab.page
    advance(backend, job, {0: 900}, state="running", waiting=True)
    page.goto("/")
    expect(page.locator("tbody .badge")).to_have_text("waiting")
    page.locator("tbody a").click()
    expect(page.locator("#progress")).to_contain_text("Waiting for workers that other jobs hold")
    tab.look("waiting")
    advance(backend, job, {0: 900}, waiting=False)
    expect(page.locator("main header .badge")).to_have_text("running")
    expect(page.locator("#progress")).not_to_contain_text("Waiting")
