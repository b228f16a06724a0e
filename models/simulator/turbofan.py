"""A fleet of turbofans in the manner of NASA's ProDiMES: a takeoff and a cruise snapshot a flight, wear and faults.

The faults and their sizes are ProDiMES's. The noise, the routes and the fouling are assumptions.
"""

from collections.abc import Sequence

import numpy as np

from gaspath.models.errors import InputError
from gaspath.models.records import Event, Evolution, Records
from gaspath.models.simulator.turbofan_engine import (
    CONDITIONS,
    HEALTH,
    MODULES,
    REGIMES,
    SENSORS,
    inlet_conditions,
    sensor_readings,
)
from gaspath.models.stages import WARM_UP

CHANNELS = [*SENSORS, *CONDITIONS]
FAULTS = (*MODULES, "vsv", "vbv", *(f"{channel}_sensor" for channel in CHANNELS))
MAX_FLIGHTS = 20_000
MAX_ROWS = 10_000_000
RAPID_FLIGHTS = 9

SENSOR_NOISE = np.array([0.17, 0.5, 0.2, 0.16, 0.16, 0.5, 0.6, 0.25, 0.15, 0.16, 0.15])
"""One standard deviation of each of CHANNELS, in percent."""
_SNAPSHOT_SCATTER = 0.38  # Percent of each efficiency and flow: no snapshot is quite in steady state.
_BUILD_SCATTER = 0.45  # The same, between new engines.
_LIFE = 5000
_WEAR_OVER_LIFE = np.array([-2, -3, -1.2, -2, -5, -9, -1.3, 1.5, -0.3, 0.1, 0])
_FULL_FOULING = np.array([-0.5, -0.8, -0.5, -0.8, -1.2, -1.5, 0, 0, 0, 0, 0])
_FOULING_FLIGHTS = 300
_BLEED_PER_VALVE = 0.12  # Percent of core flow dumped, per percent of the valve's travel.
_START = np.datetime64("2025-01-01T06:00:00", "us")
_MINUTE = np.timedelta64(1, "m")


