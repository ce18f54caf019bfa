import html
import re

import numpy as np
import pytest

from labelfront.dataset.matrices import from_arrays
from labelfront.reports.report import PLOTTED_LABELS
from tests.core.jobs import MadeUp, published, run_job

NAMES = ["<b>x", "../x", "日本語", *(f"label {index}" for index in range(37))]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    rng, out = np.random.default_rng(0), tmp_path_factory.mktemp("report")
    X, Y = rng.normal(size=(200, 3)), rng.random((200, len(NAMES))) < 0.3
    Y[:, -1] = False
    train, test = from_arrays(X[:150], Y[:150], NAMES), from_arrays(X[150:], Y[150:], NAMES)
    done = run_job(out, train, test, MadeUp(), name="<script>x", seed=7)
    return *done, (out / "report.html").read_text(encoding="utf-8")


def test_it_has_the_metrics_the_warnings_and_what_repeats_the_run(job):
    run, _, outcome, page = job
    assert f'"big">{outcome.metrics["test"]["macro_f1"]:.3f}' in page
    assert outcome.notices
    for words in (run.dataset_sha256, np.__version__, *(n.message for n in outcome.notices)):
        assert words in html.unescape(page)
    assert f"{outcome.metrics['test']['macro_f1_low']:.3f}–" in page


def test_the_weakest_labels_are_listed_and_plotted_in_order(job):
    *_, outcome, page = job
    learnt = [label for label in outcome.labels if not label["constant"]]
    learnt.sort(key=lambda label: (label["validation"]["f1"], -label["positives"]))
    names = [html.escape(label["name"]) for label in learnt]
    assert re.findall(r'<td class="text">([^<]*)', page) == names[:25]
    assert re.findall(r"Label</span> (.*)</h2>", page) == names[:PLOTTED_LABELS]


def test_it_needs_nothing_else_and_runs_nothing(job):
    assert re.findall(r"<script|<b>|src=|url\(|@import|href=\"(?!data:)", job[-1]) == []


def test_it_is_the_same_every_time(job, tmp_path):
    run, results, _, page = job
    published(tmp_path, run, results)
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == page


def test_quality_is_shown_by_label_frequency(job):
    *_, outcome, page = job
    rows = re.findall(r"<td>(\d[^<]*)</td>\s*<td[^>]*>(\d+)</td>(.*?)</tr>", page, re.S)
    assert [row[:2] for row in rows] == [("20 to 99", "39"), ("0", "1")]
    f1 = np.mean([label["test"]["f1"] for label in outcome.labels[:39]])
    assert f"</meter>{f1:.3f}</td>" in rows[0][2]
