"""Adds confirmed cases to a trained monitor, so that what was `unknown` has a name next time."""

from collections.abc import Callable
from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gaspath.models.cases import Cases, LookAlike, find_cases, look_alikes
from gaspath.models.episodes import UNKNOWN
from gaspath.models.errors import InputError
from gaspath.models.monitor import Monitor
from gaspath.models.records import Records
from gaspath.models.stages import History, Status
from gaspath.models.state import new_state
from gaspath.models.transfer.comparison import Comparison, Contender, compare
from gaspath.models.transfer.examples import from_cases, from_signatures

if TYPE_CHECKING:
    from gaspath.models.transfer.learners import Learner

METHODS = ("signature", "cnn1d", "image")
MAX_CLASSES = 200
_FAINT_SHARE, _FAINT_ROWS = 0.1, 10


@dataclass
class Lesson:
    monitor: Monitor
    """The new model. The one that was given is unchanged."""
    added: dict[str, int]
    """New classes, and the cases of each."""
    refined: dict[str, int]
    """Classes that the model knew, and the further cases of each."""
    look_alikes: list[LookAlike]
    """Pairs of classes that the model cannot be relied on to tell apart."""
    faint: list[str]
    """Classes that passed for healthy: the old model flagged under a tenth of their labelled records."""
    comparison: Comparison | None = None
    """Transfer against learning without it, for the cnn1d and image methods and where there are cases enough."""
    notes: list[str] = field(default_factory=list)


def teach_monitor(
    monitor: Monitor,
    records: Records,
    *,
    method: str = "signature",
    source: Monitor | None = None,
    weights: str | Path | None = None,
    seed: int = 0,
    progress: Callable[[str, float], None] | None = None,
) -> Lesson:
    """`records` hold each engine's rows in order: histories with labelled faults, or faulty rows alone.

    Every method teaches the detector, which keeps its false-alarm rate. `cnn1d` and `image` also train a network,
    which names what the detector flags. `source` is another machine's model, and `weights` a ResNet's name on the
    Hugging Face hub or a folder.
    """
    check_method(monitor, method, source, weights)
    report = progress or (lambda step, share: None)
    records, notes = _with_known_spellings(monitor, records)
    learner = None
    if method != "signature":
        report("Preparing the network", 0.05)
        learner = _learner(monitor, method, source, weights, seed)

    report("Learning signatures", 0.3)
    taught = copy(monitor)
    detector: Any = deepcopy(monitor.detector)
    taught.detector, taught.namer = detector, None
    history = taught.history(records)
    notes += _check_usable(history)
    symptom = detector.symptoms(history)
    faint = _faint(taught, records, history)
    detector.teach(history)

    names = taught.classes
    label = np.array([*(names.index(name) if name in names else -1 for name in history.classes), -1])[history.fault]
    cases = find_cases(history, symptom, label, monitor.steps)
    counts = {names[k]: len(np.unique(cases.case[cases.label == k])) for k in np.unique(cases.label)}
    lesson = Lesson(
        taught,
        added={name: count for name, count in counts.items() if name not in monitor.classes},
        refined={name: count for name, count in counts.items() if name in monitor.classes},
        look_alikes=look_alikes(cases, detector.signatures_, names),
        faint=faint,
        notes=notes,
    )
    if learner is None:
        if monitor.namer is not None:
            notes.append("The model's network is dropped, as it has not seen these cases. Signatures name faults now.")
    elif len(names) < 2:
        notes.append("With one class a network has nothing to choose between, so the class is known by its signature.")
    else:
        _add_network(lesson, learner, f"{method} with transfer", cases, _signatures(monitor), seed, report)
    return lesson


def check_method(monitor: Monitor, method: str, source: Monitor | None, weights: str | Path | None) -> None:
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. Choose one of {', '.join(METHODS)}.")
    for role, model in (("model", monitor), ("source model", source)):
        if model is not None and not hasattr(model.detector, "teach"):
            raise InputError(
                f"The {role} was trained with --diagnoser {model.diagnoser}, which learns only from a whole training "
                "set and keeps no signatures. Train it again without --diagnoser."
            )
    if source is None and method == "cnn1d":
        raise InputError("The cnn1d method transfers from another machine. Give that machine's model as --source.")
    if source is not None and method == "signature":
        raise InputError("The signature method uses no --source. Leave it out, or add --method cnn1d or image.")
    if weights is not None and method != "image":
        raise InputError(f"The {method} method uses no --weights. Leave it out, or choose --method image.")
    if source is not None and len(source.classes) < 2:
        raise InputError(
            f"The source model knows {len(source.classes)} fault class(es), and a network needs two or more to learn "
            "from. Train or teach it on labelled faults first."
        )


