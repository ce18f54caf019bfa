import numpy as np
import pandas as pd
import pytest

from labelfront.selection.objective import goal_of
from labelfront.selection.params import MetricParams
from labelfront.splits.spec import SplitSpec
from labelfront.splits.split import make_split
from tests.core.jobs import read_csv

ROWS = 600


@pytest.fixture
def split_of(tmp_path):
    def split_of(spec=None, labels=None, **columns):
        labels = labels or {"is_a": np.random.default_rng(9).integers(2, size=ROWS)}
        dataset = read_csv(tmp_path / "rows.csv", pd.DataFrame(columns | labels))
        split, notices = make_split(dataset, dataset.label_matrix(), spec, 0.2, 0)
        return split, [notice.code for notice in notices]

    return split_of


def together(split, key):
    sides = pd.DataFrame({"fold": split.folds, "held": split.holdout, "part": split.parts})
    return (sides.groupby(np.asarray(key)).nunique() == 1).all(axis=None)


def numbers(seed, rows=ROWS):
    return np.random.default_rng(seed).normal(size=rows).round(4)


@pytest.mark.parametrize("name", ["customer_id", "PatientID", "order_id", "user"])
@pytest.mark.parametrize("count", [30, 200])
def test_a_repeating_key_keeps_its_rows_together_and_says_so(split_of, name, count):
    key = [f"K{k}" for k in np.random.default_rng(0).integers(count, size=ROWS)]
    split, said = split_of(**{name: key}, x=numbers(0))
    grouped = name != "order_id" or count > 50  # few values of a thing are kinds, to be learned
    assert together(split, key) == grouped
    assert said == ["grouped_split"] * grouped
    assert np.bincount(split.folds).min() > 100


def test_keys_that_would_chain_all_rows_into_one_group_are_not_joined(split_of):
    customers, products = np.random.default_rng(0).integers(100, size=(2, ROWS))
    ids = {"product_id": [f"P{k}" for k in products], "customer_id": [f"C{k}" for k in customers]}
    split, _ = split_of(**ids, x=numbers(0))
    assert together(split, customers)
    assert np.bincount(split.folds).min() > 100


@pytest.mark.parametrize("spec", [None, SplitSpec(group="shop")])
@pytest.mark.parametrize("different", [150, 580])
def test_identical_rows_stay_together_whatever_their_ids(split_of, spec, different):
    source = np.random.default_rng(0).permutation(ROWS) % different
    columns = {f"x{k}": numbers(k, different)[source] for k in range(3)}
    split, said = split_of(spec, row_id=np.arange(ROWS), shop=source % 40, **columns)
    assert together(split, source)
    assert ("identical_rows" in said) == (different == 150 and spec is None)


def test_rows_that_repeat_because_few_are_possible_are_spread_over_the_folds(split_of):
    colour, size = np.random.default_rng(0).integers(6, size=(2, ROWS))
    split, said = split_of(colour=np.array(list("rgbcmy"))[colour], size=size)
    assert pd.Series(split.folds).groupby(6 * colour + size).nunique().min() > 1
    assert not said


def sentences(count, words, seed=0):
    rng = np.random.default_rng(seed)
    vocabulary = ["".join(letters) for letters in rng.choice(list("abcdefghiklmnoprstu"), (900, 6))]
    return np.array([" ".join(row) for row in rng.choice(vocabulary, (count, words))], object)


def moments():
    seconds = np.random.default_rng(1).integers(10**7, size=ROWS)
    return pd.Timestamp("2025-01-01") + pd.to_timedelta(seconds, "s")


@pytest.mark.parametrize(
    "retype",
    [
        lambda text, row: text,
        lambda text, row: [text, text.upper(), text.title()][row % 3],
        lambda text, row: text.replace(" ", ",  ", row % 4) + "!" * (row % 3),
        lambda text, row: f"[2025-03-{row % 28 + 1:02} 10:{row % 60:02}] {text} #{row}",
        lambda text, row: ["", "Re: ", "Fwd: "][row % 3] + text,
        lambda text, row: f"{text} ref x{row}",
    ],
)
def test_copies_of_a_text_stay_together_whatever_else_differs(split_of, retype):
    source = np.random.default_rng(0).permutation(ROWS) // 3
    texts = [retype(text, row) for row, text in enumerate(sentences(ROWS // 3, 20)[source])]
    split, said = split_of(text=texts, received=moments(), size=numbers(0))
    assert together(split, source)
    assert split.groups.max() + 1 == ROWS // 3
    assert said == ["identical_rows"]


def test_a_long_shared_footer_neither_joins_texts_nor_hides_their_copies(split_of):
    source = np.arange(ROWS) // 3
    texts = sentences(ROWS // 3, 3)[source] + " " + sentences(1, 70, seed=1)[0]
    split, _ = split_of(text=texts, received=moments())
    assert together(split, source)
    assert np.bincount(split.groups).max() <= 15


def test_measurements_that_were_logged_again_later_stay_together(split_of):
    source = np.arange(ROWS) // 3
    split, _ = split_of(**{f"x{k}": numbers(k)[source] for k in range(3)}, logged=moments())
    assert together(split, source)


@pytest.mark.parametrize(("count", "words"), [(150, 3), (12, 15)])
def test_short_texts_and_stock_phrases_are_no_copies(split_of, count, words):
    texts = np.random.default_rng(0).choice(sentences(count, words), ROWS)
    split, said = split_of(text=texts, received=moments())
    assert (len(split.groups), said) == (0, [])


def test_dated_rows_of_a_few_kinds_are_no_copies(split_of):
    first, second = np.random.default_rng(0).integers(12, size=(2, ROWS))
    split, said = split_of(floor=first, rooms=second, sold=moments())
    assert (len(split.groups), said) == (0, [])


def test_a_key_is_found_on_all_rows_whatever_reading_said_of_it(tmp_path):
    key = np.tile(np.arange(5000), 2)
    table = pd.DataFrame({"who": key, "x": numbers(0, len(key)), "is_a": key % 2})
    dataset = read_csv(tmp_path / "rows.csv", table, columns={"who": "id"})
    dataset.info = dataset.info.model_copy(update={"warnings": []})
    assert together(make_split(dataset, dataset.label_matrix(), None, 0.2, 0)[0], key)


def test_only_an_only_label_goes_without_the_share_of_micro_f1(split_of):
    y = np.arange(ROWS) % 2
    alone, _ = split_of(x=numbers(0), labels={"is_a": y})
    equal, _ = split_of(x=numbers(0), labels={"is_a": y, "is_b": np.roll(y, 1)})
    assert goal_of(MetricParams(), alone).micro_weights == 0
    assert goal_of(MetricParams(), equal).micro_weights == pytest.approx(0.5 / ROWS)