def simulate_fleet(
    *,
    healthy: int = 100,
    per_fault: int = 10,
    flights: int = 50,
    noise: float = 1.0,
    seed: int = 0,
    faults: Sequence[str] = FAULTS,
    onset: tuple[int, int] | None = None,
    severity: tuple[float, float] = (0.0, 1.0),
    wash_every: int | None = None,
    report_washes: bool = True,
    prefix: str = "E",
) -> dict[str, np.ndarray]:
    """Columns of records in order of time, with `fault` and `evolution` as the truth from each onset on.

    There are `healthy` engines, and `per_fault` with each of `faults`, alternately abrupt and rapid.
    `onset` is the first and last flight on which a fault may begin: by default from 11 to the tenth from the end.
    `severity` is the part of each fault's range of sizes that is drawn from; (1, 1) is always the largest.
    `noise` scales the scatter of readings alone, so one seed gives the same engines and faults at any noise.
    With `wash_every`, compressors also foul, and a wash restores them; `report_washes` adds an `event` column.
    """
    engines = healthy + per_fault * len(faults)
    onset = onset or (WARM_UP + 1, max(WARM_UP + 1, flights - RAPID_FLIGHTS))
    _check(healthy, per_fault, flights, noise, seed, faults, onset, severity, wash_every)
    build, routes, failures, scatter = np.random.default_rng(seed).spawn(4)
    cycle = np.arange(1, flights + 1)[:, None]

    order = failures.permutation(engines)
    kind = np.concatenate([np.zeros(healthy, int), np.repeat(np.arange(1, len(faults) + 1), per_fault)])[order]
    rapid = order % 2 == 1
    since_onset = cycle - failures.integers(*onset, engines, endpoint=True)
    faulty = (kind > 0) & (since_onset >= 0)
    growth = faulty * np.where(rapid, np.minimum((since_onset + 1) / RAPID_FLIGHTS, 1), 1)
    names = np.array(["none", *faults])
    health_fault, sensor_fault = _draw_faults(names[kind], severity, failures)

    health = _draw_wear(engines, cycle, build) + growth[..., None] * health_fault
    bias = SENSOR_NOISE * build.standard_normal((engines, len(CHANNELS))) + growth[..., None] * sensor_fault
    if wash_every:
        since_wash = (cycle + build.integers(wash_every, size=engines)) % wash_every
        health += -np.expm1(-since_wash / _FOULING_FLIGHTS)[..., None] * _FULL_FOULING

    aircraft = np.arange(engines) // 2
    values = np.empty((flights, len(REGIMES), engines, len(CHANNELS)))
    for regime, flown in enumerate(_draw_routes(flights, aircraft[-1] + 1, routes)):
        conditions = flown[:, aircraft]
        unsteady = health + noise * _scatter_of_health(_SNAPSHOT_SCATTER, (flights, engines), scatter)
        true = np.concatenate([sensor_readings(conditions, unsteady, regime), conditions], axis=-1)
        values[:, regime] = true * (1 + (bias + noise * SENSOR_NOISE * scatter.standard_normal(true.shape)) / 100)

    def column(by_flight_and_engine: np.ndarray) -> np.ndarray:
        return np.repeat(np.broadcast_to(by_flight_and_engine, (flights, engines)), len(REGIMES), axis=0).ravel()

    cruise = np.tile(np.repeat([0, 1], engines), flights)
    departure = (cycle - 1) * 480 + aircraft * 40 // (aircraft[-1] + 1)
    columns = {
        "engine_id": column(np.array([f"{prefix}{i:05}" for i in range(engines)])),
        "cycle": column(cycle),
        "regime": np.array(REGIMES)[cruise],
        "time": _START + (column(departure) + 45 * cruise) * _MINUTE,
        "aircraft": column(np.array([f"AC{i:04}" for i in aircraft])),
        **{name: _five_figures(values[..., CHANNELS.index(name)].ravel()) for name in [*CONDITIONS, *SENSORS]},
        "fault": names[column(kind * faulty)],
        "evolution": np.array(["", "abrupt", "rapid"])[column(faulty * (1 + rapid))],
    }
    if wash_every and report_washes:
        columns["event"] = np.where(column((since_wash == 0) & (cycle > 1)) & (cruise == 0), "wash", "")
    return columns


def as_records(columns: dict[str, np.ndarray]) -> Records:
    """A simulated fleet as the `turbofan` profile reads it, without going through a file."""
    values = np.column_stack([columns[name] for name in CHANNELS])
    records = Records.of(values, *(columns[name] for name in ("engine_id", "cycle", "time", "regime", "fault")))
    evolution = columns["evolution"]
    records.evolution = np.select(
        [evolution == "abrupt", evolution == "rapid"], [Evolution.ABRUPT, Evolution.RAPID], Evolution.UNSTATED
    ).astype(np.int8)
    aircraft, installed_on = np.unique(columns["aircraft"], return_inverse=True)
    records.aircraft, records.installed_on = aircraft.tolist(), installed_on.astype(np.int32)
    if "event" in columns:
        records.event[columns["event"] == "wash"] = Event.WASH
    return records


