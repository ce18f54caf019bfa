import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from labelfront_runtime.errors import InputError
from tests.core.readers.files import one_column, parquet, read, refusal
from tests.core.views.fitting import fit_blocks

SHUFFLED = np.random.default_rng(0).permutation(1000)[:60].tolist()


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("ref", [f"T-{n}" for n in SHUFFLED], "id"),
        ("ref", [f"{n * 2654435761 % 2**32:08x}" for n in SHUFFLED], "id"),
        ("mail", [f"user{n}@example.org" for n in SHUFFLED], "id"),
        ("n", range(60), "id"),
        ("line", range(1001, 1061), "id"),
        ("", SHUFFLED, "id"),
        ("Unnamed: 0", SHUFFLED, "id"),
        ("ticketId", SHUFFLED, "id"),
        ("id", [1, 2], "id"),
        ("invoice_id", [f"INV {n}" for n in SHUFFLED], "id"),
        ("income", SHUFFLED, "number"),
        ("income", sorted(SHUFFLED), "number"),
        ("year", range(1960, 2020), "number"),
        ("index", [n / 7 for n in SHUFFLED], "number"),
        ("id", [0] * 50 + [1, 2, 1], "number"),
        ("paid", SHUFFLED, "number"),
        ("key", [n % 12 for n in SHUFFLED], "number"),
        ("stamp", [1_700_000_000 + 1000 * n for n in SHUFFLED], "number"),
        ("when", [f"2024-01-01T10:{n:02}" for n in range(60)], "date"),
        ("note", [f"ticket {n} is still open" for n in SHUFFLED], "text"),
        ("note", [f"第{n}号のプリンターが壊れました" for n in SHUFFLED], "text"),
        ("query", [f"shoes {n}" if n % 3 else f"hat{n}" for n in SHUFFLED], "text"),
        ("town", ["New York", "Bern", "San Jose"] * 20, "category"),
        ("colour", ["red", "green", "blue"], "category"),
        ("answer", ["yes", "no"] * 30, "category"),
        ("size", ["S", "M", "L", "40"] * 15, "category"),
        ("version", ["1.2.10", "1.3.11"] * 30, "category"),
        ("ticket_number", [480_000 + 13 * n for n in SHUFFLED], "id"),
        ("InvoiceNo", [536_000 + n for n in SHUFFLED], "id"),
        ("beleg", [480_000 + 7 * n for n in sorted(SHUFFLED)], "id"),
        ("beleg", np.random.default_rng(1).permutation(4000)[:400] + 7000, "id"),
        ("beleg", [f"{n:06}" for n in SHUFFLED], "id"),
        ("account_no", [n // 3 + 7000 for n in range(90)], "id"),
        ("reynolds_number", [100 + n**2 for n in SHUFFLED], "number"),
        ("stamp", [1_700_000_000 + n for n in sorted(SHUFFLED)], "number"),
        ("rank", np.random.default_rng(1).permutation(400), "number"),
        ("lines_of_code", [100 + n % 20 for n in SHUFFLED], "number"),
        ("code", [n % 3 for n in SHUFFLED], "number"),
        ("hour", [f"{n % 24:02}" for n in SHUFFLED], "number"),
        ("width", [f"{n / 10:06.2f}" for n in SHUFFLED], "number"),
        ("area", ["02134", "10001", "94110", "60601"] * 15, "category"),
        ("postcode", [8000 + n % 20 for n in SHUFFLED], "category"),
        ("ProductCode", [1000 + n % 20 for n in SHUFFLED], "category"),
        ("diagnosis", ["428.0", "250.01", "414", "V45.1", "486", "E880"] * 10, "category"),
        ("item", ["22423", "85123A", "47566", "20725", "84406B", "21212"] * 10, "category"),
        ("area", ["10001", "94110-1234", "60601", "30301", "73301-0001"] * 12, "category"),
        ("created_at", [1_700_000_000_000 + 9**7 * n for n in SHUFFLED], "date"),
        ("blank", [""] * 5, "ignore"),
    ],
)
def test_a_columns_kind(name, cells, kind):
    result = one_column(cells, name)
    assert result.kinds[name or "Unnamed: 0"] == kind
    assert (name in result.warnings.get("identifier", "\0")) == (kind == "id")


