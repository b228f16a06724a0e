"""Small simulated fleets, and ways to spoil them."""

from dataclasses import replace

import numpy as np

from gaspath.models.profile import load_profile
from gaspath.models.simulator.turbofan import as_records, simulate_fleet
from gaspath.models.stages import Status
from gaspath.streaming.pipeline import Pipeline

TURBOFAN = load_profile("turbofan")


def fleet(healthy=1, flights=80, seed=5, per_fault=0, **options):
    return as_records(simulate_fleet(healthy=healthy, per_fault=per_fault, flights=flights, seed=seed, **options))


def during(records, first, last=np.inf):
    return (records.stamp[:, 0] >= first) & (records.stamp[:, 0] <= last)


def scaled(records, channel, factor, first, last=np.inf, offset=0.0):
    values = records.values.copy()
    rows, column = during(records, first, last), TURBOFAN.channels.index(channel)
    values[rows, column] = values[rows, column] * factor + offset
    return replace(records, values=values)


def with_event(records, cycle, event, channel=None, comment=None):
    row = int(np.argmax(records.stamp[:, 0] == cycle))
    events, channels = records.event.copy(), records.event_channel.copy()
    events[row], channels[row] = event, TURBOFAN.channels.index(channel) if channel else -1
    return replace(records, event=events, event_channel=channels, comments={row: comment} if comment else {})


def run(model, records, profile=None):
    return Pipeline(model, profile).process(records)


def story(alerts):
    """What was raised and cleared, in order."""
    return [(a.state, a.causes[0].fault if a.causes else a.kind) for a in alerts if a.state != "updated"]


def statuses(result):
    return [Status(status).name.lower() for status in result.status]


def with_late_event(records, event, dated, arrives):
    """The event stands alone, has the stamp of row `dated`, and comes before row `arrives`."""
    records = records.take(np.r_[:arrives, dated, arrives : len(records)])
    records.values[arrives], records.event[arrives] = np.nan, event
    return records
