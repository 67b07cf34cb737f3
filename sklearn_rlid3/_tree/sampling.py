"""Poisson bootstrap that is independent of the row order.

A distinct row with W observations is drawn K ~ Poisson(rate * W) times, using a hash of
the tree's seed and the row's values. Its out-of-bag fraction is (1 - 1/W)^K, the expected
fraction of its observations that are not drawn.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._numba.hashing import mix, to_uniform
from .._numba.intrinsics import likely
from .._numba.jit import inline, internal_kernel, kernel
from .._numba.types import Array, Record, make_record_dtype, signed, unsigned

OUT_OF_BAG = make_record_dtype(row="u4", candidate_index="u4", fraction="f8")

_MIN_NORMAL_MEAN = 100
_TOP_BITS, _UNDECIDED, _MAX_TABULATED_OBSERVATIONS = 10, 255, 16


@lru_cache(maxsize=8)
def tabulate_draws(rate: float) -> Array:
    """Tabulate Poisson variates by observations and a hash's top bits, or _UNDECIDED."""
    means = rate * np.arange(_MAX_TABULATED_OBSERVATIONS + 2)[:, None]
    ratios = np.hstack([np.exp(-means), means / np.arange(1, 64)])
    limits = np.linspace(0, 1, 2**_TOP_BITS + 1)
    drawn = np.array([c.searchsorted(limits, "right") for c in ratios.cumprod(1).cumsum(1)])
    draws = np.where(drawn[:, :-1] == drawn[:, 1:], drawn[:, 1:], _UNDECIDED)
    draws[-1] = _UNDECIDED  # for all larger numbers of observations
    return draws.astype(np.uint8)


class DuplicateRule(NamedTuple):
    """A row of m samples has `m // factor` observations, from 1 to `max_observations`."""

    factor: int
    max_observations: int


class WeightedRows(NamedTuple):
    """The class indices, hashes and weights of the distinct rows."""

    class_indices: Array
    hashes: Array
    # subtracted from `hashes`, so that label conflicts are drawn together
    class_hashes: Array
    totals: Array
    scales: Array  # by class; a class with scale 0 is ignored
    duplicates: DuplicateRule
    is_sampled: bool  # False disables the bootstrap
    rate: float = 1.0  # the expected number of draws of an observation
    draws: Array = tabulate_draws(1.0)  # at that rate

    def take(self, indices: Array) -> WeightedRows:
        """Return the rows at `indices`."""
        return self._replace(
            class_indices=self.class_indices[indices],
            hashes=self.hashes[indices],
            totals=self.totals.take(indices),
        )


@inline
def draw_poisson(rows: WeightedRows, word: int, n_observations: int) -> int:
    """Map a hash to the number of draws of `n_observations`."""
    index = unsigned(min(n_observations, _MAX_TABULATED_OBSERVATIONS + 1))
    tabulated = signed(rows.draws[index, word >> unsigned(64 - _TOP_BITS)])
    if likely(tabulated != _UNDECIDED):
        return tabulated
    uniform, mean = to_uniform(word), n_observations * rows.rate
    if mean >= _MIN_NORMAL_MEAN:
        angle = 2 * math.pi * to_uniform(mix(word, signed(mean)))
        normal = math.sqrt(-2 * math.log(1 - uniform)) * math.cos(angle)
        return max(signed(mean + normal * math.sqrt(mean) + 0.5), 0)
    drawn, probability = 0, math.exp(-mean)
    while uniform >= probability > 0:
        uniform -= probability
        drawn += 1
        probability *= mean / drawn
    return drawn


@inline
def _count_observations(total: Record, rule: DuplicateRule) -> int:
    if likely(rule.max_observations == 1):
        return signed(1)
    n_samples = signed(total.samples) if rule.factor == 1 else total.samples // rule.factor
    return min(max(n_samples, 1), rule.max_observations)


@inline
def _hash_row(rows: WeightedRows, row: int, seed: int) -> int:
    return mix(rows.hashes[row] - rows.class_hashes[rows.class_indices[row]], seed)


@inline
def _draw_count(rows: WeightedRows, total: Record, word: int) -> int:
    if not rows.is_sampled or total.samples == 0:
        return signed(total.count + total.extra)
    n_observations = _count_observations(total, rows.duplicates)
    drawn = draw_poisson(rows, word, n_observations)
    if likely(rows.duplicates.max_observations == 1):
        return signed(drawn * total.count + total.extra)
    return signed(drawn * (total.count / n_observations) + 0.5) + total.extra


@inline
def _append_sample_index(
    sample_indices: Array, size: int, row: int, class_index: int, count: int
) -> int:
    sample_index = sample_indices[unsigned(size)]
    sample_index.row, sample_index.class_index, sample_index.count = row, class_index, count
    return size + (count != 0)


@inline
def append_drawn_row(rows: WeightedRows, row: int, seed: int, out: Array, size: int) -> int:
    """Append a row to `out[:size]` if its drawn count is nonzero; return the new size."""
    class_index = rows.class_indices[row]
    count = _draw_count(rows, rows.totals[row], _hash_row(rows, row, seed))
    return _append_sample_index(
        out, size, row, class_index, count * (rows.scales[class_index] > 0)
    )


@internal_kernel
def sample_rows(rows: WeightedRows, seed: int, out: Array) -> int:
    """List a tree's training rows; return their number."""
    size = signed(0)
    for row in range(len(rows.class_indices)):
        size = append_drawn_row(rows, row, seed, out, size)
    return size


@internal_kernel
def sample_changes(
    rows: WeightedRows, changed: Array, totals_before: Array, seed: int, out: Array
) -> int:
    """List each changed row's old count, negated, and its new one; return their number."""
    size = signed(0)
    for i in range(len(changed)):
        row = signed(changed[i])
        word, class_index = _hash_row(rows, row, seed), rows.class_indices[row]
        if rows.scales[class_index] > 0:
            size = _append_sample_index(
                out, size, row, class_index, -_draw_count(rows, totals_before[i], word)
            )
            size = _append_sample_index(
                out, size, row, class_index, _draw_count(rows, rows.totals[row], word)
            )
    return size


@kernel
def sample_out_of_bag(rows: WeightedRows, seed: int, candidates: Array, out: Array) -> int:
    """Write an OUT_OF_BAG record for each out-of-bag candidate; return their number.

    `rows` is the result of `take(candidates)`.
    """
    size = 0
    for index in range(len(candidates)):
        record = out[unsigned(size)]
        n_observations = _count_observations(rows.totals[index], rows.duplicates)
        drawn = draw_poisson(rows, _hash_row(rows, index, seed), n_observations)
        fraction = float(signed(drawn == 0))
        if not likely(n_observations == 1):
            fraction = math.exp(drawn * math.log1p(-1 / n_observations))
        record.row, record.candidate_index = candidates[index], index
        record.fraction = fraction
        size += fraction > 0
    return size