def test_ids_come_back_as_written():
    trained = one_column(["007", "010"], "id")
    assert trained.info.features == 1
    assert trained.predict("other,id\n1,0042\n2,NA\n").strings("id") == ["0042", "NA"]
    assert trained.predict("other\n1\n").blocks[0].ids == {}


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("customer_id", [n // 3 + 100 for n in range(90)]),
        ("CustomerID", [f"c{n % 4}" for n in range(90)]),
        ("patient", [f"p{n // 3}" for n in range(90)]),
    ],
)
def test_a_repeating_key_points_to_split(name, cells):
    result = one_column(cells, name)
    assert f'`split` to {{"group": "{name}"}}' in result.warnings["repeating_key"]
    assert result.column(name) == list(map(str, cells))


def test_a_counter_is_followed_across_chunks(small_pieces):
    assert one_column(range(300)).kinds["v"] == "id"
    assert one_column([*range(300), 7]).kinds["v"] == "number"


def test_categories_get_one_spelling_and_new_ones_are_kept():
    trained = one_column(
        ["North", "North", " north", "NORTH.", "Ｎｏｒｔｈ", "café", "cafe\u0301", "a", "A"]
    )
    assert trained.column("v") == ["North"] * 5 + ["café", "café", "a", "A"]
    assert trained.predict("v,other\nnorth,1\n12,1\n").strings("v") == ["North", "12"]


def test_a_mix_of_numbers_and_words_is_warned_of():
    assert "'v'" in one_column(["1", "a", "b", "c"] * 5).warnings["mixed_column"]


def test_the_option_sets_kinds_by_name_or_pattern():
    content = "zip,n1,n2,ok,y\n01234,1,x,yes,0\n99999,2,3,No,1\n"
    result = read(
        content, "y", columns={"n1": "id", "n*": "ignore", "zip": "category", "ok": "number"}
    )
    assert result.kinds == {"zip": "category", "n1": "id", "n2": "ignore", "ok": "number"}
    assert (result.column("zip"), result.column("ok")) == (["01234", "99999"], [1, 0])
    assert "nearest match is 'zip'" in refusal(content, "y", columns={"zipp": "id"}).message


def test_a_table_without_features_is_refused():
    assert "'id': " in refusal("id,y\na1,0\na2,1\n", "y").message


def test_serial_numbers_come_back_as_ids():
    trained = one_column([480_000 + 13 * n for n in SHUFFLED], "ticket_number")
    assert trained.predict("ticket_number,other\n490001,1\n").strings("ticket_number") == ["490001"]


def test_a_code_is_found_where_another_format_has_made_it_a_number():
    trained = one_column(["02134", "10001", "00501"] * 9, "area")
    typed = parquet({"area": [2134.0, 10001.0, 7.0], "other": [1, 1, 1]})
    assert trained.predict(typed).strings("area") == ["02134", "10001", "7"]
    trained = one_column(["428.0", "250.01", "V45.1", "E880"] * 9, "diagnosis")
    rows = trained.predict('{"diagnosis": 428.0, "other": 1}\n{"diagnosis": "v45.1"}')
    assert rows.strings("diagnosis") == ["428.0", "V45.1"]


@pytest.mark.parametrize("values", [[3, 1, 2], ["3", "1", "2"], [3.0, 1.0, 2.0]])
def test_a_declared_categorical_of_numbers_is_a_category(values):
    frame = pd.DataFrame({"branch": pd.Categorical(values * 4), "y": [0, 1] * 6})
    arrow = parquet({"branch": pa.array(values * 4).dictionary_encode(), "y": [0, 1] * 6})
    for content in (frame.to_parquet(), arrow):
        assert read(content, "y").column("branch") == ["3", "1", "2"] * 4


def test_slips_among_measurements_are_no_codes():
    with pytest.raises(InputError, match="'1O5' is not a number"):
        one_column([*(n / 7 for n in SHUFFLED), "1O5", "E2", "E3"])


def test_na_is_a_category_among_codes_like_it():
    trained = one_column(["NA", "ZA", "BW", "", "N/A"] * 4)
    assert trained.column("v")[:5] == ["NA", "ZA", "BW", None, None]
    assert trained.predict('{"v": "NA", "other": 1}').strings("v") == ["NA"]
    assert one_column(["NA", "ZA", "BW"] * 4, missing=["NA"]).column("v")[0] is None
    for others in (["red", "green"], ["YES", "NO"], ["M", "F"]):
        assert one_column(["NA", *others] * 4).column("v")[0] is None


def test_spellings_are_matched_among_thousands_of_categories():
    plans = [f"Plan{n}" for n in range(3000)]
    trained = one_column(plans * 2 + ["PLAN7"])
    assert trained.column("v")[-1] == "Plan7"
    assert trained.predict("v,other\nPLAN2999,1\nplan0 ,1\n").strings("v") == ["Plan2999", "Plan0"]


