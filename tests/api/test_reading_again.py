import json

from tests.services import ok, table


def test_a_stored_file_is_read_again_another_way(idle_api):
    api = idle_api()
    files = {"file": ("data", table()), "label_file": ("names", b"y0\ny1\n")}
    first = ok(api.http.post("/v1/datasets", files=files))

    def again(**fields):
        form = {name: (None, text) for name, text in ({"source": first["id"]} | fields).items()}
        return api.http.post("/v1/datasets", files=form)

    other = ok(again(labels="y2"))
    assert (other["labels"], other["sha256"]) == (["y2"], first["sha256"])
    assert ok(again(keep_label_file="true"))["labels"] == ["y0", "y1"]
    assert again(source="ds_none").status_code == 422
    assert again(url="/elsewhere").status_code == 422


def test_a_dataset_that_any_job_names_is_not_unused(idle_api):
    api = idle_api()
    used, spare = api.dataset(), api.dataset()
    ok(api.http.post(f"/v1/jobs/{api.submit(used)}/cancel"))
    assert api.http.delete(f"/v1/datasets/{used}?unused=true").status_code == 409
    assert api.http.delete(f"/v1/datasets/{spare}?unused=true").status_code == 204


def test_an_ambiguous_file_is_refused_with_the_options_that_settle_it(idle_api):
    api = idle_api()
    files = {"file": ("data", b"size,late\n" + b"1.5,1\n2.5,0\n3.5,-1\n" * 4)}

    def post(options):
        form = {"labels": "late", "options": json.dumps(options)}
        return api.http.post("/v1/datasets", files=files, data=form)

    readings = post({}).json()["readings"]
    labels = {each["description"]: ok(post(each["options"]))["labels"] for each in readings}
    assert labels == {"-1 means not scored": ["late"], "-1 is a class": ["0", "1", "-1"]}
    assert "readings" not in post({"delimiter": "two"}).json()
