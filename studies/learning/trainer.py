"""Fits a network by AdamW, with a learning rate that rises and then falls to nothing."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from scipy.linalg import block_diag

from tmrca_dask.core.network import Network

Gradient = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Of the summed loss by the outputs, given those outputs and the numbers of their rows."""


def fit_network(
    summaries: np.ndarray,
    outputs: int,
    gradient: Gradient,
    rng: np.random.Generator,
    *,
    hidden: Sequence[int] = (192, 128, 128),
    epochs: float = 20,
    batch: int = 512,
    rate: float = 3e-3,
    decay: float = 0.1,
    ridge: float | None = None,
) -> Network:
    """`summaries` is [rows, summaries], or [rows, members, summaries] for a loss that compares members."""
    width = summaries.shape[-1]
    some = summaries[:: summaries.size // width // 50_000 + 1].reshape(-1, width).astype(np.float32)
    widths = [width, *hidden, outputs]
    weights = [np.zeros((m + 1, n), np.float32) for m, n in pairwise(widths)]
    for layer in weights[:-1]:
        layer[:-1] = rng.normal(0, len(layer) ** -0.5, layer[:-1].shape)
    network = Network(some.mean(axis=0), some.std(axis=0) + np.float32(1e-3), weights)
    # With a ridge, the first layer is learned in terms of summaries that are less correlated.
    mixing = None if ridge is None else _decorrelating(network.scores(some), ridge)
    learned = [weights[0].copy(), *weights[1:]] if ridge else weights
    means, squares = ([np.zeros_like(layer) for layer in weights] for _ in range(2))
    order = np.concatenate([rng.permutation(len(summaries)) for _ in range(int(np.ceil(epochs)))])
    steps = max(int(epochs * len(summaries) / batch), 1)
    for step in range(steps):
        if mixing is not None:
            weights[0] = mixing @ learned[0]
        rows = order[step * batch : (step + 1) * batch]
        now = rate * min((step + 1) / (0.03 * steps), 1) * (1 - step / steps)
        shown = summaries[rows].reshape(-1, width)
        slopes = weight_gradients(network, shown, lambda found, rows=rows: gradient(found, rows))
        if mixing is not None:
            slopes[0] = mixing.T @ slopes[0]
        for layer, slope, mean, square in zip(learned, slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope - square)
            layer[:-1] *= 1 - now * decay
            layer -= now * mean / (np.sqrt(square) + 1e-6)
    return network


def _decorrelating(scores: np.ndarray, ridge: float) -> np.ndarray:
    """Takes scores, and the 1 for the bias, to partly whitened ones of unit variance."""
    values, vectors = np.linalg.eigh(scores.T @ scores / len(scores))
    whitening = (vectors * (values + ridge) ** -0.5) @ vectors.T
    return block_diag(whitening / ((scores @ whitening).std(axis=0) + 0.01), 1).astype(np.float32)


def weight_gradients(
    network: Network, summaries: np.ndarray, gradient: Callable[[np.ndarray], np.ndarray]
) -> list[np.ndarray]:
    """Backpropagation."""
    inputs, slopes = [network.scores(summaries)], []
    for layer in network.weights[:-1]:
        values = inputs[-1] @ layer[:-1] + layer[-1]
        # The logistic function, by way of tanh, which NumPy vectorises.
        gate = 0.5 + 0.5 * np.tanh(0.5 * values)
        inputs.append(values * gate)
        slopes.append(gate + inputs[-1] * (1 - gate))
    last = network.weights[-1]
    back, found = gradient(inputs[-1] @ last[:-1] + last[-1]).astype(np.float32), []
    for depth in range(len(network.weights) - 1, -1, -1):
        found.append(np.vstack([inputs[depth].T @ back, back.sum(axis=0)]))
        if depth:
            back = (back @ network.weights[depth][:-1].T) * slopes[depth - 1]
    return found[::-1]
