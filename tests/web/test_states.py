"""Empty, waiting and failed states, long tables and signing in, on an API with no runner."""

import json
import re

from playwright.sync_api import expect

from labelfront.selection.confusion import Confusion
from labelfront.stages.parts import Place
from labelfront.stages.train import Trained
from labelfront_service import labels
from labelfront_service.events import change_job
from tests.servers import nginx
from tests.services import Api, ok, table
from tests.web.samples import upload

RED, BLUE = "r" * 20, "b" * 20
TOKENS = f"one:red:{RED},two:blue:{BLUE}"
DROP = """files => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of Object.entries(files))
        dataTransfer.items.add(new File([text], name));
    const drop = new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true });
    document.querySelector("#drop").dispatchEvent(drop);
}"""


def advance(backend, job, trained, **values):
    """Do to the database what a runner would. `trained` has each label's true positives of 1000."""
    summaries = {
        index: {"positives": 1000, "validation": Confusion(tp, 5, 1000 - tp, 5).metrics()}
        for index, tp in trained.items()
    }
    nowhere = Place(f"parts/{job}/none", 0, 0)
    changes = [Trained(index, nowhere, json.dumps(s)) for index, s in summaries.items()]
    with backend.database.write() as connection:
        labels.record(connection, job, changes)
        change_job(connection, job, "progress", labels_done=len(trained), **values)


def test_a_new_service_and_a_wrong_address_say_what_to_do(idle, visit):
    tab = visit(idle()[0])
    tab.refusals = {404, 422}
    for name, path, words in (
        ("empty-jobs", "/sign-in", "No jobs yet"),
        ("empty-datasets", "/datasets", "No datasets yet"),
        ("empty-new", "/new", "Drop a file here"),
        ("not-found", "/jobs/<b>x", "There is no job '<b>x'"),
        ("compare-none", "/compare", "exactly two"),
    ):
        tab.page.goto(path)
        expect(tab.page.locator("main")).to_contain_text(words)
        tab.look(name)


def test_mistakes_in_the_form_are_named_and_can_be_mended(idle, visit):
    api, _ = idle()
    tab = visit(api)
    page, tab.refusals = tab.page, {422}
    start = page.get_by_role("button", name="Start training")
    page.goto("/new")
    page.get_by_role("textbox", name="Label columns").fill("nonsense")
    page.evaluate(DROP, {"data.csv": table().decode()})
    expect(page.locator("#refusal")).to_contain_text("'nonsense'")
    tab.look("new-wrong-labels")
    for name in ("y0", "y2"):
        tab.press(name)
    expect(page.locator("#reading")).to_contain_text("7 feature columns and 2 labels")

    page.get_by_text("Reading options", exact=True).click()
    encoding = page.get_by_label("Encoding")
    encoding.fill("morse")
    encoding.blur()
    expect(page.locator("#refusal")).to_contain_text("'morse' is not a text encoding")
    expect(start).to_be_disabled()
    encoding.fill("")
    encoding.blur()
    page.get_by_label("Test file").set_input_files(upload(table(features=2)))
    start.click()
    expect(page.locator("#alert")).to_contain_text("Test file:")
    tab.look("new-wrong-test")
    page.get_by_label("Test file").set_input_files([])
    page.get_by_label("The most balanced").check()
    page.get_by_label("How many").fill("1")
    start.click()
    expect(page.locator("#progress")).to_contain_text("Waiting for a runner")
    assert len(ok(api.http.get("/v1/datasets"))["items"]) == 1
    assert ok(api.http.get("/v1/jobs"))["items"][0]["progress"]["labels_total"] == 1


def test_mulan_files_are_dropped_together(idle, visit):
    page = visit(idle()[0]).page
    page.goto("/new")
    arff = "@relation r\n@attribute x numeric\n@attribute a {0,1}\n@data\n1,0\n2,1\n3,1\n"
    page.evaluate(DROP, {"r.xml": '<labels><label name="a"/></labels>', "r.arff": arff})
    expect(page.locator("#reading")).to_contain_text("3 rows, 1 feature column and 1 label")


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

    tab.press("Cancel")
    expect(page.locator("main")).to_contain_text("was cancelled with 2 of")
    tab.look("cancelled")
    tab.press("Retry")
    expect(page.locator("#progress")).to_be_visible()
    child = re.search(r"job_\w+", page.url)[0]
    assert api.job(child)["parent"] == job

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


def test_signing_in_and_out(idle, visit):
    api, _ = idle(RED, tokens=TOKENS)
    job = api.submit(api.dataset(), name="red's job")
    tab = visit(api)
    page, tab.refusals = tab.page, {403}
    page.goto(f"/jobs/{job}")
    page.get_by_label("Token").fill("wrong")
    tab.press("Sign in")
    expect(page.get_by_role("alert")).to_have_text("That is not a valid token.")
    tab.look("sign-in")
    page.get_by_label("Token").fill(f" {RED} ")
    tab.press("Sign in")
    tab.press("red's job")
    tab.press("Cancel")
    expect(page.locator("header .badge")).to_have_text("cancelled")
    (cookie,) = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
    assert RED not in cookie["value"]
    tab.look("signed-in")

    tab.press("Sign out")
    page.wait_for_url("/sign-in")
    page.goto("/")
    page.get_by_label("Token").fill(BLUE)
    tab.press("Sign in")
    expect(page.locator("h1")).to_have_text("No jobs yet")


def test_the_page_works_under_a_path_of_a_proxy(idle, visit):
    api, _ = idle(RED, tokens=TOKENS)
    with nginx(api.url, "/tools/ml") as origin, Api(f"{origin}/tools/ml") as proxied:
        tab = visit(proxied)
        tab.page.goto(f"{proxied.url}/jobs/none")
        tab.page.get_by_label("Token").fill(RED)
        tab.press("Sign in")
        tab.press("New job")
        tab.page.get_by_role("textbox", name="Label columns").fill("y*")
        tab.page.evaluate(DROP, {"data.csv": table().decode()})
        tab.press("Start training")
        tab.press("Cancel")
        expect(tab.page.locator("header .badge")).to_have_text("cancelled")
        tab.press("Delete")
        expect(tab.page.locator("h1")).to_have_text("No jobs yet")
        tab.press("Sign out")
        tab.page.wait_for_url(f"{proxied.url}/sign-in")


def test_pages_are_guarded_and_show_a_project_only_its_own(idle):
    red, _ = idle(RED, tokens=TOKENS)
    dataset = red.dataset(name="secret")
    job = red.submit(dataset, name="secret")
    private = [f"/jobs/{job}{rest}" for rest in ("", "/try", "/labels/0")]
    private += [f"/new?dataset={dataset}", f"/compare?job={job}&job={job}"]
    common = ["/", "/datasets", "/static/page.js", "/static/page.css"]
    with Api(red.url, token=BLUE) as blue, Api(red.url) as stranger:
        for path in private + common:
            assert stranger.http.get(path).status_code == 401
            response = blue.http.get(path)
            assert response.status_code == (404 if path in private else 200)
            assert "secret" not in response.text
            assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    described = ok(red.http.get("/openapi.json"))["paths"]
    assert {p for p in described if not p.startswith("/v1/")} == {"/healthz", "/readyz", "/metrics"}
