"""Suspects and rows to review name the user's file and line, and show the text."""

import io

import numpy as np
import pandas as pd
import pytest

from labelfront.client import Client
from labelfront_api.cli import evaluation
from labelfront_service.file_names import posted_name
from tests.core.readers.files import zipped
from tests.services import ok

LINEAR = {"views": ["linear"]}


def notes(first, column="note"):
    """Every tenth row is labelled wrongly, and blank lines stand between the rows."""
    rng, lines = np.random.default_rng(first), ["Tickets", "", f"{column},late"]
    for number in range(first, first + 60):
        words = " ".join(rng.permutation(["the", "parcel", "was", ("fine", "slow")[number % 2]]))
        late = (number % 2) ^ (number % 10 == 3)
        lines += [f"={words} n{number},{late}"] + [""] * (number % 3)
    return "\n".join(lines)


@pytest.fixture(scope="module")
def client(service):
    with Client(service.url) as client:
        yield client


def upload(client, path, content, **more):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return client.upload(path, **more or {"labels": "late"})


def check(listed, files):
    assert {each["file"] for each in listed} == set(files)
    for each in listed:
        line = files[each["file"]].split("\n")[each["line"] - 1]
        assert line.partition(",")[0] == each["text"].removeprefix("'")


def test_suspects_of_several_files_until_one_is_deleted(client, service, tmp_path, capsys):
    first, second, third = notes(100), notes(200), notes(300)
    parts = [
        upload(client, tmp_path / "a/export.csv", first, labels="late", name="May"),
        upload(client, tmp_path / "b/export.csv", second),
        upload(client, tmp_path / "more.zip", zipped(**{"june/1.csv": third})),
    ]
    job = client.wait(client.submit(parts, params=LINEAR), progress=False)
    files = {"export.csv (May)": first, f"export.csv ({parts[1]['id']})": second}
    check(listed := list(client.suspects(job)), files | {"more.zip/june/1.csv": third})

    download = service.http.get(f"/jobs/{job['id']}/labels/0/suspects.csv").content
    saved = pd.read_csv(io.BytesIO(download))[["row", "file", "line", "text"]].to_numpy().tolist()
    assert saved == [[e["row"], e["file"], e["line"], f"'{e['text']}"] for e in listed]

    evaluation.suspects(job["id"], url=service.url)
    header, top = capsys.readouterr().out.strip().splitlines()[:2]
    assert header.split() == ["file", "line", "label", "given", "probability", "text"]
    assert " ".join(top.split()).startswith(f"{listed[0]['file']} {listed[0]['line']} late")

    client.delete_dataset(parts[1])
    lost = dict.fromkeys(("file", "line", "text"))
    assert list(client.suspects(job)) == [each | lost for each in listed]
    evaluation.suspects(job["id"], url=service.url)
    assert capsys.readouterr().out.split()[:4] == ["row", "(from", "0)", "label"]


@pytest.mark.parametrize("column", ["note", "text"])
def test_rows_to_review(client, service, tmp_path, column):
    data = upload(client, tmp_path / "may.csv", old := notes(100, column))
    job = client.wait(client.submit(data, params=LINEAR), progress=False)
    check(list(client.suspects(job)), {"may.csv": old})
    rows = upload(client, tmp_path / "june.csv", new := notes(200, column), like=job, name="June")
    again = {"source": (None, rows["id"]), "labels": (None, "late")}
    rows = ok(service.http.post("/v1/datasets", files=again))
    scored = client.wait(client.score(job, rows), progress=False)
    review = pd.read_csv(client.download(scored, tmp_path)["review.csv"])
    assert list(review)[3:] == list(dict.fromkeys(["file", "line", "text", column]))
    check(review.to_dict("records"), {"june.csv": new})


def test_an_earlier_releases_suspects_have_no_line(old_api):
    released, api = old_api
    listed = ok(api.http.get(f"/v1/jobs/{released.id('mixed-mosvm')}/suspects"))["items"]
    assert {each["line"] for each in listed} == {None}
    assert any(each["text"] for each in listed)


@pytest.mark.parametrize(
    ("given", "kept"), [("C:\\data\\ma\0i.csv", "mai.csv"), ("blob", None), (None, None)]
)
def test_a_posted_name_is_a_files_own(given, kept):
    assert posted_name(given) == kept
