"""Lets a retrained model take over the engine state that an earlier one left."""

from typing import Any

import numpy as np

from gaspath.models.errors import InputError
from gaspath.models.monitor import Monitor
from gaspath.models.state import Field, Meaning, State


def describe(monitor: Monitor) -> dict[str, Any]:
    """What a later model must know of this one to read its state, as JSON values."""
    return {**_kind(monitor), "classes": monitor.classes, "reference": monitor.baseline.reference_.tolist()}


def take_over(monitor: Monitor, fields: dict[str, Field], old: State, description: dict[str, Any]) -> State:
    """The fields of `old` that still mean something, in this monitor's terms. The others are to start afresh.

    The earlier model's reference is itself a healthy record. Correcting it with the new baseline shows how far
    every stored reading has to move, so each engine keeps its level and an open fault keeps its size.
    """
    for what, new in _kind(monitor).items():
        if description[what] != new:
            raise InputError(
                f"The stored engine state was made with other {what} ({description[what]}) than this model has "
                f"({new}). Run a model trained with the same profile and diagnoser, or use another topic prefix."
            )
    reference, sensors = np.array(description["reference"]), len(monitor.profile.sensors)
    regime = np.arange(len(reference)) if len(reference) > 1 else np.full(1, -1)
    monitor.regime_filter.locate(reference, regime)
    move = monitor.baseline.transform(reference[:, sensors:], reference[:, :sensors], regime) - reference
    causes = [monitor.classes.index(name) if name in monitor.classes else -1 for name in description["classes"]]

    taken = {}
    for name, field in fields.items():
        if name not in old or field.meaning is Meaning.DERIVED:
            continue
        if old[name].shape[1:] != field.shape:
            raise InputError(
                f"The stored engine state does not fit this model ({name} has shape {old[name].shape[1:]}, not "
                f"{field.shape}). Train with the same profile as before, or use another topic prefix."
            )
        if field.meaning is Meaning.READING:
            taken[name] = old[name] + move[:, : field.shape[-1]].astype(field.dtype)
        else:
            taken[name] = np.array([*causes, -1])[old[name]] if field.meaning is Meaning.CAUSE else old[name]
    return taken


def _kind(monitor: Monitor) -> dict[str, Any]:
    profile = monitor.profile
    return {
        "sensors": profile.sensors,
        "conditions": profile.channels[len(profile.sensors) :],
        "units": [profile.units.get(name, "") for name in profile.channels],
        "load": profile.load,
        "regimes": monitor.blocks,
        "detector": type(monitor.detector).__name__,
    }
