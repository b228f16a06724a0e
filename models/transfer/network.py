"""What the networks share: PyTorch itself, weights kept as plain arrays, and the training loop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from gaspath.models.errors import InputError

MISSING = (
    "The cnn1d and image methods, and models taught with them, need gaspath's `transfer` extra ({}). "
    'Run `pip install ".[transfer]"` in the gaspath folder, or teach with --method signature.'
)

try:
    import torch
    from torch.nn import functional
except ImportError as error:
    raise InputError(MISSING.format(error)) from error

Weights = dict[str, np.ndarray]
Tensors = dict[str, torch.Tensor]


def layer(name: str, shape: tuple[int, ...], rng: np.random.Generator) -> Weights:
    """A dense or convolutional layer with He's initial weights. `shape` is (outputs, inputs, *kernel)."""
    weight = rng.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape)
    return {f"{name}.weight": weight.astype(np.float32), f"{name}.bias": np.zeros(shape[0], np.float32)}


def tensors(weights: Weights) -> Tensors:
    return {name: torch.tensor(array) for name, array in weights.items()}


def dense(weights: Tensors, name: str, inputs: torch.Tensor) -> torch.Tensor:
    return functional.linear(inputs, weights[f"{name}.weight"], weights[f"{name}.bias"])


def train(
    weights: Weights,
    forward: Callable[[Tensors, np.ndarray], torch.Tensor],
    label: np.ndarray,
    rng: np.random.Generator,
    *,
    steps: int,
    rate: float,
    batch: int = 32,
) -> Weights:
    """Minimise cross-entropy with Adam, drawing every class equally often. `forward(weights, rows)` gives logits."""
    current = tensors(weights)
    # Batch normalisation updates its running statistics by itself.
    learnt = [tensor.requires_grad_() for name, tensor in current.items() if ".running_" not in name]
    optimiser = torch.optim.Adam(learnt, rate, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps, pct_start=0.15)
    chance = 1 / np.bincount(label)[label]
    for rows in rng.choice(len(label), (steps, batch), p=chance / chance.sum()):
        # Smoothing keeps a network that has seen three cases from claiming certainty.
        loss = functional.cross_entropy(forward(current, rows), torch.tensor(label[rows]).long(), label_smoothing=0.05)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return {name: tensor.detach().numpy() for name, tensor in current.items()}


@contextmanager
def repeatable() -> Iterator[None]:
    """Run on one thread: sums split over threads round differently from one machine to the next."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def probabilities(logits: Callable[[np.ndarray], torch.Tensor], symptom: np.ndarray, classes: int) -> np.ndarray:
    """(m, classes + 1), with nothing for `unknown`. Rows go one at a time, so none depends on its batch."""
    causes = np.zeros((len(symptom), classes + 1))
    with repeatable(), torch.no_grad():
        for row, vector in zip(causes, symptom, strict=True):
            row[:-1] = logits(vector).double().softmax(-1).numpy().ravel()
    return causes
