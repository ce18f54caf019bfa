"""More labels than one run holds, finished in any order, against plain dictionaries."""

import numpy as np
import pytest

from labelfront.reports import summaries
from labelfront.selection.confusion import Confusion
from labelfront.stages.train import Trained
from labelfront_api.web.label_table import PAGE_ROWS, TableQuery, table
from labelfront_service import datasets, jobs, labels, records, tables
from labelfront_service.label_figures import LabelFigures
from tests.service.records import ME, add_job

LABELS = summaries.RUN_LABELS + 500


@pytest.fixture
def job(backend):
    file = backend.settings.home / "upload.txt"
    file.write_text(f"3 2 {LABELS}\n0,7 0:1\n7,{LABELS - 1} 1:1\n5 0:1 1:1\n")
    dataset = datasets.create(backend, ME, datasets.NewDataset(file))
    assert len(str(dataset)) < LABELS
    assert dataset.info["label_counts"][str(LABELS - 1)] == 1
    return add_job(backend, dataset)


def test_later_commits_overrule_earlier_ones_and_a_retry_inherits_them(backend, job):
    rng, expected = np.random.default_rng(0), {}
    for commit in range(3):
        batches = []
        for batch in range(2):
            indices = rng.choice(np.arange(batch, LABELS, 2), 6000, replace=False).tolist()
            places = [(f"parts/{job.id}/{commit}-{batch}-{at % 2}", at, 9) for at in indices]
            counts = [[1 + i % 50, 7, 0, *rng.integers(4, size=4).tolist()] for i in indices]
            expected |= dict(zip(indices, zip(places, counts, strict=True), strict=True))
            batches.append(Trained.of(indices, places, counts))
        with backend.database.write() as connection:
            labels.record(connection, job.id, Trained.joined(batches))
            labels.reset(connection, job.id, indices[:100])
        expected = {index: expected[index] for index in expected.keys() - set(indices[:100])}
    jobs.cancel(backend, "default", job.id)
    child = jobs.retry(backend, ME, job.id)

    missing = sorted(set(range(LABELS)) - expected.keys())
    assert labels.unfinished(backend, child.id, LABELS).tolist() == missing
    results = labels.results(backend, child.id, LABELS)
    for index, (place, _) in expected.items():
        part, *rest = results.locations[index].tolist()
        assert (results.parts[part], *rest) == place

    with backend.database.write() as connection:
        labels.record_failures(connection, child.id, {missing[-1]: "died"})
    shown = LabelFigures(backend, records.get(backend, tables.jobs, "default", child.id))
    assert [(row["name"], row["error"]) for row in shown.page(state="failed")] == [
        (str(missing[-1]), "died")
    ]
    after = summaries.RUN_LABELS - 20
    rows = shown.page(state="succeeded", after=after, limit=50)
    assert [row["index"] for row in rows] == sorted(i for i in expected if i > after)[:50]
    metrics = {index: Confusion(*counts[3:]).metrics() for index, (_, counts) in expected.items()}
    assert all(row["summary"]["validation"] == metrics[row["index"]] for row in rows)

    f1 = {i: each["f1"] for i, each in metrics.items() if each and each["f1"] is not None}
    best = sorted(f1, key=lambda index: (-f1[index], -(index % 50), index))
    listed = [row["index"] for row in table(shown, TableQuery(descending=True)).rows]
    assert listed == [missing[-1], *best][:PAGE_ROWS]


@pytest.mark.parametrize(
    ("search", "found"), [("STRASSE", [0, 1]), ("é", [2]), ("a.", []), ("", [0, 1, 2])]
)
def test_a_search_folds_case_as_python_does(search, found):
    run = labels.names_run(["Straße", "a1", "b"], {"b": "École"}, {"a1": "Weg\nstrasse"})
    columns = [column.combine_chunks() for column in summaries.from_bytes(run).columns]
    assert np.flatnonzero(summaries.containing(search, *columns)).tolist() == found
