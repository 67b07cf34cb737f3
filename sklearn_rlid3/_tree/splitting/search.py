"""The split search: sample columns, build their histograms, and keep the best candidate."""

from typing import NamedTuple

from ..._dataset.binned import BinnedData, get_bin_index
from ..._input.encoding import CATEGORICAL
from ..._numba.intrinsics import slice_unchecked
from ..._numba.jit import inline
from ..._numba.types import Array, Record, make_record_dtype, signed, unsigned
from ..nodes import LEAF
from .candidates import (
    SplitSearchState,
    find_best_category_split,
    find_best_numerical_split,
    find_best_subset_split,
    reset_best_split,
)
from .criteria import ParentStats
from .feature_sampling import ANY_COLUMN, FeatureSampler, draw_columns, mark_constant
from .histogram import (
    HistogramBuffers,
    accumulate_histograms,
    count_and_mark_rows,
    count_slots,
    is_sorting_faster,
    list_entries,
    list_entries_by_sorting,
    list_marks,
    mark_nonzero_slots,
)
from .params import GrowerParams
from .sparsity import accumulate_sparse_histograms
from .two_classes import find_best_two_class_threshold, has_two_class_scan

_MAX_DENSE_SLOTS_PER_ROW = 8

LAYOUT_STATE = make_record_dtype(n_histograms="i8", n_slots="i8")


class HistogramLayout(NamedTuple):
    """Which of the drawn columns have a histogram, and where."""

    state: Array  # one LAYOUT_STATE record
    offsets: Array  # by column: where its histogram starts, or -1
    pending: Array  # the columns whose histograms are about to be filled


class Splitter(NamedTuple):
    """The state and buffers of the split search."""

    search_state: SplitSearchState
    sampler: FeatureSampler
    layout: HistogramLayout
    histogram_buffers: HistogramBuffers
    entries: Array  # double buffer: the best column so far, and the current column


class SearchInput(NamedTuple):
    """The node to search, as rows or as histograms that are already built."""

    parent: ParentStats
    order: Array  # the order in which to draw columns
    rows: Array  # empty if `histograms` is already built
    histograms: Array
    budget: int  # build dense histograms of all drawn columns if they fit in this size


@inline
def compute_split_capacity(splitter: Splitter, n_rows: int) -> int:
    """Return the maximum number of records per pool that a split of `n_rows` rows adds."""
    return (
        min(n_rows, splitter.entries.shape[1])
        + 2 * len(splitter.search_state.stats.classes)
        + 2
    )


@inline
def _fill_histograms(
    data: BinnedData,
    splitter: Splitter,
    parent: ParentStats,
    columns: Array,
    rows: Array,
    histograms: Array,
    budget: int,
) -> None:
    """Build dense histograms of the columns with few slots, or all if within `budget`."""
    layout, sampler = splitter.layout, splitter.sampler
    state, n_pending = layout.state[0], signed(0)
    max_slots = _MAX_DENSE_SLOTS_PER_ROW * len(rows)
    start = offset = end = state.n_slots
    if budget:
        for index in columns:
            end += count_slots(data, data.columns[index])
        max_slots = budget if end <= budget else max_slots
    for index in columns:
        column = data.columns[index]
        size = count_slots(data, column)
        is_dense = (
            (size <= max_slots)
            & (offset + size <= len(histograms))
            & (not column.is_uint32)
        )
        layout.offsets[index] = offset if is_dense else -1
        layout.pending[unsigned(n_pending)] = index
        n_pending += is_dense
        offset += size * is_dense
    for slot in range(start, offset):
        histograms[unsigned(slot)] = 0
    pending = slice_unchecked(layout.pending, 0, n_pending)
    if len(sampler.marks) and n_pending:
        accumulate_sparse_histograms(
            data,
            sampler.sparsity,
            sampler.marks,
            splitter.search_state.stats,
            parent.n_classes,
            layout.offsets,
            pending,
            rows,
            histograms,
        )
    else:
        accumulate_histograms(data, layout.offsets, pending, rows, histograms)
    state.n_slots = offset
    state.n_histograms += n_pending


@inline
def _count_bin_rows(
    data: BinnedData, column: Record, rows: Array, entries: Array, bin_rows: Array
) -> None:
    """Count the rows of each non-empty bin, and write their total last."""
    for i in range(len(entries) - 1):
        bin_rows[entries[i].bin_index] = 0
    for i in range(len(rows)):
        bin_rows[get_bin_index(data, column.is_uint32, column.position, rows[i].row)] += 1
    bin_rows[-1] = len(rows)


