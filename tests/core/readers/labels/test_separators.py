import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labelfront.readers.labels.separators import USUAL
from labelfront_runtime.errors import InputError
from labelfront_runtime.names import tidy
from tests.core.readers.files import read, refusal
from tests.core.readers.labels.tables import SETS, readings, table, tagged

SECTORS = ["Food, drink and tobacco", "Housing, water, fuel", "Transport", "Health"]


def column(*cells):
    return table(["tags"], *zip(cells))


@pytest.mark.parametrize("joiner", [",", ", ", "; ", "|", "\n", "、", "، "])
@pytest.mark.parametrize(
    "names",
    [
        ["type/fault", "type/wish", "part/web", "part/db"],
        ["Salt & Pepper", "Bed & Bath", "Tools", "Cats and Dogs"],
        ["किताब", "पानी", "दुनिया", "संगीत"],
        ["กีฬา", "ข่าว", "விளையாட்டு", "கல்வி"],
        ["[bug]", "{ui}", "C#", "Pets (cats, dogs)"],
    ],
    ids=lambda names: names[0],
)
def test_beside_a_usual_separator_nothing_else_is_tried(joiner, names):
    sets = [tags for size in (1, 2, 3) for tags in itertools.combinations(names, size)]
    assert tagged(*map(joiner.join, sets)).tags == [*map(set, sets)]


@pytest.mark.parametrize("joiner", ["#", "/", " / ", "+", " & ", "::", " ", " and ", "-", "@@"])
def test_another_sign_that_plainly_joins_tags_is_shown(joiner):
    train = tagged(*(joiner.join(sorted(tags)) for tags in SETS))
    assert (train.tags, train.info.exclusive) == (SETS, False)
    assert f"split at {joiner!r}" in train.warnings["label_separator"]
    test = column(f"ui{joiner}new", "bug;docs", '["ui"]')
    assert read(test, like=train).tags == [{"ui"}, {"bug", "docs"}, {"ui"}]


@pytest.mark.parametrize(
    ("cell", "tags"),
    [
        ("<bug><ui>", {"bug", "ui"}),
        ("<http://x.test/a,b> <http://x.test/c>", {"http://x.test/a,b", "http://x.test/c"}),
        ("http://x.test/a http://x.test/c", {"http://x.test/a", "http://x.test/c"}),
        ("#bug #ui", {"#bug", "#ui"}),
        ("17 120 4", {"17", "120", "4"}),
    ],
)
def test_tags_that_cannot_hold_a_space(cell, tags):
    assert tagged(cell).tags == [tags]


@pytest.mark.parametrize(
    "classes",
    [
        ["Pets (cats, dogs)", "Toys"],
        ["Home", "Home/Garden", "Home/Kitchen", "Sport/Ball", "Sport"],
        ["0-10", "10-20", "20-30", "30-40", "40-50"],
        ["card_arrival", "card_lost", "lost_pin", "pin_change", "change_card"],
        ["good", "very good", "bad", "very bad", "not good"],
        ["AC/DC", "R&B", "Rock & Roll", "Rock"],
        ["किताब", "पानी", "दुनिया"],
    ],
    ids=lambda classes: classes[0],
)
def test_classes_with_signs_in_their_names(classes):
    result = tagged(*classes * 3)
    assert (result.tags, result.info.exclusive) == ([{name} for name in classes * 3], True)


@pytest.mark.parametrize("repeats", [2, 20])
@pytest.mark.parametrize(
    ("cells", "mark"),
    [
        (SECTORS, ","),
        (["Agree", "Agree, mostly", "Differ", "Differ, somewhat"], ","),
        (["Portland, OR", "Salem, OR", "Portland, ME"], ","),
        (["Mining; quarrying", "Retail"], ";"),
        (["blue", "green", "grey", "blue green", "blue grey"], " "),
        ([f"{a} {b}" for a in ("by_post", "by_app", "by_fax") for b in "xyz"], " "),
    ],
)
def test_cells_that_may_be_classes_or_tags_are_refused(cells, mark, repeats):
    offered = readings(column(*cells * repeats), "tags")
    assert offered["Each cell is one label"].tags == [{cell} for cell in cells] * repeats
    split = [set(map(str.strip, cell.split(mark))) for cell in cells]
    assert offered[f"Tags are split at {mark!r}"].tags == split * repeats
    assert tagged(*cells, exclusive=True).info.labels == sorted(cells)
    assert tagged(*cells, label_file="\n".join(cells)).tags == [{cell} for cell in cells]


