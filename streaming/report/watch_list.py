"""Ranks the engines, and says why each stands where it does."""

import math
from typing import Any

import numpy as np

from gaspath.models.stages import Status
from gaspath.streaming.pipeline import Standings
from gaspath.streaming.report.logbook import Episode
from gaspath.streaming.report.scales import Scales

_STATES = ["critical", "warning", "flagged", "not judged"]
"""From the top of the list down. All other engines follow."""
_LAST_RECORD = {
    Status.WARMING: "Its own level is still being learnt.",
    Status.TRANSIENT: "Outside steady running at its last record.",
    Status.OFF: "Stopped at its last record.",
    Status.INVALID: "Its last record could not be used.",
}


class Entry:
    """One engine's place on the list. `pace` turns the cycles to a limit into the unit that is shown."""

    def __init__(self, standings: Standings, i: int, episodes: list[Episode], scales: Scales, pace: float) -> None:
        self.slot, self.id, self.score = int(standings.slot[i]), standings.ids[i], float(standings.score[i])
        self.episodes = episodes
        self.open = [episode for episode in episodes if episode.cleared is None]
        self.state, self.why = self._judge(Status(standings.status[i]))
        outlook = {name: float(values[i]) for name, values in standings.outlook.items()}
        self.wear_rate = _plain(outlook.get("wear_rate", math.nan))
        life = _interval(outlook, "remaining_cycles")
        self.life = None if life[0] is None else life
        self.margins: list[dict[str, Any]] = [
            {
                "sensor": name,
                "value": _plain(outlook[f"margin/{name}"] * scales.gain[c]),
                "unit": scales.unit(name),
                "cycles": _interval(outlook, "margin_cycles", f"/{name}", pace),
            }
            for c, name in enumerate(scales.profile.sensors)
            if math.isfinite(outlook.get(f"margin/{name}", math.nan))
        ]
        self.margins.sort(key=lambda margin: _soonest(margin["cycles"]))

    def _judge(self, status: Status) -> tuple[str, str]:
        if self.open:
            first, more = self.open[0], len(self.open) - 1
            why = "Acknowledged. " * first.acknowledged + first.message
            return first.severity, f"({more + 1} alerts) {why}" if more else why
        if status in (Status.ANOMALY, Status.FAULT):
            return "flagged", "Its last record was flagged, which is not yet enough for an alert."
        if math.isnan(self.score) or status in (Status.INVALID, Status.WARMING):
            return "not judged", _LAST_RECORD.get(status, "No record was judged.")
        if self.episodes:
            return "cleared", f"No open alert. The last to clear: {self.episodes[0].message}"
        return "normal", _LAST_RECORD.get(status, "No alerts.")

    @property
    def place(self) -> tuple[Any, ...]:
        tier = _STATES.index(self.state) if self.state in _STATES else len(_STATES)
        score = 0.0 if math.isnan(self.score) else self.score
        if self.open:
            return tier, self.open[0].urgency, _soonest(self.life), -score, self.id
        left = min(_soonest(self.life), _soonest(self.margins[0]["cycles"] if self.margins else None))
        return tier, left, not self.episodes, -score, self.id

    def row(self, axis: int) -> dict[str, Any]:
        since = _plain(self.open[0].onset[axis], 15) if self.open else None
        margin = self.margins[0] if self.margins else None
        numbers = {"since": since, "score": _plain(self.score), "margin": margin, "life": self.life}
        return {"id": self.id, "state": self.state, "why": self.why, **numbers}


def _plain(value: float, digits: int = 4) -> float | None:
    """As JSON can hold it."""
    return float(f"{value:.{digits}g}") if np.isfinite(value) else None


def _interval(outlook: dict[str, float], name: str, ending: str = "", pace: float = 1) -> list[float | None]:
    return [_plain(pace * outlook.get(f"{name}{part}{ending}", math.nan)) for part in ("", "_low", "_high")]


def _soonest(interval: list[float | None] | None) -> float:
    return math.inf if interval is None or interval[0] is None else interval[0]
