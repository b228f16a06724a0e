"""The user's units, and how finely the report keeps each sensor."""

import numpy as np

from gaspath.streaming.pipeline import Pipeline
from gaspath.streaming.report.packing import step_below

_STEPS_PER_SD = 8


class Scales:
    """A reading in the model's unit, times `gain` plus `offset`, is in the unit of the pipeline's profile."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.profile, self.blocks = pipeline.profile, pipeline.monitor.blocks
        self.sensors = len(self.profile.sensors)
        self.gain, self.offset = map(np.array, pipeline.monitor.profile.conversion(self.profile))
        self.noise = (pipeline.monitor.detector.noise_ * self.gain)[:, : self.sensors]
        """(blocks, sensors): the standard deviation of a healthy reading."""
        self.steps = step_below(self.noise / _STEPS_PER_SD)

    def unit(self, channel: str) -> str:
        return self.profile.units.get(channel, "")

    def convert(self, readings: np.ndarray) -> np.ndarray:
        """(n, channels) in the model's units -> (n, sensors) in the user's."""
        return readings[:, : self.sensors] * self.gain[: self.sensors] + self.offset[: self.sensors]
