"""Turns findings and acknowledgements into the revisions of alerts: one alert per episode."""

import hashlib
import json
from datetime import UTC, datetime, timedelta

import numpy as np

from gaspath.models.episodes import UNKNOWN
from gaspath.models.profile import Profile
from gaspath.models.records import ABSENT, Event, Records
from gaspath.models.stages import Finding, Level
from gaspath.models.state import Field
from gaspath.streaming.alerts import Alert, Cause, Evidence, Onset
from gaspath.streaming.fleet import Fleet

FIELDS = {"alerts.recent_ids": Field(np.uint32, (4,))}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class AlertBook:
    """`gain` turns a shift in the profile's units into the model's."""

    def __init__(self, fleet: Fleet, profile: Profile, gain: np.ndarray) -> None:
        self.fleet, self.gain = fleet, gain.tolist()
        self.channels = [(name, profile.units.get(name, "")) for name in profile.channels]

    def enter(
        self, findings: list[Finding], records: Records, slot: np.ndarray, event: np.ndarray
    ) -> tuple[list[Alert], list[int]]:
        """The alerts in the order of their rows, and those rows. A row's event comes before its readings."""
        acknowledgements = np.flatnonzero(event == Event.ACKNOWLEDGE).tolist()
        entries = [(row, None) for row in acknowledgements] + [(finding.row, finding) for finding in findings]
        alerts, rows = [], []
        for row, finding in sorted(entries, key=lambda entry: entry[0]):
            book = self.fleet.alerts.setdefault(s := int(slot[row]), {})
            now = _moment(*records.stamp[row].tolist())
            if finding is None:
                changed = self._acknowledge(book, now, records.comments.get(row))
            elif finding.level == Level.CLEAR:
                changed = self._clear(book, now, finding, Event(event[row]))
            else:
                changed = [self._raise_or_update(book, now, finding, s)]
            alerts += changed
            rows += [row] * len(changed)
            if not book:
                del self.fleet.alerts[s]
        return alerts, rows

    def _revise(self, alert: Alert, now: Onset, **changes: object) -> Alert:
        revision = {"revision": alert.revision + 1, "cycle": now.cycle, "time": now.time}
        return alert.model_copy(update={**revision, "model_id": self.fleet.model_id, **changes})

    def _acknowledge(self, book: dict[str, Alert], now: Onset, comment: str | None) -> list[Alert]:
        topics = [
            topic for topic, alert in book.items() if not alert.acknowledged or comment not in (None, alert.comment)
        ]
        for topic in topics:
            book[topic] = self._revise(book[topic], now, state="acknowledged", acknowledged=True, comment=comment)
        return [book[topic] for topic in topics]

    def _clear(self, book: dict[str, Alert], now: Onset, finding: Finding, event: Event) -> list[Alert]:
        if (alert := book.pop(finding.topic, None)) is None:
            return []
        name = f"{alert.causes[0].fault} fault" if alert.kind == "fault" else alert.kind
        maintenance = event not in (Event.NONE, Event.WASH, Event.ACKNOWLEDGE)
        work = event.name.lower().replace("_", " ")
        end = f"was ended by the {work}" if maintenance else "no longer shows in the readings"
        message = finding.detail or f"The {name}{_since(alert.onset)} {end}."
        return [self._revise(alert, now, state="cleared", message=message)]

    def _raise_or_update(self, book: dict[str, Alert], now: Onset, finding: Finding, slot: int) -> Alert:
        earlier = book.get(finding.topic)
        onset = _moment(*finding.onset) if earlier is None or finding.causes else earlier.onset
        # Limits are checked on the readings as they came; all else is in the model's units.
        gain = [1.0] * len(self.gain) if finding.kind == "limit" else self.gain
        evidence = [
            Evidence(
                sensor=self.channels[c][0],
                shift=float(f"{shift / gain[c]:.4g}"),
                unit=self.channels[c][1],
                of="scatter" if c in finding.scattered else "level",
            )
            for c, shift in finding.evidence
        ]
        causes = [Cause(fault=name, probability=round(probability, 3)) for name, probability in finding.causes]
        severity = "critical" if finding.level == Level.CRITICAL else "warning"
        # Whoever acknowledged a warning has not seen it turn critical.
        kept = earlier if earlier and earlier.acknowledged and severity == earlier.severity else None
        book[finding.topic] = Alert(
            id=earlier.id if earlier else self._new_id(slot, finding, now),
            revision=earlier.revision + 1 if earlier else 1,
            engine_id=str(self.fleet.ids[slot]),
            kind=finding.kind,  # type: ignore[arg-type]
            state="updated" if earlier else "raised",
            severity=severity,  # type: ignore[arg-type]
            cycle=now.cycle,
            time=now.time,
            onset=onset,
            causes=causes,
            evidence=evidence,
            message=finding.detail or _sentence(finding.kind, onset, causes, evidence),
            acknowledged=kept is not None,
            comment=kept.comment if kept else None,
            model_id=self.fleet.model_id,
        )
        return book[finding.topic]

    def _new_id(self, slot: int, finding: Finding, now: Onset) -> str:
        """An episode that is traced to the same onset as a recent one is told apart by when it was raised."""
        what = "shift" if finding.topic.startswith("lane/") else finding.topic
        parts = [self.fleet.ids[slot], what, [int(part) for part in finding.onset]]
        recent = self.fleet.state["alerts.recent_ids"][slot]
        while int((digest := hashlib.sha256(json.dumps(parts).encode()).hexdigest())[:8], 16) in recent:
            parts.append(now.model_dump_json())
        recent[:] = [int(digest[:8], 16), *recent[:-1]]
        return digest[:20]


def _moment(cycle: int, time: int) -> Onset:
    return Onset(
        cycle=None if cycle == ABSENT else cycle, time=None if time == ABSENT else _EPOCH + timedelta(microseconds=time)
    )


def _since(onset: Onset) -> str:
    if onset.cycle is not None:
        return f" since cycle {onset.cycle}"
    return f" since {onset.time:%Y-%m-%d %H:%M} UTC" if onset.time else ""


def _sentence(kind: str, onset: Onset, causes: list[Cause], evidence: list[Evidence]) -> str:
    shifts = ", ".join(
        f"{'scatter of ' * (e.of == 'scatter')}{e.sensor} {float(f'{e.shift:.3g}'):+g} {e.unit}".rstrip()
        for e in evidence[:3]
    )
    if kind == "deterioration":
        return f"Wearing faster than the fleet{_since(onset)}: {shifts}. Plan an inspection."
    if causes[0].fault == UNKNOWN:
        return f"Unexplained change{_since(onset)}: {shifts}. Check these sensors, then the parts that they watch."
    first, *others = (cause for cause in causes if cause.fault != UNKNOWN)
    then = f", then {others[0].fault} ({others[0].probability:.0%})" if others and others[0].probability >= 0.05 else ""
    return f"Shift{_since(onset)}: {shifts}. Inspect for {first.fault} ({min(first.probability, 0.99):.0%}){then}."
