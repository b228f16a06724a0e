"""The alert message."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

Kind = Literal["fault", "anomaly", "deterioration", "limit", "data_quality"]


class Onset(BaseModel):
    """The record at which the episode is estimated to have begun."""

    cycle: int | None = None
    time: datetime | None = None


class Cause(BaseModel):
    fault: str = Field(description="A class that the model knows, or `unknown`.")
    probability: float


class Evidence(BaseModel):
    sensor: str
    shift: float = Field(description="The change in the corrected reading; for a limit, the distance past it.")
    unit: str
    of: Literal["level", "scatter"] = Field("level", description="The reading, or its standard deviation.")


class Alert(BaseModel):
    """One revision of one episode on one engine."""

    id: str = Field(description="The same in every revision. Made from the engine, what was found and its onset.")
    revision: int = Field(description="1 when raised, and one more with each change.")
    engine_id: str
    kind: Kind
    state: Literal["raised", "updated", "acknowledged", "cleared"]
    severity: Literal["warning", "critical"]
    cycle: int | None = Field(description="Of the record that caused this revision.")
    time: datetime | None = Field(description="Of the record that caused this revision.")
    onset: Onset
    causes: list[Cause] = Field(description="The likeliest first.")
    evidence: list[Evidence] = Field(description="The largest first, measured against each sensor's noise.")
    message: str = Field(description="A sentence that an engineer can act on.")
    acknowledged: bool = False
    comment: str | None = Field(None, description="From the acknowledgement.")
    model_id: str
