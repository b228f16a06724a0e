"""The figures of docs/industrial.md, through `train` and `replay` with default settings.

GASPATH_DATA=... python -m benchmarks.industrial [PART...]
"""

import copy
import os
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.mixture import GaussianMixture

from gaspath.models.profile import Profile
from gaspath.models.simulator.industrial import simulate_turbine
from gaspath.models.state import new_state
from gaspath.streaming.api import as_table, replay, stream, train
from gaspath.streaming.pipeline import Pipeline
from gaspath.streaming.teaching import teach

MICRO = Profile(conditions=["input_voltage"], sensors=["el_power"], load="el_power")
BEARING = Profile(sensors=[f"Bearing {k}" for k in range(1, 5)])
PLANT = Profile(conditions=["AT", "AP", "AH", "TEY"], sensors=["GTEP", "TIT", "TAT", "CDP"])
PROCESS = Profile(sensors=[f"xmeas{k}" for k in range(1, 42)] + [f"xmv{k}" for k in range(1, 12)])
INVISIBLE = ["idv3", "idv9", "idv15"]
FLAGGED = pl.col("status").is_in(["anomaly", "fault"])


def table(path):
    return pl.read_csv(path, infer_schema_length=None)


def raised(result):
    return [alert for alert in result.alerts if alert.state == "raised"]


def plain_gmm(healthy, rate):
    """A test of which rows fall outside a plain one-component GMM's envelope, at the training quantile `rate`."""
    centre, scale = healthy.mean(axis=0), healthy.std(axis=0)
    mixture = GaussianMixture().fit((healthy - centre) / scale)
    edge = np.quantile(mixture.score_samples((healthy - centre) / scale), rate)
    return lambda rows: mixture.score_samples((rows - centre) / scale) < edge


def steady(data):
    """Each run of the micro turbine left out in turn."""
    runs = [table(path).with_columns(engine_id=pl.lit(path.stem)) for path in sorted(data.glob("micro_turbine/*.csv"))]
    mean = pl.col("el_power").rolling_mean(31, center=True)
    change = (mean.shift(-30) - mean.shift(30)).abs()
    judged, alerts = [], 0
    for k, run in enumerate(runs):
        others = runs[:k] + runs[k + 1 :]
        result = replay(run, train(others, MICRO))
        alerts += len(raised(result))
        full_load = np.quantile(np.concatenate([other["el_power"] for other in others]), 0.99)
        judged.append(
            run.select(
                ramp=change > 100,
                plateau=change.rolling_max(60) < 30,
                ours=result.assessments["status"] == "transient",
                fixed=pl.col("el_power") < 0.9 * full_load,
            )
        )
    pooled = pl.concat(judged)
    ramp, plateau = pooled.filter("ramp"), pooled.filter("plateau")
    return {
        "ramp rows transient": ramp["ours"].mean(),
        "plateau rows not": 1 - plateau["ours"].mean(),
        "alerts": alerts,
        "fixed threshold: ramp rows transient": ramp["fixed"].mean(),
        "fixed threshold: plateau rows not": 1 - plateau["fixed"].mean(),
    }


def bearing(data):
    rows = table(data / "bearing/ims_test2.csv").select(BEARING.sensors)
    result = replay(rows, train(rows[:300], BEARING))
    plain = np.flatnonzero(plain_gmm(rows[:300].to_numpy(), 1e-4)(rows.to_numpy())[300:]) + 301
    return {
        "alerts": [(alert.cycle, alert.evidence[0].sensor) for alert in raised(result)],
        "critical from row": next(alert.cycle for alert in result.alerts if alert.severity == "critical"),
        "rows 301-500 flagged": result.assessments[300:500].select(FLAGGED.sum()).item(),
        "plain GMM: rows 301-500 flagged": int((plain <= 500).sum()),
        "plain GMM: first flagged after row 500": int(plain[plain > 500][0]),
    }


def process_model(data):
    return train(table(data / "tennessee_eastman/healthy.csv.gz"), PROCESS, false_alarm_rate=0.01)


def beside_truth(rows, result):
    truth = rows.select("engine_id", "cycle", truth="fault")
    return truth.join(result.assessments, on=["engine_id", "cycle"], maintain_order="left")


def process(data):
    """Tennessee Eastman at a false-alarm rate of 0.01."""
    rows, healthy = (table(data / f"tennessee_eastman/{name}.csv.gz") for name in ("test", "healthy"))
    result = replay(rows, process_model(data))
    plain = plain_gmm(healthy[PROCESS.sensors].to_numpy(), 0.01)(rows[PROCESS.sensors].to_numpy())
    judged = beside_truth(rows, result).with_columns(ours=FLAGGED, plain=plain)
    before = judged.filter(pl.col("truth") == "none", pl.col("score").is_not_null())
    faulty = judged.filter(~pl.col("truth").is_in(["none", *INVISIBLE]))
    return {
        "faulty rows flagged": faulty["ours"].mean(),
        "judged rows before onset flagged": before["ours"].mean(),
        "anomaly alerts in 21 runs": sum(alert.kind == "anomaly" for alert in raised(result)),
        "plain GMM: faulty rows flagged": faulty["plain"].mean(),
        "plain GMM: rows before onset flagged": before["plain"].mean(),
    }


