"""K-means on one mini-batch of users, going on from the segments that they were in."""

import numpy as np

from clicktide_core.arrays.kernels import Array, Ints, loop

_WORTH_A_CHANGE = 0.97  # a fresh start must leave at most this share of the squared error


def recluster(points: Array, labels: Ints, count: int, seed: int) -> tuple[Array, Array]:
    """Centroids that keep the ids in `labels`, and which ids are in use.

    A fresh start is tried too, so that an early, poor clustering does not last for ever.
    """
    centres, used, error = _lloyd(points, labels, count, rounds=3)
    seeded = _seed(points, count, np.random.default_rng(seed))
    fresh, fresh_used, fresh_error = _lloyd(points, seeded, count, rounds=6)
    if fresh_error >= _WORTH_A_CHANGE * error:
        return centres, used
    order = _match(overlap(labels, nearest(points, fresh, fresh_used), count))
    return fresh[order], fresh_used[order]


def nearest(points: Array, centres: Array, used: Array) -> Ints:
    return greatest(centres @ points.T, closeness_offsets(centres, used))


def greatest(products: Array, offsets: Array) -> Ints:
    """For each column of products, the row where it is greatest with that row's offset added."""
    labels = np.zeros(products.shape[1], np.int64)
    _greatest(products, offsets.astype(np.float32), labels)
    return labels


@loop
def _greatest(products: Array, offsets: Array, labels: Ints) -> None:
    for point in range(len(labels)):
        best, most = 0, np.float32(-np.inf)
        for row in range(len(offsets)):
            best = row if products[row, point] + offsets[row] > most else best
            most = max(most, products[row, point] + offsets[row])
        labels[point] = best


def closeness_offsets(centres: Array, used: Array) -> Array:
    """The nearest centroid is the one with the greatest point·centroid + offset."""
    return np.where(used, -0.5 * np.square(centres).sum(axis=1), -np.inf)


def overlap(before: Ints, after: Ints, count: int) -> Ints:
    """How many points went from each old label (rows) to each new one."""
    return np.bincount(before * count + after, minlength=count**2).reshape(count, count)


def _lloyd(points: Array, labels: Ints, count: int, rounds: int) -> tuple[Array, Array, float]:
    for remaining in reversed(range(rounds)):
        sizes = np.bincount(labels, minlength=count)
        members = (labels == np.arange(count)[:, None]).astype(points.dtype)
        centres = members @ points / np.maximum(sizes, 1).astype(points.dtype)[:, None]
        if not remaining:
            break
        before, labels = labels, nearest(points, centres, sizes > 0)
        if np.array_equal(before, labels):
            break
    explained = sizes @ np.square(centres, dtype=np.float64).sum(axis=1)
    return centres, sizes > 0, max(float(np.vdot(points, points) - explained), 1e-4 * explained)


def _seed(points: Array, count: int, random: np.random.Generator) -> Ints:
    """Labels from k-means++, taking the best of a few draws for each centre."""
    norms = np.einsum("ij,ij->i", points, points)

    def distances(chosen: Ints) -> Array:
        with np.errstate(invalid="ignore"):  # BLAS now and then raises this flag on finite input
            squares: Array = norms + norms[chosen, None] - 2 * (points[chosen] @ points.T)
        return squares.clip(0)

    labels = np.zeros(len(points), np.int64)
    least = distances(random.integers(len(points), size=1))[0]
    for label in range(1, count):
        cumulative = np.cumsum(least, dtype=np.float64)
        if cumulative[-1] <= 1e-5 * norms.sum():  # no more distinct points
            break
        drawn = distances(np.searchsorted(cumulative, random.random(4) * cumulative[-1]))
        best = drawn[np.argmin(np.minimum(drawn, least).sum(axis=1))]
        labels[best < least] = label
        least = np.minimum(best, least)
    return labels


def _match(shared: Ints) -> Ints:
    """For each old id, the new cluster that takes it: the largest overlaps go first."""
    shared, order = shared.copy(), np.zeros(len(shared), np.int64)
    for _ in order:
        old, new = divmod(int(np.argmax(shared)), len(shared))
        order[old] = new
        shared[old], shared[:, new] = -1, -1
    return order
