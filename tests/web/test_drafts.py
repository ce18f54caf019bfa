"""New job loses nothing that the user has chosen or uploaded, or says what to do."""

import re

import pytest
from playwright.sync_api import expect

from labelfront_api.access import SESSION_COOKIE
from labelfront_service import sessions
from tests.core.readers.files import xlsx
from tests.service.in_process import running
from tests.services import ok
from tests.web.samples import csv, tickets, upload
from tests.web.test_new_job import ROWS, listed, shows, started

TOKEN = "t" * 20
OLD, NEW = ("billing", "login"), ("billing", "login", "refund")
QUICK = {"params": {"views": ["linear"]}}


@pytest.fixture
def form(idle, visit):
    api, backend = idle()
    tab = visit(api)
    tab.refusals = {404, 409, 422}
    tab.page.goto("/new")
    return api, tab, backend


def read(tab, name, rows, labels="kind"):
    tab.drop({name: csv(rows).decode()})
    expect(tab.page.locator("#file-name")).to_have_text(name)
    field = tab.page.get_by_role("textbox", name="Label columns")
    if field.input_value() != labels:
        field.fill(labels)
        field.press("Enter")
    shows(tab, f"{len(rows)} rows")


def drop_test(tab, rows):
    tab.drop({"test.csv": csv(rows).decode()}, on="#test-file label")
    expect(tab.page.locator("#test-reading")).to_contain_text(f"{len(rows)} test rows")


def sizes(api):
    return sorted(each["rows"] for each in listed(api, "datasets"))


def test_choices_outlast_a_mended_file_and_a_reload(form):
    api, tab, _ = form
    page, rows = tab.page, ROWS.assign(cost=range(1, 25))
    read(tab, "rows.csv", rows)
    page.get_by_label("Read cost as").select_option("weight")
    shows(tab, "Rows are weighted by 'cost'")
    expect(page.locator("[name=column] option[value=cost]")).to_have_count(0)
    page.get_by_label("Let me choose").check()
    page.locator("[name=label][value=y]").check()
    page.locator("[name=metric]").select_option("mcc")
    page.locator("[name=split]").select_option("group")
    page.locator("[name=column]").select_option("tag, main")
    drop_test(tab, rows[:7])
    tab.drop({"stray.csv": "a,b"}, on="#train h2")
    expect(page.locator("#alert")).to_contain_text("Drop a test file on")
    read(tab, "rows.csv", rows[:21])
    expect(page.get_by_role("button", name="Start training")).to_be_enabled()
    page.reload()
    expect(page.locator("#test-file .chosen")).to_contain_text("test.csv")
    expect(page.locator("#test-reading")).to_contain_text("7 test rows")
    tab.look("new-reloaded")

    for field, wrong, right in (("seed", "-1", "3"), ("params", "{", "")):
        page.get_by_text("More settings").evaluate("summary => summary.parentElement.open = true")
        page.locator(f"[name={field}]").fill(wrong)
        page.get_by_text("More settings").click()
        tab.press("Start training")
        expect(page.locator(f"[name={field}]")).to_be_focused()
        page.locator(f"[name={field}]").fill(right)
    spec = started(api, tab)["spec"]
    assert (spec["labels"], spec["params"]["metric"], spec["seed"]) == (["y"], "mcc", 3)
    assert spec["split"]["group"] == "tag, main"
    given = [ok(api.http.get(f"/v1/datasets/{spec[key]}")) for key in ("dataset", "test_dataset")]
    assert [each["rows"] for each in given] == [21, 7]
    assert sizes(api) == [7, 21, 24]

    page.goto(f"/new?dataset={spec['test_dataset']}")
    expect(page.get_by_role("textbox", name="Label columns")).to_have_value("kind")
    tab.look("new-former-test")
    page.get_by_label("Read tag2 as").select_option("ignore")
    shows(tab, "2 feature columns")
    expect(page.get_by_label("Read cost as")).to_have_value("weight")


def test_other_files_and_sheets_stay_and_are_offered(form):
    api, tab, _ = form
    page, cells = tab.page, [list(ROWS), *ROWS.to_numpy().tolist()]
    read(tab, "january.csv", ROWS[:20])
    drop_test(tab, ROWS[:5])
    read(tab, "february.csv", ROWS[:22])
    tab.choose("file", upload(xlsx(march=cells[:13], april=cells[:16]), "book.xlsx"))
    tab.press("kind")
    shows(tab, "12 rows")
    page.get_by_text("Reading options", exact=True).click()
    page.locator("#options").get_by_label("Worksheet").fill("april")
    page.locator("#options").get_by_label("Worksheet").blur()
    shows(tab, "15 rows")
    offered = [re.compile(name) for name in ("book.xlsx", "february.csv", "january.csv")]
    expect(page.locator("#more-data label")).to_have_text(offered)
    assert sizes(api) == [5, 12, 15, 20, 22]


