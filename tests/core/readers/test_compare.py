import pytest

from labelfront.readers.compare import check_test, same_reading
from labelfront_runtime.errors import InputError
from tests.core.readers.files import npz, read

TRAIN = "size,weight,tags\n1.5,3,a\n2.5,1,b\n"


def test_a_file_of_the_same_shape_needs_no_second_reading():
    train, test = read(TRAIN, "tags"), read("size,weight,tags\n7.5,9,b\n1,1,a\n", "tags")
    assert same_reading(train.info, test.info)
    assert check_test(train.info, test.info) == []


@pytest.mark.parametrize(
    "content",
    [
        "weight,size,tags\n3,1.5,a\n1,2.5,b\n",
        "size,weight,extra,tags\n1.5,3,0,a\n2.5,1,7,b\n",
        "Size,Weight,Tags\n1.5,3,a\n2.5,1,b\n",
    ],
)
def test_any_other_is_read_again_like_the_training_data(content):
    train = read(TRAIN, "tags")
    alone, again = read(content, "tags"), read(content, "tags", like=train)
    check_test(train.info, alone.info)
    assert not same_reading(train.info, alone.info)
    assert same_reading(train.info, again.info)
    assert again.stored == train.stored


def test_unknown_labels_are_counted():
    train, content = read(TRAIN, "tags"), "size,weight,tags\n1,1,a|new\n2,2,new\n"
    for test in (read(content, "tags"), read(content, like=train)):
        (notice,) = check_test(train.info, test.info)
        assert "(1 label, 2 occurrences): 'new'" in notice.message


@pytest.mark.parametrize(
    ("content", "labels", "words"),
    [
        ("size,wieght,tags\n1,2,a\n", "tags", "'weight'. The nearest match is 'wieght'"),
        ("0 1:1\n", None, "named columns"),
        (npz(X=[[1, 2]], Y=[[1]]), None, "named columns"),
    ],
    ids=["column", "libsvm", "npz"],
)
def test_what_cannot_be_matched_is_refused(content, labels, words):
    with pytest.raises(InputError, match=words):
        check_test(read(TRAIN, "tags").info, read(content, labels).info)


def test_a_test_set_with_other_options_is_read_again_or_refused():
    content = "size,weight,tags\n1.5,-999,a\n2.5,1,b\n"
    with_option, without = read(content, "tags", missing=["-999"]), read(content, "tags")
    assert not same_reading(with_option.info, without.info)
    assert read(content, like=with_option, missing=["x"]).stored == with_option.stored
    with pytest.raises(InputError, match="'-999' in the option `missing`"):
        check_test(without.info, with_option.info)
    assert not same_reading(read(content, "tags", decimal=",").info, without.info)
