"""Score the candidate splits of one column, and keep the best in `search_state.best`."""

from typing import NamedTuple

from ..._input.encoding import MISSING
from ..._numba.intrinsics import copy_record, slice_unchecked
from ..._numba.jit import inline
from ..._numba.sorting import SortBuffers, argsort
from ..._numba.types import Array, Record, make_record_dtype, signed, unsigned
from ..nodes import LEAF, MULTIWAY, SUBSET, THRESHOLD
from .criteria import (
    TIE_TOLERANCE,
    ClassStats,
    ParentStats,
    compute_denominator,
    compute_score,
    compute_subset_bits,
    lookup_log2,
    lookup_xlogx,
    may_exceed,
)
from .histogram import END_OF_ENTRIES, count_nonempty_bins
from .params import GrowerParams

# With fewer observations per category, some subset split separates any node by chance.
MIN_ROWS_PER_SUBSET_CATEGORY = 4
MULTIWAY_BITS = 3.0
# A column with more categories must gain more than its MDL penalty plus
# HIGH_CARDINALITY_BITS. In a small node it would otherwise score like a column with two or
# three categories.
HIGH_CARDINALITY, HIGH_CARDINALITY_BITS = 32, 5.0
# If the parent splits on the same high-cardinality column, the MDL penalty of a subset
# split is multiplied by this factor.
REPEATED_SUBSET_FACTOR = 0.6
_ZERO = signed(0)  # a literal 0 would compile `_scan_entries` twice

CANDIDATE = make_record_dtype(
    score="f8",
    gain="f8",
    column="i8",
    kind="i8",
    position="i8",  # last entry of the first branch, or its number of categories
    order_class="i8",  # class whose fraction orders the categories; -1 for one-vs-rest
    missing_first="?",
    buffer="i8",  # row of `Splitter.entries` that has the column's entries
    n_entries="i8",
)


class CategoryOrder(NamedTuple):
    """Buffers for sorting a column's categories by the fraction of one class."""

    sort: SortBuffers
    first_entries: Array  # by category
    entries: Array  # in the new order
    smoothing: float  # the count by which a high-cardinality column's fractions are shrunk


class SplitSearchState(NamedTuple):
    """The best candidate so far at a node, and the buffers for scoring candidates."""

    best: Array  # one CANDIDATE record
    stats: ClassStats
    category_order: CategoryOrder
    is_high_cardinality: Array  # by column
    monotonic_cst: Array  # by column: -1, 0 or 1
    bin_rows: (
        Array  # under `min_rows`: the rows in each bin of the column, then their total
    )


@inline
def reset_best_split(search_state: SplitSearchState) -> None:
    """Reset the best candidate to a leaf."""
    best = search_state.best[0]
    best.score, best.gain, best.column, best.kind, best.buffer = 0, 0, -1, LEAF, 0


@inline
def get_min_score(best: Record, wins_ties: bool) -> float:
    """Return the score that a candidate must exceed to replace `best`."""
    return best.score * (1 - TIE_TOLERANCE if wins_ties else 1 + TIE_TOLERANCE)


@inline
def set_best(best: Record, score: float, gain: float, column: int, kind: int) -> None:
    """Record a new best candidate; the caller sets the fields of its kind."""
    best.score, best.gain, best.column, best.kind = score, gain, column, kind


@inline
def _get_mdl_penalties(
    params: GrowerParams, search_state: SplitSearchState, column: int
) -> tuple[float, float]:
    """Return the MDL weight of a categorical column and its fixed penalty per split."""
    if search_state.is_high_cardinality[unsigned(column)]:
        return params.mdl_weight, params.mdl_weight * HIGH_CARDINALITY_BITS
    return params.mdl_weight, 0.0


@inline
def _meets_min_weight(params: GrowerParams, parent: ParentStats, count: int) -> bool:
    """Return whether both branches are heavy enough if the first has `count`."""
    return min(count, parent.total - count) * parent.scale >= params.min_weighted_count


