"""Fits a monitor, stage by stage, each on what the stages before it let through."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from gaspath.models import lasting_faults
from gaspath.models.baseline import Baseline
from gaspath.models.errors import InputError
from gaspath.models.fingerprint import FingerprintDetector, is_continuous
from gaspath.models.gaps import usual_step
from gaspath.models.limits import regime_of
from gaspath.models.monitor import Monitor
from gaspath.models.onset import OnsetDetector
from gaspath.models.profile import Profile, fold
from gaspath.models.quality import Quality
from gaspath.models.records import ABSENT, Records
from gaspath.models.regimes import MAX_REGIMES, RegimeFilter, named_regimes
from gaspath.models.smoothed import DIAGNOSERS
from gaspath.models.stages import Detector, History, Status
from gaspath.models.state import new_state
from gaspath.models.steady_state import SteadyState
from gaspath.models.wear import Wear

DEFAULT_DIAGNOSER = "onset"
HEALTHY_SHARE = 0.3
"""Of a life that ends in failure."""
LEAST_RECORDS = 50
_MOST_BLOCKS = 4
_DAY = 86_400e6


def fit_monitor(
    records: Records,
    profile: Profile,
    *,
    false_alarm_rate: float = 1e-4,
    diagnoser: str = DEFAULT_DIAGNOSER,
    run_to_failure: bool = False,
    seed: int = 0,
    progress: Callable[[str, float], None] | None = None,
) -> Monitor:
    """`records` hold each engine's rows in order. Rows without a fault label count as healthy."""
    if not 0 < false_alarm_rate <= 0.2:
        raise InputError(
            f"The false-alarm rate is {false_alarm_rate}. Give a share above 0 and up to 0.2, like 0.0001."
        )
    if diagnoser not in (names := [DEFAULT_DIAGNOSER, *DIAGNOSERS]):
        raise InputError(f"There is no diagnoser {diagnoser!r}. Choose one of {', '.join(names)}.")
    report = progress or (lambda step, share: None)

    def fit(healthy: Records, lives: Records | None = None) -> Monitor:
        monitor = Monitor()
        monitor.profile, monitor.false_alarm_rate, monitor.diagnoser = profile, false_alarm_rate, diagnoser
        return _fit_stages(monitor, healthy, lives, seed, report)

    if run_to_failure:
        return fit(records.take(_early(records)), records)
    labelled = records.fault is not None and (records.fault >= 0).any()
    if labelled or diagnoser != DEFAULT_DIAGNOSER or len(np.unique(records.engine)) >= lasting_faults.FEW:
        return fit(records)
    return _without_lasting_faults(fit, records)


def _without_lasting_faults(fit: Callable[[Records], Monitor], records: Records) -> Monitor:
    """A model of the early history suggests faults, and a model of all the rest must find them too."""
    with suppress(InputError):  # Part of a history may be too little to learn from.
        if suspected := lasting_faults.find_spells(fit(records.take(_early(records))), records):
            monitor = fit(lasting_faults.outside(suspected, records))
            again = lasting_faults.find_spells(monitor, records)
            spells = [s for s in suspected if any(np.isin(s.rows, other.rows).mean() > 0.5 for other in again)]
            if len(spells) < len(suspected):
                monitor = fit(lasting_faults.outside(spells, records))
            monitor.notes = [lasting_faults.describe(spell, records, monitor.profile.channels) for spell in spells]
            return monitor
    return fit(records)


def _fit_stages(
    monitor: Monitor, records: Records, lives: Records | None, seed: int, report: Callable[[str, float], None]
) -> Monitor:
    report("Fitting the baseline", 0.0)
    profile, monitor.notes = monitor.profile, []
    history = _fit_front(monitor, records, continuous=profile.load is not None, seed=seed)
    if not monitor.quality.continuous and is_continuous(history):
        history = _fit_front(monitor, records, continuous=True, seed=seed)
    for limit in profile.limits.values():
        regime_of(limit, monitor.regimes)

    report("Learning faults and thresholds", 0.3)
    monitor.detector, monitor.namer = _detector(monitor, seed).fit(history), None

    report("Learning wear", 0.8)
    to_failure = None if lives is None else monitor.history(lives)
    monitor.wear = Wear(profile, seed=seed).fit(history, monitor.baseline, to_failure)
    return monitor


def _detector(monitor: Monitor, seed: int) -> Detector:
    if monitor.diagnoser != DEFAULT_DIAGNOSER:
        return DIAGNOSERS[monitor.diagnoser](monitor.false_alarm_rate, seed)
    if monitor.quality.continuous:
        return FingerprintDetector(monitor.false_alarm_rate, window=monitor.profile.window, seed=seed)
    return OnsetDetector(monitor.false_alarm_rate, seed)


