import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from labelfront.dataset.codec import pack, unpack
from labelfront.dataset.matrices import from_arrays
from labelfront.reports.drift import drift_columns, drift_labels
from labelfront.reports.drift_words import findings
from labelfront.reports.profile import Profile
from labelfront.stages.local import in_memory
from tests.core.jobs import MadeUp, read_csv


def zipf(rng, size, count):
    weights = 1 / np.arange(1, count + 1)
    return rng.choice(count, size, p=weights / weights.sum())


def table(rows, seed):
    rng = np.random.default_rng(seed)
    words = np.char.add("w", zipf(rng, (rows, 8), 20_000).astype(str))
    return pd.DataFrame(
        {
            "stamp": 1e9 + rng.normal(size=rows),
            "amount": np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(5, 3, rows)),
            "flag": (rng.random(rows) < 0.3).astype(int),
            "colour": rng.choice(["red", "green", "blue"], rows),
            "town": np.char.add("t", zipf(rng, rows, 400).astype(str)),
            "body": list(map(" ".join, words)),
            "is_a": rng.integers(2, size=rows),
        }
    )


def profile(preprocessor, dataset, new=False):
    whole = Profile.merged(Profile.of(preprocessor, block, new=new) for block in dataset.blocks)
    return Profile.from_bytes(whole.to_bytes())


@pytest.fixture(scope="module")
def compare(tmp_path_factory):
    path = tmp_path_factory.mktemp("drift") / "rows.csv"
    dataset = read_csv(path, table(600, 0))
    preprocessor = in_memory(dataset, MadeUp())[0].preprocessor
    training = profile(preprocessor, dataset)

    def compare(frame):
        new = profile(preprocessor, read_csv(path, frame, like=dataset.info.reading), new=True)
        return {entry["name"]: entry for entry in drift_columns(preprocessor, training, new)}

    return compare


@pytest.mark.parametrize("rows", [1, 20, 400, 30_000])
def test_rows_like_the_training_rows_raise_no_alarm(compare, rows):
    entries = compare(table(rows, rows))
    assert list(entries) == ["stamp", "amount", "flag", "colour", "town", "body"]
    assert [name for name, entry in entries.items() if entry["drifted"]] == []


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("stamp", lambda cells: cells + 0.6, "values"),
        ("stamp", lambda cells: cells.where(cells.index % 12 > 0, 0), "range"),
        ("amount", lambda cells: cells * 100, "values"),
        ("amount", lambda cells: cells.where(cells.index % 4 > 0), "missing"),
        ("amount", lambda cells: cells * np.nan, "missing"),
        ("flag", lambda cells: 1 - cells, "values"),
        ("colour", lambda cells: cells.replace("red", "green"), "values"),
        ("colour", lambda cells: cells.where(cells.index % 10 > 0, "pink"), "unseen"),
        ("town", lambda cells: cells.where(cells.index % 5 > 0), "missing"),
        ("town", lambda cells: cells.sample(frac=1, random_state=0).values[0], "values"),
        ("body", lambda cells: cells.str.replace("w", "v", n=4), "unseen"),
        ("body", lambda cells: cells.str.replace(r"w\d\b", "w17", regex=True), "values"),
        ("body", lambda cells: cells.str.split().str[:3].str.join(" "), "length"),
    ],
)
def test_a_column_that_has_moved_is_named_with_the_reason(compare, name, change, reason):
    frame = table(1000, 1)
    entries = compare(frame.assign(**{name: change(frame[name])}))
    assert [each for each, entry in entries.items() if entry["drifted"]] == [name]
    assert reason in entries[name]["reasons"]
    assert len(set(findings(entries[name]))) == len(entries[name]["reasons"])


@pytest.mark.parametrize("values", [[0, 1, 1], [0, 1, 1, 2.5]])
def test_a_column_of_few_numbers_gives_their_shares(compare, values):
    training, new = table(600, 0).flag, pd.Series(np.resize(values, 6000))
    entry = compare(table(6000, 1).assign(flag=new))["flag"]
    for side, cells in (("training", training), ("new", new)):
        found = {each["value"]: each[side] for each in entry["changed"] if each[side]}
        assert found == pytest.approx(cells.value_counts(normalize=True).to_dict())
    assert f"1 in {100 * training.mean():.3g}% → " in findings(entry)[0]


