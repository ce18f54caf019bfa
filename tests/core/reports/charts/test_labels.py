from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_curve, precision_score, recall_score

from labelfront.reports.charts import labels
from labelfront.reports.charts.plot import SIZE
from labelfront.reports.charts.svg import LETTER_WIDTH
from labelfront.reports.stored_scores import Cells
from labelfront.selection.confusion import CURVE_POINTS, Confusion, curve_points


def scored(rows, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice([1, 0, 0, -1], rows).astype(np.int8)
    scores = np.where(rng.random(rows) < 0.1, np.nan, rng.normal(y - 0.5).round(1))
    return y, scores, (y >= 0) & ~np.isnan(scores)


@pytest.mark.parametrize("rows", [30, 5000])
def test_the_curve_lies_on_scikit_learns(rows):
    y, scores, known = scored(rows)
    precision, recall, _ = precision_recall_curve(y[known], scores[known])
    points = curve_points(y, scores)
    ours = list(zip(points["recall"], points["precision"], strict=True))
    assert set(ours) <= set(zip(recall, precision, strict=True))
    assert ours[-1][0] == 1
    assert 1 < len(ours) <= CURVE_POINTS


def test_the_threshold_is_marked_where_the_model_stands():
    y, scores, known = scored(300)
    p, r = (metric(y[known], scores[known] > 0) for metric in (precision_score, recall_score))
    assert f"precision {p:.2f}, recall {r:.2f}" in curve(y, scores)
    assert "No held-out row passes" in curve(y, scores - 100)
    assert curve(y, scores * np.nan) is None


@pytest.mark.parametrize("shift", [0, -100])
def test_the_key_of_a_curve_with_a_slider_fits_the_picture(shift):
    y, scores, _ = scored(300)
    picture = ElementTree.fromstring(curve(y, scores + shift, curve_points(y, scores)).encode())
    key = "".join(picture.findall("{*}text")[1].itertext())
    assert "If moved" in key
    assert (len(key) + 8) * LETTER_WIDTH < SIZE[0]


def curve(y, scores, movable=None):
    known = np.flatnonzero((y >= 0) & ~np.isnan(scores))
    truth, said = y[known] > 0, scores[known] > 0
    counts = (int(np.sum(s & t)) for s in (said, ~said) for t in (truth, ~truth))
    cells = Cells(known, known * 0, truth, scores[known], scores[known])
    return labels.precision_recall(cells, Confusion(*counts).metrics(), movable)


@given(st.text(st.characters(), max_size=80) | st.just('</title><b a="x">&\x00\ud800'))
def test_any_title_stays_text_in_well_formed_xml(title):
    root = ElementTree.fromstring(labels.convergence({"convergence": [0.5]}, title).encode())
    assert {node.tag.split("}")[1] for node in root.iter()} <= {
        *("svg", "title", "rect", "text", "tspan", "g", "path")
    }
    if title.isprintable():
        assert root.get("aria-label") == title


def test_the_overview_of_many_labels_stays_small():
    rng = np.random.default_rng(0)
    spread, support = labels.f1_overview(rng.integers(500, size=50_000), rng.random(50_000), "test")
    assert "Median 0.50" in spread
    assert len(support) < 50_000
