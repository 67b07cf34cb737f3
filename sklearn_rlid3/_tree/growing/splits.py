"""Write the best candidate into a node, and create its children."""

import math

from ..._dataset.binned import BinnedData, get_bin_value
from ..._dataset.encoding import compute_midpoint
from ..._input.encoding import BINNED, MISSING, RANKED
from ..._numba.intrinsics import slice_unchecked
from ..._numba.jit import inline
from ..._numba.types import Array, Record, unsigned
from ..nodes import (
    MULTIWAY,
    SUBSET,
    THRESHOLD,
    TreeArrays,
    add_count,
    initialize_node,
    make_leaf,
)
from ..routing import find_branch, set_routing
from ..splitting.candidates import SplitSearchState, sort_categories
from ..splitting.criteria import ClassStats, ParentStats
from ..splitting.histogram import END_OF_ENTRIES


@inline
def _compute_threshold(data: BinnedData, column: Record, low: int, high: int) -> float:
    if high == END_OF_ENTRIES:  # only missing values are left for the second branch
        return math.inf
    if column.encoding == RANKED:  # a midpoint would depend on unused categories
        return get_bin_value(data, column, low)
    if column.encoding == BINNED:  # a bin threshold, so that no bin is divided
        return get_bin_value(data, column, unsigned((low + high - 1) >> 1))
    return compute_midpoint(
        get_bin_value(data, column, low), get_bin_value(data, column, high)
    )


@inline
def write_split(
    tree: TreeArrays,
    data: BinnedData,
    search_state: SplitSearchState,
    node: Record,
    entries: Array,
) -> None:
    """Write the best candidate to `node`.

    Its categories are written after the used part of the pool, which is not advanced.
    """
    best = search_state.best[0]
    make_leaf(node)
    node.kind, node.column, node.is_terminal, node.stale = (
        best.kind,
        best.column,
        False,
        True,
    )
    if best.kind == THRESHOLD:
        low, high = entries[best.position].bin_index, entries[best.position + 1].bin_index
        node.threshold = _compute_threshold(data, data.columns[node.column], low, high)
        node.saw_missing = entries[0].bin_index == MISSING
        node.default_branch = node.saw_missing and not best.missing_first
    else:
        node.first_category = tree.used[0].categories
        categories = slice_unchecked(
            tree.categories, node.first_category, len(tree.categories) - node.first_category
        )
        n_categories = 0
        for i in range(len(entries) - 1):
            category = categories[unsigned(n_categories)]
            category.bin_index = entries[i].bin_index
            category.branch = n_categories if best.kind == MULTIWAY else 1
            n_categories += entries[i].bin_index != entries[i + 1].bin_index
        node.n_categories = n_categories
        if best.kind == SUBSET and best.order_class < 0:
            categories[best.position].branch = 0
        elif best.kind == SUBSET:
            order = search_state.category_order
            sorted_categories = order.sort.items[
                sort_categories(search_state, best.column, entries, best.order_class)
            ]
            for rank in range(best.position):
                categories[sorted_categories[rank]].branch = 0
        column, last = data.columns[node.column], categories[unsigned(n_categories - 1)]
        if best.kind == SUBSET and column.has_pool and last.bin_index == column.n_bins - 1:
            # A category that the node has not seen is treated as infrequent.
            node.default_branch, node.saw_missing = last.branch, True
    set_routing(tree, node)


@inline
def tabulate_branches(
    tree: TreeArrays, data: BinnedData, node: Record, entries: Array, branches: Array
) -> None:
    """Fill `branches` for the bin indices of the rows from which the split was found."""
    column = data.columns[node.column]
    if node.kind == THRESHOLD and not column.is_uint32:  # `entries` may have merged bins
        values = slice_unchecked(data.bin_thresholds, column.first_bin, column.n_bins)
        threshold = node.threshold
        for bin_index in range(len(values)):
            branches[bin_index] = values[bin_index] > threshold
        branches[MISSING] = node.default_branch
    elif node.kind == THRESHOLD:
        for i in range(len(entries) - 1):
            bin_index = entries[i].bin_index
            branches[bin_index] = find_branch(
                tree.categories, node, get_bin_value(data, column, bin_index)
            )
    else:
        for i in range(node.n_categories):
            category = tree.categories[unsigned(node.first_category + i)]
            branches[category.bin_index] = category.branch


@inline
def add_children(
    tree: TreeArrays,
    stats: ClassStats,
    index: int,
    parent: ParentStats,
    entries: Array,
    branches: Array,
) -> None:
    """Append the children of a newly split node, as leaves with class counts."""
    node, used = tree.nodes[index], tree.used[0]
    node.first_child = used.nodes
    used.categories += node.n_categories
    if node.kind == MULTIWAY:
        for i in range(len(entries) - 1):
            if i == 0 or entries[i].bin_index != entries[i - 1].bin_index:
                initialize_node(tree, tree.nodes[used.nodes], index)
                used.nodes += 1
            child, class_index = tree.nodes[used.nodes - 1], entries[i].class_index
            add_count(
                tree, child, class_index, entries[i].count, stats.classes[class_index].scale
            )
        return
    for i in range(parent.n_classes):
        stats.classes[stats.present[i]].left = 0
    for i in range(len(entries) - 1):
        is_first = branches[entries[i].bin_index] == 0
        stats.classes[entries[i].class_index].left += entries[i].count * is_first
    for child_index in range(2):
        child = tree.nodes[unsigned(used.nodes)]
        used.nodes += 1
        initialize_node(tree, child, index)
        for i in range(parent.n_classes):
            class_stats = stats.classes[stats.present[i]]
            count = (
                class_stats.total - class_stats.left if child_index else class_stats.left
            )
            add_count(tree, child, stats.present[i], count, class_stats.scale)
