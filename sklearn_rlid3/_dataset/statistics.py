"""The effective sample size of the stored samples, in the form that tree growth needs.

It is a function of the distinct rows and their total weights, so an integer weight equals
that many duplicates, and neither order nor batches matter.
"""

import math
from typing import NamedTuple

import numpy as np

from .._config.settings import Settings
from .._input.weights import compute_class_weights
from .._numba.types import Array
from .._tree.sampling import DuplicateRule
from .._utils.rounding import round_logarithm
from .duplicates import (
    SMALL_TABLE,
    DistinctRows,
    DuplicateEstimate,
    compute_tail_mean,
    count_observations,
    estimate_duplicates,
    get_small_table_plausibility,
    make_rule,
)
from .store import SampleStore

# While the classes' duplicates, beyond this number each, average less than this fraction of
# their distinct rows, they are not analyzed: the effective sample size is the row count.
_FEW_DUPLICATES_FRACTION, _FEW_DUPLICATES = 0.1, 5
_SMOOTHING_ROWS = 50  # added to a class's rows in that average, which bounds a row's effect
_PRIOR_ROWS = 5  # by which a class's typical weight is shrunk to that of all rows


class SampleStatistics(NamedTuple):
    """How counts convert to observations."""

    duplicates: DuplicateRule
    scales: Array  # by class: the observations in one unit of count; 0 if it is ignored
    counts_rows: bool = False  # weights are uneven, so `min_samples_leaf` must count rows
    margin: float = 0.0  # the weight that may change before the fields above can
    # For warnings: the medians of a distinct row, and see `DuplicateEstimate`.
    typical_multiplicity: float = 1.0
    typical_observations: float = 1.0
    ambiguous_column: int | None = None
    min_leaf_size: int | None = None  # a fractional `min_samples_leaf`, as a count


def get_class_weights(store: SampleStore, settings: Settings) -> Array:
    """Return the weight that `class_weight` gives each class."""
    classes, class_counts = store.rows.classes, store.weights.class_counts
    return compute_class_weights(settings.class_weight, classes, class_counts)


def get_multiplicities(store: SampleStore, totals: Array) -> Array:
    """Return how often the rows with these TOTAL records occur."""
    if store.exponent is None:
        multiplicities: Array = totals["count"] + totals["extra"]
        return multiplicities
    return np.maximum(totals["samples"], totals["extra"] > 0)


def compute_statistics(store: SampleStore, settings: Settings) -> SampleStatistics:
    """Return the statistics of the stored samples."""
    statistics = _compute_sample_size(store, settings)
    fraction = settings.min_samples_leaf
    if isinstance(fraction, int):
        return statistics
    if statistics.counts_rows:
        total = float(np.count_nonzero(store.get_counts()))
    else:
        total = math.fsum(store.weights.class_counts * statistics.scales)
    size = settings.resolve_min_leaf_size(total)
    # A positive margin implies that one unit of weight is at most one observation.
    margin = max(min(total - (size - 1) / fraction, size / fraction - total) - 1, 0)
    return statistics._replace(min_leaf_size=size, margin=min(statistics.margin, margin))


def _compute_sample_size(store: SampleStore, settings: Settings) -> SampleStatistics:
    rows, counts = store.rows, store.get_counts()
    stored: Array | slice = slice(None) if counts.all() else counts > 0
    class_indices, counts = rows.table.class_indices[: rows.size][stored], counts[stored]
    is_learned = (get_class_weights(store, settings) > 0).astype(np.float64)
    totals = store.weights.totals[: rows.size]
    has_extra = not settings.resample_batches and totals["extra"].any()
    slack = _compute_slack(store, class_indices, store.weights.class_counts)
    if slack > 0 and not has_extra:
        margin = min(slack - 1, len(counts) - SMALL_TABLE) * settings.resample_batches
        return SampleStatistics(_assume_rule(counts), is_learned, False, margin)

    multiplicities = get_multiplicities(store, totals)[stored]
    if has_extra:
        rule, ambiguous_column = _estimate_first_batch(store, totals)
    else:
        distinct = DistinctRows(rows, stored, class_indices, multiplicities)
        rule, ambiguous_column = estimate_duplicates(distinct)
    observations = count_observations(multiplicities, rule)
    weights = counts / observations
    is_even = not np.ptp(weights)
    unit = weights[0] if is_even else _compute_unit(weights, observations, class_indices)
    has_few_duplicates = observations.sum() < (1 + _FEW_DUPLICATES_FRACTION) * len(counts)
    return SampleStatistics(
        rule,
        is_learned / unit,
        bool(settings.min_samples_leaf != 1 and has_few_duplicates and not is_even),
        0.0,
        float(np.median(multiplicities)),
        float(np.median(observations)),
        ambiguous_column,
    )


