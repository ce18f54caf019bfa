import arff
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.core.readers.files import read, refusal


def file(attributes, rows, relation="r"):
    declared = "".join(f"@attribute {attribute}\n" for attribute in attributes)
    return f"% about\n@RELATION {relation}\n{declared}@data\n{rows}\n"


def xml(inner):
    return (
        f'<?xml version="1.0"?><labels xmlns="http://mulan.sourceforge.net/labels">{inner}</labels>'
    )


def test_a_sparse_row_omits_zeros_and_first_nominals():
    attributes = ["n numeric", "flag {1,0}", "c {red,blue,green}", "y {1,0}", "z {0,1}"]
    result = read(file(attributes, "{}\n{0 2.5,1 0,2 blue,3 0,4 1}\n{4 ?, 0 ?,1 ?,2 ?}"), "y,z")
    np.testing.assert_equal(result.X, [[0, 1], [2.5, 0], [np.nan, np.nan]])
    assert result.strings("c") == ["red", "blue", None]
    assert result.Y == [[1, 0], [0, 1], [1, -1]]
    assert result.warnings["missing_labels"].startswith("1 missing")


@pytest.mark.parametrize(
    ("yes", "no"), [("YES", "NO"), ("1", "0"), ("true", "false"), ("'t'", "'f'"), ("Y", "N")]
)
@pytest.mark.parametrize("order", [1, -1])
def test_binary_nominals_are_read_by_value(yes, no, order):
    values = "{" + ", ".join([yes, no][::order]) + "}"
    result = read(
        file([f"{n} {values}" for n in "ayz"], f"{yes},{no},{yes}\n{no},{yes},{no}"), "y,z"
    )
    assert (result.X.tolist(), result.Y) == ([[1], [0]], [[0, 1], [1, 0]])
    assert result.predict(f"a\n{yes.strip(chr(39))}\n").X.tolist() == [[1]]


def test_signed_labels_are_read():
    assert read(file(["a real", "y {-1,1}", "z {1,-1}"], "{0 1}\n2,1,-1"), "y,z").Y == [
        [0, 1],
        [1, 0],
    ]


def test_quoted_names_are_unescaped_and_others_are_literal():
    attributes = [
        "a real",
        r"'it\'s late' {0,1}",
        '"two words"\t{0,1}',
        r"m\'usica {0,1}",
        "b{0,1}",
    ]
    names = ["it's late", "two words", r"m\'usica", "b"]
    labels = xml("".join(f'<label name="{name}"/>' for name in names))
    assert read(file(attributes, "1,1,0,1,0"), label_file=labels).info.labels == names


@pytest.mark.parametrize(
    ("relation", "labels"),
    [
        ("'x: -C 2'", ["a", "b"]),
        ("'x: -C -2'", ["c", "d"]),
        ('"x:-C 1 -split-percentage 50"', ["a"]),
        ("'x: -R -C -1 -I 0' % was -C 3", ["d"]),
        ("x: -C 3", ["a", "b", "c"]),
    ],
)
def test_a_meka_header_names_the_labels(relation, labels):
    content = file([f"{name} {{0,1}}" for name in "abcd"], "1,0,1,0\n0,1,0,1", relation)
    assert read(content).info.labels == labels


FOUR = file([f"{name} {{0,1}}" for name in ("a", "b", "cat", "dog")], "1,0,1,0", "'x: -C 2'")


def test_the_xml_wins_over_the_header():
    result = read(FOUR, label_file=xml('<label name="dog"/><label name="cat"/>'))
    assert (result.info.labels, list(result.kinds)) == (["cat", "dog"], ["a", "b"])


def test_a_label_that_is_left_out_is_no_feature():
    assert read(FOUR, "b").kinds == {"cat": "number", "dog": "number", "a": "ignore"}


