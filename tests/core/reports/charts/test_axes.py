import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labelfront.reports.charts.axes import Axis

values = st.lists(st.floats(-1e30, 1e30), min_size=1, max_size=5)


@given(values)
def test_a_linear_axis_covers_its_values_with_a_few_true_ticks(given):
    axis = Axis.linear("x", given)
    span = axis.high - axis.low
    assert axis.low - 1e-6 * span <= min(given) <= max(given) <= axis.high + 1e-6 * span
    assert 2 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 9
    for value, name in axis.ticks.items():
        read = float(name.replace(",", "").replace("−", "-"))
        assert read == pytest.approx(value, abs=span / 100)


@given(st.lists(st.floats(1e-30, 1e30), min_size=1, max_size=5))
def test_a_log_axis_covers_its_values(given):
    axis = Axis.logarithmic("x", given)
    assert axis.low <= min(given) * (1 + 1e-6)
    assert axis.high >= max(given) * (1 - 1e-6)
    assert 2 <= len(axis.ticks) <= 7


@pytest.mark.parametrize(
    ("axis", "names"),
    [
        (Axis.linear("", [0, 1]), "0.0 0.2 0.4 0.6 0.8 1.0"),
        (Axis.linear("", [0, 2], whole=True), "0 1 2"),
        (Axis.linear("", [np.nan]), "0.0 0.2 0.4 0.6 0.8 1.0"),
        (Axis.tight("", -1300, 2100), "−1,000 0 1,000 2,000"),
        (Axis.logarithmic("", [0, 30, 400]), "20 50 100 200 500"),
        (Axis.logarithmic("", [1e-5, 1]), "10⁻⁵ 10⁻⁴ 0.001 0.01 0.1 1"),
    ],
)
def test_ticks_are_round(axis, names):
    assert " ".join(axis.ticks.values()) == names


def test_a_log_axis_gives_each_decade_the_same_room():
    assert Axis.logarithmic("", [1, 100]).share([0, 1, 10, 100]) == pytest.approx([0, 0, 0.5, 1])
