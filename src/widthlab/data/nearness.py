"""Which points are nearer to one another than chance would put them.

No distance is small in itself: a dense sweep has tiny ones. What marks copies is a gap. Among
points drawn independently from a family of dimension m, one is r times as far as the next with a
chance of r^m.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import KDTree
from scipy.special import betaln

NEIGHBOURS = 10
DENSE = 0.1
"""Where strangers are within this share of the usual distance, a copy gives little away."""
ROUNDING = 3e-7
"""Relative distances below this say nothing more."""
_TREE_AXES = 6  # with more, a tree's search is no longer logarithmic

Points = Float[np.ndarray, "point feature"]
Links = Int[np.ndarray, "link 2"]


class Neighbours(NamedTuple):
    distances: Float[np.ndarray, "query neighbour"]
    numbers: Int[np.ndarray, "query neighbour"]
    dimensions: Float[np.ndarray, " query"]
    """Of the family around each query."""


def neighbours(points: Points, queries: Points, count: int) -> Neighbours:
    """Nearly the nearest `count` points to each query, the nearest first."""
    project = _projection(points)
    ranks = range(1, min(count, len(points)) + 1)
    projected, numbers = _tree(project(points)).query(project(queries), k=ranks)
    floor = ROUNDING * _norm(queries)[:, None] + 1e-30
    distances = np.stack([_norm(queries - points[column]) for column in numbers.T], axis=1)
    order = distances.argsort(axis=1)
    return Neighbours(
        np.take_along_axis(distances, order, 1).clip(floor),
        np.take_along_axis(numbers, order, 1),
        # Neighbours that span most of a small set say little of its dimension.
        _dimensions(projected.clip(floor)[:, : max(6, len(points) // 5)]),
    )


def clusters(
    points: Points, reach: Float[np.ndarray, " point"], most: float, gap: float
) -> tuple[Links, Int[np.ndarray, " link"]]:
    """The links inside isolated clusters of up to `most` points, and each one's cluster's size.

    This is single linkage, without links longer than the `reach` of their points. The way out of
    a cluster is at least `gap` times its longest link.
    """
    count = len(points)
    if count < 3 or _spans_few_directions(points):
        return np.empty((0, 2), int), np.empty(0, int)
    near = neighbours(points, points, NEIGHBOURS + 1)
    links, lengths = _spanning_tree(points, near)

    # Node count + i of the dendrogram is made by the i-th shortest link.
    total = count + len(links)
    parent, root = list(range(total)), list(range(total))
    size, least_reach = [1] * count, reach.tolist()
    dimensions = near.dimensions.tolist()
    for node, ends in enumerate(links.tolist(), count):
        for side in range(2):
            while root[end := ends[side]] != end:
                ends[side] = root[end] = root[root[end]]
        a, b = ends
        parent[a] = parent[b] = root[a] = root[b] = node
        size.append(size[a] + size[b])
        dimensions.append(dimensions[a] + dimensions[b])
        least_reach.append(min(least_reach[a], least_reach[b]))

    sizes, parents = np.array(size[count:]), np.array(parent[count:]) - count
    gaps = lengths[parents] / lengths
    possible = (gaps >= gap) & (sizes <= most) & (lengths <= least_reach[count:])
    usual = np.median(_norm(points - np.median(points, axis=0)))
    possible &= (lengths[parents] >= DENSE * usual) | (gaps >= 1000)
    # Noise leads out of the family, in directions that chance does not take. It takes many
    # points to know which those are.
    rough = _roughness(points, links)
    noisy = (rough > np.maximum(0.25, 2 * rough[parents])) & (count >= 64)
    chances = _chance(gaps, sizes - 1, dimensions[count:] / sizes * (1 + 2 * noisy))
    isolated = _beyond_chance(np.where(possible, chances, 1), sizes, count)
    within = np.where(isolated, sizes, 0).tolist()
    for link, above in reversed(list(enumerate(parents.tolist()))):
        within[link] = within[link] or within[above]
    return links[np.nonzero(within)], np.extract(within, within)


def twins(points: Points, queries: Points, most: int, gap: float) -> Links:
    """Pairs of a query and the up to `most` points that are all but equal to it."""
    found = np.empty((0, 2), int)
    if len(points) <= most or not len(queries):
        return found
    # Most queries are near nothing, which a bounded search shows quickly.
    project = _projection(points)
    bound = 0.05 * np.median(_norm(points))
    nearest = _tree(project(points)).query(project(queries), distance_upper_bound=bound)[0]
    near = np.flatnonzero(nearest < bound)
    if not len(near):
        return found
    distances, numbers, dimensions = neighbours(points, queries[near], most + NEIGHBOURS // 2)
    ratios = distances[:, 1 : most + 1] / distances[:, :most]
    gaps, last = ratios.max(axis=1), ratios.argmax(axis=1)
    chances = np.where(gaps >= gap, _chance(gaps, 1, dimensions), 1)
    matched = _beyond_chance(chances, np.ones(len(near), int), len(points), len(queries))
    query, rank = np.nonzero(matched[:, None] & (np.arange(most) <= last[:, None]))
    return np.column_stack([near[query], numbers[query, rank]])


def _spans_few_directions(points: Points) -> bool:
    """Then all that lies between the points is of their family, and no noise was added to any."""
    offsets = points - points[_norm(points - np.median(points, axis=0)).argmin()]
    lengths = _norm(offsets)[:, None]
    weights = np.linalg.svd(offsets / (lengths + np.median(lengths) + 1e-30), compute_uv=False)
    return len(points) > 8 and bool((weights[3:] <= 1e-4 * weights[0]).all())


def _principal_axes(points: Points, count: int) -> Float[np.ndarray, "feature axis"]:
    """With an equal say for each point."""
    sample = points[:: 1 + len(points) // 1024].astype(float)
    sample -= np.median(sample, axis=0)
    sample /= _norm(sample)[:, None] + 1e-30
    return np.linalg.svd(sample, full_matrices=False)[2][:count].T


def _roughness(points: Points, links: Links) -> Float[np.ndarray, " link"]:
    """The share of each link that lies off the main axes: half for noise, little for the family."""
    axes = _principal_axes(points, min(points.shape[1] // 2, len(points) // 4))
    steps = points[links[:, 0]] - points[links[:, 1]]
    return 1 - (_norm(steps @ axes) / (_norm(steps) + 1e-30)) ** 2


def _tree(points: Points) -> KDTree:
    # Cuts at the median give long, thin cells along a sweep, which a search cannot rule out.
    return KDTree(points, balanced_tree=False, compact_nodes=False)


def _projection(points: Points) -> Callable[[Points], Points]:
    axes = _principal_axes(points, _TREE_AXES)

    def project(some: Points) -> Points:
        # Equal points would all fall in one leaf, which is searched from end to end.
        jitter = np.random.default_rng(0).standard_normal((len(some), axes.shape[1]))
        return some @ axes + 1e-10 * jitter * (1 + _norm(some)[:, None])

    return project


def _spanning_tree(points: Points, near: Neighbours) -> tuple[Links, Float[np.ndarray, " link"]]:
    """Shortest link first. Ever thinner samples supply the links between large clusters."""
    sample, edges = np.arange(len(points)), []
    while True:
        distances, numbers, _ = near
        edges.append((distances.ravel(), sample.repeat(numbers.shape[1]), sample[numbers].ravel()))
        if len(sample) <= NEIGHBOURS + 1:
            break
        sample = np.random.default_rng(0).permutation(sample)[: len(sample) // 4]
        near = neighbours(points[sample], points[sample], NEIGHBOURS + 1)
    lengths, first, second = map(np.concatenate, zip(*edges, strict=True))
    once = np.unique(first * len(points) + second, return_index=True)[1]
    graph = coo_array((lengths[once], (first[once], second[once])), (len(points),) * 2)
    tree = minimum_spanning_tree(graph.tocsr()).tocoo()
    order = tree.data.argsort(kind="stable")
    return np.column_stack(tree.coords)[order], tree.data[order]


def _dimensions(distances: Float[np.ndarray, "query neighbour"]) -> Float[np.ndarray, " query"]:
    """Hill's estimate from the outer neighbours, kept somewhat below the usual one for safety."""
    spacings = np.diff(np.log(distances)) * np.arange(distances.shape[1] - 1)
    inverses = spacings[:, -4:].sum(axis=1) / 4
    return 1 / np.clip(np.maximum(inverses / 1.5, np.median(inverses)) * 1.25, 1 / 16, 1)


def _chance(gaps: np.ndarray, others: np.ndarray | int, dimensions: np.ndarray) -> np.ndarray:
    """That a point has so many `others` before such a gap: gap^-dimension for one other."""
    room = np.exp(np.minimum(dimensions * np.log(gaps), 25))
    return np.exp(betaln(room, others + 1) + np.log(room + others))


def _beyond_chance(
    chances: Float[np.ndarray, " case"], sizes: Int[np.ndarray, " case"], *counts: int
) -> Bool[np.ndarray, " case"]:
    """A step-up test. A lone case must be very unlikely; less is asked where many are alike."""
    order = chances.argsort()
    found = np.cumsum(sizes[order])
    allowed = 0.03 * np.minimum(found / max(counts), 1) * np.minimum(found / min(counts), 1) ** 0.5
    return chances <= chances[order][chances[order] <= allowed].max(initial=-1)


def _norm(points: Points) -> Float[np.ndarray, " point"]:
    return np.sqrt(np.einsum("ij,ij->i", points, points, dtype=float))
