import pandas as pd
import pytest

from tests.core.readers.files import read, refusal
from tests.core.readers.labels.tables import SETS, readings

ITEMS = pd.DataFrame(
    {
        "item_id": [f"T-{n}" for n in range(len(SETS))],
        "text": [f"a note of some words, number {n}" for n in range(len(SETS))],
        "tag": list(map(sorted, SETS)),
    }
)
LONG = ITEMS.explode("tag")


def by_text(result):
    return dict(zip(result.strings("text"), result.tags, strict=True))


@pytest.mark.parametrize(
    "rows",
    [
        LONG,
        LONG.sort_values("tag"),
        LONG.drop(columns="item_id"),
        LONG.assign(item_id=range(100, 100 + len(LONG))),
    ],
    ids=["in order", "by label", "no key", "a key for each row"],
)
def test_an_items_rows_are_merged(rows, monkeypatch, small_pieces):
    monkeypatch.setattr("labelfront_runtime.block.BLOCK_ROWS", 5)
    train = read(rows.to_csv(index=False), "tag")
    assert (train.info.rows, train.info.exclusive) == (len(SETS), False)
    assert by_text(train) == dict(zip(ITEMS.text, SETS, strict=True))
    assert "30 rows became 18" in train.warnings["merged_rows"]
    few = rows[rows.text == ITEMS.text[3]].to_csv(index=False)
    assert read(few, like=train).tags == [SETS[3]]
    assert len(train.predict(few).strings("text")) == 2


def test_long_test_rows_of_a_table_with_lists():
    train = read(ITEMS.to_json(orient="records", lines=True), "tag")
    assert read(LONG.to_csv(index=False), like=train).tags == SETS


def test_rows_that_mostly_agree_are_not_merged():
    rows = pd.concat(
        [ITEMS.assign(tag=[min(tags) for tags in SETS])] * 2 + [ITEMS.assign(tag="ui")]
    )
    result = read(rows.to_csv(index=False), "tag")
    assert (result.info.rows, result.info.exclusive) == (len(rows), True)
    assert read(LONG.to_csv(index=False), "tag", exclusive=True).info.rows == len(LONG)


def test_a_column_that_answers_for_each_item_and_label():
    grid = ITEMS.assign(tag=[["bug", "docs", "ui"]] * len(SETS)).explode("tag")
    grid["value"] = [int(tag in SETS[item]) for item, tag in grid.tag.items()]
    content = grid.to_csv(index=False)
    message = refusal(content, "tag").message
    assert "same 'item_id'" in message
    assert "differ in 'value'" in message
    train = read(content, "tag,value")
    assert (train.info.labels, train.tags) == (["bug", "docs", "ui"], SETS)
    assert read(content, like=train).tags == SETS


def test_an_answer_may_be_a_word():
    grid = ITEMS.assign(tag=[["bug", "docs", "ui"]] * len(SETS)).explode("tag")
    holds = pd.Series([tag in SETS[item] for item, tag in grid.tag.items()], grid.index)

    def answering(yes, no):
        return grid.assign(answer=holds.map({True: yes, False: no})).to_csv(index=False)

    assert read(answering("accept", "reject"), "tag,answer").tags == SETS
    assert readings(answering("keep", "drop"), "tag,answer")["'keep' means yes"].tags == SETS


def test_an_item_without_a_label_is_a_negative():
    rows = pd.concat(
        [LONG, ITEMS[:1].assign(item_id="T-x", text="one with no tag at all", tag=None)]
    )
    result = read(rows.rename(columns={"tag": "topic"}).to_csv(index=False), "topic")
    assert (result.tags[:-1], result.Y[-1]) == (SETS, [0, 0, 0])
