"""Each engine's alerts, with their revisions folded into one entry."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from gaspath.models.stages import Level
from gaspath.streaming.alerts import Alert
from gaspath.streaming.pipeline import Result
from gaspath.streaming.report.census import clipped

CLEARED_IN_ALL = 25_000
CLEARED_PER_ENGINE = (2, 200)
"""The fewest and the most cleared alerts that an engine keeps. Open ones are always kept."""
Stamp = tuple[float, float]


@dataclass(slots=True)
class Episode:
    raised: Stamp
    onset: Stamp = (np.nan, np.nan)
    cleared: Stamp | None = None
    kind: str = ""
    severity: str = ""
    message: str = ""
    """As last worded while the alert was open."""
    causes: tuple[tuple[str, float], ...] = ()
    sensors: tuple[str, ...] = ()
    acknowledged: bool = False
    comment: str = ""
    symptom: np.ndarray | None = None

    @property
    def urgency(self) -> tuple[bool, bool, bool, bool]:
        """Sorts what an engineer should read first to the front."""
        return self.cleared is not None, self.severity != "critical", self.kind == "data_quality", self.acknowledged

    def describe(self, axis: int) -> dict[str, Any]:
        texts = {name: getattr(self, name) for name in ("kind", "severity", "message", "causes", "sensors", "comment")}
        places = {
            "onset": self.onset[axis],
            "raised": self.raised[axis],
            "cleared": self.cleared and self.cleared[axis],
        }
        return {**texts, **places, "open": self.cleared is None, "acknowledged": self.acknowledged}


class Logbook:
    def __init__(self) -> None:
        self._episodes: dict[int, dict[str, Episode]] = {}
        self.omitted: Counter[int] = Counter()

    def add(self, result: Result, stamp: np.ndarray, engines: int) -> None:
        kept = int(np.clip(CLEARED_IN_ALL // max(engines, 1), *CLEARED_PER_ENGINE))
        for alert, row in zip(result.alerts, result.alert_rows, strict=True):
            slot, now = int(result.slot[row]), tuple(stamp[row].tolist())
            episodes = self._episodes.setdefault(slot, {})
            episode = episodes.setdefault(alert.id, Episode(now))
            if alert.state != "cleared" or not episode.kind:
                _revise(episode, alert)
            if alert.state == "cleared":
                episode.cleared = now
                for oldest in [key for key, entry in episodes.items() if entry.cleared][:-kept]:
                    del episodes[oldest]
                    self.omitted[slot] += 1
            elif alert.kind == "fault" and result.monitor.namer is not None:
                suspects = result.verdicts.suspects
                for entry in np.flatnonzero((suspects.row == row) & (suspects.level > Level.CLEAR)):
                    if result.monitor.classes[suspects.causes[entry, :-1].argmax()] == alert.causes[0].fault:
                        episode.symptom = suspects.symptom[entry].copy()

    def of(self, slot: int) -> list[Episode]:
        """The most urgent first, and then the latest."""
        episodes = list(self._episodes.get(slot, {}).values())[::-1]
        return sorted(episodes, key=lambda episode: (True,) if episode.cleared else episode.urgency)

    def weights(self, slots: int) -> np.ndarray:
        """Each engine's claim on the points that the report can hold."""
        weight = np.ones(slots)
        for slot, episodes in self._episodes.items():
            weight[slot] = max(2 if e.cleared else 8 if e.severity == "critical" else 4 for e in episodes.values())
        return weight


def _revise(episode: Episode, alert: Alert) -> None:
    cycle, time = alert.onset.cycle, alert.onset.time
    episode.onset = np.nan if cycle is None else cycle, np.nan if time is None else 1000 * time.timestamp()
    episode.kind, episode.severity, episode.message = alert.kind, alert.severity, alert.message
    episode.causes = tuple((cause.fault, cause.probability) for cause in alert.causes)
    episode.sensors = tuple(evidence.sensor for evidence in alert.evidence)
    episode.acknowledged, episode.comment = alert.acknowledged, clipped(alert.comment or "")
