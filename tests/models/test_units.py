import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaspath.models.errors import InputError
from gaspath.models.units import UNITS, conversion, find_unit, likely_unit


@pytest.mark.parametrize(
    ("value", "source", "target", "expected"),
    [
        (15, "°C", "°R", 518.67),
        (59, "deg F", "K", 288.15),
        (-40, "℃", "degF", -40),
        (101.325, "kPa", "psia", 14.69595),
        (1, "bar", "mbar", 1000),
        (0, "psig", "bar", 1.01325),
        (30, "psi", "psig", 30),
        (3600, "lb/hr", "pps", 1),
        (1, "pps", "kg/h", 1632.9325),
        (50, "Hz", "RPM", 3000),
        (7, "widgets", "Widgets", 7),
        (7, "", "K", 7),
    ],
)
def test_known_conversions(value, source, target, expected):
    gain, offset = conversion(source, target)
    assert value * gain + offset == pytest.approx(expected, rel=1e-6)


@given(st.sampled_from(UNITS), st.data())
def test_every_spelling_is_its_own_unit(unit, data):
    assert find_unit(data.draw(st.sampled_from([unit.symbol, *unit.spellings.split()]))) == unit


def test_percent_needs_the_rated_speed():
    assert conversion("%", "rpm", rated=5000) == (50, 0)
    assert conversion("rpm", "%", rated=5000) == (0.02, 0)
    with pytest.raises(InputError, match=r"\[rated\]"):
        conversion("%", "rpm")


@pytest.mark.parametrize("target", ["kPa", "widgets"])
def test_other_quantities_are_refused(target):
    with pytest.raises(InputError, match=f"K cannot be converted to {target}"):
        conversion("K", target)


@pytest.mark.parametrize(
    ("value", "expected", "unit", "likely"),
    [
        (1150, 2050, "°R", "K"),
        (15, 520, "°R", "°C"),
        (-30, 445, "°R", "°C"),
        (1590, 2050, "°R", "°F"),
        (2300, 330, "psia", "kPa"),
        (7500, 2.1, "pps", "pph"),
        (95, 15000, "rpm", "%"),
        (2100, 2050, "°R", None),
        (1e9, 2050, "°R", None),
        (5, 10, "widgets", None),
        (float("nan"), 10, "K", None),
    ],
)
def test_likely_unit(value, expected, unit, likely):
    assert likely_unit(value, expected, unit) == likely
