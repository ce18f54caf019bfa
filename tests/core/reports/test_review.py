import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

from labelfront.reports import review
from labelfront.reports.places import Place
from labelfront.reports.review import Candidates


def candidates(features, probabilities, labels=None, start=0):
    count = len(probabilities)
    labels = np.zeros(count, int) if labels is None else np.array(labels)
    cells = pa.table({"": pa.nulls(count), "row": [f"=T{start + row}" for row in range(count)]})
    chances = np.float32(probabilities)
    return Candidates(
        start + np.arange(count), labels, chances, chances * (1 - chances), features, cells
    )


def apart(count, seed=0):
    return np.random.default_rng(seed).normal(size=(count, 200)).astype(np.float32) / 14


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_near_duplicates_are_listed_once_across_tasks(form, monkeypatch):
    monkeypatch.setattr(review, "_BATCH", 16)
    monkeypatch.setattr(review, "_MERGED", 2)
    originals, chances, parts = apart(40), np.linspace(0.5, 0.1, 40), []
    for copy in range(3):
        rows = candidates(
            form(originals + apart(40, copy + 1) / 5), chances - copy / 1000, start=40 * copy
        )
        parts.append(Candidates.from_bytes(rows.best(np.array([50])).to_bytes()))
    assert list(Candidates.merged(parts, np.array([50])).rows) == list(range(40))


def test_rows_of_a_few_numbers_are_no_duplicates_for_being_close():
    rows = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
    best = candidates(np.vstack([rows, rows + 1e-4]), np.full(400, 0.5)).best(np.array([9]))
    assert list(best.rows) == list(range(200))


def test_rare_labels_come_first_and_do_not_take_the_whole_list(monkeypatch, tmp_path):
    monkeypatch.setattr(review, "ROWS", 100)
    chances = np.random.default_rng(0).uniform(0.4, 0.6, 600)
    best = candidates(apart(600), chances, [0, 1] * 300).best(np.array([30, 3]))
    assert best.labels[:20].all()
    assert 10 < np.count_nonzero(best.labels == 0) < 50

    places = [Place("=a.csv", 7)] * len(best.rows)
    best.write_csv(tmp_path / "review.csv", ["common", "rare, too"], {}, places, ["row"])
    header, first = (tmp_path / "review.csv").read_text().splitlines()[:2]
    assert header == "row,label,probability,file,line,text,id:row"
    row, chance = best.rows[0], best.probabilities[0]
    assert first == f"{row},\"rare, too\",{chance!s},'=a.csv,7,'=T{row},'=T{row}"
