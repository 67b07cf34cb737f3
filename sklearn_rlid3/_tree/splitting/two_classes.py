"""Score the thresholds of a two-class column straight from its histogram.

This gives the split of `find_best_numerical_split` in a fraction of the time, since no
entries are listed and only three thresholds are scored. While the first branch is pure, the
gain rises with each bin, and once the second is pure it falls. In between, all splits have
four cells, so the largest gain has the best score.
"""

from ..._dataset.binned import BinnedData
from ..._input.encoding import CATEGORICAL, MISSING
from ..._numba.intrinsics import select_branchless
from ..._numba.jit import inline
from ..._numba.types import Array, signed, unsigned
from ..nodes import THRESHOLD
from .candidates import (
    SplitSearchState,
    compute_threshold_bits,
    get_min_score,
    set_best,
)
from .criteria import (
    TIE_TOLERANCE,
    ParentStats,
    compute_denominator,
    compute_score,
    may_exceed,
)
from .histogram import END_OF_ENTRIES
from .params import GAIN_RATIO, GrowerParams

type ClassCounts = tuple[int, int]
# The index in `slots` of the first branch's last bin, or -1, and that branch's counts.
type Threshold = tuple[int, int, int]


@inline
def has_two_class_scan(
    data: BinnedData,
    params: GrowerParams,
    search_state: SplitSearchState,
    parent: ParentStats,
    index: int,
) -> bool:
    """Return whether `find_best_two_class_threshold` applies to a column at this node."""
    column = data.columns[unsigned(index)]
    return bool(
        (data.class_bits == 1)
        & (column.encoding != CATEGORICAL)
        & (not column.is_uint32)
        & (parent.total < len(search_state.stats.xlogx))
        & (params.criterion != GAIN_RATIO)
        & (params.min_rows == 0)
        & (params.min_weighted_count == 0)
        & (search_state.monotonic_cst[unsigned(index)] == 0)
    )


@inline
def _sum_terms(table: Array, totals: ClassCounts, left_0: int, left_1: int) -> float:
    """Return the negated total entropy of both branches."""
    right_0, right_1 = totals[0] - left_0, totals[1] - left_1
    left = table[unsigned(left_0)] + table[unsigned(left_1)]
    right = table[unsigned(right_0)] + table[unsigned(right_1)]
    return (
        left
        + right
        - (table[unsigned(left_0 + left_1)] + table[unsigned(right_0 + right_1)])
    )


@inline
def _find_candidates(
    table: Array,
    totals: ClassCounts,
    entropy: float,
    histogram: Array,
    slots: Array,
    start: int,
    initial: ClassCounts,
) -> tuple[Threshold, Threshold, Threshold]:
    """Add the bins of `slots[start:]` to `initial`; return the three possible best."""
    (left_0, left_1), index = initial, start
    first = last = (-1, signed(0), signed(0))
    while index < len(slots):
        slot = unsigned(slots[unsigned(index)])
        next_0, next_1 = left_0 + histogram[slot], left_1 + histogram[slot + unsigned(1)]
        if next_0 * next_1:
            break
        first, left_0, left_1, index = (index, next_0, next_1), next_0, next_1, index + 1
    max_gain, best_index, best_0, best_1 = 0.0, -1, 0, 0
    for i in range(index, len(slots)):
        slot = unsigned(slots[unsigned(i)])
        left_0, left_1 = left_0 + histogram[slot], left_1 + histogram[slot + unsigned(1)]
        if left_0 == totals[0] or left_1 == totals[1]:
            last = i, left_0, left_1
            break
        gain = entropy + _sum_terms(table, totals, left_0, left_1)
        is_best, max_gain = gain * (1 - TIE_TOLERANCE) > max_gain, max(max_gain, gain)
        best_index = select_branchless(is_best, i, best_index)
        best_0 = select_branchless(is_best, left_0, best_0)
        best_1 = select_branchless(is_best, left_1, best_1)
    return first, (best_index, best_0, best_1), last


@inline
def _select_candidate(
    params: GrowerParams,
    table: Array,
    parent: ParentStats,
    totals: ClassCounts,
    candidates: tuple[Threshold, Threshold, Threshold],
    bits: float,
    min_score: float,
) -> tuple[float, float, Threshold]:
    """Return the score and gain of the best candidate above `min_score`, and itself."""
    result, entropy = (
        (0.0, 0.0, (-1, signed(0), signed(0))),
        parent.term - parent.class_terms,
    )
    for index, left_0, left_1 in candidates:
        gain = (entropy + _sum_terms(table, totals, left_0, left_1)) * parent.scale
        right_product = (totals[0] - left_0) * (totals[1] - left_1)
        n_cells = 4 - signed(left_0 * left_1 == 0) - signed(right_product == 0)
        denominator = compute_denominator(params, parent, n_cells, 0.0)
        if may_exceed(gain, bits, denominator, min_score) & (gain > parent.rounding_error):
            score = compute_score(gain, bits, denominator, False)
            result, min_score = (
                (score, gain, (index, left_0, left_1)),
                score * (1 + TIE_TOLERANCE),
            )
    return result


@inline
def _append_bin(entries: Array, size: int, bin_index: int, counts: ClassCounts) -> int:
    for class_index in range(2):
        entry = entries[unsigned(size)]
        entry.bin_index, entry.class_index = bin_index, class_index
        entry.count = counts[class_index]
        size += entry.count != 0
    return size


@inline
def find_best_two_class_threshold(
    params: GrowerParams,
    search_state: SplitSearchState,
    parent: ParentStats,
    column: int,
    histogram: Array,
    slots: Array,
    entries: Array,
) -> int:
    """Score every threshold; `slots` has the first slot of each nonempty bin.

    If one becomes the best split, write its `entries` and return their number. Each side
    of the threshold is merged into its nearest bin.
    """
    best, stats, n_entries = search_state.best[0], search_state.stats, signed(0)
    totals, entropy = (
        (stats.classes[0].total, stats.classes[1].total),
        parent.term - parent.class_terms,
    )
    has_missing, missing = slots[0] == MISSING, (histogram[0], histogram[1])
    bits, previous_index = (
        compute_threshold_bits(params, stats, len(slots), has_missing),
        -1,
    )
    for missing_first in range(1 + has_missing):
        initial = missing[0] * missing_first, missing[1] * missing_first
        candidates = _find_candidates(
            stats.xlogx, totals, entropy, histogram, slots, signed(has_missing), initial
        )
        min_score = get_min_score(best, column <= best.column)
        score, gain, (index, left_0, left_1) = _select_candidate(
            params, stats.xlogx, parent, totals, candidates, bits, min_score
        )
        if index < 0 or (
            0 <= previous_index <= index and score <= get_min_score(best, False)
        ):
            continue
        set_best(best, score, gain, column, THRESHOLD)
        low = left_0 - initial[0], left_1 - initial[1]
        high = totals[0] - missing[0] - low[0], totals[1] - missing[1] - low[1]
        low_bin = signed(slots[unsigned(index)] >> 1)
        high_bin = signed(slots[unsigned(min(index + 1, len(slots) - 1))] >> 1)
        n_entries = _append_bin(entries, signed(0), signed(MISSING), missing)
        n_entries = _append_bin(entries, n_entries, low_bin, low)
        best.position, best.missing_first, previous_index = (
            n_entries - 1,
            missing_first,
            index,
        )
        n_entries = _append_bin(entries, n_entries, high_bin, high)
        entries[unsigned(n_entries)].bin_index = END_OF_ENTRIES
    return n_entries
