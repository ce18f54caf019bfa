import numpy as np
import pytest

from labelfront.dataset.store import MemoryStore
from labelfront.dataset.stored import StoredDataset
from labelfront.readers.options import ReadOptions
from labelfront.readers.union import Part, reading_for, unite
from labelfront.reports.places import places
from labelfront.stages.read import ingest
from labelfront.stages.tasks import LocalExecutor
from labelfront.stages.unite import Union, store_union
from labelfront_runtime.errors import InputError
from tests.core.readers.files import Read, read, save


@pytest.fixture
def united(tmp_path):
    """Each part is its content, then the arguments of `read`."""

    def run(*given):
        own = [read(content, **arguments) for content, arguments in given]
        plan = unite([Part(f"ds{n}", each.info) for n, each in enumerate(own)])
        parts, out = [], MemoryStore()
        for (content, _), each in zip(given, own, strict=True):
            info, folder = each.info, each.dataset.folder
            if like := reading_for(info.reading, plan.reading):
                folder = MemoryStore()
                file = save(tmp_path, "part", content)
                info = ingest([file], folder, like=like, options=ReadOptions())
            parts.append((Part("ds", info), folder))
        executor = LocalExecutor()
        store_union(executor, executor.put(Union(plan, parts)), out)
        dataset = StoredDataset(out)
        assert (dataset.info.rows, dataset.info.labels) == (plan.rows, plan.labels)
        return Read(list(dataset.blocks), dataset)

    return run


def test_a_label_that_a_part_never_names_is_unknown_there(united):
    old = "x,z,tags\n1.5,7,a|b\n2.5,8,\n0.5,1,?\n", {"labels": "tags"}
    new = "Z,x,topics\n9,3.5,c; a\n6,4.5,c\n", {"labels": "topics"}
    union = united(old, new)
    assert union.info.labels == ["a", "b", "c"]
    assert union.Y == [[1, 1, -1], [0, 0, -1], [-1, -1, -1], [1, -1, 1], [0, -1, 1]]
    assert union.X.tolist() == [[1.5, 7], [2.5, 8], [0.5, 1], [3.5, 9], [4.5, 6]]
    assert "ds1 never names 'b'" in union.warnings["absent_labels"]
    assert read("x,z,tags\n1,1,c\n", like=union).Y == [[0, 0, 1]]


def test_label_columns_and_a_part_read_like_the_first(united):
    old = "x,a,b\n1.5,1,0\n2.5,0,0\n", {"labels": "a,b"}
    union = united(old, ("x,c,a\n3.5,1,0\n", {"labels": "a,c"}))
    assert union.Y == [[1, 0, -1], [0, 0, -1], [0, -1, 1]]
    assert read("x,c,b,a\n1,1,0,0\n", like=union).Y == [[0, 0, 1]]
    tags = "x,t\n1.5,a\n2.5,b\n", {"labels": "t"}
    union = united(tags, ("x,t\n3.5,a\n", {"like": read(tags[0], "t")}))
    assert (union.Y, union.info.exclusive) == ([[1, 0], [0, 1], [1, -1]], True)


def classes(*names):
    return "x,kind\n" + "".join(f"{n}.5,{name}\n" for n, name in enumerate(names)), {
        "labels": "kind"
    }


@pytest.mark.parametrize("later", ["cd", "cc", "aa", "ccccca"])
def test_files_that_were_sorted_by_class_give_what_one_file_gives(united, later):
    union, whole = united(classes(*"abbb"), classes(*later)), classes(*"abbb", *later)
    assert (union.Y, union.info.exclusive) == (read(whole[0], **whole[1]).Y, True)
    assert "absent_labels" not in union.warnings


@pytest.mark.parametrize("order", [1, -1])
def test_classes_that_look_like_yes_and_no_in_one_file_are_refused_with_a_way_out(united, order):
    (content, how), others = classes(0, 1, 1), classes(2, 3, 3)
    with pytest.raises(InputError, match=r"'kind' holds classes in ds., .* `exclusive`"):
        united(*[(content, how), others][::order])
    union = united(*[(content, how | {"exclusive": True}), others][::order])
    assert (sorted(union.info.labels), union.info.exclusive) == (list("0123"), True)


def test_a_file_for_each_class(united):
    union = united(classes("spam", "spam"), classes("ham"))
    assert (union.Y, union.info.exclusive) == ([[1, 0], [1, 0], [0, 1]], True)


