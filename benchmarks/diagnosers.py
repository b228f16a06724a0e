"""Compares the diagnosers, and prints the tables of docs/evaluation.md.

    python -m benchmarks.diagnosers [--study table|noise|classes] [--diagnoser NAME]

Both options may be repeated. The `table` study needs the turbofan fleet in GASPATH_DATA; the others simulate theirs.
"""

import argparse
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from gaspath.models.classifiers import MLP, Classifier, InverseSquare
from gaspath.models.profile import load_profile
from gaspath.models.records import Records
from gaspath.models.scoring import Scores
from gaspath.models.simulator import turbofan_engine as engine
from gaspath.models.simulator.turbofan import SENSOR_NOISE, as_records, simulate_fleet
from gaspath.models.smoothed import DIAGNOSERS, SmoothedDiagnoser
from gaspath.models.training import DEFAULT_DIAGNOSER, fit_monitor
from gaspath.streaming.evaluation import evaluate
from gaspath.streaming.files import read

PROFILE = load_profile("turbofan")
KERNEL_ROWS = 15_000
"""SVM and PNN cost more for every training row, so they get a random sample of this many."""
PATTERNS, REPEATS = 1000, 5


class KernelSum(Classifier):
    """Outputs are weighted sums of Gaussians about training rows."""

    def __init__(self, gamma: float) -> None:
        self.gamma = gamma

    def _learn(self, X: np.ndarray, labels: np.ndarray) -> None:
        rows = np.random.default_rng(0).permutation(len(X))[:KERNEL_ROWS]
        weights = self._weights(X[rows], labels[rows, None] == np.arange(len(self.classes_)))
        used = weights.any(axis=1)
        self.centres_, self.weights_ = X[rows][used], weights[used]

    def _weights(self, X: np.ndarray, members: np.ndarray) -> np.ndarray:
        return members.astype(float)

    def _sums(self, X: np.ndarray) -> np.ndarray:
        sums = np.empty((len(X), len(self.classes_)))
        for start in range(0, len(X), 200):
            sums[start : start + 200] = rbf_kernel(X[start : start + 200], self.centres_, self.gamma) @ self.weights_
        return sums


class PNN(KernelSum):
    def _outputs(self, X: np.ndarray) -> np.ndarray:
        return np.log(self._sums(X) + 1e-300)


class SVM(KernelSum):
    """One against the rest, since pairwise votes give no margin to set a threshold on."""

    def _weights(self, X: np.ndarray, members: np.ndarray) -> np.ndarray:
        weights, self.intercepts_ = np.zeros(members.shape), np.zeros(members.shape[1])
        for c, member in enumerate(members.T):
            machine = SVC(C=3, gamma=self.gamma).fit(X, member)
            weights[machine.support_, c], self.intercepts_[c] = machine.dual_coef_[0], machine.intercept_[0]
        return weights

    def _outputs(self, X: np.ndarray) -> np.ndarray:
        return self._sums(X) + self.intercepts_


def measure(train: Records, test: Records, diagnoser: str, rate: float) -> tuple[Scores, float]:
    """The scores, and the CPU seconds that training took."""
    start = time.process_time()
    monitor = fit_monitor(train, PROFILE, diagnoser=diagnoser, false_alarm_rate=rate)
    seconds = time.process_time() - start
    scores = evaluate(test, monitor).scores
    assert scores
    return scores, seconds


def figures(scores: Scores) -> list[str]:
    m, reach = scores.overall, 50 * (np.array(scores.high) - scores.low)
    shares = [f"{100 * m.tpr:.1f} ± {reach[0]:.1f}", f"{100 * m.ccr:.1f} ± {reach[2]:.1f}"]
    return [f"{m.fpr:.3%}", *shares, f"{m.detection_latency:.2f}", f"{m.kappa:.3f}"]


