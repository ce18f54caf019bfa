import numpy as np
import pytest

from tests.core.readers.files import one_column, read, refusal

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
