import numpy as np
import pandas as pd
import pytest

from labelfront.dataset.matrices import from_arrays
from labelfront.reports import ranking, validation
from labelfront.reports.stored_scores import ValidationScores
from labelfront.reports.suspects import suspects
from tests.core.decisions.test_classes import read, wines
from tests.core.jobs import published, read_csv, run_job, tickets
from tests.core.reports.rows import in_pieces
from tests.core.reports.test_many_labels import NAMES, Listing, arrays


def listed(folder, label=None, chosen=slice(10**6)):
    scores = (folder / "validation.parquet").read_bytes()
    file = ValidationScores(lambda start, end: scores[start:end], len(scores))
    return suspects(file, label, chosen)


def test_planted_mistakes_come_first(tmp_path, monkeypatch):
    in_pieces(monkeypatch)
    frame, wrong = tickets(500), [7, 230, 499]
    frame.loc[wrong, "is_late"] = 1 - frame.is_late[wrong]
    run_job(tmp_path, read_csv(tmp_path / "in.csv", frame))
    found = listed(tmp_path, label=0)
    assert {each["row"] for each in found[:3]} == set(wrong)
    for each in found[:3]:
        assert (each["label"], each["given"]) == ("is_late", frame.is_late[each["row"]])
        assert each["ids"] == {"ticket": frame.ticket[each["row"]]}
    every = listed(tmp_path)
    doubts = [abs(each["given"] - each["probability"]) for each in every]
    assert doubts == sorted(doubts, reverse=True)
    assert doubts[-1] > 0.2
    assert [each for each in every if each["label"] == "is_late"] == found
    assert listed(tmp_path, chosen=slice(2, 4)) == every[2:4]


def test_a_class_has_the_probability_that_it_has_among_the_others(tmp_path):
    run_job(tmp_path, read(tmp_path / "in.csv", wines(200)))
    held, found = pd.read_parquet(tmp_path / "validation.parquet"), listed(tmp_path)
    assert found
    for each in found:
        assert each["probability"] == held[f"probability:{each['label']}"][each["row"]]


def test_every_form_of_the_file_gives_the_same_suspects(tmp_path, monkeypatch):
    run, results, _ = run_job(tmp_path, from_arrays(*arrays(300, 0), NAMES), None, Listing())
    # Further down are labels past a row's ten best, which the last form leaves out.
    count = sum(abs(each["given"] - each["probability"]) > 0.5 for each in listed(tmp_path))
    wide = pd.DataFrame(listed(tmp_path, chosen=slice(count)))
    assert not np.isnan(arrays(300, 0)[1][wide.row, wide.label.map(NAMES.index)]).any()
    for module, name in ((validation, "WIDE_LABELS"), (ranking, "FULL_CELLS_IF_SPARSE")):
        monkeypatch.setattr(module, name, 3)
        published(tmp_path, run, results)
        found = pd.DataFrame(listed(tmp_path, chosen=slice(count)))
        assert list(found.probability) == pytest.approx(list(wide.probability))
        assert found.drop(columns="probability").equals(wide.drop(columns="probability"))
