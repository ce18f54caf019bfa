import numpy as np
import pandas as pd
import pytest

from labelfront.selection.leaks import leak_notices
from tests.core.jobs import read_csv, run_job, tickets

ROWS = 500
rng = np.random.default_rng(0)
TRUTH = rng.random((ROWS, 4)) < 0.3
NAMES = np.array(["late delivery", "wrong size", "refund", "damaged box"])


def table(column):
    labels = pd.DataFrame(TRUTH.astype(int)).add_prefix("is_")
    return labels.assign(size=np.random.default_rng(1).normal(size=ROWS), answer=column)


COPIES = {
    "words": [" ".join(rng.permutation(NAMES[row])) for row in TRUTH],
    "a list in capitals": [str(NAMES[row].tolist()).upper() for row in TRUTH],
    "codes of the answers": [
        ";".join(map("q{}".format, 11 + np.flatnonzero(row))) for row in TRUTH
    ],
    "bits": TRUTH @ [1, 2, 4, 8],
    "one label in other words": np.where(TRUTH[:, 1], "Ja", "Nein"),
    "one label as 2 and 1, with slips": 2 - (TRUTH[:, 1] ^ (np.arange(ROWS) < 5)),
    "an amount that follows a label": TRUTH[:, 2] * rng.uniform(5, 90, ROWS).round(2),
    "a reason that follows a label": np.where(TRUTH[:, 2], rng.choice(["cost", "fit"], ROWS), ""),
}
FEATURES = {
    "a strong measurement": (TRUTH[:, 0] + rng.normal(0, 0.1, ROWS)).round(3),
    "a good hint": TRUTH[:, 0] ^ (rng.random(ROWS) < 0.1),
    "prose with a telling word": tickets(ROWS).body + np.where(TRUTH[:, 2], " money", ""),
}


@pytest.mark.parametrize("form", [*COPIES, *FEATURES])
def test_only_a_column_that_repeats_labels_is_named(tmp_path, form):
    dataset = read_csv(tmp_path / "rows.csv", table((COPIES | FEATURES)[form]))
    messages = [notice.message for notice in leak_notices(dataset, None)]
    assert ["from 'answer'," in message for message in messages] == [True] * (form in COPIES)
    assert not leak_notices(dataset, "answer")


def test_a_job_warns_of_it(tmp_path):
    dataset = read_csv(tmp_path / "rows.csv", table(COPIES["words"]))
    run = run_job(tmp_path / "out", dataset, params={"views": ["linear"]})[0]
    assert "label_leak" in [notice.code for notice in run.preparation.summary.notices]
