import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.core.readers.files import read, refusal

CLEAN = 'price,town,tags\n1234.5,New York,"a,b"\n2.25,Bern,b\n-3,Bern,a\n'
ROWS = CLEAN.partition("\n")[2]


@pytest.mark.parametrize(
    "content",
    [
        "price;town;tags\n1234,5;New York;a,b\n2,25;Bern;b\n-3;Bern;a\n",
        'sep=;\nprice;town;tags\n1.234,50;New York;"a;b"\n2,25;Bern;b\n-3;Bern;a\n',
        "price\ttown\ttags\n1,234.5\tNew York\ta|b\n2.25\tBern\tb\n(3)\tBern\ta\n",
        "price|town|tags\n1 234.5|New York|a,b\n2.25|Bern|b\n−3|Bern|a\n",
        'price, town, tags \n1234.5, New York, "a, b"\n2.25, Bern , b\n-3, Bern, a\n',
        '"price","town","tags"\n"1234.5","New York","a,b"\n"2.25","Bern","b"\n"-3","Bern","a"\n',
        "Sales, by town\n\n" + CLEAN,
        "Report,,\nExported:,2024-01-31,\n,,\n" + CLEAN,
        "# made by a script\n" + CLEAN,
        "Money,Place,\n" + CLEAN,
        CLEAN.replace("\n2.25", "\n\n   \n,,\n2.25") + ",,\n,,\n",
        CLEAN.replace("\n", ",\n"),
        "price,town,tags\n" + ROWS.replace("\n", ",\n"),
        CLEAN.replace("\n2.25", "\nprice,town,tags\n2.25"),
    ],
)
def test_an_untidy_file_gives_the_clean_result(content):
    clean = read(CLEAN, "tags")
    assert read(content, "tags").stored == clean.stored
    assert read(content, like=clean).stored == clean.stored
    assert clean.predict(content).X.tolist() == clean.X.tolist()


def test_a_totals_row_is_skipped_with_a_warning():
    result = read("town,n,y\nBern,2,1\nGraz,5,0\nTotal,7,1\n", "y")
    assert result.column("n") == [2, 5]
    assert "Line 4" in result.warnings["totals_row"]
    assert read("kind,n,y\npart,2,1\npart,5,0\ntotal,4,1\n", "y").info.rows == 3


def test_a_row_that_equals_a_header_of_numbers_is_kept():
    assert read("0,1\n0,1\n5,0\n", "1").info.rows == 2


HEADERLESS = (
    '"It begins with a quote\t0,2\tr1\n'
    'and this one ends with one"\t1\tr2\n'
    '"Say ""hi"" to them all"\t2\tr3\n'
    'a 5" disk for the "old" one\t\tr4\n'
)
TEXTS = [
    '"It begins with a quote',
    'and this one ends with one"',
    'Say "hi" to them all',
    'a 5" disk for the "old" one',
]


@pytest.mark.parametrize("options", [{}, {"header": False}, {"names": ["text", "column2", "id"]}])
def test_a_headerless_tsv_with_unbalanced_quotes_loses_no_row(options):
    result = read(HEADERLESS, "column2", label_file="joy\nfear\nlove\n", **options)
    text, id = result.kinds
    assert result.strings(text) == TEXTS
    assert result.strings(id) == ["r1", "r2", "r3", "r4"]
    assert result.tags == [{"joy", "love"}, {"fear"}, {"love"}, set()]
    assert read(HEADERLESS, like=result).stored == result.stored
    for rows in ("so, new\tr9\n", "so, new\n", "so, new\t1\tr9\n", f'{id},{text}\nr9,"so, new"\n'):
        assert result.predict(rows).strings(text) == ["so, new"]


def test_a_headerless_first_row_with_gaps_is_data():
    assert read("one\t\ntwo\ta\ntwo\tb\n", "y", names=["x", "y"], exclusive=False).info.rows == 3


def test_options_override_what_is_found():
    content = 'junk junk junk\nv c y\n1.234 "q 1\n'
    options = {"skip_rows": 1, "delimiter": "space", "quoting": False, "decimal": ","}
    result = read(content, "y", **options)
    assert (result.column("v"), result.column("c")) == ([1234], ['"q'])
    assert read("a,b\n1,0\n", "y", names=["x", "y"], header=True).info.rows == 1


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("a,b,y\n1,2,0\n1,2,3,0\n1,2,0\n", "Line 3 has 4 cells, not 3"),
        ('a,b,y\n"x\ny",2,0\n\n1,0\n1,2,0\n', "Line 5 has 2 cells"),
        ('a,y\n"open,0\nnext,1\n"last",0\n', "quote in the row at line 2"),
        ('t,n,y\n"x\ny",2,0\n\nz,3,1\nz,much,1\n', "Line 6, column 'n'"),
        ("t,n,y\nx,2,0\n\nz,3,1\nz,much,1\n", "Line 5, column 'n'"),
        ("a,y,y\n1,1,0\n", "2 label columns are called 'y'"),
        ("abc\0d,y\n1,0\n1,0\n", "NUL"),
    ],
)
def test_a_fault_is_named_with_its_line(content, words):
    assert words in refusal(content, "y").message


def test_rows_of_nothing_but_features_each_get_a_prediction():
    assert len(read("a,b,y\n1,2,0\n", "y").predict("a,b\n1,2\n,\n3,4\n").X) == 3
    trained = read("text,y\nwords in a long row,0\n", "y")
    for middle in ("", '""'):
        for last in ("c", '"c\nd"'):
            rows = trained.predict(f"text\na, b\n{middle}\n{last}\n\n")
            assert rows.strings("text") == ["a, b", None, last.strip('"')]


CELLS = st.text("ab,;\t\"' \né", min_size=1, max_size=60).filter(lambda cell: cell == cell.strip())


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(CELLS, st.integers(0, 1), CELLS), min_size=1, max_size=30),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_is_read_back(small_pieces, rows, delimiter, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("s", "y", "t"), *rows])
    result = read(text.getvalue(), "y", columns={"s": "text", "t": "text"})
    assert (
        list(zip(result.strings("s"), [y for (y,) in result.Y], result.strings("t"), strict=True))
        == rows
    )


def test_totals_are_data_if_the_option_says_so():
    assert read("town,n,y\nBern,2,1\nGraz,5,0\nTotal,7,1\n", "y", skip_totals=False).info.rows == 3


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_row_may_end_after_its_last_tag(delimiter):
    content = (
        "text,tag1,tag2,tag3\nslow page,ui\nno reply\nlost order,post,ui,bug\nit broke,bug,ui\n"
    )
    result = read(content.replace(",", delimiter), "tag*")
    assert result.tags == [{"ui"}, set(), {"post", "ui", "bug"}, {"bug", "ui"}]
    assert len(result.predict(content).strings("text")) == 4


@pytest.mark.parametrize(
    ("content", "labels"),
    [("x,a,b\n5,1,0\n6,0,1\n7,1\n", "a,b"), ("y,a,b\n1,5,2\n0,6\n1,7,3\n", "y")],
)
def test_other_short_rows_need_the_option(content, labels):
    (reading,) = refusal(content, labels).readings
    result = read(content, labels, **reading.options)
    assert result.info.rows == len(result.predict(content).X) == 3