def test_a_class_that_came_later_among_the_old_ones_is_unknown_in_earlier_rows(united):
    union = united(classes(*"ab"), classes(*"abc"))
    assert (union.Y[:2], union.info.exclusive) == ([[1, 0, -1], [0, 1, -1]], True)


def test_a_parent_is_unknown_where_its_child_is_or_no_child_is_named(united):
    pets = (
        "x,cat,rock\n1.5,1,0\n2.5,0,1\n",
        {"labels": "cat,rock", "label_file": "id,parent\ncat,pet\n"},
    )
    cats = "x,cat,rock\n3.5,?,0\n4.5,0,0\n", {"labels": "cat,rock"}
    union = united(pets, cats, ("x,rock\n5.5,0\n", {"labels": "rock"}))
    assert union.Y[2:] == [[-1, 0, -1], [0, 0, 0], [-1, 0, -1]]


def test_later_parts_take_the_first_ones_kinds(united):
    old = "id,code,y\nk1,A1,1\nk2,A1,0\nk3,B2,0\n", {"labels": "y"}
    union = united(old, ("code,y\n7,1\n", {"labels": "y"}))
    assert union.strings("code") == ["A1", "A1", "B2", "7"]
    assert union.strings("id") == ["k1", "k2", "k3", None]


def test_libsvm_parts_share_their_indices(united):
    union = united(("3 1:1\n5 2:2\n", {}), ("1,3 0:4 3:5\n", {}))
    np.testing.assert_array_equal(union.X, [[0, 1, 0, 0], [0, 0, 2, 0], [4, 0, 0, 5]])
    assert union.tags == [{"3"}, {"5"}, {"1", "3"}]
    assert read("1 0:1\n", like=union).tags == [{"1"}]


def test_one_parts_hierarchy_holds_for_all(united):
    first = "x,t\n1.5,cat\n2.5,rock\n", {"labels": "t"}
    union = united(first, ("x,t\n3.5,cat\n", {"labels": "t", "label_file": "id,parent\ncat,pet\n"}))
    assert union.Y == [[1, 0, 1], [0, 1, 0], [1, -1, 1]]
    assert union.info.label_parents == {"cat": ["pet"]}


@pytest.mark.parametrize(
    ("other", "labels", "words"),
    [
        ("x,y\n1.5,1\n", "y", "ds1 lacks 'z'"),
        ("x,z,w,y\n1.5,2,3,1\n", "y", "ds1 has 'w'"),
        ("0 1:1\n", None, "named columns"),
    ],
)
def test_other_columns_are_refused(united, other, labels, words):
    with pytest.raises(InputError, match=words):
        united(("x,z,y\n1.5,2,1\n", {"labels": "y"}), (other, {"labels": labels}))


def test_each_part_has_its_own_weights_or_none(united):
    def part(header, rows, **kinds):
        return f"x,{header}y\n{rows}", {"labels": "y", "columns": kinds}

    plain, weighted = part("", "1.5,1\n"), part("wt,", "2.5,3,0\n", wt="weight")
    unsaid, ignored = part("wt,", "3.5,4,1\n"), part("wt,", "$4,5,1\n", wt="ignore")
    other = "x;v;y\n5,5;0,5;0\n", {"labels": "y", "columns": {"v": "weight"}}
    union = united(weighted, plain, unsaid, ignored, other)
    assert union.dataset.weights().tolist() == [3, 1, 4, 1, 0.5]
    assert union.X.tolist() == [[2.5], [1.5], [3.5], [4], [5.5]]
    assert [each.message[:3] for each in union.info.warnings] == ["ds1", "ds3"]
    assert united(plain, other, weighted).dataset.weights().tolist() == [1, 0.5, 3]
    with pytest.raises(InputError, match="'wt' is a feature in ds0, and the rows' weight in ds1"):
        united(unsaid, weighted)


def test_rows_keep_their_file_and_line_and_a_part_of_an_earlier_release_has_none():
    own = [read(f"x,y\n{gap}1.5,1\n{gap}2.5,0\n", "y") for gap in ("\n", "", "\n\n")]
    infos = [own[0].info, own[1].info.model_copy(update={"has_lines": False}), own[2].info]
    parts = [(Part("ds", info), each.dataset.folder) for info, each in zip(infos, own, strict=True)]
    executor, out = LocalExecutor(), MemoryStore()
    store_union(executor, executor.put(Union(unite([part for part, _ in parts]), parts)), out)
    expected = [("a", 3), ("a", 5), ("b", None), ("b", None), ("c", 4), ("c", 7)]
    assert places(StoredDataset(out), ["a", "b", "c"], range(6)) == expected