def test_nested_labels_keep_their_parents():
    nested = xml('<label name="b"><label name="cat"><label name="dog"/></label></label>')
    info = read(FOUR, label_file=nested).info
    assert (info.labels, info.label_parents) == (
        ["b", "cat", "dog"],
        {"cat": ["b"], "dog": ["cat"]},
    )


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (
            xml('<label name="dogs"/>'),
            "'dogs', and the data has no such column. The nearest match is 'dog'",
        ),
        (xml("<label"), "XML cannot be read"),
        ('<!DOCTYPE a [<!ENTITY e "cat">]><labels><label name="&e;"/></labels>', "XML cannot"),
        (xml(""), "Each label"),
        ("cat\n\ndog\n", "Line 2 is empty"),
        ("cat\ncat\n", "2 labels are called 'cat'"),
    ],
)
def test_a_bad_label_file_is_refused(labels, words):
    assert words in refusal(FOUR, label_file=labels).message


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("1,a,0\nabc,a,1", "Line 8, column 'n': 'abc' is not a number"),
        ("1,a,0\n% note\n\nInfinity,a,1", "Line 10, column 'n': 'inf' is not a finite"),
        ("{0 -inf}", "Line 7, column 'n'"),
        ("1,z,0", "Line 7, column 'c': 'z' is not one of the declared values"),
        ("1,a,2", "Line 7, column 'y'"),
        ("1,a,0,4", "Line 7 has 4 values, for 3"),
        ("1,'a,0", "Line 7 has a quote"),
        ("{3 1}", "Line 7 has index 3"),
        ("{0 1,0 2}", "second value"),
        ("{0 1,1", "truncated"),
        ("{-1 1}", "not an index"),
    ],
)
def test_a_bad_row_is_named(rows, words):
    assert words in refusal(file(["n real", "c {a,b,c}", "y {0,1}"], rows), "y").message


def test_a_relational_attribute_is_refused_by_name():
    error = refusal(file(["bag relational", "y {0,1}"], ""), "y")
    assert "'bag' is a relational attribute" in error.message


def test_comments_weights_spaces_and_dates_are_read():
    attributes = ["s string", "d date \"dd/MM/yyyy'T'HH\"", "y {0,1} % the label"]
    rows = "'50% off, it\\'s {new}' , 02/01/1970T01, 1 % note\nx\t?\t0\n{0 '?',2 1}, {3}"
    result = read(file(attributes, rows), "y", columns={"s": "id"})
    assert result.strings("s") == ["50% off, it's {new}", "x", "?"]
    assert result.column("d") == [90_000, None, 0]
    assert "weights" in result.warnings


WORDS = st.text("ab'\"\\,{}% \n\té", min_size=1).filter(lambda word: word == word.strip())
NUMBERS = st.one_of(st.none(), st.just(0.0), st.floats(allow_nan=False, allow_infinity=False))


@given(
    st.lists(st.tuples(NUMBERS, st.one_of(st.just("a"), WORDS), st.sampled_from("01")), min_size=1),
    st.booleans(),
)
def test_what_liac_arff_writes_is_read_back(rows, is_sparse):
    data = [{i: v for i, v in enumerate(row) if v not in (0, "0")} for row in rows]
    attributes = [("n", "REAL"), ("s", "STRING"), ("y", ["0", "1"])]
    content = arff.dumps(
        {"relation": "r", "attributes": attributes, "data": data if is_sparse else rows}
    )
    # liac-arff leaves these characters bare, and cannot read them back itself.
    assume(
        not any(
            set(word) & set("{}") and not set(word) & set("'\"\\,% \n\t") for _, word, _ in rows
        )
    )
    result = read(content, "y", columns={"n": "number", "s": "id"})
    assert list(zip(result.column("n"), result.strings("s"), strict=True)) == [r[:2] for r in rows]
    assert [[int(row[2])] for row in rows] == result.Y


def test_a_file_of_many_pieces_is_read_whole(small_pieces):
    attributes = [f"f{i} numeric" for i in range(40)] + ["y {0,1}"]
    rows = [f"{{{i % 40} {i}.5,40 {i % 2}}}" for i in range(200)]
    assert read(file(attributes, "\n".join(rows)), "y").X.sum(axis=1).tolist() == [
        i + 0.5 for i in range(200)
    ]
    assert "Line 245," in refusal(file(attributes, "\n".join([*rows, "{0 x}"])), "y").message