def untaught(data):
    """Tennessee Eastman, taught three rows of each class but a third of them. few_cases.py has the taught classes."""
    cases, rows = (table(data / f"tennessee_eastman/{name}.csv.gz") for name in ("cases", "test"))
    cases, model, rng = cases.filter(~pl.col("fault").is_in(INVISIBLE)), process_model(data), np.random.default_rng(0)
    runs, unknown = cases.partition_by("fault"), []
    for k in range(3):
        lessons = pl.concat(run[rng.choice(len(run), 3, replace=False)] for i, run in enumerate(runs) if i % 3 != k)
        left_out = rows.filter(pl.col("fault").is_in([run["fault"][0] for run in runs[k::3]]).any().over("engine_id"))
        unknown.append(
            replay(left_out, teach(lessons, model).monitor).assessments.filter(FLAGGED)["fault"] == "unknown"
        )
    return {"flagged rows left unknown": pl.concat(unknown).mean()}


def plant(data, trials=500, first_year=2011):
    rows = table(data / "plant_turbine/hourly.csv.gz").filter(pl.col("year") >= first_year)
    year, cycle = rows["year"].to_numpy(), rows["cycle"].to_numpy()
    model = train(rows.filter(year=first_year), PLANT)
    result = replay(rows, model)
    is_open, began = np.zeros(len(rows), bool), np.zeros(len(rows), int)
    ends = {alert.id: alert.cycle for alert in result.alerts if alert.state == "cleared"}
    for alert in raised(result):
        is_open |= (cycle >= alert.cycle) & (cycle < ends.get(alert.id, np.inf))
        began[alert.cycle - cycle[0]] += 1
    channels = rows[PLANT.channels].to_numpy()
    outside = plain_gmm(channels[year == first_year], 1e-4)
    plain = outside(channels)
    figures = {}
    for y in (first_year + 1, first_year + 2):
        figures[f"{y}: alerts"] = int(began[year == y].sum())
        figures[f"{y}: hours open"] = float(is_open[year == y].mean())
        figures[f"plain GMM: {y}: runs of flagged rows"] = int((np.diff(plain[year == y], prepend=0) > 0).sum())
    late = [alert for alert in raised(result) if year[alert.cycle - cycle[0]] >= 2014]
    figures["2014-15: alerts"] = [(alert.cycle, alert.evidence[0].sensor) for alert in late]

    records, hours = as_table(rows, PLANT).records, np.flatnonzero(year == first_year + 1)
    for sensor, bias in (("CDP", 0.03), ("GTEP", 0.05)):
        pipeline, done, caught, plain_caught = Pipeline(model), 0, 0, 0
        for hour in np.sort(np.random.default_rng(0).choice(hours, trials, replace=False)):
            pipeline.process(records.take(slice(done, hour)))
            biased, done = records.take(np.arange(hour, hour + 48)), hour
            biased.values[:, PLANT.channels.index(sensor)] *= 1 + bias
            news = raised(copy.deepcopy(pipeline).process(biased))
            caught += any(alert.evidence[0].sensor == sensor for alert in news)
            plain_caught += outside(biased.values).any()
        figures[f"{sensor} +{bias:.0%}: alerted in 48 h"] = caught / trials
        figures[f"plain GMM: {sensor} +{bias:.0%}: any row flagged"] = plain_caught / trials
    return figures


def later_plant(data):
    """The same, trained a year later."""
    return {label: figure for label, figure in plant(data, first_year=2012).items() if "2014" not in label}


def simulated(data, machines=12):
    """Trained on one month, each machine's in another season. Then two healthy months, and ten days of bearing wear."""
    false_alerts, flagged, judged, delays, alerts = 0, 0, 0, [], []
    for k in range(machines):
        rows = pl.DataFrame(simulate_turbine(100, failure_day=100, start=f"2026-{k + 1:02}-01", seed=300 + k))
        month, wear = 30 * 1440, 90 * 1440
        result = replay(rows[month:], train(rows[:month], "industrial"))
        healthy = result.assessments[: wear - month].drop_nulls("score")
        flagged, judged = flagged + healthy.select(FLAGGED.sum()).item(), judged + len(healthy)
        days = [
            (alert.time.replace(tzinfo=None) - rows["time"][wear]).total_seconds() / 86400 for alert in raised(result)
        ]
        false_alerts += sum(day < 0 for day in days)
        delays.append(min((day for day in days if day >= 0), default=np.inf))
        alerts.append(sum(day >= 0 for day in days))
    return {
        "healthy rows flagged": flagged / judged,
        f"false alerts in {2 * machines} months": false_alerts,
        "days into the wear at the first alert": np.round(np.sort(delays), 1).tolist(),
        "alerts during the wear": alerts,
    }


def short_history(data, machines=8):
    """Simulated machines trained on a few days, then ten healthy ones."""
    figures = {}
    for days in (2, 5, 10):
        runs = (pl.DataFrame(simulate_turbine(days + 10, seed=400 + k)) for k in range(machines))
        results = [replay(rows[days * 1440 :], train(rows[: days * 1440], "industrial")) for rows in runs]
        figures[f"trained on {days} days: false alerts in {10 * machines} days"] = sum(len(raised(r)) for r in results)
    return figures


def speed(data):
    rows = pl.DataFrame(simulate_turbine(100))
    model = train(rows[: 30 * 1440], "industrial")
    records = as_table(rows, model.profile).records
    readings = model.history(records).readings

    def cost(work):
        work()
        start = time.process_time()
        work()
        return (time.process_time() - start) / len(records) * 1e6

    whole = cost(lambda: list(stream(Pipeline(model), records)))
    detector = cost(lambda: model.detector.judge(new_state(model.fields(), 1), readings))
    return {"pipeline, µs a record": whole, "the detector's share": detector / whole}


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in (steady, bearing, process, plant, later_plant, untaught, simulated, short_history, speed)
    }
    for name in sys.argv[1:] or parts:
        print(name)
        for label, figure in parts[name](Path(os.environ["GASPATH_DATA"])).items():
            print(f"  {label}: {figure:.4g}" if isinstance(figure, float) else f"  {label}: {figure}", flush=True)
