import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.core.readers.files import read, refusal
from tests.core.readers.labels.tables import FORMATS, SETS, table, tagged

JOINERS = ["#", "/", " / ", "+", " & ", "::", " ", "~", "^", " and ", "\t", "-", "、", "，", "@@"]
SECTORS = ["Food, drink and tobacco", "Housing, water, fuel", "Transport", "Health"]


@pytest.mark.parametrize("joiner", JOINERS)
def test_any_joiner_of_tags_that_occur_alone(joiner):
    train = tagged(*(joiner.join(sorted(tags)) for tags in SETS))
    assert (train.tags, train.info.exclusive) == (SETS, False)
    test = table(["tags"], [f"ui{joiner}new"], ["bug;docs"], ['["ui"]'])
    assert read(test, like=train).tags == [{"ui"}, {"bug", "docs"}, {"ui"}]


@pytest.mark.parametrize("form", ["<{}>", "#{} ", "|{}|", "{} "])
def test_tags_that_never_occur_alone(form):
    sets = list(itertools.combinations(["ab", "cd", "ef", "gh", "ij", "kl", "mn", "op"], 3))
    assert tagged(*("".join(map(form.format, tags)) for tags in sets)).tags == [*map(set, sets)]


def test_a_mark_inside_a_tag_is_not_the_joiner():
    cells = ["C#", "C++", "ci/cd", "C# / C++", "ci/cd / C#", "C++ / ci/cd"]
    assert tagged(*cells).info.labels == ["C#", "C++", "ci/cd"]
    assert tagged("3 17", "5", "17 120 4").info.labels == ["3", "4", "5", "17", "120"]


@pytest.mark.parametrize("write", FORMATS)
@pytest.mark.parametrize(
    "classes",
    [
        SECTORS,
        ["Portland, OR", "Salem, OR", "Portland, ME", "Austin, TX"],
        ["Mining; quarrying", "Retail", "Arts, sports; other"],
        ["under $10,000", "$10,000 to $49,999", "more"],
        ["Pets (cats, dogs)", "Toys"],
        ["Home", "Home/Garden", "Home/Kitchen", "Sport/Ball", "Sport"],
        ["0-10", "10-20", "20-30", "30-40", "40-50"],
        ["card_arrival", "card_lost", "lost_pin", "pin_change", "change_card"],
        ["good", "very good", "bad", "very bad", "not good"],
        ["AC/DC", "R&B", "Rock & Roll", "Rock"],
    ],
    ids=lambda classes: classes[0],
)
def test_classes_with_marks_in_their_names(write, classes):
    result = tagged(*classes * 3, write=write)
    assert (result.tags, result.info.exclusive) == ([{name} for name in classes * 3], True)


@pytest.mark.parametrize("joiner", ["|", "; ", "#", ", "])
def test_names_with_commas_among_joined_tags(joiner):
    sets = [*itertools.permutations(SECTORS, 2), *zip(SECTORS)]
    train = tagged(*map(joiner.join, sets))
    assert train.tags == [*map(set, sets)]
    assert read(table(["tags"], [joiner.join(SECTORS)]), like=train).Y == [[1] * 4]


def test_a_new_class_with_a_comma_is_not_taken_apart():
    test = read(table(["tags"], ["Health, other"], [SECTORS[0]]), like=tagged(*SECTORS * 2))
    assert test.Y == [[0, 0, 0, 0], [1, 0, 0, 0]]
    assert "'Health, other'" in test.warnings["unknown_labels"]


def test_commas_with_two_readings_are_refused_until_an_option_settles_them():
    cells = ["Food", "Food, drink", "Arts, sports"] * 3
    message = refusal(table(["t"], *zip(cells)), "t").message
    assert "'t'" in message
    assert "`label_separator`" in message
    assert len(tagged(*cells, label_separator=",").info.labels) == 4
    assert tagged(*cells, exclusive=True).info.labels == sorted(cells[:3])


def test_two_separators_are_both_read_where_their_parts_occur_alone():
    assert tagged("a", "b", "c", "a, b", "b; c").tags[3:] == [{"a", "b"}, {"b", "c"}]


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    st.lists(st.sets(st.sampled_from(["bug", "new york", "ci/cd", "é日"]), min_size=1), max_size=9),
    st.sampled_from([",", ", ", ";", "|", "#"]),
)
def test_joined_tags_are_read_back(sets, joiner):
    sets = [{"bug"}, {"new york"}, {"ci/cd"}, {"é日"}, *sets]
    assert tagged(*(joiner.join(sorted(tags)) for tags in sets)).tags == sets


def test_spaces_between_many_tags_that_are_mostly_rare():
    rng = np.random.default_rng(0)
    sets = [{f"t{number}" for number in rng.zipf(1.3, 3) % 500} for _ in range(200)]
    assert tagged(*(" ".join(sorted(tags)) for tags in sets)).tags == sets
