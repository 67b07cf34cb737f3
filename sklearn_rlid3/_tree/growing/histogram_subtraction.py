"""Compute a node's histograms by subtracting its sibling's from its parent's.

This applies to trees that search many of the columns. `Grower.histograms` is then a stack
of histogram sets, each with one histogram per column. The larger child reuses its parent's
set; the smaller child, which is grown first, uses the next set.
"""

from ..._dataset.binned import BinnedData
from ..._numba.intrinsics import slice_unchecked
from ..._numba.jit import inline
from ..._numba.types import Array, unsigned
from ..splitting.feature_sampling import FeatureSampler
from ..splitting.histogram import accumulate_histograms
from ..splitting.params import GrowerParams
from ..splitting.search import HistogramLayout

_MIN_ROWS = 48
_MAX_COLUMNS_PER_FEATURE = 4  # the smaller child has about a third of a node's rows


@inline
def compute_set_size(data: BinnedData, params: GrowerParams, capacity: int) -> int:
    """Return the number of slots in a histogram set; 0 if subtraction does not apply."""
    size, n_columns = len(data.bin_thresholds) << data.class_bits, len(data.columns)
    is_faster = n_columns <= _MAX_COLUMNS_PER_FEATURE * params.max_features
    has_shared_columns = n_columns > len(data.X_binned_uint8) + len(data.X_binned_uint32)
    needs_rows = params.lookahead or params.min_rows > 0
    return size * (
        is_faster and not (has_shared_columns or needs_rows) and 2 * size <= capacity
    )


@inline
def is_worth_subtracting(params: GrowerParams, size: int, n_rows: int) -> bool:
    """Return whether a search reads at least as many values as a set has slots."""
    return (size > 0) & (n_rows >= _MIN_ROWS) & (n_rows * params.max_features >= size)


@inline
def lay_out_histogram_set(
    data: BinnedData, sampler: FeatureSampler, order: Array, offsets: Array
) -> None:
    """Draw all non-constant columns in `order`, and assign each its offset in a set."""
    n_drawn = 0
    for j in order:
        offsets[j] = data.columns[j].first_bin << data.class_bits
        sampler.drawn[unsigned(n_drawn)] = j
        n_drawn += not sampler.is_constant[j]
    sampler.state[0].n_read, sampler.state[0].n_drawn = len(order), n_drawn


@inline
def build_histograms(
    data: BinnedData,
    sampler: FeatureSampler,
    layout: HistogramLayout,
    rows: Array,
    histograms: Array,
) -> None:
    """Build a histogram set from `rows`; call `lay_out_histogram_set` first."""
    for i in range(len(histograms)):
        histograms[i] = 0
    n_pending, bits = 0, unsigned(data.class_bits)
    for j in slice_unchecked(sampler.drawn, 0, sampler.state[0].n_drawn):
        column = data.columns[j]
        layout.pending[unsigned(n_pending)] = j
        n_pending += not (column.is_uint32 | sampler.is_constant[j])
        if column.is_uint32:
            bin_indices = data.X_binned_uint32[unsigned(column.position)]
            offset = unsigned(layout.offsets[j])
            for i in range(len(rows)):
                slot = offset + rows[i].class_index + (bin_indices[rows[i].row] << bits)
                histograms[slot] += rows[i].count
    columns = slice_unchecked(layout.pending, 0, n_pending)
    accumulate_histograms(data, layout.offsets, columns, rows, histograms)


@inline
def subtract_histograms(parent_set: Array, child_set: Array) -> None:
    """Subtract `child_set` from `parent_set` in place."""
    for slot in range(len(parent_set)):
        parent_set[slot] -= child_set[slot]