@inline
def _meets_min_rows(params: GrowerParams, bin_rows: Array, n_rows: int) -> bool:
    return params.min_rows == 0 or min(n_rows, bin_rows[-1] - n_rows) >= params.min_rows


@inline
def _violates_constraint(classes: Array, sign: int) -> bool:
    """Return whether the frequency of class 1 moves against `sign` between the branches."""
    negative, positive = classes[0], classes[1]
    increase = float(negative.left) * positive.total - float(positive.left) * negative.total
    return bool(sign * increase < 0)


@inline
def _scan_entries(
    params: GrowerParams,
    class_stats: ClassStats,
    bin_rows: Array,
    parent: ParentStats,
    entries: Array,
    n_skipped: int,
    bits: float,
    n_subset_categories: int,
    mdl_weight: float,
    extra_bits: float,
    min_score: float,
    sign: int,
) -> tuple[float, float, int]:
    """Move entries to the first branch; return the best split above `min_score`.

    Splits lie between distinct bin indices, after the first `n_skipped` entries. The last
    entry is a sentinel. If `n_subset_categories` is nonzero, the MDL penalty depends on
    the subset size, is multiplied by `mdl_weight`, and has the lower bound `bits`. A
    positive `extra_bits` selects the strict score. `sign` is the monotonic constraint,
    which does not apply if only the missing values are left for the second branch.

    The result is (score, gain, last entry of the first branch), or (0, 0, -1).
    """
    table, classes = class_stats.xlogx, class_stats.classes
    for i in range(parent.n_classes):
        stats = classes[class_stats.present[i]]
        stats.left, stats.term = 0, stats.total_term
    result = (0.0, 0.0, -1)
    bin_terms, n_cells = 0.0, parent.n_classes
    total, n_categories, n_rows, n_counted = 0, 0, 0, 0
    for i in range(len(entries) - 1):
        entry = entries[i]
        stats = classes[entry.class_index]
        left = stats.left + entry.count
        right = stats.total - left
        n_cells += signed(stats.left == 0) - signed(right == 0)
        class_term = lookup_xlogx(table, left) + lookup_xlogx(table, right)
        bin_terms += class_term - stats.term
        stats.left, stats.term = left, class_term
        total += entry.count
        information = parent.term - lookup_xlogx(table, total)
        information -= lookup_xlogx(table, parent.total - total)
        gain = (information + bin_terms) * parent.scale
        denominator = compute_denominator(params, parent, n_cells, information)
        is_boundary = entry.bin_index != entries[i + 1].bin_index
        n_categories += is_boundary
        if not (is_boundary & may_exceed(gain, bits, denominator, min_score)):
            continue
        if i < n_skipped or gain <= parent.rounding_error:
            continue
        candidate_bits = bits
        if n_subset_categories:
            if min(n_categories, n_subset_categories - n_categories) < 2:
                continue
            candidate_bits = (
                mdl_weight * compute_subset_bits(n_subset_categories, n_categories)
                + extra_bits
            )
        score = compute_score(gain, candidate_bits, denominator, extra_bits > 0)
        if not (score > min_score and _meets_min_weight(params, parent, total)):
            continue
        if sign and i < len(entries) - 2 and _violates_constraint(classes, sign):
            continue
        while params.min_rows and n_counted <= i:
            bin_index = entries[unsigned(n_counted)].bin_index
            n_counted += 1
            if bin_index != entries[unsigned(n_counted)].bin_index:
                n_rows += bin_rows[bin_index]
        if _meets_min_rows(params, bin_rows, n_rows):
            result = (score, gain, i)
            min_score = score * (1 + TIE_TOLERANCE)
    return result


@inline
def compute_threshold_bits(
    params: GrowerParams, stats: ClassStats, n_nonempty_bins: int, has_missing: bool
) -> float:
    """Return the MDL penalty of a threshold split."""
    n_thresholds = 2 * n_nonempty_bins - 3 if has_missing else n_nonempty_bins - 1
    return params.mdl_weight * lookup_log2(stats.log2, n_thresholds)


