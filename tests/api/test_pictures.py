import re
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.services import ok, table
from tests.web.samples import csv, spirals

PICTURES = ("front", "errors", "regions")


@pytest.fixture(scope="module")
def dataset(service):
    frame = spirals(200).rename(columns={"arm": "<b>x", "east": "日本語&"}).assign(never=0)
    return service.dataset(csv(frame), labels="<b>x,never")


def picture(service, job, name, **query):
    response = service.http.get(f"/v1/jobs/{job}/labels/0/{name}.svg", params=query)
    assert response.headers["Content-Type"] == "image/svg+xml", response.text
    assert "nan" not in response.text
    return ElementTree.fromstring(response.content)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"kernel": "linear", "holdout": 0},
        {"search": "paper", "generations": 5, "population": 10},
        {"metric": "recall_at_precision", "min_precision": 0.999, "kernel": "poly"},
    ],
)
def test_every_kind_of_front_has_its_pictures_and_pages(service, dataset, params):
    job = service.train(dataset, method="mo-svm", params=params)["id"]
    front, errors, regions = ("".join(picture(service, job, n).itertext()) for n in PICTURES)
    selected = ok(service.http.get(f"/v1/jobs/{job}/labels/0/front"))["selected"]
    assert "<b>x: the front" in front
    assert f"Selected: {selected}" in front
    assert ("Hold-out" in errors) == ("holdout" not in params)
    assert f"Member {selected} (selected)" in regions
    assert "日本語&" in regions
    for path in ("", "/labels/0", "/labels/0?member=0", "/labels/1", "/try?row=200"):
        assert service.http.get(f"/jobs/{job}{path}").status_code == 200
    assert service.http.get(f"/compare?job={job}&job={job}").status_code == 200


def test_regions_hold_the_rows_that_the_member_gets_right(service, dataset):
    job = service.train(dataset, method="mo-svm", params={"holdout": 0})["id"]
    member = 120
    figures = ok(service.http.get(f"/v1/jobs/{job}/labels/0/front"))["members"][member]
    local = ok(service.http.get(f"/v1/jobs/{job}/labels/0/front/{member}/local"))["rows"]
    root = picture(service, job, "regions", member=member)
    assert f"· {len(local)} local" in "".join(root.itertext())

    def points(path):
        return np.array(re.findall(r"([\d.]+),([\d.]+)", path), float)

    def inside(outlines, x, y):
        """By the number of edges to the point's left."""
        (x0, y0), (x1, y1) = (
            np.vstack([o[:-1] for o in outlines]).T,
            np.vstack([o[1:] for o in outlines]).T,
        )
        crosses = (y0 > y) != (y1 > y)
        at = x0[crosses] + (y - y0[crosses]) * (x1 - x0)[crosses] / (y1 - y0)[crosses]
        return np.count_nonzero(at < x) % 2

    right = 0
    for area in root.findall("{*}path[@fill-rule]"):
        outlines = [points(part) for part in area.get("d").split("M")[1:]]
        dots = root.find(f"{{*}}path[@stroke='{area.get('fill')}']")
        right += sum(inside(outlines, *dot) for dot in points(dots.get("d")))
    assert 1 - right / 200 == pytest.approx(figures["train_error"], abs=0.02)


def test_what_cannot_be_drawn_is_a_problem_that_says_why(service):
    dataset = service.dataset(table(rows=60, labels=1))
    wide, linear = (service.train(dataset, method=m)["id"] for m in ("mo-svm", "vmf-eda"))
    for job, path, status, code in (
        (wide, "0/regions.svg", 409, "not_two_features"),
        (wide, "0/regions.svg?member=999", 404, "no_member"),
        (wide, "1/front.svg", 404, "label_not_found"),
        (linear, "0/errors.svg", 404, "no_front"),
    ):
        response = service.http.get(f"/v1/jobs/{job}/labels/{path}")
        assert (response.status_code, response.json()["code"]) == (status, code)
