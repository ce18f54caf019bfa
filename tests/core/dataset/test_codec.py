import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays_of

from labelfront.dataset.codec import pack, unpack

ARRAYS = arrays_of.arrays(
    st.sampled_from(["?", "i1", "u4", ">i8", "f2", "f8"]),
    arrays_of.array_shapes(min_dims=0, min_side=0, max_side=3),
)


@given(ARRAYS, st.booleans())
def test_an_array_of_any_shape_and_order_comes_back(array, compress):
    document = {"é": [np.int64(1), None, np.array([0.5])]}
    document, arrays = unpack(pack(document, {"a": array.T}, compress=compress))
    assert document == {"é": [1, None, [0.5]]}
    np.testing.assert_array_equal(arrays["a"], array.T, strict=True)
    assert not arrays["a"].flags.writeable


def test_objects_are_refused():
    with pytest.raises(TypeError):
        pack(None, {"a": np.array([{}])})