@pytest.mark.parametrize(
    ("name", "cells", "groups"),
    [
        ("customer_id", [n // 3 + 100 for n in range(90)], True),
        ("patient", [f"p{n // 3}" for n in range(90)], True),
        ("store_id", [n % 4 + 100 for n in range(90)], False),
        ("zip", [f"{n // 3:05}" for n in range(90)], False),
        ("plan", [f"p{n // 3}" for n in range(90)], False),
        ("customer_id", range(90), False),
        ("subject", [n // 3 for n in range(90)], True),
        ("Subject", [f"About plan{n // 3}" for n in range(90)], False),
        ("user", [max(n - 60, 0) for n in range(90)], False),
        ("household", [n % 6 for n in range(90)], False),
    ],
)
def test_only_a_key_groups_rows(name, cells, groups):
    schema = one_column(cells, name).info.reading
    assert schema.group_column == (name if groups else None)
    assert not groups or name in schema.names("id")


@pytest.mark.parametrize("prefix", ["C", ""])
def test_a_key_repeats_even_if_its_first_repeat_comes_after_the_counted_values(prefix):
    customers = [f"{prefix}{1000 + 7 * n}" for n in range(55_000)]
    result = one_column(customers * 2, "customer_id")
    assert result.info.reading.group_column == "customer_id"
    assert "repeating_key" in result.warnings


def test_several_units_are_no_codes():
    with pytest.raises(InputError, match="has a unit"):
        one_column([*SHUFFLED, "5 kg", "7 kg", "9 lb", "11 lb"], "load")


@pytest.mark.parametrize(
    ("top", "number"),
    [("3+", 3), (">2", 2), ("3 or more", 3), ("more than 2", 2), ("5more", 5), ("many", None)],
)
def test_numbers_with_an_open_end_are_read_both_ways(top, number):
    result = one_column(["0", "1", "0", "2", top] * 6)
    assert result.column("v")[3:5] == ["2", top]
    assert result.column("v (as a number)")[3:5] == [2, number]
    assert [column.name for column in result.info.columns] == ["v", "other"]
    assert result.predict("v,other\n7+,1\n").X.tolist() == [[7, 1]]


@pytest.mark.parametrize("slips", [["1O5"], ["about 5", "about 70", "about 90"]])
def test_blanks_and_units_that_repeat_do_not_excuse_a_slip(slips):
    with pytest.raises(InputError, match="is not a number"):
        one_column([*(f"${n}" for n in SHUFFLED), *["$5", "-"] * 3, *slips])


@pytest.mark.parametrize("cells", [["0", "1", "3+"], ["Bb", "BB", "bb"]])
def test_a_split_column_is_no_feature_in_either_reading(cells):
    result = one_column(cells * 6)
    fitted = fit_blocks(result.info.reading, result.blocks, without="v")
    assert {fitted.feature_name(index).split()[0] for index in range(fitted.features)} == {"other"}


def test_measurements_below_a_limit_keep_their_numbers():
    result = one_column([*(n / 8 for n in SHUFFLED), *["<0.05"] * 4])
    assert result.column("v (as a number)")[-5:] == [SHUFFLED[-1] / 8] + [0.05] * 4


@pytest.mark.parametrize("more", [[], ["3.0.1"]])
def test_versions_that_are_the_same_number_stay_apart(more):
    versions = ["4.1", "4.10", "4.2", "5.0", *more]
    result = one_column(versions * 5, "release")
    assert result.column("release")[: len(versions)] == versions
    assert result.predict("release,other\n4.20,1\n").strings("release") == ["4.20"]


def test_letter_case_is_read_both_ways_unless_the_option_says_exact():
    cells = ["Bb", "Bb", "BB", "bb", "null"]
    result = one_column(cells)
    assert result.column("v") == ["Bb"] * 4 + [None]
    assert result.column("v (as written)") == [*cells[:4], None]
    assert "'BB' is read as 'Bb'" in result.info.columns[0].reason
    assert "`exact`" in result.warnings["merged_spellings"]
    assert one_column(cells, exact=["v"]).column("v") == cells


def test_each_reading_of_a_stray_word_can_be_taken():
    content = "v,other,y\n" + "".join(f"{n},1.5,{n % 2}\n" for n in SHUFFLED) + "oops,2,1\n"
    readings = refusal(content, "y").readings
    kinds = [read(content, "y", **each.options).kinds["v"] for each in readings]
    assert kinds == ["number", "category", "ignore"]
