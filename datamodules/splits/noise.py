"""Synthetic label noise: transition matrices, and labels drawn from them."""

import numpy as np

from datamodules.errors import InputError
from datamodules.samples import row_blocks


def symmetric(sizes: np.ndarray, rate: float) -> np.ndarray:
    """Flips go to every other class alike."""
    same = np.eye(len(sizes))
    return (1 - rate) * same + rate / (len(sizes) - 1) * (1 - same)


def pair(sizes: np.ndarray, rate: float) -> np.ndarray:
    """Class i flips to class i + 1, and the last to the first."""
    same = np.eye(len(sizes))
    return (1 - rate) * same + rate * np.roll(same, 1, axis=1)


def size_preserving(sizes: np.ndarray, rate: float) -> np.ndarray:
    """The matrix P with diagonal 1 - rate and sizes @ P = sizes that maximises sum(log P).

    This is the noise of MORSE's synthetic sets. Symmetric noise would bury a 10-row class under
    hundreds of other classes' rows.
    """
    largest, rest = int(sizes.argmax()), sizes.sum() - sizes.max()
    if sizes.max() > rest:
        raise InputError(
            f"data.noise_type=size_preserving does not exist for these classes: the largest has "
            f"{sizes.max()} rows and all the others have {rest}, so they cannot replace the labels it "
            "loses. Use data.noise_type=symmetric or pair."
        )
    if sizes.max() == rest:  # The only solution: every flip leaves or enters the largest class.
        flows = np.zeros((len(sizes), len(sizes)))
        flows[largest] = flows[:, largest] = sizes
        flows[largest, largest] = 0
    else:
        flows = _spread_flows(sizes.astype(float))
    return (1 - rate) * np.eye(len(sizes)) + rate * flows / flows.sum(1, keepdims=True)


def _spread_flows(sizes: np.ndarray) -> np.ndarray:
    """Flows F_ij = 1 / (b_i + b_j) whose rows and columns sum to `sizes`.

    Newton's method on the convex dual: sizes . b - sum over i < j of log(b_i + b_j).
    """
    others = ~np.eye(len(sizes), dtype=bool)

    def dual(b: np.ndarray) -> float:
        sums = np.add.outer(b, b)[others]
        return sizes @ b - np.log(sums).sum() / 2 if sums.min() > 0 else np.inf

    b = len(sizes) / (2 * sizes)
    for _ in range(200):
        flows = np.divide(1, np.add.outer(b, b), out=np.zeros(others.shape), where=others)
        gradient = sizes - flows.sum(1)
        if np.abs(gradient / sizes).max() < 1e-8:
            break
        step = np.linalg.solve(flows**2 + np.diag((flows**2).sum(1)), gradient)
        # Near the optimum a full step is safe, and the dual's change is lost in rounding.
        while gradient @ step > 0.1 and dual(b - step) > dual(b) - gradient @ step / 4:
            step /= 2
        b -= step
    return flows


TRANSITIONS = {"size_preserving": size_preserving, "symmetric": symmetric, "pair": pair}


def draw_labels(labels: np.ndarray, transition: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw each label independently from its class's row of `transition`."""
    given = labels.copy()
    for label, probabilities in enumerate(transition):
        rows = np.flatnonzero(labels == label)
        given[rows] = rng.choice(len(probabilities), len(rows), p=probabilities)
    return given


def lookalike(scaled: np.ndarray, labels: np.ndarray, classes: int, rate: float) -> np.ndarray:
    """The `rate` of each class that lies nearest to another class's centre takes that class's label."""
    sizes = np.bincount(labels, minlength=classes)
    centres = np.zeros((classes, scaled.shape[1]), np.float32)
    for label in np.flatnonzero(sizes):
        centres[label] = scaled[labels == label].mean(0)
    nearest, distances = np.empty(len(labels), int), np.empty(len(labels))
    for block in row_blocks(scaled):
        rows = scaled[block].astype(np.float32)
        squares = np.square(rows).sum(1, keepdims=True) - 2 * rows @ centres.T + np.square(centres).sum(1)
        squares[:, sizes == 0] = squares[np.arange(len(rows)), labels[block]] = np.inf
        nearest[block], distances[block] = squares.argmin(1), squares.min(1)
    given = labels.copy()
    for own in range(classes):
        members = np.flatnonzero(labels == own)
        flipped = members[np.argsort(distances[members], kind="stable")[: round(rate * len(members))]]
        given[flipped] = nearest[flipped]
    return given
