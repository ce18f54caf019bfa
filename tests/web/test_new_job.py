"""New job starts what it shows, on an API with no runner."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.core.readers.files import xlsx
from tests.services import eventually, ok, table
from tests.web.samples import csv, upload

ROWS = pd.DataFrame(
    {
        "size": [1.5, 2.5, 0.5, 4.5] * 6,
        "tag, main": list("abcd") * 6,
        "tag2": list("efe") * 8,
        "kind": list("xyz") * 8,
    }
)


@pytest.fixture
def form(idle, visit):
    api, _ = idle()
    tab = visit(api)
    tab.refusals = {409, 422}
    tab.page.goto("/new")
    return api, tab


def listed(api, what):
    return ok(api.http.get(f"/v1/{what}"))["items"]


def shows(tab, words):
    expect(tab.page.locator("#reading:not(.outdated)")).to_contain_text(words)


def started(api, tab, page=None):
    tab.press("Start training", page)
    expect((page or tab.page).locator("#progress")).to_be_visible()
    return listed(api, "jobs")[0]


def test_mistakes_in_the_form_are_named_and_can_be_mended(idle, visit):
    api, _ = idle()
    tab = visit(api)
    page, tab.refusals = tab.page, {422}
    start = page.get_by_role("button", name="Start training")
    page.goto("/new")
    page.get_by_role("textbox", name="Label columns").fill("nonsense")
    tab.drop({"data.csv": table().decode()})
    expect(page.locator("#refusal")).to_contain_text("'nonsense'")
    tab.look("new-wrong-labels")
    for name in ("y0", "y2"):
        tab.press(name)
    expect(page.locator("#reading")).to_contain_text("7 feature columns and 2 labels")

    page.get_by_text("Reading options", exact=True).click()
    encoding = page.locator("#options").get_by_label("Encoding")
    encoding.fill("morse")
    encoding.blur()
    expect(page.locator("#refusal")).to_contain_text("'morse' is not a text encoding")
    expect(start).to_be_disabled()
    encoding.fill("")
    encoding.blur()
    tab.choose("test", upload(table(features=2)))
    expect(page.locator("#test-reading")).to_contain_text("Test file:")
    expect(start).to_be_disabled()
    tab.look("new-wrong-test")
    tab.press("Remove the test file")
    page.get_by_label("The most balanced").check()
    page.get_by_label("How many").fill("1")
    start.click()
    expect(page.locator("#progress")).to_contain_text("Waiting for a runner")
    assert len(ok(api.http.get("/v1/datasets"))["items"]) == 1
    assert ok(api.http.get("/v1/jobs"))["items"][0]["progress"]["labels_total"] == 1


def test_mulan_files_are_dropped_together_and_the_next_file_starts_afresh(idle, visit):
    tab = visit(idle()[0])
    page = tab.page
    page.goto("/new")
    arff = "@relation r\n@attribute x numeric\n@attribute a {0,1}\n@data\n1,0\n2,1\n3,1\n"
    tab.drop({"r.xml": '<labels><label name="a"/></labels>', "r.arff": arff})
    expect(page.locator("#reading")).to_contain_text("3 rows, 1 feature column and 1 label")

    page.get_by_text("Reading options", exact=True).click()
    page.locator("#options").get_by_label("Encoding").fill("cp1252")
    tab.refusals = {422}
    tab.drop({"other.csv": "x,tags\n1.5,café\n2.5,thé\n3.5,café\n"})
    tab.press("tags")
    expect(page.locator("#reading .chip")).to_have_text(["café 2", "thé 1"])
    expect(page.locator("#label-file .chosen")).to_be_hidden()


def test_labels_are_picked_changed_and_started_once(form):
    api, tab = form
    page = tab.page
    tab.drop({"rows.csv": csv(ROWS).decode()})
    tab.press("tag, main")
    shows(tab, "Each row has exactly one")
    page.get_by_label("Read tag2 as").select_option("text")
    shows(tab, "set by the option")
    tab.press("tag2")
    shows(tab, "2 feature columns and 6 labels")
    page.get_by_label("The most balanced").check()
    page.get_by_label("Let me choose").check()
    page.get_by_label("Search the labels").press("Enter")
    page.get_by_label("All 6").check()

    page.reload()
    labels = page.get_by_role("textbox", name="Label columns")
    expect(labels).to_have_value('"tag, main", tag2')
    labels.fill("kind")
    expect(page.get_by_role("button", name="Start training")).to_be_disabled()
    tab.look("new-unread")
    labels.press("Enter")
    shows(tab, "3 labels")
    page.get_by_role("button", name="Start training").dblclick()
    expect(page.locator("#progress")).to_be_visible()
    (job,) = listed(api, "jobs")
    assert (job["spec"]["labels"], job["exclusive"]) == (["x", "y", "z"], True)
    eventually(lambda: len(listed(api, "datasets")) == 1, seconds=60)


def test_a_dataset_that_another_tab_trained_on_stays(form):
    api, tab = form
    tab.page.get_by_role("textbox", name="Label columns").fill("kind")
    tab.drop({"rows.csv": csv(ROWS).decode()})
    shows(tab, "3 labels")
    other = tab.new_tab()
    other.goto("/datasets")
    tab.press("rows.csv", other)
    job = api.submit(listed(api, "datasets")[0]["id"])
    ok(api.http.post(f"/v1/jobs/{job}/cancel"))
    tab.page.get_by_label("Read tag2 as").select_option("ignore")
    shows(tab, "2 feature columns")
    assert api.job(job)["spec"]["dataset"] in [each["id"] for each in listed(api, "datasets")]
    assert started(api, tab, other)["spec"]["dataset"] == api.job(job)["spec"]["dataset"]


def test_the_test_rows_are_another_sheet_or_in_another_encoding(form):
    api, tab = form
    page = tab.page
    cells = [list(ROWS), *ROWS.to_numpy().tolist()]
    book = upload(xlsx(train=cells, later=cells[:6]), "book.xlsx")
    page.get_by_role("textbox", name="Label columns").fill("kind")
    tab.choose("file", book)
    shows(tab, "24 rows")
    tab.choose("test", book)
    expect(page.locator("#test-reading")).to_contain_text("These are the training rows")
    options = page.locator("#test-options")
    options.get_by_label("Worksheet").fill("later")
    options.get_by_label("Worksheet").press("Enter")
    expect(page.locator("#test-reading")).to_contain_text("5 test rows from the sheet later")
    tab.look("new-test-sheet")

    content = csv(ROWS[:7].assign(tag2="é")).decode().encode("cp1252")
    tab.choose("test", upload(content))
    expect(page.locator("#test-reading")).to_contain_text("“Encoding”")
    options.get_by_label("Encoding").fill("cp1252")
    options.get_by_label("Encoding").blur()
    expect(page.locator("#test-reading")).to_contain_text("7 test rows")
    test = started(api, tab)["spec"]["test_dataset"]
    assert ok(api.http.get(f"/v1/datasets/{test}"))["rows"] == 7
    assert [each["rows"] for each in listed(api, "datasets")] == [7, 5, 24]


def test_a_stray_word_is_settled_by_a_button_or_by_mending_the_file(form, tmp_path):
    _, tab = form
    page, file = tab.page, tmp_path / "rows.csv"
    file.write_bytes(csv(ROWS.assign(size=["it's lost", *range(23, 0, -1)])))
    page.get_by_role("textbox", name="Label columns").fill("kind")
    tab.choose("file", file)
    expect(page.locator("#refusal")).to_contain_text("“Missing values”")
    tab.look("new-stray-word")
    tab.press("Take it as missing")
    shows(tab, "1 missing value")

    file.write_bytes(csv(ROWS[:20]))
    tab.press("Read")
    expect(page.locator("#refusal")).to_contain_text("Choose it again")
    tab.choose("file", file)
    shows(tab, "20 rows")


def test_further_datasets_are_ticked(form):
    api, tab = form
    old, new = api.dataset(table(seed=1), name="january"), api.dataset(table(seed=2))
    tab.page.goto(f"/new?dataset={new}")
    tab.page.get_by_text("More settings").click()
    tab.page.get_by_label("january").check()
    assert started(api, tab)["spec"]["dataset"] == [new, old]
    expect(tab.page.locator("main header")).to_contain_text("600 rows")


def test_nothing_can_be_typed_or_pressed_before_the_scripts_have_run(form):
    api, tab = form
    page, held = tab.page, []
    page.route("**/static/draft.js", lambda route: held.append(route))
    page.goto("/new", wait_until="commit")
    expect(page.locator("h1")).to_have_text("New job")
    eventually(lambda: page.evaluate("document.styleSheets.length") and held, pause=0.02)
    expect(page.locator("input:visible, button:visible, select:visible")).to_have_count(0)
    held[0].continue_()
    page.get_by_role("textbox", name="Label columns").fill("y*")
    tab.drop({"data.csv": table().decode()})
    started(api, tab)


def test_each_reading_of_an_ambiguous_file_is_a_button(form):
    _, tab = form
    tab.page.get_by_role("textbox", name="Label columns").fill("late")
    tab.drop({"data.csv": "size,late\n" + "1.5,1\n2.5,0\n3.5,-1\n" * 4})
    expect(tab.page.get_by_role("button", name="-1 means not scored")).to_be_visible()
    tab.look("new-ambiguous")
    tab.press("-1 is a class")
    shows(tab, "3 labels")
    expect(tab.page.locator("#options [data-option=exclusive]")).to_have_value("true")
