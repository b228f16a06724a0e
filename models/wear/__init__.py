"""Slow wear: how fast it goes, what margin is left, and how long an engine will last."""

from gaspath.models.wear.recovery import Recoveries, recoveries
from gaspath.models.wear.scores import lead_scores, life_scores, true_remaining, warning_leads
from gaspath.models.wear.stage import Wear

__all__ = ["Recoveries", "Wear", "lead_scores", "life_scores", "recoveries", "true_remaining", "warning_leads"]