def _fit_front(monitor: Monitor, records: Records, continuous: bool, seed: int) -> History:
    """Regimes, order, steady state, the baseline and quality."""
    profile, slot = monitor.profile, records.engine.astype(np.int64)
    sensors = len(profile.sensors)
    healthy = np.isfinite(records.values).any(axis=1) & (True if records.fault is None else records.fault < 0)
    _require_enough(profile, records.values[healthy])
    flights = np.unique(
        np.c_[slot, records.stamp[:, int((records.stamp[:, 0] == ABSENT).all())]][healthy][:5000], axis=0
    )
    if len(flights) < 2 * len(np.unique(flights[:, 0])) and healthy.sum() < 4 * len(np.unique(slot[healthy])):
        raise InputError(
            "Most engines have one healthy flight, and training learns from how readings change between flights. "
            "Give several flights of each, and check which column is the engine's id."
        )
    _fit_regimes(monitor, records.take(healthy), continuous, seed)
    monitor.steady, load_channel = None, profile.channels.index(profile.load) if profile.load else -1
    if profile.load is not None:
        load = records.values[healthy, load_channel]
        monitor.steady = SteadyState(profile.window).fit(slot[healthy], records.stamp[healthy], load)

    screened = monitor.screen(new_state(monitor.screening_fields(), len(records.engines)), slot, records)
    rows = healthy & (screened.status == Status.NORMAL) & (continuous | ~screened.far.any(axis=1))
    values, regime, slot = records.values[rows], screened.regime[rows], slot[rows]
    complete = np.isfinite(values[:, sensors:]).all(axis=1)
    for name, count in zip(monitor.regimes, np.bincount(regime[complete], minlength=len(monitor.regimes)), strict=True):
        if count < LEAST_RECORDS // 2:
            raise InputError(
                f"Only {count} healthy, steady records{f' of the regime {name!r}' if name else ''} have every "
                f"condition, and training needs {LEAST_RECORDS // 2}. Give more history, or leave those rows out."
            )
    monitor.baseline = Baseline(monitor.block_of).fit(values[:, sensors:], values[:, :sensors], regime)
    monitor.baseline_rms = dict(zip(profile.sensors, _held_out_rms(values, regime, slot, sensors), strict=True))
    monitor.quality = Quality(continuous, load_channel).fit(monitor.baseline, slot, regime, values)
    return monitor.history(records)


def _require_enough(profile: Profile, values: np.ndarray) -> None:
    if len(values) < LEAST_RECORDS:
        raise InputError(
            f"The data has {len(values)} healthy records, and training needs {LEAST_RECORDS}. Give more history; "
            "in a `fault` column, healthy rows say `none` or are empty."
        )
    for name, count in zip(profile.channels, np.isfinite(values).sum(axis=0), strict=True):
        if count < LEAST_RECORDS // 2:
            raise InputError(f"{name} has {count} healthy readings. Give more, or take it out of the profile.")


def _fit_regimes(monitor: Monitor, healthy: Records, continuous: bool, seed: int) -> None:
    conditions = healthy.values[:, len(monitor.profile.sensors) :]
    given = [healthy.regimes[r].casefold() for r in np.unique(healthy.regime) if r >= 0]
    names = sorted({fold(name): name for name in given}.values())
    if len(names) > MAX_REGIMES:
        raise InputError(f"The `regime` column has {len(names)} names; the limit is {MAX_REGIMES}. Group or drop them.")
    monitor.regimes_are_named = bool(names)
    if names:
        monitor.regime_filter = RegimeFilter().fit(conditions, named_regimes(healthy, names))
    else:
        monitor.regime_filter = RegimeFilter(1 if continuous else 12, seed).fit(conditions)
        found = len(monitor.regime_filter.centres_)
        names = [str(r + 1) for r in range(found)] if found > 1 else [""]
    monitor.regimes = names

    steps = usual_step(healthy.engine, healthy.stamp, 0.75)
    monitor.steps = np.where(np.isnan(steps), [1.0, _DAY], steps)
    by_engine = np.argsort(healthy.engine, kind="stable")
    cycle, same = healthy.stamp[by_engine, 0], np.diff(healthy.engine[by_engine]) == 0
    shares_flights = same.any() and ((np.diff(cycle) == 0) & (cycle[1:] != ABSENT))[same].mean() > 0.2
    apart = not continuous and (shares_flights or (monitor.regimes_are_named and len(names) <= _MOST_BLOCKS))
    monitor.block_of = np.arange(len(names)) if apart else np.zeros(len(names), np.int64)


def _held_out_rms(values: np.ndarray, regime: np.ndarray, slot: np.ndarray, sensors: int) -> list[float]:
    """Every fifth engine is held out; with fewer than five, the last fifth of the rows."""
    engine = np.unique(slot, return_inverse=True)[1]
    held = engine % 5 == 4 if engine.max() >= 4 else np.arange(len(slot)) >= 0.8 * len(slot)
    errors = []
    for r in np.unique(regime[held]):
        fit, test = values[~held & (regime == r)][:10_000], values[held & (regime == r)]
        if np.isfinite(fit[:, sensors:]).all(axis=1).any():
            errors.append(
                test[:, :sensors] - Baseline().fit(fit[:, sensors:], fit[:, :sensors]).predict(test[:, sensors:])
            )
    squares = np.ma.masked_invalid(np.concatenate(errors or [np.full((1, sensors), np.nan)]) ** 2)
    return np.sqrt(squares.mean(axis=0).filled(np.nan)).tolist()


def _early(records: Records) -> np.ndarray:
    """The rows in the first HEALTHY_SHARE of each engine's life."""
    by_engine = np.argsort(records.engine, kind="stable")
    length = np.bincount(records.engine)
    position = np.empty(len(records), np.int64)
    position[by_engine] = np.arange(len(records)) - np.repeat(np.cumsum(length) - length, length)
    return position < HEALTHY_SHARE * length[records.engine]
