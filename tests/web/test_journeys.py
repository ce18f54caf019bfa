"""The whole path in a browser, on a service that trains."""

import hashlib
import re

from playwright.sync_api import expect

from tests.core.views.test_encoder import sightings
from tests.services import ok, table
from tests.web.samples import UNTIDY, csv, spirals, tickets, upload

JOB_PAGE = re.compile(r"/jobs/(job_\w+)$")


def start_and_wait(tab, service):
    tab.press("Start training")
    tab.page.wait_for_url(JOB_PAGE)
    expect(tab.page.locator("header .badge")).to_have_text(re.compile("succeeded|failed"))
    job = service.job(JOB_PAGE.search(tab.page.url)[1])
    assert job["state"] == "succeeded", job["error"]
    return job


def test_from_a_spreadsheet_export_to_a_prediction(service, visit):
    tab = visit(service)
    page, tab.refusals = tab.page, {422}
    page.goto("/new")
    tab.choose("file", upload(csv(tickets(names=UNTIDY)), "<b>x.csv"))
    expect(page.locator("#refusal")).to_contain_text("Where are the labels?")
    tab.look("new-question")
    tab.press("tags")
    expect(page.locator("#reading")).to_contain_text("400 rows, 3 feature columns and 4 labels")
    expect(page.get_by_label("Read message as")).to_have_value("text")

    # Choices made before a column is overridden outlive the new reading.
    page.get_by_label("Let me choose").check()
    for name in UNTIDY[1:] + UNTIDY[:1]:
        page.get_by_role("checkbox", name=name).check()
    page.get_by_label("Validate on").select_option("group")
    page.get_by_label("Split column").select_option("ticket_id")
    page.get_by_label("Metric").select_option("fbeta")
    page.get_by_label("Read age as").select_option("ignore")
    expect(page.locator("#reading")).to_contain_text("2 feature columns")
    tab.choose("test", upload(csv(tickets(100, UNTIDY, seed=1))))
    tab.look("new-ready")
    job = start_and_wait(tab, service)

    assert sorted(job["spec"]["labels"]) == sorted(UNTIDY)
    assert job["spec"]["split"]["group"] == "ticket_id"
    assert job["spec"]["params"]["metric"] == "fbeta"
    kept = ok(service.http.get("/v1/datasets", params={"name": "<b>x.csv"}))["items"]
    assert [dataset["id"] for dataset in kept] == [job["spec"]["dataset"]]
    expect(page.locator("h1")).to_have_text("<b>x.csv")
    expect(page.locator(".big").first).to_have_text(f"{job['metrics']['test']['macro_f1']:.3f}")
    tab.look("job")

    with page.expect_download() as download:
        tab.press("model.safetensors")
    model = service.artifact(job["id"], "model.safetensors")
    assert (
        hashlib.sha256(download.value.path().read_bytes()).digest()
        == hashlib.sha256(model).digest()
    )

    tab.press("<b>x")
    expect(page.get_by_role("img", name="Precision and recall")).to_contain_text("Chosen threshold")
    expect(page.get_by_role("img", name="Convergence")).to_be_visible()
    expect(page.locator("table.for")).to_contain_text("message: invoice")
    mistake = page.locator(".mistake").first
    row = tickets(names=UNTIDY).iloc[int(mistake.locator("a").inner_text().split()[-1]) - 2]
    expect(mistake).to_contain_text(row.message)
    expect(mistake).to_contain_text(row.ticket_id)
    tab.look("label")

    mistake.locator("a").click()
    expect(page.get_by_label("message")).to_have_value(row.message)
    expect(page.locator("#ranking")).to_be_visible()
    page.get_by_label("message").fill("password locked, reset code expired")
    page.get_by_label("channel").fill("")
    expect(page.locator("#outdated")).to_be_visible()
    tab.press("Predict")
    expect(page.locator("#verdict")).to_have_text("日本語")
    expect(page.locator("#reasons mark").first).to_have_text("password")
    tab.look("try")

    page.goto(f"/jobs/{job['id']}")
    page.get_by_label("Model name").fill("tickets")
    tab.press("Name it")
    expect(page.locator("#names")).to_have_text("It answers as tickets.")
    tab.press("Report")
    expect(page.get_by_role("cell", name="<b>x")).to_be_visible()
    tab.look("report")