def all_diagnosers(names: list[str]) -> Iterator[list[str]]:
    train, test = (read(Path(os.environ["GASPATH_DATA"], f"turbofan/{n}.csv.gz"), PROFILE) for n in ("train", "test"))
    yield ["Rate asked", "Diagnoser", "FPR", "TPR", "CCR", "Latency", "Kappa", "Training, CPU s"]
    for rate in 1e-3, 1e-4:
        for name in names:
            scores, seconds = measure(train.records, test.records, name, rate)
            yield [f"{rate:.2%}", f"`{name}`", *figures(scores), f"{seconds:.0f}"]


def other_noise(names: list[str]) -> Iterator[list[str]]:
    yield ["Noise", "Diagnoser", "FPR", "TPR", "CCR", "Latency", "Kappa"]
    for noise in 0.5, 1, 2:
        train = as_records(simulate_fleet(healthy=1200, per_fault=100, noise=noise, seed=1))
        test = as_records(simulate_fleet(healthy=1500, per_fault=80, noise=noise, seed=2))
        for name in names:
            yield [f"× {noise}", f"`{name}`", *figures(measure(train, test, name, 1e-3)[0])]


def patterns(regime: int, parameters_per_class: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """One snapshot's deviations over their noise. A class moves its health parameters by 0 to 5%, each by itself."""
    moved = engine.HEALTH[:-1]
    worse = np.array([1 if name in ("hpt_flow", "lpt_flow") else -1 for name in moved])
    labels = np.repeat(np.arange(len(moved) // parameters_per_class), PATTERNS)
    chosen = np.arange(len(moved)) // parameters_per_class == labels[:, None]
    deviations = chosen * worse * rng.uniform(0, 5, chosen.shape) @ engine.INFLUENCE[regime, :-1]
    return deviations / SENSOR_NOISE[: len(engine.SENSORS)] + rng.standard_normal(deviations.shape), labels


def kinds_of_class() -> Iterator[list[str]]:
    """The mean probability of a true diagnosis. Every classification learns from the same number of patterns."""
    yield ["Classes", "Classifier", "One per regime", "One for both regimes"]
    for title, parameters in ("10 single", 1), ("5 multiple", 2):
        for name, classifier in ("`inverse-square`", InverseSquare()), ("`mlp`", MLP(hidden=12)):
            results = []
            for rng in np.random.default_rng(0).spawn(REPEATS):
                train, test = ([patterns(regime, parameters, rng) for regime in (0, 1)] for _ in range(2))
                shared = clone(classifier).fit(*(np.concatenate(both)[::2] for both in zip(*train, strict=True)))
                apart = [clone(classifier).fit(*own).score(*unseen) for own, unseen in zip(train, test, strict=True)]
                results.append([np.mean(apart), np.mean([shared.score(*unseen) for unseen in test])])
            yield [title, name, *(f"{r.mean():.1f} ± {r.std(ddof=1):.1f}" for r in 100 * np.transpose(results))]


def show(rows: Iterable[list[str]]) -> None:
    for i, row in enumerate(rows):
        print("|", " | ".join(row), "|" if i else "|\n" + "|---" * len(row) + "|", flush=True)
    print()


def main() -> None:
    DIAGNOSERS["svm"] = lambda rate, seed: SmoothedDiagnoser(SVM(gamma=0.03), rate)
    DIAGNOSERS["pnn"] = lambda rate, seed: SmoothedDiagnoser(PNN(gamma=1.0), rate)
    names, studies = [DEFAULT_DIAGNOSER, *DIAGNOSERS], ["table", "noise", "classes"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--study", action="append", choices=studies)
    parser.add_argument("--diagnoser", action="append", choices=names, help="Run only its rows.")
    options = parser.parse_args()
    studies = options.study or (studies[:2] if options.diagnoser else studies)
    if "table" in studies and not os.environ.get("GASPATH_DATA"):
        print("Skipping the table: GASPATH_DATA is not set. docs/data.md says where each set is published.\n")
    elif "table" in studies:
        show(all_diagnosers(options.diagnoser or names))
    if "noise" in studies:
        show(other_noise(options.diagnoser or [DEFAULT_DIAGNOSER, "relm-src"]))
    if "classes" in studies:
        show(kinds_of_class())


if __name__ == "__main__":
    main()