def _check(
    healthy: int,
    per_fault: int,
    flights: int,
    noise: float,
    seed: int,
    faults: Sequence[str],
    onset: tuple[int, int],
    severity: tuple[float, float],
    wash_every: int | None,
) -> None:
    engines = healthy + per_fault * len(faults)
    strange = [name for name in faults if name not in FAULTS]
    rules = [
        (not strange, f"There is no fault {', '.join(strange)}. Choose from: {', '.join(FAULTS)}."),
        (min(healthy, per_fault) >= 0 and engines > 0, "Ask for at least one engine, and no negative number of them."),
        (1 <= flights <= MAX_FLIGHTS, f"Ask for 1 to {MAX_FLIGHTS:,} flights."),
        (2 * engines * flights <= MAX_ROWS, f"That is over {MAX_ROWS:,} records. Ask for fewer engines or flights."),
        (0 <= noise <= 20, "The noise must be between 0 and 20."),
        (seed >= 0, "The seed must not be negative."),
        (1 <= onset[0] <= onset[1], "Give the onset as its first and last flight, counted from 1."),
        (
            engines == healthy or onset[1] <= flights,
            f"Faults may begin as late as flight {onset[1]}. Ask for that many flights, or for healthy engines alone.",
        ),
        (0 <= severity[0] <= severity[1] <= 1, "Give the severity as its least and greatest value, from 0 to 1."),
        (wash_every is None or 2 <= wash_every <= MAX_FLIGHTS, f"Wash every 2 to {MAX_FLIGHTS:,} flights."),
    ]
    for holds, remedy in rules:
        if not holds:
            raise InputError(remedy)


def _scatter_of_health(size: float, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    return size * rng.standard_normal((*shape, len(HEALTH))) * (np.array(HEALTH) != "bleed")


def _draw_wear(engines: int, cycle: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(flights, engines, HEALTH): each engine has its own build, age and rate of wear in each module."""
    age = rng.uniform(0, max(_LIFE - len(cycle), 0), engines) + cycle
    rate = rng.lognormal(0, 0.12, (engines, 1)) * rng.lognormal(0, 0.15, (engines, len(HEALTH)))
    return _scatter_of_health(_BUILD_SCATTER, (engines,), rng) + (age / _LIFE)[..., None] * rate * _WEAR_OVER_LIFE


def _draw_routes(flights: int, aircraft: int, rng: np.random.Generator) -> list[np.ndarray]:
    """For each regime, (flights, aircraft, CONDITIONS)."""

    def habit(mean: float, spread: float) -> np.ndarray:
        """A quarter of the variance is between aircraft, which keep to their routes."""
        return mean + spread * (0.5 * rng.standard_normal(aircraft) + 0.866 * rng.standard_normal((flights, aircraft)))

    return [
        inlet_conditions(np.abs(habit(0, 1500)), habit(0.237, 0.012), habit(5, 16), habit(0.89, 0.012)),
        inlet_conditions(habit(35_000, 1000), habit(0.78, 0.01), habit(3, 8), habit(0.95, 0.01)),
    ]


def _draw_faults(
    names: np.ndarray, severity: tuple[float, float], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each engine's fault when fully grown: (engines, HEALTH) and (engines, CHANNELS), in percent."""
    health, sensor = np.zeros((len(names), len(HEALTH))), np.zeros((len(names), len(CHANNELS)))
    share = rng.uniform(*severity, len(names))
    coupling = rng.uniform(size=len(names))
    sign = rng.choice([-1, 1], len(names))

    def size(fault: str, largest: float) -> np.ndarray:
        return (names == fault) * (1 + (largest - 1) * share)

    for module in MODULES:
        flow_per_efficiency = -1 + coupling / 2 if module in ("hpt", "lpt") else 1 + coupling
        efficiency = -size(module, 7) / np.hypot(1, flow_per_efficiency)
        health[:, HEALTH.index(f"{module}_efficiency")] = efficiency
        health[:, HEALTH.index(f"{module}_flow")] = flow_per_efficiency * efficiency
    health[:, HEALTH.index("hpc_flow")] -= size("vsv", 7)
    health[:, HEALTH.index("bleed")] = _BLEED_PER_VALVE * size("vbv", 19)
    for i, channel in enumerate(CHANNELS):
        sensor[:, i] = sign * SENSOR_NOISE[i] * size(f"{channel}_sensor", 19 if channel == "Pamb" else 10)
    return health, sensor


def _five_figures(values: np.ndarray) -> np.ndarray:
    scale = 10 ** np.maximum(4 - np.floor(np.log10(values)), 0)
    return np.round(values * scale) / scale
