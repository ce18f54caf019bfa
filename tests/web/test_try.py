"""What Try sends is what was typed, and it shows the whole answer."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.services import eventually, ok, titled_job
from tests.web.firefox import firefox
from tests.web.samples import csv


@pytest.fixture(scope="module")
def dosed(service):
    """A job with twelve labels for a dose above 5, from a file with decimal commas."""
    dose = np.random.default_rng(0).uniform(0, 20, 200).round(3)
    rows = pd.DataFrame({"dose": dose} | {f"y{n}": (dose > 5).astype(int) for n in range(12)})
    content = rows.to_csv(index=False, sep=";", decimal=",").encode()
    return service.train(service.dataset(content), params={"views": ["linear"]})["id"]


def test_decimal_commas_and_more_than_ten_labels(service, visit, dosed):
    tab = visit(service)
    page = tab.page
    page.goto(f"/jobs/{dosed}/try")
    page.get_by_label("dose").fill("1,5")
    tab.press("Predict")
    expect(page.locator("#verdict")).to_have_text("No label applies.")
    page.get_by_label("dose").fill("15")
    tab.press("Predict")
    expect(page.locator("#ranking .predicted")).to_have_count(12)
    expect(page.locator("#outdated")).to_be_hidden()

    tab.page.goto(f"/jobs/{dosed}/try?row=1")
    expect(tab.page.get_by_label("dose")).to_have_value("12,739")
    answer = ok(service.http.post(f"/v1/jobs/{dosed}/predict", json={"rows": [{"dose": 12.739}]}))
    expect(tab.page.locator("#ranking")).to_contain_text(f"y0{answer['scores'][0][0]:.2f}")


def test_firefox_in_german(service, dosed, tmp_path):
    with firefox(tmp_path, "de-DE") as page:
        page.call("Navigate", url=f"{service.url}/jobs/{dosed}/try")
        assert page.evaluate("navigator.language") == "de-DE"
        for typed, labels in (("1,5", 0), ("15,5", 12)):
            page.on("[data-column]", "ElementClear")
            page.on("[data-column]", "ElementSendKeys", text=typed)
            page.on("#row button", "ElementClick")
            eventually(lambda: page.on("#row button", "IsElementEnabled"))
            assert page.evaluate("document.querySelectorAll('#ranking tbody tr').length") >= 10
            assert page.evaluate("document.querySelectorAll('#verdict .chip').length") == labels


def test_labels_have_their_titles_whether_predicted_or_not(service, visit):
    job, dataset, _ = titled_job(service)
    tab = visit(service)
    tab.page.goto(f"/jobs/{job}/try")
    tab.page.get_by_label("text").fill("w0 filler1 filler2 filler3")
    tab.press("Predict")
    expect(tab.page.locator("#verdict .chip")).to_have_text(["=Cats, <b>big</b> p0"])
    expect(tab.page.locator("#ranking")).to_contain_text("Äpfel p1")
    tab.look("try-titles")
    tab.page.goto(f"/new?dataset={dataset['id']}")
    tab.page.get_by_label("Let me choose").check()
    tab.page.get_by_label("Search the labels").fill("äpf")
    expect(tab.page.locator("[name=label]:visible")).to_have_value("p1")
    tab.look("new-titles")


def test_the_telling_words_are_marked_as_they_were_typed(service, visit):
    endings = ["won't arrive, ever!", "遅 parcel late.", "came on time.", "is fine, thanks!"]
    rows = [(f"my box no{n} {endings[n % 4]}", n % 7, int(n % 4 < 2)) for n in range(120)]
    content = csv(pd.DataFrame(rows, columns=["body", "size", "late"]))
    dataset = service.dataset(content, labels="late", name="boxes.csv")
    job = service.train(dataset, params={"views": ["linear"]})["id"]
    tab = visit(service)
    page, tab.refusals = tab.page, {422}
    page.goto(f"/jobs/{job}/try?row=2")
    expect(page.locator("#row h2")).to_have_text("boxes.csv, line 3")
    expect(page.locator("#why")).to_be_visible()
    page.get_by_label("body").fill(f"<b>It WON’T ａｒｒｉｖｅ, 遅い! {'zzz ' * 200}Late... late")
    tab.press("Predict")
    expect(page.locator("mark.for")).to_have_text(["WON’T", "ａｒｒｉｖｅ", "遅", "Late", "late"])
    assert len(page.locator(".marked").inner_text()) < 300
    cells = page.locator("#reasons td").all_inner_texts()
    assert all(re.search(r"\w", name) for name in cells[::2])
    assert all(re.search("[1-9]", amount) for amount in cells[1::2])
    tab.look("try-marks")

    page.get_by_label("size").fill("big")
    tab.press("Predict")
    expect(page.locator("#alert")).to_contain_text("Column 'size': 'big' is not a number")


def test_an_exclusive_job_shows_one_class(service, visit):
    size = np.random.default_rng(0).uniform(0, 3, 150).round(2)
    rows = pd.DataFrame({"size": size, "fit": np.array(["S", "M", "L"])[size.astype(int)]})
    job = service.train(service.dataset(csv(rows), labels="fit"))["id"]
    tab = visit(service)
    tab.page.goto(f"/jobs/{job}")
    expect(tab.page.locator("main header")).to_contain_text("3 classes, one for each row")
    tab.press("Try the model")
    for typed, classes in (("0.2", "S"), ("1.0", "[SM]"), ("2.9", "L")):
        tab.page.get_by_label("size").fill(typed)
        tab.press("Predict")
        expect(tab.page.locator("#outdated")).to_be_hidden()
        expect(tab.page.locator("#verdict .chip")).to_have_text([re.compile(classes)])
    tab.look("try-class")
    assert "Its labels are classes" in service.http.get(f"/new?base={job}").text
