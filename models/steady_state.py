"""Tells steady running from transients and stops, by the load alone.

The paper fits a variational Bayesian Gaussian mixture (VBGMM) to each window's loads, and calls the window steady
when one component is left. Here one VBGMM is fitted in training, to how the load moves within a window: its
narrowest components are steady running. Movement says nothing of level, so they hold at loads never seen before.
"""

import warnings

import numpy as np

from gaspath.models.compiled import kernel
from gaspath.models.errors import InputError
from gaspath.models.estimator import Estimator
from gaspath.models.gaps import gap_before, usual_step
from gaspath.models.records import ABSENT
from gaspath.models.stages import Status
from gaspath.models.state import Field, State, new_state

WINDOWS = (60, 30, 16, 8, 4)
"""Rows. The default is the longest that spans at most an hour and finds the machine steady half of the time."""
HOUR = 3.6e9
OFF_SHARE = 0.03
"""Of the top load. Below it the machine is off."""
LEAST_MOVE, MOST_MOVE = 0.0025, 0.05
"""Of the top load. A window's halves that differ by less always count as steady, and by more never."""
SIGMAS = 4.0
MIXTURE_ROWS = 4000
_NORMAL, _TRANSIENT, _OFF = int(Status.NORMAL), int(Status.TRANSIENT), int(Status.OFF)


class SteadyState(Estimator):
    def __init__(self, window: int | None = None) -> None:
        self.window = window

    def fit(self, slot: np.ndarray, stamp: np.ndarray, load: np.ndarray) -> "SteadyState":
        """Rows are in order for each machine, and `slot` numbers the machines from 0."""
        sizes = np.abs(load[np.isfinite(load)])
        top = float(np.quantile(sizes, 0.999, method="lower")) if len(sizes) else 0.0
        if top == 0:
            raise InputError("The load is zero or missing throughout. Train on a period in which the machine ran.")
        self.off_below_ = OFF_SHARE * top
        self.step_ = usual_step(slot, stamp)
        windows = [w for w in WINDOWS if not w * self.step_[1] > HOUR] or [WINDOWS[-1]]
        for window in windows if self.window is None else [max(self.window, 2)]:
            self.window_ = window
            # Short spans see a ramp at once; long ones see a slow ramp through the noise, and wait while it settles.
            self.spans_ = np.unique(np.clip([1, 2, window // 15 * 2, window // 2], 1, window // 2))
            self.limits_ = np.zeros(len(self.spans_))
            state = new_state(self.fields(), slot.max() + 1)
            moves = np.full((len(load), len(self.spans_)), np.nan)
            self._run(state, slot, stamp, load, np.ones(len(load), bool), moves)
            moves = moves[np.isfinite(moves).all(axis=1)]
            if len(moves) < 10:
                continue
            limits = SIGMAS * _steady_spread(moves / top) * top
            self.limits_ = limits * min(1.0, MOST_MOVE * top / limits[-1])
            if (np.abs(moves) <= self.limits_).all(axis=1).sum() >= 0.5 * (sizes >= self.off_below_).sum():
                break
        if not self.limits_.any():
            raise InputError(
                f"The machine never ran for {self.window_ + 10} rows without a stop or a gap, so steady running cannot "
                "be learnt. Train on a longer period, or take `load` out of the profile."
            )
        return self

    def fields(self) -> dict[str, Field]:
        return {
            # Room for any default window, so that a retrained model can take the state over.
            "steady.loads": Field(np.float64, (max(self.window_, WINDOWS[0]),), np.nan),
            "steady.last": Field(np.int64, (4,), ABSENT),
        }

    def sift(self, state: State, slot: np.ndarray, stamp: np.ndarray, load: np.ndarray, live: np.ndarray) -> np.ndarray:
        """(n,) int8: NORMAL, TRANSIENT or OFF. Rows that are not `live`, or lack a load, are TRANSIENT.

        So is a window's worth of rows after a start or a gap: nothing shows that the machine had settled.
        """
        return self._run(state, slot, stamp, load, live, np.empty((0, len(self.spans_))))

    def _run(
        self, state: State, slot: np.ndarray, stamp: np.ndarray, load: np.ndarray, live: np.ndarray, moves: np.ndarray
    ) -> np.ndarray:
        status = np.full(len(load), _TRANSIENT, np.int8)
        rows = np.ascontiguousarray(slot, np.int64), stamp, np.ascontiguousarray(load, np.float64), live
        rule = self.window_, self.off_below_, self.step_, self.spans_, self.limits_
        _sift(state["steady.loads"], state["steady.last"], rows, rule, status, moves)
        return status


def _steady_spread(moves: np.ndarray) -> np.ndarray:
    """(spans,): the root mean square of `moves`, (n, spans) in shares of the top load, in steady running."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import BayesianGaussianMixture

    least = LEAST_MOVE / SIGMAS
    sample = moves[:: -(-len(moves) // MIXTURE_ROWS)] / least
    mixture = BayesianGaussianMixture(
        n_components=5,
        covariance_type="diag",
        weight_concentration_prior=1e-3,
        covariance_prior=np.ones(moves.shape[1]),
        mean_prior=np.zeros(moves.shape[1]),
        init_params="random_from_data",
        reg_covar=0.25,
        max_iter=200,
        tol=0.01,
        random_state=0,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        mixture.fit(sample)
    squares = mixture.means_**2 + mixture.covariances_
    narrowest = squares[mixture.weights_ > 0.1, -1].min()
    # Steady running is often several components, since noise grows with load. One off centre is a slow ramp.
    centred = mixture.means_[:, -1] ** 2 <= mixture.covariances_[:, -1]
    steady = squares[:, -1] <= np.where(centred, 9, 1) * max(narrowest, 1.0)
    return least * np.sqrt(np.maximum(np.average(squares[steady], axis=0, weights=mixture.weights_[steady]), 1.0))


@kernel
def _sift(loads: np.ndarray, last: np.ndarray, rows: tuple, rule: tuple, status: np.ndarray, moves: np.ndarray) -> None:
    """A move is the mean of the newest `span` loads less the mean of the window's others."""
    slot, stamp, load, live = rows
    window, off_below, step, spans, limits = rule
    for i in range(len(slot)):
        if not live[i] or not np.isfinite(load[i]):
            continue
        recent = loads[slot[i]]
        off = abs(load[i]) < off_below
        if gap_before(last[slot[i]], stamp[i], step, max(3.0, window / 4)) > 0 or off:
            for age in range(len(recent)):
                recent[age] = np.nan
        if off:
            status[i] = _OFF
            continue
        total = load[i]
        for age in range(window - 1, 0, -1):
            recent[age] = recent[age - 1]
            total += recent[age]
        recent[0] = load[i]
        steady, newest, age = True, 0.0, 0
        for k in range(len(spans)):
            while age < spans[k]:
                newest += recent[age]
                age += 1
            move = newest / age - (total - newest) / (window - age)
            steady &= abs(move) <= limits[k]
            if len(moves):
                moves[i, k] = move
        if steady:
            status[i] = _NORMAL
