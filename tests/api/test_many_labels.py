"""What is asked for again and again does not grow with a job's labels."""

import re

import pytest
import sqlalchemy as sa

from labelfront_service import labels, records, tables
from tests.released import Released
from tests.services import ok


def test_a_poll_neither_returns_nor_reads_the_labels_names(idle_api):
    api = idle_api()
    service, statements = api.http.app.state.service, []
    lines = [f"{2 * row},{2 * row + 1} {row % 7 + 1}:1\n" for row in range(1000)]
    dataset = ok(api.post_dataset("".join(lines).encode(), labels=None))
    chosen = dataset["labels"][:400:-1]
    job = api.submit(dataset["id"], labels=chosen)
    ok(api.http.post(f"/v1/jobs/{job}/cancel"))
    retried = ok(api.http.post(f"/v1/jobs/{job}/retry"))["id"]

    sa.event.listen(service.database.engine, "before_execute", lambda *a: statements.append(a[1]))
    assert len(api.http.get("/v1/jobs").content) < 3000
    assert api.job(retried)["spec"]["labels"] is None
    assert statements
    assert not any("FROM label_runs" in str(statement) for statement in statements)
    row = records.get(service, tables.jobs, "default", retried)
    assert len(str(row)) < 3000
    with service.database.read() as connection:
        assert labels.spec_of(connection, row).labels == chosen


def test_the_table_of_labels_is_sorted_and_searched(old_api):
    old, api = old_api
    said = old.jobs["numeric-guided"]["labels"]

    def shown(**query):
        page = api.http.get(f"/jobs/{old.id('numeric-guided')}", params=query).text
        return re.findall(r'/labels/\d+">(\w+)<', page)

    for sort, part in (("f1", "validation"), ("test_f1", "test")):
        ranked = sorted(said, key=lambda label: -label["positives"])
        ranked.sort(key=lambda label, part=part: -label["metrics"][part]["f1"])
        assert shown(sort=sort, descending=True) == [label["name"] for label in ranked]
    assert shown(search=" Y3") == ["y3"]


def test_the_upgrade_takes_a_long_list_of_labels_out_of_a_spec(idle_api, tmp_path):
    old = Released(tmp_path)
    long, short = old.id("mixed-auto"), old.id("mixed-guided")
    with (engine := sa.create_engine(f"sqlite:///{tmp_path}/labelfront.db")).begin() as connection:
        connection.execute(tables.jobs.update().filter_by(id=long).values(labels_total=1001))
    engine.dispose()
    api = idle_api()
    assert [api.job(job)["spec"]["labels"] is None for job in (long, short)] == [True, False]


@pytest.mark.parametrize("other", ["numeric-auto", "numeric-paper", "sparse-guided"])
def test_a_comparison_is_searched(old_api, other):
    old, api = old_api
    query = {"job": [old.id("numeric-guided"), old.id(other)], "search": "Y3"}
    page = api.http.get("/compare", params=query).raise_for_status().text
    common = other.startswith("numeric")
    assert set(re.findall(r"/labels/(\d+)", page)) == ({"3"} if common else set())
    assert ("F1 of each label" in page) == common


def test_a_comparison_names_the_labels_that_only_one_job_has(old_api):
    old, api = old_api
    pair = [old.id("numeric-guided"), old.id("numeric-auto")]
    with api.http.app.state.service.database.write() as connection:
        names = ["<z>" if name == "y3" else name for name in labels.names_of(connection, pair[1])]
        labels.record_run(connection, pair[1], "names", 0, labels.names_run(names, {}, {}))
    found = api.http.get(f"/v1/jobs/{pair[0]}/comparison", params={"to": pair[1]}).json()
    assert found["basis"] == "common_labels"
    assert (found["only_first"], found["only_second"]) == (["y3"], ["<z>"])
    page = api.http.get("/compare", params={"job": pair}).text
    assert "1 label that only B has: &lt;z&gt;" in page
    assert "Micro-F1" in page
    assert "Sample F1" not in page


def test_a_dataset_has_all_its_labels_though_its_row_has_few(idle_api):
    api, counts = idle_api(), [2500, 200_001]
    posted = [
        ok(api.post_dataset(f"2 2 {count}\n0,{count - 1} 0:1\n5 1:1\n".encode(), labels=None))
        for count in counts
    ]
    for dataset, count in zip(posted, counts, strict=True):
        assert dataset["labels"] == list(map(str, range(count)))
        assert dataset["labels_total"] == len(dataset["label_counts"]) == count
    assert ok(api.http.get(f"/v1/datasets/{posted[0]['id']}")) == posted[0]
    large, small = ok(api.http.get("/v1/datasets"))["items"]
    assert small == posted[0]
    assert (len(large["labels"]), large["label_counts"]["200000"]) == (2000, 1)
    assert "All 200,001" in api.http.get("/new", params={"dataset": large["id"]}).text