@inline
def find_best_numerical_split(
    params: GrowerParams,
    search_state: SplitSearchState,
    parent: ParentStats,
    column: int,
    entries: Array,
    n_nonempty_bins: int,
) -> None:
    """Score every threshold, with the missing values in either branch."""
    best = search_state.best[0]
    n_missing = 0
    while entries[unsigned(n_missing)].bin_index == MISSING:
        n_missing += 1
    bits = compute_threshold_bits(
        params, search_state.stats, n_nonempty_bins, n_missing > 0
    )
    for missing_first in range(2 if n_missing else 1):
        start = 0 if missing_first else n_missing
        min_score = get_min_score(best, column <= best.column)
        score, gain, position = _scan_entries(
            params,
            search_state.stats,
            search_state.bin_rows,
            parent,
            slice_unchecked(entries, start, len(entries) - start),
            n_missing - start,
            bits,
            _ZERO,
            0.0,
            0.0,
            min_score,
            signed(search_state.monotonic_cst[unsigned(column)]),
        )
        if position < 0:
            continue
        is_later = column == best.column and start + position >= best.position
        if not is_later or score > get_min_score(best, False):
            set_best(best, score, gain, column, THRESHOLD)
            best.position, best.missing_first = start + position, missing_first


@inline
def find_best_category_split(
    params: GrowerParams,
    search_state: SplitSearchState,
    parent: ParentStats,
    column: int,
    entries: Array,
    n_categories: int,
) -> float:
    """Score the one-vs-rest splits and the multiway split; return the multiway gain."""
    best, table = search_state.best[0], search_state.stats.xlogx
    mdl_weight, extra_bits = _get_mdl_penalties(params, search_state, column)
    bits = (
        mdl_weight * lookup_log2(search_state.stats.log2, n_categories) * (n_categories > 2)
        + extra_bits
    )
    min_score = get_min_score(best, column < best.column)
    multiway_information, multiway_terms = parent.term, -parent.class_terms
    category, total, bin_terms, n_cells = 0, 0, 0.0, parent.n_classes
    min_child_count = parent.total
    bin_rows, allows_multiway = search_state.bin_rows, True
    for i in range(len(entries) - 1):
        entry = entries[i]
        stats = search_state.stats.classes[entry.class_index]
        n_other = stats.total - entry.count
        category_term = lookup_xlogx(table, entry.count)
        multiway_terms += category_term
        bin_terms += category_term + lookup_xlogx(table, n_other) - stats.total_term
        n_cells += n_other != 0
        total += entry.count
        if entry.bin_index == entries[i + 1].bin_index:
            continue
        category_term = lookup_xlogx(table, total)
        multiway_information -= category_term
        min_child_count = min(min_child_count, total)
        n_rows = bin_rows[entry.bin_index] if params.min_rows else 0
        allows_multiway &= n_rows >= params.min_rows
        information = parent.term - category_term
        information -= lookup_xlogx(table, parent.total - total)
        gain = (information + bin_terms) * parent.scale
        denominator = compute_denominator(params, parent, n_cells, information)
        if (
            params.allows_subsets
            and may_exceed(gain, bits, denominator, min_score)
            and gain > parent.rounding_error
            and compute_score(gain, bits, denominator, extra_bits > 0) > min_score
            and _meets_min_weight(params, parent, total)
            and _meets_min_rows(params, bin_rows, n_rows)
        ):
            score = compute_score(gain, bits, denominator, extra_bits > 0)
            set_best(best, score, gain, column, SUBSET)
            best.position, best.order_class = category, -1
            min_score = get_min_score(best, False)
        category += 1
        total, bin_terms, n_cells = 0, 0.0, parent.n_classes

    gain = (multiway_information + multiway_terms) * parent.scale
    if gain <= parent.rounding_error:
        return 0.0
    bits = (
        params.mdl_weight
        * MULTIWAY_BITS
        * (n_categories - 2)
        * lookup_log2(search_state.stats.log2, parent.n_classes)
    )
    denominator = compute_denominator(
        params, parent, len(entries) - 1, multiway_information
    )
    score = compute_score(gain, bits + extra_bits, denominator, extra_bits > 0)
    if (
        score > min_score
        and allows_multiway
        and _meets_min_weight(params, parent, min_child_count)
    ):
        set_best(best, score, gain, column, MULTIWAY)
    return gain