def test_a_median_that_stays_put_is_not_given_as_the_change(compare):
    new = table(1000, 1).assign(flag=np.where(np.arange(1000) < 550, 0, np.arange(1000) / 7))
    entry = compare(new)["flag"]
    assert entry["median"] == {"training": 0, "new": 0}
    assert entry["below"]["new"] == pytest.approx((new.flag < entry["below"]["value"]).mean())
    assert "median" not in findings(entry)[0]


@pytest.mark.parametrize("name", ["colour", "town", "body"])
def test_a_new_category_or_word_is_named(compare, name):
    new = table(6000, 1)
    new.loc[new.index % 100 < 29, name] = "pink"
    entry = compare(new)[name]
    share = pytest.approx(0.29, abs=0.04 if name == "body" else 1e-6)  # Texts are sampled.
    assert entry["new_values"] == [{"value": "pink", "training": 0, "new": share}]
    assert "New: 'pink'" in " ".join(findings(entry))


def test_new_words_are_named_even_if_each_is_a_small_part_of_the_texts(compare):
    new = table(600, 1)
    new["body"] += ["".join(f" new{(row + n) % 100}" for n in range(8)) for row in range(600)]
    named = compare(new)["body"]["new_values"]
    assert [each["value"][:3] for each in named] == ["new"] * 5


def test_a_profile_of_the_second_release_still_gives_shares(tmp_path):
    dataset = read_csv(tmp_path / "rows.csv", rows := table(600, 0))
    preprocessor = in_memory(dataset, MadeUp())[0].preprocessor
    arrays = list(unpack(profile(preprocessor, dataset).to_bytes())[1].items())
    training = Profile.from_bytes(pack(None, dict(arrays[:4])))
    moved = read_csv(tmp_path / "rows.csv", rows.assign(flag=1), like=dataset.info.reading)
    entry = drift_columns(preprocessor, training, profile(preprocessor, moved, new=True))[2]
    share = pytest.approx(1 - rows.flag.mean())
    assert entry["below"] == {"value": pytest.approx(0.5, abs=0.11), "training": share, "new": 0}


def test_the_figures_are_near_the_exact_ones(compare):
    training, new = table(600, 0), table(1000, 1)
    new["amount"] *= 10
    entry = compare(new)["amount"]
    exact = stats.ks_2samp(training.amount.dropna(), new.amount.dropna()).statistic
    assert exact - 0.08 < entry["distance"] <= exact + 1e-4
    assert entry["missing"]["new"] == pytest.approx(new.amount.isna().mean())
    assert entry["median"]["new"] == pytest.approx(new.amount.median(), rel=0.2)


def test_sparse_and_dense_blocks_have_one_profile():
    X = sparse.random_array((300, 40), density=0.1, rng=0, format="csr")
    dataset = from_arrays(X, np.arange(300) % 2)
    preprocessor, block = in_memory(dataset, MadeUp())[0].preprocessor, dataset.block(0)
    halves = [type(block)(X[:100].toarray()), type(block)(X[100:])]
    joined = Profile.merged(Profile.of(preprocessor, half) for half in halves)
    assert joined.to_bytes() == Profile.merged([Profile.of(preprocessor, block)]).to_bytes()
    assert {entry["drifted"] for entry in drift_columns(preprocessor, None, joined)} == {None}


def test_a_labels_rate_must_move_much_and_beyond_chance(monkeypatch):
    rng = np.random.default_rng(0)
    rates, held = 10 ** rng.uniform(-4, -0.3, 5000), np.full(5000, 800)
    for rows in (10, 10**3, 10**7):
        counts = rng.binomial(held, rates), held, rng.binomial(rows, rates), rows
        assert not any(entry["drifted"] for entry in drift_labels(["x"] * 5000, *counts))
    before, rows = np.array([20_000, 20_000, 100, 0]), np.array([10**5] * 3 + [0])
    after = np.array([40_000, 21_000, 500, 9])
    entries = drift_labels("abcd", before, rows, after, 10**5)
    assert [entry["drifted"] for entry in entries] == [True, False, True, False]
    assert entries[0]["rate"] == {"training": 0.2, "new": 0.4}
    monkeypatch.setattr("labelfront.reports.drift.ALL_LABELS", 3)
    assert drift_labels("abcd", before, rows, after, 10**5) == entries[::2]
