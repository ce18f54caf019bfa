import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

from labelfront.dataset.matrices import from_arrays
from labelfront.learners.base import HeldOutScores, Label, LabelFit, Predictor
from labelfront.learners.result import LabelResult
from labelfront.reports.stored_scores import Cells
from labelfront.stages.local import in_memory
from labelfront_service import datasets, insights, records, tables
from labelfront_service.context import open_service
from labelfront_service.errors import Conflict
from labelfront_service.settings import Settings
from tests.core.jobs import MadeUp, read_csv, tickets
from tests.core.views.models import trained
from tests.released import Released


def result(weights):
    fit = LabelFit(Predictor(np.zeros(1), weights), HeldOutScores.none())
    return LabelResult(Label.of("a", np.zeros(0)), fit)


def test_mistakes_are_the_most_confident_wrong_rows_of_any_block():
    rows = 9000
    y, heldout = np.zeros(rows), np.full(rows, -1.0)
    for row, truth, score in (
        *((5, 0, 1), (8999, 0, 3), (4096, 0, 2), (6, -1, 9), (7, 1, 9)),
        *((4095, 1, 0), (10, 1, -4), (11, 1, np.nan)),
    ):
        y[row], heldout[row] = truth, score
    dataset = from_arrays(np.arange(1.0, rows + 1)[:, None], np.ones((rows, 1)))
    known = np.flatnonzero((y >= 0) & ~np.isnan(heldout))
    cells = Cells(known, known * 0, y[known] > 0, heldout[known], expit(heldout[known]))
    alarms, misses = insights.worst_mistakes(cells, dataset, 2)
    assert [mistake.row.number for mistake in alarms + misses] == [9000, 4097, 11, 4096]
    assert [list(mistake.row.values.values()) for mistake in alarms] == [["9000"], ["4097"]]
    assert misses[1].probability == 0.5


def test_a_row_comes_back_as_it_was_written(tmp_path):
    frame = tickets(60)
    frame.loc[3, "size"] = np.nan
    cells = insights.row_cells(read_csv(tmp_path / "t.csv", frame), [3])[3]
    row = frame.iloc[3]
    expected = {"size": None, "opened": str(row.opened.date())}
    expected |= row[["ticket", "colour", "body"]].to_dict()
    assert {name: cells[name] for name in expected} == expected


def test_a_sparse_row_stays_sparse():
    X = sparse.csr_array(([2.5, 1.0], ([0, 1], [999_999, 3])), shape=(2, 10**6))
    cells = insights.row_cells(from_arrays(X, np.eye(2)), [0])
    assert list(cells[0].values()) == [2.5]


def test_strongest_features_are_ranked_on_each_side():
    dataset = from_arrays(np.random.default_rng(0).normal(size=(10, 5)), np.eye(10)[:, :1])
    preprocessor = in_memory(dataset, MadeUp())[0].preprocessor
    weights = np.array([[1, -2, 0, 3, 0.5]], np.float32)
    name = preprocessor.feature_name
    assert insights.strongest(result(weights), preprocessor, 2) == [
        [(name(3), 3), (name(0), 1)],
        [(name(1), -2)],
    ]


def test_a_word_is_weighed_with_its_characters(tmp_path):
    frame = tickets(200)[["colour", "body", "is_late"]]
    dataset = read_csv(tmp_path / "t.csv", frame, columns={"body": "text"})
    model, [fitted] = trained(tmp_path, dataset, views=["linear", "characters"])
    weights = fitted.fit.predictor.weights.copy()
    linear = weights[:, model.preprocessor.spans["linear"]]
    weights[:, model.preprocessor.spans["characters"]] *= 10
    linear *= -0.01
    sides = insights.strongest(result(weights), model.preprocessor, 1)
    assert [side[0][0] for side in sides] == ["body: late", "body: fine"]


def test_strongest_words_have_no_bare_punctuation_and_no_weight_near_nothing(tmp_path):
    frame = tickets(200)[["body", "is_late"]].replace("!", "!!", regex=True)
    dataset = read_csv(tmp_path / "t.csv", frame, columns={"body": "text"})
    preprocessor = in_memory(dataset, MadeUp())[0].preprocessor
    given = {"body: !": 9, "body: ! !": 8, "body: late": 2, "body: late !": 1, "body: box": 0.001}
    names = [preprocessor.feature_name(index) for index in range(preprocessor.features)]
    assert given.keys() <= set(names)
    weights = np.float32([[given.get(name, 0) for name in names]])
    sides = insights.strongest(result(weights), preprocessor, 9)
    assert sides == [[("body: late", 2), ("body: late !", 1)], []]


def test_data_that_is_deleted_while_it_is_read_is_said_to_be(tmp_path):
    old, service = Released(tmp_path), open_service(Settings(home=tmp_path))
    job = records.get(service, tables.jobs, "default", old.id("mixed-guided"))

    def read():
        with insights.training_data(service, job) as dataset:
            datasets.delete(service, "default", job.dataset)
            insights.row_cells(dataset, [0])

    with pytest.raises(Conflict, match="has been deleted"):
        read()
