"""Units of measure: their spellings, and conversion between them."""

import math
import re
import unicodedata
from typing import NamedTuple

from gaspath.models.errors import InputError


class Unit(NamedTuple):
    """A reading x is `x * gain + offset` in the quantity's first unit."""

    symbol: str
    quantity: str
    gain: float
    offset: float = 0.0
    spellings: str = ""


_PSI = 6.894757293168361
_POUND = 0.45359237
_ATMOSPHERE = 101.325

# Within a quantity the commoner units come first, since `likely_unit` prefers them.
UNITS = [
    Unit("K", "temperature", 1, 0, "degk kelvin"),
    Unit("°C", "temperature", 1, 273.15, "c degc celsius degcelsius"),
    Unit("°R", "temperature", 5 / 9, 0, "r degr rankine degrankine"),
    Unit("°F", "temperature", 5 / 9, 459.67 * 5 / 9, "f degf fahrenheit degfahrenheit"),
    Unit("kPa", "pressure", 1, 0, "kpaa"),
    Unit("psia", "pressure", _PSI, 0, "psi"),
    Unit("bar", "pressure", 100, 0, "bara"),
    Unit("mbar", "pressure", 0.1, 0, "mb millibar"),
    Unit("Pa", "pressure", 1e-3),
    Unit("MPa", "pressure", 1e3),
    Unit("inHg", "pressure", 3.386389),
    Unit("hPa", "pressure", 0.1),
    Unit("psig", "pressure", _PSI, _ATMOSPHERE),
    Unit("barg", "pressure", 100, _ATMOSPHERE),
    Unit("kPag", "pressure", 1, _ATMOSPHERE),
    Unit("kg/s", "mass flow", 1, 0, "kgs kgps kg/sec"),
    Unit("pps", "mass flow", _POUND, 0, "lb/s lbm/s lbs/s lb/sec lbm/sec"),
    Unit("kg/h", "mass flow", 1 / 3600, 0, "kgh kph kgph kg/hr kghr"),
    Unit("pph", "mass flow", _POUND / 3600, 0, "lb/h lb/hr lbm/h lbm/hr lbs/h lbs/hr lbh lbhr"),
    Unit("kg/min", "mass flow", 1 / 60),
    Unit("g/s", "mass flow", 1e-3),
    Unit("t/h", "mass flow", 1 / 3.6),
    Unit("rpm", "speed", 1, 0, "1/min r/min rev/min u/min min-1 tr/min"),
    Unit("Hz", "speed", 60, 0, "1/s rev/s"),
    Unit("rad/s", "speed", 30 / math.pi),
    Unit("%", "share", 1, 0, "pct percent %rpm"),
    Unit("kW", "power", 1),
    Unit("MW", "power", 1e3),
    Unit("W", "power", 1e-3),
    Unit("hp", "power", 0.7456998715822702, 0, "shp"),
    Unit("m", "length", 1),
    Unit("ft", "length", 0.3048, 0, "feet"),
    Unit("kft", "length", 304.8),
    Unit("mm", "length", 1e-3),
    Unit("µm", "length", 1e-6, 0, "um micron"),
    Unit("mil", "length", 25.4e-6, 0, "mils"),
    Unit("mm/s", "velocity", 1),
    Unit("in/s", "velocity", 25.4, 0, "ips"),
    Unit("m/s", "velocity", 1e3),
    Unit("kt", "velocity", 1852 / 3.6, 0, "kts knots"),
    Unit("V", "voltage", 1),
    Unit("kV", "voltage", 1e3),
]


def _fold(text: str) -> str:
    text = re.sub(r"[°º˚]|degrees?", "deg", text, flags=re.IGNORECASE)
    return re.sub(r"[\s_.()\[\]]", "", unicodedata.normalize("NFKC", text).replace("°", "deg").casefold())


_BY_SPELLING = {_fold(spelling): unit for unit in UNITS for spelling in [unit.symbol, *unit.spellings.split()]}


def find_unit(text: str) -> Unit | None:
    """The unit that a spelling such as `deg C` or `[lb/hr]` stands for, if it is known."""
    return _BY_SPELLING.get(_fold(text))


def conversion(source: str, target: str, rated: float | None = None) -> tuple[float, float]:
    """The gain and offset that turn a reading in `source` into `target`. An empty unit matches any.

    `rated` is the speed in rpm that 100% stands for.
    """
    if not source or not target or _fold(source) == _fold(target):
        return 1.0, 0.0
    a, b = find_unit(source), find_unit(target)
    if a and b and {a.quantity, b.quantity} == {"speed", "share"}:
        if rated is None:
            raise InputError(f"{source} and {target} convert only once [rated] in the profile gives the rpm at 100%")
        a, b = (Unit("%", "speed", rated / 100) if unit.quantity == "share" else unit for unit in (a, b))
    if not a or not b or a.quantity != b.quantity:
        raise InputError(f"{source} cannot be converted to {target}")
    if _fold(target) == _fold(source) + "g":
        return 1.0, 0.0  # A bare psi or bar does not say that it is absolute.
    return a.gain / b.gain, (a.offset - b.offset) / b.gain


def likely_unit(value: float, expected: float, unit: str) -> str | None:
    """The unit in which `value` would be near `expected`, which is in `unit`. None if no other unit fits better."""
    own = find_unit(unit)
    if own is None or not (math.isfinite(value) and math.isfinite(expected)):
        return None
    target = expected * own.gain + own.offset

    def misfit(other: Unit) -> float:
        absolute = value * other.gain + other.offset
        return abs(math.log(absolute / target)) if absolute * target > 0 else math.inf

    # A gauge pressure or a rare unit would explain almost any reading, so it has to fit far better to win.
    rivals = [other for other in UNITS if other.quantity == own.quantity]
    best = min(rivals, key=lambda other: misfit(other) + 0.01 * rivals.index(other))
    if misfit(best) < min(0.25, misfit(own) / 2):
        return best.symbol
    if own.symbol == "rpm" and 20 < value < 125 and expected > 1000:
        return "%"
    return "rpm" if own.symbol == "%" and value > 1000 and expected < 125 else None