def test_inspect_reselect_and_compare(service, visit):
    dataset = service.dataset(csv(spirals().rename(columns={"arm": "<b>x"})), labels="<b>x")
    tab = visit(service)
    page = tab.page
    page.goto(f"/new?dataset={dataset}")
    page.get_by_label("Explore the trade-off").check()
    page.get_by_label("Job name").fill("a spiral")
    parent = start_and_wait(tab, service)["id"]
    front = ok(service.http.get(f"/v1/jobs/{parent}/labels/0/front"))

    tab.press("<b>x")
    expect(page.locator("#inspected h2")).to_have_text(f"Member {front['selected']}")
    page.get_by_role("img", name="Error along the front").locator("a").first.click()
    expect(page.locator("#inspected h2")).to_have_text("Member 0")
    for key in ("End", "Home", "ArrowRight"):
        page.get_by_label("Member to inspect").press(key)
    expect(page.locator("#inspected h2")).to_have_text("Member 1")
    error = f"{front['members'][1]['train_error']:.3f}"
    expect(page.get_by_role("row", name="Training error")).to_contain_text(error)
    page.get_by_alt_text("Decision regions of member 1").evaluate("image => image.decode()")
    tab.look("front")

    tab.press("Use this member")
    expect(page.locator("#inspected .row")).to_have_text(re.compile(r"Member 1\s+selected"))
    child = re.search(r"job_\w+", page.url)[0]
    assert service.job(child)["parent"] == parent

    tab.press("Jobs")
    for job in (parent, child):
        page.locator(f"[value={job}]").check()
    tab.look("jobs")
    tab.press("Compare two")
    a, b = (service.job(job)["metrics"]["validation"]["micro_f1"] for job in (parent, child))
    figures = re.compile(rf"{a:.3f}[\d.–]*\s*{b:.3f}")
    expect(page.get_by_role("row", name="Micro-F1")).to_contain_text(figures)
    tab.look("compare")

    for job in (parent, child):
        ok(service.http.put("/v1/models/spiral", json={"job": job}))
    tab.press("Models")
    tab.look("models")
    card = page.locator("section", has=page.get_by_role("heading", name="spiral"))
    card.get_by_role("button", name="Roll back").click()
    expect(card.locator("tbody tr")).to_have_count(3)
    assert ok(service.http.get("/v1/models/spiral"))["job"] == parent

    tab.press("Datasets")
    delete = page.locator(f"[data-delete$={dataset}]")
    tab.look("datasets")
    delete.click()
    expect(delete).to_have_count(0)
    page.goto(f"/jobs/{parent}/labels/0")
    expect(page.locator("main")).to_contain_text("The training data has been deleted")
    page.goto(f"/jobs/{parent}/try")
    page.get_by_label("east").fill("120.5")
    tab.press("Predict")
    expect(page.locator("#ranking tbody")).to_contain_text("<b>x")
    page.goto(f"/jobs/{child}")
    tab.press("Delete")
    page.wait_for_url("/")
    assert service.http.get(f"/v1/jobs/{child}").status_code == 404


def test_a_wide_row_is_tried_as_json(service, visit):
    content = table(rows=80, features=50, labels=1)
    job = service.train(service.dataset(content))["id"]
    tab = visit(service)
    tab.page.goto(f"/jobs/{job}/try")
    score = service.scores(job, content)["y0"][0]
    expect(tab.page.locator("#ranking tbody")).to_contain_text(f"y0{score:.2f}")
    tab.look("try-wide")
    tab.page.get_by_label("As JSON").fill("{x")
    tab.press("Predict")
    expect(tab.page.locator("#alert")).to_contain_text("The row must be JSON")


def test_an_encoder_is_chosen_and_its_model_predicts(service, visit):
    tab = visit(service)
    tab.refusals = {422}  # the question of which column has the labels
    tab.page.goto("/new")
    notes = sightings().sample(frac=1, random_state=0)
    tab.choose("file", upload(csv(notes), "notes.csv"))
    tab.press("is_animal")
    tab.page.get_by_label("Read note as").select_option("text")
    tab.page.get_by_text("More settings").click()
    tab.page.get_by_label("Pretrained text encoder").select_option("minilm")
    expect(tab.page.get_by_label("Fine-tune the encoder")).not_to_be_checked()
    job = start_and_wait(tab, service)
    assert job["views"]["encoder"] > 0.3
    rows = {"rows": [{"note": f"we saw a {word} by the road today"} for word in ("lion", "taxi")]}
    answer = ok(service.http.post(f"/v1/jobs/{job['id']}/predict", json=rows))
    assert answer["predictions"] == [["is_animal"], []]
