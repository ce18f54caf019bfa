import pytest

from tests.core.readers.files import read, refusal, xlsx

HEADER, ROWS = "heat,speed,site,y\n", "1.5,3,north,0\n2,4,south,1\n7,1,north,1\n"


@pytest.mark.parametrize(
    "further",
    [
        "°C,m/s,,",
        "cm,cm,,",
        "kg,,,",
        "[K],[km/h],[-],[0/1]",
        "degC,furlongs,,-",
        "(mg/L),,,",
        "%,kg/m³,text,",
        "How hot was it?,How fast did it go?,Where?,Did it fail?",
        "Heat,Speed,Place,Failed\nK,m/s,,",
    ],
)
def test_rows_that_describe_the_columns_are_no_data(further):
    clean, content = read(HEADER + ROWS, "y"), f"{HEADER}{further}\n{ROWS}"
    result = read(content, "y")
    assert result.stored == clean.stored
    assert "`header_rows`" in result.warnings["units_row"]
    assert clean.predict(content).X.tolist() == clean.X.tolist()
    assert "column" in refusal(content, "y", header_rows=1).message


@pytest.mark.parametrize("first", ["m,3,north,0", "m,kg,north,", "unknown,unknown,,", "tbd,,east,"])
def test_a_first_row_of_data_is_never_taken_for_units(first):
    content = f"{HEADER}{first}\n{ROWS * 2}"
    error = refusal(content, "y")
    assert "Line 2, column 'heat'" in error.message
    assert read(content, "y", **error.readings[-1].options).info.rows == 6


TICKETS = "the page is slow,ui\nmy parcel is lost,post\nthe button is gone,ui\n"


def test_a_surveys_questions_and_import_ids_are_no_data():
    further = 'What happened?,Which topic?\n"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"\n'
    content = f"Q1,Q2\n{further}{TICKETS}"
    assert read(content, "Q2").stored == read(f"Q1,Q2\n{TICKETS}", "Q2").stored


@pytest.mark.parametrize("further", ["What happened?,Which topic is it? - Choice", ",-"])
def test_questions_or_dashes_above_texts_are_no_data(further):
    assert read(f"Q1,Q2\n{further}\n{TICKETS}", "Q2").info.rows == 3


def test_no_row_to_predict_is_taken_for_a_question():
    trained = read("a,b,y\nthe page is so slow,it never ever loads,1\n", "y")
    for first in ("where is my parcel?,is it lost again?", "-,-"):
        assert len(trained.predict(f"a,b\n{first}\nno,no\n").X) == 2


def test_later_files_may_have_the_further_rows_that_the_option_named():
    trained = read(f"Q1,Q2\nThe story,Its topic\n{TICKETS}", "Q2", header_rows=2)
    assert trained.info.labels == ["post", "ui"]
    for further in ("", "The story\n"):
        assert trained.predict(f"Q1\n{further}it is slow\n").strings("Q1") == ["it is slow"]


@pytest.mark.parametrize("write", [xlsx, lambda rows: "\n".join(map(",".join, rows))])
@pytest.mark.parametrize("rest", ["", "Topics"])
def test_a_question_may_span_the_columns_of_its_options(write, rest):
    options = ["ui", "post", "price", "staff", "noise"]
    ticks = [{"ui"}, {"post", "price"}, {"staff"}, {"noise", "ui"}, {"post"}]
    rows = [["Age", "Topics", *[rest] * 4], ["Response", *options]]
    rows += [
        [f"{20 + n * n}", *(o if o in row else "" for o in options)] for n, row in enumerate(ticks)
    ]
    result = read(write(rows), "Topics")
    assert [{tag.removeprefix("Topics.") for tag in tags} for tags in result.tags] == ticks
    assert result.predict(write(rows)).X[:, 0].tolist() == [20, 21, 24, 29, 36]


def test_a_first_row_of_tags_under_a_repeated_header_is_data():
    assert (
        read("text,Tag,Tag\nslow page,ui,web\nno page,ui,\nodd page,ui,web\n", "Tag").info.rows == 3
    )


def test_any_header_may_repeat():
    result = read("size,Sprint,Sprint,y\n1,May,June,0\n2,May,,1\n4,June,June,1\n", "y")
    assert result.column("Sprint (#2)") == ["June", None, "June"]
    assert "repeated_columns" in result.warnings
    assert result.predict("size,Sprint\n1,May\n").strings("Sprint (#2)") == [None]


@pytest.mark.parametrize("delimiter", "\t, ")
def test_rows_that_start_with_their_number_keep_their_columns(delimiter):
    content = '"heat","y"\n"1",2.5,0\n"2",7,1\n"5",3,1\n'.replace(",", delimiter)
    result = read(content, "y")
    assert (result.column("heat"), result.Y) == ([2.5, 7, 3], [[0], [1], [1]])
    assert result.kinds["Unnamed: 0"] == "id"
    assert result.predict(content).X.tolist() == [[2.5], [7], [3]]


def test_a_header_that_lacks_its_first_or_its_last_cell_needs_the_option():
    content = "heat,y\n2.5,0,1\n7.5,1,0\n"
    readings = refusal(content, "y").readings
    assert [read(content, "y", **each.options).column("heat") for each in readings] == [
        [0, 1],
        [2.5, 7.5],
    ]


@pytest.mark.parametrize("labels", ["714.0,38.9", "[0-9]*"])
def test_codes_may_name_the_label_columns(labels):
    content = "note,714.0,38.9\n" + "sore joints,1,0\nhigh fever,0,1\n" * 5
    result = read(content, labels)
    assert (result.info.labels, result.info.rows) == (["714.0", "38.9"], 10)