def _compute_slack(store: SampleStore, class_indices: Array, class_counts: Array) -> float:
    """Return a weight that can change before duplicates are analyzed; 0 if they are now."""
    if not len(class_indices):
        return 1.0
    if store.exponent is not None:
        return 0.0
    n_rows = np.bincount(class_indices, minlength=len(class_counts))
    n_duplicates = np.maximum(class_counts - n_rows - _FEW_DUPLICATES, 0)
    sizes = n_rows + _SMOOTHING_ROWS
    headroom = math.fsum((_FEW_DUPLICATES_FRACTION * n_rows - n_duplicates) / sizes)
    # Until a class has lost half its size, a unit of weight moves that sum by at most this.
    max_step = 2 * (1 + _FEW_DUPLICATES_FRACTION * len(sizes)) / sizes.min()
    return float(min(max(headroom, 0) / max_step, sizes.min() / 2))


def _assume_rule(counts: Array) -> DuplicateRule:
    """Return the rule for rows of few duplicates."""
    return make_rule(get_small_table_plausibility(len(counts)), 1, counts.max(initial=0))


def _estimate_first_batch(store: SampleStore, totals: Array) -> DuplicateEstimate:
    """Ignore the rows that are not resampled, so that the members keep their samples."""
    indices = np.flatnonzero(totals["samples"])
    class_indices, counts = (
        store.rows.table.class_indices[indices],
        totals["count"][indices],
    )
    class_counts = np.bincount(class_indices, counts, len(store.rows.classes))
    if _compute_slack(store, class_indices, class_counts) > 0:
        return DuplicateEstimate(_assume_rule(counts))
    multiplicities = counts if store.exponent is None else totals["samples"][indices]
    return estimate_duplicates(
        DistinctRows(store.rows, indices, class_indices, multiplicities)
    )


def _compute_unit(weights: Array, observations: Array, class_indices: Array) -> float:
    """Return the count that is worth one observation, given the weight of each.

    It is Kish's design effect for winsorized weights, so that a few heavy rows cannot erase
    the others. The classes are averaged as in Rao and Scott's correction, in which a rare
    class counts most, since its rows limit what can be learned.
    """
    log_weights, class_sizes = np.log(weights), np.bincount(class_indices)
    class_sums = np.bincount(class_indices, log_weights) + _PRIOR_ROWS * log_weights.mean()
    centers = (class_sums / (class_sizes + _PRIOR_ROWS))[class_indices]
    capped = np.minimum(weights, np.exp(centers + compute_tail_mean(log_weights - centers)))
    totals = np.bincount(class_indices, observations * capped)[class_sizes > 0]
    squares = np.bincount(class_indices, observations * capped**2)[class_sizes > 0]
    class_factors = 1 - totals / totals.sum() if len(totals) > 1 else None
    unit = np.average(squares / totals, weights=class_factors)

    # Each change regrows the trees, so it moves in steps from the commonest weight.
    median = np.partition(weights, len(weights) // 2)[len(weights) // 2]
    reference = median if 2 * np.count_nonzero(weights == median) > len(weights) else 1.0
    return float(reference * round_logarithm(unit / reference, 2))