def test_a_dataset_that_another_tab_changes_or_deletes(form):
    api, tab, _ = form
    page, other = tab.page, tab.new_tab()
    read(tab, "rows.csv", ROWS)
    [first] = listed(api, "datasets")
    other.goto(page.url)
    expect(other.get_by_role("button", name="Start training")).to_be_enabled()
    page.get_by_label("Read tag2 as").select_option("ignore")
    shows(tab, "2 feature columns")
    assert started(api, tab, other)["spec"]["dataset"] == first["id"]

    other.goto(page.url)
    api.http.delete(f"/v1/datasets/{listed(api, 'datasets')[0]['id']}").raise_for_status()
    tab.press("Start training", other)
    expect(other.locator("#refusal")).to_contain_text("rows.csv has been deleted")
    expect(other.get_by_role("button", name="Start training")).to_be_disabled()
    other.reload()
    expect(other.locator("#problem")).to_contain_text("Choose its file again")
    # The tab that still has the file sends it again.
    again = started(api, tab)["spec"]["dataset"]
    assert ok(api.http.get(f"/v1/datasets/{again}"))["features"] == 2


def test_a_scored_month_adds_its_label_to_the_data_or_to_the_model(form, monkeypatch):
    monkeypatch.setattr("labelfront_api.web.picker._ROWS_AT_ONCE", 2)
    api, tab, backend = form
    page = tab.page
    january = api.dataset(csv(tickets(60, OLD)), labels="tags", name="january.csv")
    test = api.dataset(csv(tickets(20, OLD, 1)), labels="tags", name="test.csv")
    with running(backend):
        base = api.train(january, test_dataset=test, **QUICK)["id"]
    later = tickets(60, NEW, 2)
    scored = [
        api.dataset(csv(rows), labels=None, name=name, options={"like": base})
        for name, rows in (
            ("february.csv", later),
            ("february.csv", tickets(30, OLD, 3)),
            ("unlabelled.csv", later.drop(columns="tags")),
        )
    ]
    scoring = ok(api.http.post(f"/v1/jobs/{base}/score", json={"dataset": scored[0]}))
    ok(api.http.post(f"/v1/jobs/{scoring['id']}/cancel"))

    page.goto(f"/new?dataset={january}")
    page.get_by_text("More settings").click()
    twins = [re.compile(id[-5:]) for id in scored[1::-1]]
    expect(page.locator("#more-data label")).to_have_text(twins)
    page.get_by_label("adds 'refund'").check()
    tab.look("new-also")
    both = started(api, tab)
    assert both["spec"]["labels"] == list(NEW)
    assert both["name"] == "january.csv + february.csv"
    ok(api.http.post(f"/v1/jobs/{both['id']}/cancel"))

    page.goto(f"/new?base={base}")
    expect(page.get_by_role("textbox", name="Label columns")).to_have_value("tags")
    tab.look("new-base-empty")
    page.get_by_label("adds 'refund'").click()
    expect(page.get_by_label("Those that the base lacks: 'refund'")).to_be_checked()
    tab.look("new-base")
    added = started(api, tab)
    assert added["name"] == "january.csv, updated with february.csv"
    spec = added["spec"]
    assert (spec["base"], spec["dataset"], spec["params"]["views"]) == (base, scored[0], ["linear"])

    page.goto(f"/new?base={base}&label=login")
    read(tab, "march.csv", tickets(50, NEW, 4), "tags")
    expect(page.locator("[name=label]:checked")).to_have_value("login")
    page.get_by_label("Others", exact=True).check()
    page.locator("[name=metric]").select_option("mcc")
    drop_test(tab, tickets(20, NEW, 5))
    tab.look("new-base-label")
    retrained = started(api, tab)
    assert retrained["spec"]["params"]["metric"] == "mcc"

    with running(backend):
        assert [api.wait(job["id"])["error"] for job in (added, retrained)] == [None, None]
    before, wider, changed = (
        api.scores(id, csv(later[:5])) for id in (base, added["id"], retrained["id"])
    )
    assert wider == before | {"refund": wider["refund"]}
    assert {name for name in changed if changed[name] != before[name]} == {"login"}


def test_an_upload_that_is_read_in_the_background(idle, visit):
    api, backend = idle(background_bytes=1)
    tab = visit(api)
    page = tab.page
    page.goto("/new")
    tab.drop({"rows.csv": csv(ROWS).decode()})
    expect(page.locator("#busy")).to_contain_text("Stored")
    page.reload()
    expect(page.locator("#busy")).to_be_visible()
    tab.look("new-background")
    with running(backend):
        tab.press("kind")
        shows(tab, "24 rows")
        drop_test(tab, ROWS[:7])
    assert started(api, tab)["progress"]["labels_total"] == 3
    assert sizes(api) == [7, 24]


def test_an_expired_session_leads_through_sign_in_back_to_the_form(idle, visit, monkeypatch):
    api, backend = idle(TOKEN, tokens=f"one:red:{TOKEN}")
    tab = visit(api)
    page, tab.refusals = tab.page, {401, 422}

    def sign_in():
        page.get_by_label("Token").fill(TOKEN)
        tab.press("Sign in")

    page.goto("/new")
    sign_in()
    read(tab, "rows.csv", ROWS)
    drop_test(tab, ROWS[:7])
    page.locator("[name=metric]").select_option("mcc")
    with monkeypatch.context() as patch:
        patch.setattr(sessions, "SECONDS", -1)
        expired = sessions.begin(backend.settings.all_tokens[0])
    page.context.add_cookies([{"name": SESSION_COOKIE, "value": expired, "url": api.url}])
    tab.press("Start training")
    sign_in()
    assert listed(api, "jobs") == []
    spec = started(api, tab)["spec"]
    assert spec["params"]["metric"] == "mcc"
    assert ok(api.http.get(f"/v1/datasets/{spec['test_dataset']}"))["rows"] == 7
