"""Teaching a model confirmed cases from files, data frames or `Records`."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from gaspath.models.monitor import Monitor
from gaspath.models.profile import Profile
from gaspath.models.records import Records
from gaspath.models.teaching import Lesson, check_method, teach_monitor
from gaspath.streaming.api import as_monitor, as_profile, as_table
from gaspath.streaming.files import Source

_log = logging.getLogger(__name__)


def teach(
    data: Source | Records,
    model: Monitor | str | Path,
    profile: Profile | str | Path | None = None,
    *,
    method: str = "signature",
    source: Monitor | str | Path | None = None,
    weights: str | Path | None = None,
    seed: int = 0,
    progress: Callable[[str, float], None] | None = None,
    tell: Callable[[str], object] = _log.warning,
) -> Lesson:
    """The new model is the lesson's `monitor`. The options are those of `gaspath.models.teaching.teach_monitor`.

    `profile` may give other columns and units than the model's. `tell` hears what reading assumed or rejected.
    """
    monitor, other = as_monitor(model), None if source is None else as_monitor(source)
    check_method(monitor, method, other, weights)
    table = as_table(data, monitor.profile if profile is None else as_profile(profile).over(monitor.profile))
    table.tell(tell)
    records = table.records
    gain, offset = map(np.array, table.profile.conversion(monitor.profile))
    if (gain != 1).any() or offset.any():
        records = replace(records, values=records.values * gain + offset)
    return teach_monitor(monitor, records, method=method, source=other, weights=weights, seed=seed, progress=progress)