def _with_known_spellings(monitor: Monitor, records: Records) -> tuple[Records, list[str]]:
    """Checks the labels. `HPT` joins `hpt`, since a twin class would only split its probability."""
    if records.values.shape[1] != len(channels := monitor.profile.channels):
        raise InputError(
            f"The records have {records.values.shape[1]} channels. Give the model's: {', '.join(channels)}."
        )
    if records.fault is None:
        raise InputError("The data has no `fault` column. Add one that names the fault on each faulty row.")
    used = np.unique(records.fault[records.fault >= 0])
    if not len(used):
        raise InputError(
            "Every row's `fault` is `none` or empty. Name the fault on each faulty row, from its onset on."
        )
    spellings, names, notes = {name.casefold(): name for name in monitor.classes}, list(records.faults), []
    for k in used:
        if names[k].casefold() == UNKNOWN:
            raise InputError(f"`{UNKNOWN}` is what the model says of a fault without a name. Name or drop those rows.")
        if (
            names[k] not in monitor.classes
            and (known := spellings.setdefault(names[k].casefold(), names[k])) != names[k]
        ):
            notes.append(f"Took the label {names[k]} to mean {known}.")
            names[k] = known
    if len(spellings) > MAX_CLASSES:
        raise InputError(
            f"That would make {len(spellings):,} classes, and the limit is {MAX_CLASSES}. "
            "`fault` should name the kind of fault, the same on every case of it."
        )
    return replace(records, faults=names), notes


def _check_usable(history: History) -> list[str]:
    faulty = history.fault >= 0
    usable = faulty & history.readings.usable
    why = "they are repeated, unsteady, outside the model's regimes or short of readings"
    if not usable.any():
        raise InputError(
            f"None of the {faulty.sum():,} faulty rows can be used: {why}. "
            "`gaspath replay --assessments` gives each row's status."
        )
    labelled, learnt = ({history.classes[k] for k in np.unique(history.fault[rows])} for rows in (faulty, usable))
    notes = [f"Learnt nothing of {name}: none of its rows can be used." for name in sorted(labelled - learnt)]
    if usable.sum() < 0.9 * faulty.sum() or notes:
        notes.append(f"Left out {(faulty & ~usable).sum():,} of {faulty.sum():,} faulty rows: {why}.")
    return notes


def _faint(untaught: Monitor, records: Records, history: History) -> list[str]:
    """Asked before the lesson, since a signature learnt from mere noise still finds that same noise."""
    slot, label, rows = history.readings.slot, history.fault, np.arange(len(records))
    status = untaught.process(new_state(untaught.fields(), history.engines), slot, records).status
    flagged = np.isin(status, (Status.ANOMALY, Status.FAULT))
    # Only a fault that follows healthy records can be seen to begin.
    first_healthy = np.full(history.engines, len(records))
    np.minimum.at(first_healthy, slot[label < 0], rows[label < 0])
    judged = (label >= 0) & (rows > first_healthy[slot]) & (flagged | (status == Status.NORMAL))
    seen, hits = (np.bincount(label[chosen], minlength=len(history.classes)) for chosen in (judged, judged & flagged))
    return sorted({history.classes[k] for k in np.flatnonzero((seen >= _FAINT_ROWS) & (hits < _FAINT_SHARE * seen))})


def _signatures(monitor: Monitor) -> np.ndarray:
    return monitor.detector.signatures_  # type: ignore[attr-defined]


def _learner(monitor: Monitor, method: str, source: Monitor | None, weights: str | Path | None, seed: int) -> "Learner":
    from gaspath.models.transfer.learners import cnn1d_learner, image_learner

    signatures = None if source is None else _signatures(source)
    if method == "cnn1d":
        return cnn1d_learner(signatures, _signatures(monitor).shape[1], seed)
    return image_learner(signatures, weights, seed)


def _add_network(
    lesson: Lesson,
    learner: "Learner",
    title: str,
    cases: Cases,
    known: np.ndarray,
    seed: int,
    report: Callable[[str, float], None],
) -> None:
    """`known` are the signatures from before the lesson, so held-out cases do not leak through them."""
    from gaspath.models.transfer.learners import cnn1d_learner

    rng, classes = np.random.default_rng(seed), len(lesson.monitor.classes)
    examples = from_cases(cases, rng).joined(from_signatures(known, rng))
    report("Training the network", 0.5)
    lesson.monitor.namer = learner(examples, classes)

    def contender(learn: "Learner") -> Contender:
        return lambda training, symptom: learn(training, classes).predict_proba(symptom).argmax(axis=1)

    report("Comparing with learning without transfer", 0.75)
    plain = cnn1d_learner(None, cases.symptom.shape[1], seed)
    networks = {title: contender(learner), "cnn1d without transfer": contender(plain)}
    lesson.comparison = compare(networks, examples, cases, classes)
    if lesson.comparison is None:
        lesson.notes.append(
            "Too few cases to tell whether transfer helped: that takes six, in classes with two or more."
        )
