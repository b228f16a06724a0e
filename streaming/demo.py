"""The whole product on simulated machines: simulate, train, stream, and set the alerts beside the truth."""

import hashlib
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path

import numpy as np
import polars as pl

from gaspath.models.errors import InputError
from gaspath.models.simulator.industrial import simulate_turbine
from gaspath.models.simulator.turbofan import simulate_fleet
from gaspath.streaming import api
from gaspath.streaming.alerts import Alert
from gaspath.streaming.files import read, write_records
from gaspath.streaming.pipeline import Pipeline
from gaspath.streaming.report import Report

FILES = ("history.csv", "fleet.csv", "profile.toml", "model.gaspath", "alerts.jsonl", "report.html")
_RECEIPT = ".gaspath-demo"
"""Holds the digests of the files that the demo wrote, so that it overwrites no others."""
_VIBRATION_LIMIT = 70

Columns = dict[str, np.ndarray]


@dataclass
class Case:
    """What was done to one simulated engine, and the revisions of the alerts that it raised."""

    engine_id: str
    truth: str
    alerts: list[Alert] = field(default_factory=list)


@dataclass
class Demo:
    cases: list[Case]
    """The engines that something was done to, then any other that raised an alert."""
    quiet: str
    """What the healthy engines went through."""
    folder: Path


@dataclass
class _Scenario:
    title: str
    profile: str
    history: Columns
    fleet: Columns
    truths: dict[str, str]
    quiet: str


def demo(
    out: str | Path = "gaspath-demo", industrial: bool = False, progress: Callable[[str, float], None] | None = None
) -> Demo:
    """Write `FILES` into the folder `out`. Only what an earlier demo left there unchanged is replaced."""
    out, report_step = Path(out), progress or (lambda step, share: None)
    try:
        out.mkdir(parents=True, exist_ok=True)
        _require_room(out)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=out) as draft:
            report_step("Simulating", 0.0)
            scenario = _turbines() if industrial else _turbofans()
            alerts = _run(scenario, Path(draft), report_step)
            with (out / _RECEIPT).open("a") as receipt:
                receipt.writelines(f"{_digest(Path(draft, name))}\n" for name in FILES)
            for name in FILES:
                Path(draft, name).replace(out / name)
    except OSError as error:
        raise InputError(f"Cannot write the demo into {out}: {error.strerror}. Choose another folder.") from error
    cases = {engine: Case(engine, truth) for engine, truth in scenario.truths.items()}
    for alert in alerts:
        cases.setdefault(alert.engine_id, Case(alert.engine_id, "healthy")).alerts.append(alert)
    others = len(np.unique(scenario.fleet["engine_id"])) - len(cases)
    return Demo(list(cases.values()), scenario.quiet.format(others), out)


def _require_room(out: Path) -> None:
    written = (out / _RECEIPT).read_bytes() if (out / _RECEIPT).exists() else b""
    for path in (out / name for name in FILES):
        if path.exists() and (path.is_dir() or _digest(path).encode() not in written):
            raise InputError(
                f"{path} is not as the demo left it, and would be lost. Move it, or choose another folder."
            )


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _run(scenario: _Scenario, folder: Path, report_step: Callable[[str, float], None]) -> list[Alert]:
    history, fleet, profile, model, alert_file, page = (folder / name for name in FILES)
    write_records(pl.DataFrame(scenario.history), history)
    write_records(pl.DataFrame(scenario.fleet, nan_to_null=True), fleet)
    profile.write_text(scenario.profile, encoding="utf-8")

    report_step("Training (the first run also compiles, which takes longest)", 0.1)
    monitor = api.train(history, profile)
    monitor.save(model)

    report_step("Streaming", 0.7)
    pipeline = Pipeline(monitor)
    table, report, alerts = read(fleet, pipeline.profile, interleave=True), Report(pipeline, scenario.title), []
    for result in api.stream(pipeline, table.records, trace=True):
        report.add(result)
        alerts += result.alerts
    alert_file.write_text("".join(f"{alert.model_dump_json()}\n" for alert in alerts), encoding="utf-8")

    report_step("Writing the report", 0.9)
    report.write(page, table.rejected)
    return alerts


def _built_in(name: str) -> str:
    return (resources.files("gaspath.models") / "profiles" / f"{name}.toml").read_text(encoding="utf-8")


def _turbofans() -> _Scenario:
    history = simulate_fleet(healthy=200, per_fault=15, flights=50, wash_every=160, prefix="H")
    faults = ["hpt", "fan", "vbv", "Wf_sensor"]
    fleet = simulate_fleet(
        healthy=36,
        per_fault=1,
        faults=faults,
        flights=240,
        onset=(150, 210),
        severity=(0.6, 0.9),
        wash_every=160,
        seed=1,
    )
    engine, cycle = fleet["engine_id"], fleet["cycle"]
    truths = {}
    for fault in faults:
        row = np.argmax(fleet["fault"] == fault)
        pace = "at once" if fleet["evolution"][row] == "abrupt" else "growing over nine flights"
        truths[str(engine[row])] = f"{fault} fault from cycle {cycle[row]}, {pace}"

    redline = int(np.ceil(fleet["T48"].max() / 50) * 50)
    hot, stuck, washed = [name for name in np.unique(engine).tolist() if name not in truths][:3]
    fleet["T48"][(engine == hot) & (cycle == 234) & (fleet["regime"] == "takeoff")] = redline + 14
    truths[hot] = "one takeoff too hot, at cycle 234"
    frozen = (engine == stuck) & (cycle >= 200)
    fleet["T30"][frozen] = fleet["T30"][frozen][0]
    truths[stuck] = "T30 probe stuck from cycle 200"
    truths[washed] = (
        f"compressors fouled, then washed at cycle {cycle[(engine == washed) & (fleet['event'] == 'wash')][-1]}"
    )

    limit = f'\n[limits]\nT48 = {{ warning = {redline}, critical = {redline + 50}, regime = "takeoff" }}\n'
    quiet = "The other {} engines aged, fouled and were washed too, and raised no alert."
    return _Scenario("Simulated turbofan fleet", _built_in("turbofan") + limit, history, fleet, truths, quiet)


def _turbines() -> _Scenario:
    history = simulate_turbine(30)
    machines = [
        simulate_turbine(20, failure_day=20 if i == 1 else None, engine_id=f"GT{i}", start="2026-03-31", seed=i)
        for i in (1, 2, 3)
    ]
    worn, stuck, _ = machines
    frozen = len(stuck["time"]) * 3 // 4
    stuck["exhaust_temperature"][frozen:] = stuck["exhaust_temperature"][frozen]

    def day(machine: Columns, row: int) -> str:
        return f"{machine['time'][row].item():%Y-%m-%d %H:%M}"

    truths = {
        "GT1": f"inlet bearing wears from {day(worn, int(np.argmax(worn['fault'] != 'none')))}, fails {day(worn, -1)}",
        "GT2": f"exhaust thermocouple stuck from {day(stuck, frozen)}",
    }
    fleet = {name: np.concatenate([machine[name] for machine in machines]) for name in history}
    limit = f"\n[limits]\ninlet_vibration = {{ warning = {_VIBRATION_LIMIT}, critical = {_VIBRATION_LIMIT + 20} }}\n"
    quiet = "{} other turbine started, stopped and changed load, and raised no alert."
    return _Scenario("Simulated industrial turbines", _built_in("industrial") + limit, history, fleet, truths, quiet)
