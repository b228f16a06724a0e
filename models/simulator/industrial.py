"""A simulated 13 MW industrial turbine: load changes, starts and stops, weather, and a bearing that wears out.

The gas path is a textbook single-shaft cycle in round numbers. It is no maker's machine.
"""

import numpy as np
from scipy.signal import lfilter

from gaspath.models.errors import InputError

RATED_POWER = 13.0
"""MW."""
LOAD_LEVELS = (1.0, 1.0, 0.85, 0.7, 0.5)
RAMP_RATE = 0.02
"""Share of rated power per minute."""
DAY = 1440
MAX_ROWS = 10_000_000


def simulate_turbine(
    days: float = 30,
    *,
    failure_day: float | None = None,
    wear_days: float = 10,
    levels: tuple[float, ...] = LOAD_LEVELS,
    minutes: int = 1,
    engine_id: str = "GT1",
    start: str = "2026-03-01",
    seed: int = 0,
) -> dict[str, np.ndarray]:
    """One machine's records, every `minutes`, as columns for the `industrial` profile.

    With `failure_day`, the inlet bearing wears out over the `wear_days` before it: first its vibration scatters more,
    then its level and the oil's temperature rise. `levels` are the shares of rated power that the machine runs at.
    Two columns hold the truth: `fault` (`none` or `bearing_wear`) and `running` (`steady`, `transient` or `off`).
    """
    n = round(days * DAY)
    if not 0 < n <= MAX_ROWS or minutes < 1 or wear_days <= 0:
        raise InputError(f"Simulate between a minute and {MAX_ROWS // DAY} days, with positive minutes and wear_days.")
    rng = np.random.default_rng(seed)
    time = np.datetime64(start, "us") + np.arange(n) * np.timedelta64(1, "m")
    day = np.arange(n) / DAY

    def noise(size: float, memory: float = 0) -> np.ndarray:
        """Stationary noise of standard deviation `size`, correlated over `memory` minutes."""
        keep = np.exp(-1 / memory) if memory else 0.0
        return size * lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=n), zi=[keep * rng.normal()])[0]

    demand = _demand(n, levels, rng)
    on = demand > 0
    load = demand * (1 + noise(0.002) + noise(0.002, 20))
    calendar = time.astype("datetime64[m]").astype(np.int64) / DAY
    season, sun = np.cos(2 * np.pi * (calendar - 20) / 365.25), np.cos(2 * np.pi * (calendar - 0.15))
    ambient = 12 - 9 * season - 4 * sun + noise(3, 2 * DAY)
    pressure = 101.3 + noise(0.7, 2 * DAY)

    theta, delta = (ambient + 273.15) / 288.15, pressure / 101.325
    corrected_load = load / (delta * np.sqrt(theta))
    ratio = 1 + on * (9.5 + 6.3 * corrected_load)
    delivery = 288.15 * theta * (1 + (ratio**0.286 - 1) / 0.86) - 273.15
    exhaust = np.where(on, theta * (560 + 200 * corrected_load + 65 * corrected_load**2) - 273.15, ambient)
    fuel = on * delta * np.sqrt(theta) * (0.19 + 0.58 * corrected_load)
    oil = np.where(on, 58 + 14 * load + 0.3 * ambient, 40)

    wear = np.zeros(n) if failure_day is None else np.clip((day - failure_day) / wear_days + 1, 0, 1)
    late_wear = np.clip(2 * wear - 1, 0, 1) ** 2
    # A rotor bows while its temperature is changing.
    bow = 250 * np.abs(demand - _lag(demand, 3))
    inlet = 30 + 8 * load + bow + 45 * late_wear + noise(0.5, 180) + noise(0.8) * (1 + 6 * wear)
    outlet = 24 + 5 * load + 0.6 * bow + 6 * late_wear + noise(0.4, 180) + noise(0.7)

    moving = np.abs(np.diff(demand, prepend=demand[0])) > 1e-9
    columns = {
        "engine_id": np.full(n, engine_id),
        "time": time,
        "power": RATED_POWER * load,
        "ambient_temperature": ambient + noise(0.1),
        "ambient_pressure": pressure + noise(0.02),
        "compressor_pressure": pressure * ratio + noise(2.5) + noise(1.5, 240),
        "compressor_temperature": _lag(delivery, 2) + noise(0.5) + noise(0.3, 240),
        "exhaust_temperature": _lag(exhaust, 3) + noise(1.2) + noise(0.8, 240),
        "fuel_flow": fuel * (1 + noise(0.004) + noise(0.002, 240)),
        "oil_temperature": _lag(oil, 6) + 6 * late_wear * on + noise(0.15) + noise(0.5, 600),
        "inlet_vibration": np.where(on, inlet, np.abs(noise(0.2))),
        "outlet_vibration": np.where(on, outlet, np.abs(noise(0.2))),
        "running": np.where(on, np.where(moving, "transient", "steady"), "off"),
        "fault": np.where(wear > 0, "bearing_wear", "none"),
    }
    return {name: column[::minutes] for name, column in columns.items()}


def _demand(n: int, levels: tuple[float, ...], rng: np.random.Generator) -> np.ndarray:
    """(n,) share of rated power by the minute: holds of 3 to 14 hours, one in ten a stop, joined by ramps."""
    times, shares = [0], [levels[0]]
    while times[-1] < n:
        held = shares[-1]
        target = 0.0 if held > 0 and rng.random() < 0.1 else float(rng.choice(levels))
        leaving = times[-1] + int(rng.integers(180, 840))
        times += [leaving, leaving + 1 + round(abs(target - held) / RAMP_RATE)]
        shares += [held, target]
    return np.interp(np.arange(n), times, shares)


def _lag(signal: np.ndarray, minutes: float) -> np.ndarray:
    keep = np.exp(-1 / minutes)
    return lfilter([1 - keep], [1, -keep], signal, zi=[keep * signal[0]])[0]
