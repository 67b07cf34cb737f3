"""Out-of-bag estimates: the accuracy of the members and of the vote, and the shrinkage."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._dataset.binned import BinnedData
from .._dataset.duplicates import count_observations
from .._numba.types import Array
from .._predictor.binned_traversal import make_traversal_buffers
from .._predictor.forest import Forest
from .._predictor.packed import NODES_PER_ROW
from .._tree.sampling import OUT_OF_BAG, WeightedRows, sample_out_of_bag
from .._tree.splitting.criteria import TIE_TOLERANCE
from .._tree.tree import Tree
from .path_scores import (
    BANDS_PER_OCTAVE,
    N_BANDS,
    VOTES,
    add_out_of_bag_gains,
    add_out_of_bag_votes,
    score_leaves,
)

# Gives a member's out-of-bag rows, as OUT_OF_BAG records, and the leaf of each.
type RouteOutOfBag = Callable[[Tree], tuple[Array, Array]]

N_SCORED_ROWS = 1024  # approximately; four times as many select no better a shrinkage
MIN_PROBABILITY = 1e-4
_MAX_WEIGHT = 20.0  # of an observation, so that one heavy row cannot select the shrinkage
SHRINKAGES = np.array(
    [0, 0.1, 0.3, 1, 2, 3, 5, 10, 20, 30, 50, 100, 200, 300, 500, 1000, 2000, 3000, 10_000]
)
_BAND_CENTERS = np.outer(2.0 ** np.arange(N_BANDS // BANDS_PER_OCTAVE), [1.2, 1.7]).ravel()
# By shrinkage: the factor of each band of the path scores, then 1 for the root's frequency.
_BAND_FACTORS = np.vstack(
    [1 / (1 + SHRINKAGES / _BAND_CENTERS[:, None]), np.ones(len(SHRINKAGES))]
).T.copy()


class ScoredRows(NamedTuple):
    """The rows on which members are scored, each by the members that left it out."""

    rows: Array
    class_indices: Array
    weights: Array  # the count that each represents
    selects_shrinkage: bool

    def allocate_path_scores(self) -> Array:
        """Return the sums that `score_leaves` adds to."""
        return np.zeros((len(self.rows) * self.selects_shrinkage, VOTES + 1), np.int64)


def select_scored_rows(rows: WeightedRows, selects_shrinkage: bool) -> ScoredRows:
    """Select rows by their hashes, so that order is irrelevant; oversample rare classes."""
    class_indices = rows.class_indices
    totals, hashes = rows.totals[: len(class_indices)], rows.hashes[: len(class_indices)]
    is_candidate = (totals["samples"] > 0) & (rows.scales > 0)[class_indices]
    rates = _compute_sampling_rates(
        np.bincount(class_indices, is_candidate, len(rows.scales))
    )
    limits = (rates * 2.0**53).astype(np.uint64)
    selected = np.flatnonzero(
        is_candidate & (hashes >> np.uint64(11) < limits[class_indices])
    )
    selected = selected[np.argsort(hashes[selected])]
    totals, class_indices = totals[selected], class_indices[selected]
    observations = count_observations(totals["samples"], rows.duplicates)
    max_counts = _MAX_WEIGHT * observations / rows.scales[class_indices]
    weights = np.minimum(totals["count"], max_counts) / rates[class_indices]
    return ScoredRows(selected, class_indices, weights, selects_shrinkage)


def _compute_sampling_rates(class_sizes: Array) -> Array:
    """Allocate N_SCORED_ROWS by the square root of each class's size, up to that size."""
    if class_sizes.sum() <= N_SCORED_ROWS:
        return np.ones(len(class_sizes))
    roots = np.sqrt(np.sort(class_sizes))
    n_remaining = N_SCORED_ROWS - (np.cumsum(roots**2) - roots**2)
    factor = (n_remaining / np.maximum(np.cumsum(roots[::-1])[::-1], 1)).max(initial=0)
    rates: Array = np.minimum(factor / np.sqrt(np.maximum(class_sizes, 1)), 1)
    return rates


