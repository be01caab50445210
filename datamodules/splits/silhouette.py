"""Silhouette label flipping (Taheri et al., 2020): corrupt the rows that lie between clusters."""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_chunked


def silhouettes(features: np.ndarray, clusters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's (b - a) / max(a, b), and the cluster that gave b. Clusters are numbered from 0 without gaps.

    a is the mean distance to the other rows of its cluster, b the smallest mean distance to another.
    """
    members, rows = np.eye(clusters.max() + 1, dtype=np.float32)[clusters], np.arange(len(clusters))
    chunks = pairwise_distances_chunked(features, reduce_func=lambda chunk, _: chunk @ members, working_memory=64)
    sums, sizes = np.concatenate(list(chunks)), members.sum(0)
    own = sums[rows, clusters] / np.maximum(1, sizes[clusters] - 1)
    sums[rows, clusters] = np.inf
    nearest = (sums / sizes).argmin(1)
    other = sums[rows, nearest] / sizes[nearest]
    return np.where(sizes[clusters] > 1, (other - own) / np.maximum(own, other), 0), nearest


def flip_labels(
    features: np.ndarray, labels: np.ndarray, classes: int, rate: float, rng: np.random.Generator
) -> np.ndarray:
    """Give the `rate` of rows with the lowest silhouette the commonest other label of their nearest cluster.

    The original is binary and has no rate, and MORSE does not say how it was extended. Here k-means
    finds one cluster per class. Time grows with the square of the rows.
    """
    features = features.astype(np.float32, copy=False)
    found = KMeans(classes, n_init=3, random_state=int(rng.integers(2**31))).fit_predict(features)
    clusters = np.unique(found, return_inverse=True)[1]
    scores, nearest = silhouettes(features, clusters)
    flipped = np.argsort(scores, kind="stable")[: int(rate * len(labels) + 1e-9)]
    counts = np.zeros((classes, classes))
    np.add.at(counts, (clusters, labels), 1)
    votes = counts[nearest[flipped]] + rng.random((len(flipped), classes))  # Chance breaks ties.
    votes[np.arange(len(flipped)), labels[flipped]] = -1
    given = labels.copy()
    given[flipped] = votes.argmax(1)
    return given
