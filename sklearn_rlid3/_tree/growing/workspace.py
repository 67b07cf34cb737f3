"""Allocate the buffers of the growing kernels.

Most arrays are sized for the worst case, and most of their pages are never touched.
"""

from functools import cache, lru_cache
from typing import NamedTuple, Self

import numpy as np

from ..._dataset.binned import SAMPLE_INDEX, BinnedData
from ..._numba.sorting import SortBuffers
from ..._numba.types import Array
from ..splitting.candidates import CANDIDATE, CategoryOrder, SplitSearchState
from ..splitting.criteria import CLASS, ClassStats
from ..splitting.feature_sampling import ANY_COLUMN, SAMPLER_STATE, FeatureSampler
from ..splitting.histogram import HISTOGRAM_ENTRY, HistogramBuffers
from ..splitting.search import LAYOUT_STATE, HistogramLayout, Splitter
from ..splitting.sparsity import Sparsity
from .gathered_rows import GatheredRows, compute_gather_capacity
from .grower import GROWER_STATE, TASK, Grower
from .partition import Partitioner

_TABLE_SIZE = 2**17
_MAX_SLOTS = 2**22
_MAX_SETS = 24
# The categories of a high-cardinality column are sorted by their class fractions, shrunk
# towards the node's by this many observations.
SMOOTHING = 3.0
_MIN_SHUFFLES, _MAX_SHUFFLES, _COLUMNS_SHUFFLED = 4, 256, 2**15


class BufferSizes(NamedTuple):
    """Upper bounds on the size of any node."""

    n_rows: int  # twice the rows that can be stored
    n_bins: int
    n_entries: int

    @classmethod
    def from_data(cls, data: BinnedData, n_classes: int) -> Self:
        """Return the sizes for `data` at its full row capacity."""
        n_rows = 2 * data.X_binned_uint8.shape[1] + 2  # an update lists a changed row twice
        n_bins = int(data.columns["n_bins"].max()) + 3
        # The two-class scan writes up to six entries and a sentinel, whatever the size.
        return cls(n_rows, n_bins, max(min(n_rows, n_bins * n_classes), n_bins, 8))


@cache
def _get_logarithm_tables() -> tuple[Array, Array]:
    numbers = np.arange(_TABLE_SIZE, dtype=np.float64)
    logarithms = np.log2(np.maximum(numbers, 1))
    return numbers * logarithms, logarithms