@pytest.mark.parametrize("mark", [";#", "#;", "|~|"])
def test_a_separator_may_be_longer_than_the_usual_one(mark):
    offered = readings(column(f"Sales{mark}Law", "Law", f"Law{mark}Stock"), "tags")
    assert offered[f"Tags are split at {mark!r}"].info.labels == ["Law", "Sales", "Stock"]
    assert tagged("#a;#b", "#b").info.labels == ["#a", "#b"]


@pytest.mark.parametrize("joiner", ["|", "; ", ", "])
def test_names_with_commas_among_joined_tags(joiner):
    sets = [*itertools.permutations(SECTORS, 2), *zip(SECTORS)]
    train = tagged(*map(joiner.join, sets))
    assert train.tags == [*map(set, sets)]
    assert repr(SECTORS[0]) in train.warnings["label_separator"]
    assert read(column(joiner.join(SECTORS)), like=train).Y == [[1] * 4]


def test_a_new_class_with_a_comma_is_not_taken_apart():
    test = read(column("Health, other", SECTORS[0]), like=tagged(*SECTORS, exclusive=True))
    assert test.Y == [[0, 0, 0, 0], [1, 0, 0, 0]]
    assert "'Health, other'" in test.warnings["unknown_labels"]


def test_several_separators_are_all_read_where_their_parts_occur_alone():
    assert tagged("a", "b", "c", "a, b", "b; c").tags[3:] == [{"a", "b"}, {"b", "c"}]
    assert tagged("猫", "犬", "鳥", "猫、犬", "犬，鳥", "猫,鳥").info.labels == ["犬", "猫", "鳥"]
    offered = readings(column("a,b", "a;c"), "tags")
    assert offered["Tags are split at ';', ','"].tags == [{"a", "b"}, {"a", "c"}]


def test_a_schema_keeps_the_separators_that_it_was_stored_with():
    train = tagged("a、b", "c", label_separator="|")
    for stored in (None, ["|", ";", ",", "\n"]):
        train.info.reading.options.clear()
        train.info.reading.found.tag_separators = stored
        assert read(column("c;a、b", "c、a"), like=train).tags == [{"c", "a、b"}, set()]


LETTERS = st.characters(categories=["Lo", "Ll"]) | st.sampled_from("abc")
ANY = st.characters(categories=["L", "M", "N", "P", "S"], exclude_characters=USUAL + "()（）")
INSIDE = st.text(ANY | st.sampled_from(" /&#-+:.'"), max_size=4)


@st.composite
def tag_sets(draw):
    """Each tag has a letter and a number, so none is a word for yes or another's spelling."""
    parts = draw(st.lists(st.tuples(INSIDE, LETTERS, INSIDE), min_size=1, max_size=6))
    names = [tidy(f"{a}{letter}{n}{b}") for n, (a, letter, b) in enumerate(parts)]
    return draw(st.lists(st.lists(st.sampled_from(names), min_size=1, unique=True), min_size=1))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    tag_sets(), st.sampled_from([",", ", ", ";", "; ", "|", " | ", "\n", "、"]), st.integers(1, 9)
)
def test_joined_tags_are_read_back_or_refused_by_name(sets, joiner, repeats):
    sets *= repeats
    content = column(*map(joiner.join, sets))
    try:
        found = read(content, "tags").tags
    except InputError:
        error = refusal(content, "tags")
        assert (error.code, "'tags'" in error.message) == ("ambiguous_separator", True)
        found = read(content, "tags", label_separator=joiner).tags
    assert found == [*map(set, sets)]