class OutOfBagRouter:
    """Routes stored rows through the members that left them out, one member at a time."""

    def __init__(self, data: BinnedData, rows: WeightedRows, candidates: Array) -> None:
        self._data, self._rows, self._candidates = data, rows.take(candidates), candidates
        self._out_of_bag = np.empty(len(candidates) + 1, OUT_OF_BAG)
        self._buffers = make_traversal_buffers(NODES_PER_ROW * len(candidates))

    def route(self, tree: Tree) -> tuple[Array, Array]:
        """Return a member's out-of-bag rows and their leaves."""
        size = sample_out_of_bag(self._rows, tree.seed, self._candidates, self._out_of_bag)
        out_of_bag = self._out_of_bag[:size].copy()
        leaves = tree.find_stored_leaves(self._data, self._buffers, out_of_bag["row"])
        return out_of_bag, leaves


def score_member(
    tree: Tree, scales: Array, scored: ScoredRows, route: RouteOutOfBag, path_scores: Array
) -> None:
    """Set `tree.accuracy`, and add the member's contribution to `path_scores`."""
    tree.accuracy = np.nan
    if not tree.is_empty:
        tree.accuracy = score_leaves(
            tree.arrays,
            scales,
            *route(tree),
            scored.class_indices,
            scored.weights,
            path_scores,
        )


def compute_shrunk_probabilities(path_scores: Array) -> Array:
    """Return the vote for each row's true class, under each of the SHRINKAGES."""
    # Not by BLAS, whose threads would outlast the product and whose sums may vary.
    votes = np.einsum("rb,sb->rs", path_scores[:, :VOTES].astype(np.float64), _BAND_FACTORS)
    probabilities: Array = votes / path_scores[:, VOTES:]
    return probabilities


def compute_log_losses(path_scores: Array) -> Array:
    """Return the loss of each row, which must have votes, under each of the SHRINKAGES."""
    probabilities = compute_shrunk_probabilities(path_scores)
    losses: Array = -np.log(np.maximum(probabilities, MIN_PROBABILITY))
    return losses


def select_shrinkage(scored: ScoredRows, path_scores: Array, scales: Array) -> float:
    """Return the shrinkage that minimizes the log-loss of the out-of-bag vote."""
    has_votes = path_scores[:, VOTES] > 0
    weights = (scored.weights * scales[scored.class_indices])[has_votes]
    losses = weights @ compute_log_losses(path_scores[has_votes])
    losses[weights.sum() < SHRINKAGES] = np.inf  # else a tiny table might learn nothing
    is_best = losses <= losses.min() + TIE_TOLERANCE * weights.sum()
    return float(SHRINKAGES[is_best.argmax()])


def sum_oob_votes(
    forest: Forest, n_candidates: int, route: RouteOutOfBag, is_member: Array | None = None
) -> Array:
    """Return the sum of the weighted votes of the members that left each candidate out."""
    votes = np.zeros((n_candidates, len(forest.classes)))
    row = np.empty(len(forest.classes))
    for i, tree in enumerate(forest.trees):
        if not tree.is_empty and (is_member is None or is_member[i]):
            (arrays,), params = forest.apply_monotonic_bounds([tree])
            add_out_of_bag_votes(
                arrays, params, forest.weights[i], *route(tree), row, votes
            )
    return votes


class OutOfBagRows(NamedTuple):
    """Candidate rows with their weights, and the function that routes them."""

    class_indices: Array
    weights: Array
    route: RouteOutOfBag

    def predict_proba(self, forest: Forest) -> Array:
        """Return the probabilities of the out-of-bag vote; NaN for a row without one."""
        votes = sum_oob_votes(forest, len(self.weights), self.route)
        with np.errstate(invalid="ignore"):
            return forest.transform(votes / votes.sum(axis=1, keepdims=True))

    def compute_accuracy(self, forest: Forest) -> float:
        """Return the accuracy of the out-of-bag vote."""
        probabilities = self.predict_proba(forest)
        weights = self.weights * ~np.isnan(probabilities[:, 0])
        is_correct = probabilities.argmax(axis=1) == self.class_indices
        return float(weights[is_correct].sum() / weights.sum()) if weights.any() else np.nan

    def compute_importances(self, forest: Forest) -> Array:
        """Return each column's fraction of the gain on the out-of-bag rows."""
        gains, params = np.zeros(len(forest.schema.columns)), forest.prediction_params
        for tree, weight in forest.weighted_trees:
            add_out_of_bag_gains(
                tree.arrays,
                params,
                *self.route(tree),
                self.class_indices,
                self.weights * weight,
                gains,
            )
        gains = np.maximum(gains, 0)
        # Too few rows may show no gain at all.
        return gains / gains.sum() if gains.any() else forest.importances
