from contextlib import suppress

import pytest

from labelfront.readers.files import LocalFile, Part
from labelfront_runtime.errors import InputError
from labelfront_service import sources
from labelfront_service.context import open_service
from labelfront_service.settings import Settings


@pytest.fixture
def allowing(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "private.csv").write_text("private")
    allowed = f"{tmp_path}/data, s3://bucket/shared/"
    return open_service(Settings(home=tmp_path / "data/home", allowed_sources=allowed))


def test_nothing_is_allowed_by_default(tmp_path):
    with pytest.raises(InputError, match="LABELFRONT_ALLOWED_SOURCES"):
        sources.check_allowed(
            open_service(Settings(home=tmp_path / "home")), "red", str(tmp_path / "a")
        )


@pytest.mark.parametrize(
    "url", ["{}/data/a.csv", "file://{}/data/a/../b", "s3://bucket/shared", "s3://bucket/shared/a"]
)
def test_places_under_a_prefix_are_allowed(allowing, tmp_path, url):
    assert ".." not in sources.check_allowed(allowing, "red", url.format(tmp_path))


@pytest.mark.parametrize(
    "url",
    [
        "{}/private.csv",
        "{}/data/../private.csv",
        "{}/data2/a.csv",
        "{}/data/home/labelfront.db",
        "data/a.csv",
        "s3://bucket/shared2/a",
        "s3://bucket/shared/../a",
        "s3://bucket/shared/a::file://{}/private.csv",
        "{}/data/\0",
    ],
)
def test_other_places_are_refused(allowing, tmp_path, url):
    with pytest.raises(InputError):
        sources.check_allowed(allowing, "red", url.format(tmp_path))


def test_a_folder_gives_its_parts_in_order_and_no_link_leads_out(allowing, tmp_path):
    folder = tmp_path / "data/parts"
    folder.mkdir()
    for name in ("b.csv", "a.csv", "_SUCCESS", ".a.csv.crc"):
        (folder / name).touch()
    a, b = (Part(LocalFile(folder / name), name=name) for name in ("a.csv", "b.csv"))
    assert sources.find_parts(allowing, "red", str(folder)) == [a, b]
    assert sources.find_parts(allowing, "red", str(folder / "a.csv")) == [Part(a.file)]
    (folder / "c.csv").symlink_to(tmp_path / "private.csv")
    with pytest.raises(InputError, match="does not read from"):
        sources.find_parts(allowing, "red", str(folder))


def test_one_partition_of_a_delta_table_is_refused(allowing, tmp_path):
    for name in ("_delta_log/0.json", "year=2024/town=Bern/0.parquet"):
        (file := tmp_path / "data/table" / name).parent.mkdir(parents=True)
        file.touch()
    with pytest.raises(InputError, match="one partition"):
        sources.find_parts(allowing, "red", str(file.parent))


def test_a_prefix_given_to_a_project_is_its_alone(tmp_path):
    allowed = "s3://b/all, red=s3://b/all/red, blue=s3://b/both, red = s3://b/both, s3://b/day=1"
    service = open_service(Settings(home=tmp_path, allowed_sources=allowed))

    def readers(url):
        found = set()
        for project in ("red", "blue", "green"):
            with suppress(InputError):
                sources.check_allowed(service, project, url)
                found.add(project)
        return found

    assert readers("s3://b/all/a") == readers("s3://b/day=1/a") == {"red", "blue", "green"}
    assert readers("s3://b/all/red/a") == {"red"}
    assert readers("s3://b/both/a") == {"red", "blue"}