@inline
def sort_categories(
    search_state: SplitSearchState, column: int, entries: Array, class_index: int
) -> int:
    """Sort categories by the fraction of a class; return the row of `order.sort.items`."""
    order, stats = search_state.category_order, search_state.stats
    smoothing, prior_count = 0.0, 0.0
    if search_state.is_high_cardinality[unsigned(column)]:
        node_total = 0
        for i in range(len(entries) - 1):
            node_total += entries[i].count
        smoothing = order.smoothing
        prior_count = smoothing * stats.classes[unsigned(class_index)].total / node_total
    category, total, class_total = signed(0), 0, 0
    order.first_entries[0] = 0
    for i in range(len(entries) - 1):
        total += entries[i].count
        class_total += entries[i].count * (entries[i].class_index == class_index)
        if entries[i].bin_index != entries[i + 1].bin_index:
            order.sort.keys[0, unsigned(category)] = (class_total + prior_count) / (
                total + smoothing
            )
            category, total, class_total = category + 1, 0, 0
            order.first_entries[unsigned(category)] = i + 1
    return argsort(order.sort, category)


@inline
def find_best_subset_split(
    params: GrowerParams,
    search_state: SplitSearchState,
    parent: ParentStats,
    column: int,
    entries: Array,
    n_categories: int,
    max_gain: float,
) -> None:
    """Score each prefix of the categories, sorted by the fraction of each class."""
    mdl_weight, extra_bits = _get_mdl_penalties(params, search_state, column)
    min_weighted_count = MIN_ROWS_PER_SUBSET_CATEGORY * n_categories * (extra_bits == 0)
    if n_categories < 4 or parent.weighted_count < min_weighted_count:
        return
    best, order, log2_table = (
        search_state.best[0],
        search_state.category_order,
        search_state.stats.log2,
    )
    ordered = order.entries
    is_repeated = extra_bits > 0 and column == parent.parent_column
    mdl_weight *= REPEATED_SUBSET_FACTOR if is_repeated else 1.0
    bits = mdl_weight * (
        lookup_log2(log2_table, n_categories)
        + lookup_log2(log2_table, n_categories - 1)
        - 1
    )
    min_denominator = compute_denominator(params, parent, parent.n_classes, 0.0)
    for i in range(parent.n_classes if parent.n_classes > 2 else 1):
        min_score = get_min_score(best, column < best.column)
        if (
            compute_score(max_gain, bits + extra_bits, min_denominator, extra_bits > 0)
            <= min_score
        ):
            return
        class_index = signed(search_state.stats.present[i])
        categories = order.sort.items[
            sort_categories(search_state, column, entries, class_index)
        ]
        size = 0
        for rank in range(n_categories):
            category = categories[rank]
            for j in range(
                order.first_entries[category], order.first_entries[category + 1]
            ):
                copy_record(entries[unsigned(j)], ordered[unsigned(size)])
                size += 1
        ordered[unsigned(size)].bin_index = END_OF_ENTRIES
        score, gain, position = _scan_entries(
            params,
            search_state.stats,
            search_state.bin_rows,
            parent,
            slice_unchecked(ordered, 0, size + 1),
            _ZERO,
            bits,
            n_categories,
            mdl_weight,
            extra_bits,
            min_score,
            _ZERO,
        )
        if position >= 0:
            set_best(best, score, gain, column, SUBSET)
            best.position = count_nonempty_bins(slice_unchecked(ordered, 0, position + 1))
            best.order_class = class_index