@lru_cache(maxsize=4)
def _get_column_orders(is_zeros: bytes) -> tuple[Array, Array]:
    """Return the table of orders and their starts, which are the same in every process."""
    n_columns, is_listed = len(is_zeros), ~np.frombuffer(is_zeros, np.bool_)
    n_shuffles = min(max(_COLUMNS_SHUFFLED // n_columns, _MIN_SHUFFLES), _MAX_SHUFFLES)
    keys = np.random.SeedSequence(0).generate_state(n_shuffles * n_columns, np.uint64)
    shuffles = keys.reshape(n_shuffles, n_columns).argsort()
    is_kept = is_listed[shuffles]
    kept = shuffles[is_kept].reshape(n_shuffles, is_listed.sum())
    shuffle_offsets = n_columns + 2 * kept.shape[1] * np.arange(n_shuffles)
    starts = shuffle_offsets[:, None] + is_kept.cumsum(axis=1) - is_kept
    orders = np.append(np.arange(n_columns), np.tile(kept, 2))
    return orders.astype(np.uint32), starts.astype(np.uint32)


def make_search_state(
    sizes: BufferSizes, scales: Array, n_columns: int
) -> SplitSearchState:
    """Allocate the state for scoring candidate splits."""
    xlogx, log2 = _get_logarithm_tables()
    stats = ClassStats(
        np.zeros(len(scales), CLASS),
        np.empty(len(scales), np.uint32),
        xlogx,
        log2,
    )
    stats.classes["scale"] = scales
    sort = SortBuffers(np.empty((2, sizes.n_rows)), np.empty((2, sizes.n_rows), np.uint32))
    order = CategoryOrder(
        sort,
        np.empty(sizes.n_bins, np.uint32),
        np.empty(sizes.n_entries, HISTOGRAM_ENTRY),
        SMOOTHING / float(scales.max(initial=0) or 1),
    )
    return SplitSearchState(
        np.zeros(1, CANDIDATE),
        stats,
        order,
        np.zeros(n_columns, np.bool_),
        np.zeros(n_columns, np.int8),
        np.empty(sizes.n_bins, np.int64),
    )


def _make_sampler(is_zeros: Array, sparsity: Sparsity) -> FeatureSampler:
    n_columns, state = len(is_zeros), np.zeros(1, SAMPLER_STATE)
    state["only_column"] = ANY_COLUMN
    state["n_shuffled"] = n_columns - np.count_nonzero(is_zeros)
    return FeatureSampler(
        state,
        *_get_column_orders(is_zeros.tobytes()),
        drawn=np.empty(n_columns, np.uint32),
        is_constant=is_zeros.copy(),
        constants=np.empty(n_columns + 1, np.uint32),
        sparsity=sparsity,
        marks=np.zeros(len(sparsity.default_bins), np.int64),
    )


def make_splitter(
    data: BinnedData,
    sizes: BufferSizes,
    scales: Array,
    high_cardinality: tuple[int, ...],
    sparsity: Sparsity,
) -> Splitter:
    """Allocate the buffers of the split search."""
    n_columns = len(data.columns)
    search_state = make_search_state(sizes, scales, n_columns)
    sampler = _make_sampler(data.columns["is_zeros"], sparsity)
    search_state.is_high_cardinality[list(high_cardinality)] = True
    slots = data.columns["n_bins"] << data.class_bits
    n_words = -(-int(slots[slots <= _MAX_SLOTS].max(initial=1)) // 64)
    layout = HistogramLayout(
        np.zeros(1, LAYOUT_STATE),
        np.empty(n_columns, np.int64),
        np.empty(n_columns, np.uint32),
    )
    buffers = HistogramBuffers(
        slots=np.zeros(64 * n_words, np.int64),
        marks=np.zeros(n_words, np.uint64),
        marked_words=np.empty(n_words + 1, np.uint32),
        filled_slots=np.empty(sizes.n_entries + 4, np.uint32),
        sort=search_state.category_order.sort,
    )
    return Splitter(
        search_state,
        sampler,
        layout,
        buffers,
        np.empty((2, sizes.n_entries), HISTOGRAM_ENTRY),
    )


def make_partitioner(sizes: BufferSizes) -> Partitioner:
    """Allocate the buffers for partitioning rows."""
    return Partitioner(
        branches=np.empty(sizes.n_bins, np.uint32),
        bounds=np.empty(sizes.n_bins, np.int64),
        child_indices=np.empty(sizes.n_rows, np.uint32),
        buffer=np.empty(sizes.n_rows, SAMPLE_INDEX),
    )


def make_grower(data: BinnedData, sizes: BufferSizes) -> Grower:
    """Return a grower with no tasks."""
    n_gathered = compute_gather_capacity(data)
    n_dense_slots = len(data.bin_thresholds) << data.class_bits
    return Grower(
        np.zeros(1, GROWER_STATE),
        tasks=np.empty(sizes.n_rows // 4 + 1, TASK),  # each task has at least two rows
        rows=np.empty(sizes.n_rows, SAMPLE_INDEX),
        histograms=np.empty(min(_MAX_SETS * n_dense_slots, _MAX_SLOTS), np.int64),
        gathered=GatheredRows(
            np.empty((len(data.X_binned_uint8), n_gathered), np.uint8),
            np.empty((len(data.X_binned_uint32), n_gathered), np.uint32),
        ),
    )