@inline
def _search_column(
    data: BinnedData,
    params: GrowerParams,
    splitter: Splitter,
    parent: ParentStats,
    index: int,
    rows: Array,
    histograms: Array,
) -> bool:
    """Score a column's candidates; return whether it counts towards `max_features`.

    A constant column does not, nor does a high-cardinality column that is not the best.
    """
    # The scans are called directly, since each enclosing function compiles them again.
    search_state, offset = splitter.search_state, splitter.layout.offsets[unsigned(index)]
    best, column = search_state.best[0], data.columns[unsigned(index)]
    buffers, entries = (
        splitter.histogram_buffers,
        splitter.entries[unsigned(1 - best.buffer)],
    )
    n_slots = count_slots(data, column)
    is_two_class = has_two_class_scan(data, params, search_state, parent, index)
    if offset < 0 and is_sorting_faster(buffers, n_slots, len(rows)):
        n_entries, n_bins = list_entries_by_sorting(data, buffers, column, rows, entries)
    else:
        if offset >= 0:
            histogram = slice_unchecked(histograms, offset, n_slots)
            mark_nonzero_slots(histogram, buffers.marks)
        else:
            histogram = buffers.slots
            count_and_mark_rows(data, buffers, column, rows)
        n_entries = n_bins = list_marks(buffers, n_slots, is_two_class)
        slots = slice_unchecked(buffers.filled_slots, 0, n_entries)
        if not is_two_class:
            n_entries, n_bins = list_entries(histogram, slots, data.class_bits, entries)
        elif n_bins > 1:
            n_entries = find_best_two_class_threshold(
                params, search_state, parent, index, histogram, slots, entries
            )
        for i in range(len(slots) * (offset < 0)):
            histogram[slots[i]] = histogram[slots[i] | unsigned(1)] = 0
    if n_bins == 1:
        if not splitter.sampler.is_constant[unsigned(index)]:
            mark_constant(splitter.sampler, index, True)
        return False
    if not is_two_class:
        entries = slice_unchecked(entries, 0, n_entries + 1)
        if params.min_rows:
            _count_bin_rows(data, column, rows, entries, search_state.bin_rows)
        if column.encoding != CATEGORICAL:
            find_best_numerical_split(params, search_state, parent, index, entries, n_bins)
        else:
            max_gain = find_best_category_split(
                params, search_state, parent, index, entries, n_bins
            )
            if params.allows_subsets:
                find_best_subset_split(
                    params, search_state, parent, index, entries, n_bins, max_gain
                )
    if best.column == index:
        best.buffer, best.n_entries = 1 - best.buffer, n_entries
    return bool(
        best.column == index or not search_state.is_high_cardinality[unsigned(index)]
    )


@inline
def find_best_split(
    data: BinnedData, params: GrowerParams, splitter: Splitter, search_input: SearchInput
) -> bool:
    """Store the best split, or LEAF, in the search state; return whether it is final.

    The search ends when `max_features` non-constant columns have been searched and a
    split has been found. If `rows` is empty, the columns must already be drawn and
    counted in `histograms`, and the result is False if more columns are required.
    Afterwards, `splitter.sampler` and `splitter.layout` describe the columns and their
    histograms.
    """
    sampler, layout, best = splitter.sampler, splitter.layout, splitter.search_state.best[0]
    parent, order, rows, histograms, budget = search_input
    state = sampler.state[0]
    reset_best_split(splitter.search_state)
    if len(rows):
        state.n_read, state.n_drawn = 0, 0
        layout.state[0].n_histograms, layout.state[0].n_slots = 0, 0
    n_remaining, n_tried, is_finished = params.max_features, 0, False
    while not is_finished:
        if len(rows):
            draw_columns(data, sampler, order, max(n_remaining, 1), rows)
            drawn = slice_unchecked(sampler.drawn, n_tried, state.n_drawn - n_tried)
            _fill_histograms(data, splitter, parent, drawn, rows, histograms, budget)
        while n_tried < state.n_drawn and not is_finished:
            index = signed(sampler.drawn[unsigned(n_tried)])
            n_remaining -= _search_column(
                data, params, splitter, parent, index, rows, histograms
            )
            n_tried += 1
            is_finished = (n_remaining <= 0) & (best.kind != LEAF)
        is_finished |= state.n_read == len(order)
        if len(rows) == 0:
            break
    state.only_column = ANY_COLUMN
    return is_finished
