"""Further rows count their true labels that the training data lacks, in every layout."""

import io

import numpy as np
import pytest

from labelfront.dataset.store import MemoryStore
from labelfront.readers.labels.unseen import with_unseen_labels
from labelfront.stages.read import ingest
from tests.core.readers.files import read, save


def npz(**arrays):
    np.savez(out := io.BytesIO(), X=[[1.5], [2.5], [3.5]], **arrays)
    return out.getvalue()


def arff(labels, rows):
    attributes = "".join(f"@attribute {name} {{0,1}}\n" for name in labels)
    return f"@relation 'r: -C {len(labels)}'\n{attributes}@attribute x numeric\n@data\n{rows}"


TAGS = "x,tags\n1.5,a|b\n2.5,b\n3.5,a\n"
FLAGS = "x,is_a,is_b\n1.5,1,1\n2.5,0,1\n3.5,1,0\n"
LIBSVM = "0,1 1:1.5\n1 1:2.5\n0 1:3.5\n"
CASES = {
    "tags": (TAGS, "tags", "x,tags\n1.5,a|new|newer\n2.5,b\n3.5,new\n", [2, 0, 1]),
    "only new tags": (TAGS, "tags", "x,tags\n1.5,new\n2.5,new\n", [1, 1]),
    "tag columns": (
        "x,tag1,tag2\n1.5,a,b\n2.5,b,\n3.5,a,\n",
        "tag*",
        "x,tag1,tag2\n1.5,new,new\n2.5,b,\n3.5,new,newer\n",
        [1, 0, 2],
    ),
    "classes": ("x,y\n1.5,a\n2.5,b\n3.5,c\n", "y", "x,y\n1.5,a\n2.5,new\n", [0, 1]),
    "columns of classes": (
        "x,hue,fit\n1.5,red,S\n2.5,blue,M\n3.5,pink,L\n",
        "hue,fit",
        "x,hue,fit\n1.5,teal,S\n2.5,red,XL\n3.5,teal,XL\n",
        [1, 1, 2],
    ),
    "spellings": (TAGS, "tags", "x,tags\n1.5,a|New\n2.5,new\n3.5,new\n", [1, 1, 1]),
    "flags": (FLAGS, "is_*", "x,is_a,is_b,is_new,z\n1.5,1,0,1,1\n2.5,0,1,0,1\n", [1, 0]),
    "flags left out": (FLAGS, "is_a", FLAGS, [0, 0, 0]),
    "arff": (arff("ab", "1,1,1.5\n0,1,2.5\n"), None, arff("abc", "1,0,1,1\n0,1,0,2\n"), [1, 0]),
    "libsvm": (LIBSVM, None, "0,7,8 1:1\n1 1:2\n7 1:3\n", [2, 0, 1]),
    "libsvm left out": (LIBSVM, "0", LIBSVM, [0, 0, 0]),
    "npz": (npz(Y=["a", "b", "c"]), None, npz(Y=["a", "new", "c"]), [0, 1, 0]),
    "npz tags": (npz(Y=["a|b", "b", "a"]), None, npz(Y=["a|new", "b", "new"]), [1, 0, 1]),
    "npz left out": (npz(Y=np.eye(3)), "0,1", npz(Y=np.eye(3)), [0, 0, 0]),
    "fasttext": (
        "__label__a one word\n__label__a __label__b two words\n",
        None,
        "__label__a __label__new a word\n__label__b more words\n",
        [1, 0],
    ),
}


@pytest.mark.parametrize(("training", "labels", "further", "unseen"), CASES.values(), ids=CASES)
def test_they_are_counted_by_row(training, labels, further, unseen):
    test = read(further, like=read(training, labels))
    assert test.dataset.unseen_labels(0).tolist() == unseen
    assert test.info.has_labels
    assert ("unknown_labels" in test.warnings) == any(unseen)


@pytest.mark.parametrize(("training", "labels", "further", "unseen"), CASES.values(), ids=CASES)
def test_they_become_labels_for_training(tmp_path, training, labels, further, unseen):
    before = read(further, like=read(training, labels)).info
    planned = with_unseen_labels(before)
    after = ingest([save(tmp_path, "further", further)], MemoryStore(), like=planned.reading)
    assert (after.labels, after.label_counts) == (planned.labels, planned.label_counts)
    assert sum(after.label_counts) == sum(before.label_counts) + sum(unseen)
    assert after.unseen_positives == 0


def test_a_row_with_only_such_labels_is_not_unlabelled():
    train = read(TAGS, "tags", unlabeled_rows="ignore")
    test = read("x,tags\n1.5,new\n2.5,\n3.5,a\n", like=train)
    assert test.Y == [[0, 0], [-1, -1], [1, 0]]
