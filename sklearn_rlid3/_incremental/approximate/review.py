"""Visit the changed nodes, and schedule those over the tolerance for regrowth."""

from typing import NamedTuple

from ..._dataset.binned import BinnedData, get_bin_index
from ..._numba.intrinsics import slice_unchecked
from ..._numba.jit import inline, internal_kernel
from ..._numba.sorting import SortBuffers, argsort
from ..._numba.types import (
    DONE,
    NEEDS_CAPACITY,
    Array,
    Record,
    make_record_dtype,
    signed,
    unsigned,
)
from ..._tree.growing.grower import Grower, push_task
from ..._tree.nodes import (
    LEAF,
    MULTIWAY,
    TreeArrays,
    count_children,
    has_capacity,
    make_leaf,
    sum_counts,
)
from ..._tree.routing import find_listed_branch, set_routing
from ..._tree.splitting.feature_sampling import derive_child_seed
from ..._tree.splitting.params import GrowerParams, can_split
from ..exact.counts import apply_counts
from ..exact.resplit import copy_split, rebuild_children
from .descent import Descent
from .state import ApproximateState, Bootstrap, link_row, take_list, take_subtree

# Small leaves are cheap to regrow, so their tolerance is multiplied by this factor.
_MAX_SMALL_LEAF_WEIGHT, _SMALL_LEAF_FACTOR = 50, 0.2

REVIEWED = make_record_dtype(seed="u8", node="u4", depth="u4")
# `required_capacity` is the number of free records per pool, after NEEDS_CAPACITY.
REVIEW_STATE = make_record_dtype(n_listed="i8", n_done="i8", required_capacity="i8")


class Review(NamedTuple):
    """A breadth-first queue of the changed nodes, and buffers."""

    state: Array  # one REVIEW_STATE record
    queue: Array
    subtree: Array  # a stack of nodes
    new_split: Array  # one node
    sort: SortBuffers
    max_changed_fraction: float  # regrow a subtree when more of its count has changed


@inline
def _enqueue_node(
    review: Review, node: int, depth: int, seed: int, is_changed: bool
) -> None:
    item = review.queue[unsigned(review.state[0].n_listed)]
    item.node, item.depth, item.seed = node, depth, seed
    review.state[0].n_listed += is_changed


@inline
def _count_nonempty_children(tree: TreeArrays, node: Record) -> int:
    n_nonempty = 0
    for child_index in range(count_children(node)):
        n_nonempty += tree.nodes[unsigned(node.first_child + child_index)].n_counts > 0
    return n_nonempty


@inline
def _merge_categories(
    tree: TreeArrays, old: Record, new: Record, bin_indices: Array
) -> None:
    """Give `new` the nonempty categories of `old` and the sorted `bin_indices`."""
    new.first_category, new.n_categories = tree.used[0].categories, 0
    child_index, i = 0, 0
    while child_index < old.n_categories or i < len(bin_indices):
        category = tree.categories[new.first_category + new.n_categories]
        category.branch = new.n_categories
        if i == len(bin_indices) or (
            child_index < old.n_categories
            and tree.categories[old.first_category + child_index].bin_index < bin_indices[i]
        ):
            category.bin_index = tree.categories[old.first_category + child_index].bin_index
            new.n_categories += tree.nodes[old.first_child + child_index].n_counts > 0
            child_index += 1
        else:
            category.bin_index = signed(bin_indices[i])
            new.n_categories += i == 0 or bin_indices[i] != bin_indices[i - 1]
            i += 1
    tree.used[0].categories += new.n_categories
    set_routing(tree, new)


@inline
def _update_branches(
    tree: TreeArrays,
    approximate_state: ApproximateState,
    data: BinnedData,
    descent: Descent,
    review: Review,
    index: int,
    unrouted: Array,
) -> None:
    """Remove a multiway split's empty branches, and add branches for `unrouted` rows."""
    node, new = tree.nodes[index], review.new_split[0]
    column = data.columns[node.column]
    for i in range(len(unrouted)):
        bin_index = get_bin_index(data, column.is_uint32, column.position, unrouted[i].row)
        review.sort.keys[0, i] = bin_index
    sorted_row = argsort(review.sort, len(unrouted))
    bin_indices, order = review.sort.keys[sorted_row], review.sort.items[sorted_row]
    copy_split(node, new)
    _merge_categories(tree, node, new, slice_unchecked(bin_indices, 0, len(unrouted)))
    rebuild_children(tree, approximate_state.nodes, index, new)
    copy_split(new, node)
    for i in range(len(unrouted)):
        target = node.first_child + find_listed_branch(
            tree.categories, node, bin_indices[i]
        )
        child, node_state = tree.nodes[target], approximate_state.nodes[target]
        row = slice_unchecked(unrouted, order[i], 1)
        apply_counts(tree, descent.classes, descent.sums, child, row)
        link_row(approximate_state, node_state, signed(row[0].row))
        node_state.changed_weight += row[0].count
        child.stale = True


@inline
def _count_linked_rows(approximate_state: ApproximateState, link: int) -> int:
    length = 0
    while link:
        link, length = signed(approximate_state.links[link - 1]), length + 1
    return length


@inline
def _needs_regrowth(
    tree: TreeArrays,
    params: GrowerParams,
    item: Record,
    node_state: Record,
    max_changed_fraction: float,
) -> bool:
    """Return whether a node exceeds the tolerance, or has a split that is now invalid."""
    node = tree.nodes[item.node]
    if not can_split(params, node, signed(item.depth)):
        return bool(node.kind != LEAF)
    if node.kind != LEAF and _count_nonempty_children(tree, node) < 2:
        return True
    is_small_leaf = (node.kind == LEAF) & (node.weighted_count <= _MAX_SMALL_LEAF_WEIGHT)
    tolerance = max_changed_fraction * (_SMALL_LEAF_FACTOR if is_small_leaf else 1.0)
    return bool(node_state.changed_weight > tolerance * sum_counts(tree, node))


@inline
def _discard_subtree(
    tree: TreeArrays,
    approximate_state: ApproximateState,
    bootstrap: Bootstrap,
    descent: Descent,
    stack: Array,
    index: int,
) -> int:
    """Make node `index` a leaf, and append its rows to `descent`; return their offset."""
    node, start = tree.nodes[index], descent.state[0].size
    end = take_subtree(
        tree, approximate_state, index, stack, bootstrap, descent.rows, start
    )
    for i in range(start, end):
        descent.node_indices[unsigned(i)] = index
    descent.state[0].size = end
    make_leaf(node)
    approximate_state.nodes[index].changed_weight, node.stale = 0, False
    return start


@inline
def _has_outdated_branches(tree: TreeArrays, node: Record, node_state: Record) -> bool:
    """Return whether a multiway split has unrouted rows or empty branches."""
    return bool(
        node.kind == MULTIWAY
        and (node_state.link or _count_nonempty_children(tree, node) < node.n_categories)
    )


@inline
def _compute_branch_capacity(
    approximate_state: ApproximateState, node: Record, index: int
) -> int:
    """Return the free records per pool that `_update_branches` requires."""
    link = signed(approximate_state.nodes[index].link)
    n_unrouted = _count_linked_rows(approximate_state, link)
    return signed(node.n_categories + (n_unrouted + 1) * (node.n_counts + 1))


@inline
def _take_unrouted_rows(
    tree: TreeArrays,
    approximate_state: ApproximateState,
    bootstrap: Bootstrap,
    descent: Descent,
    stack: Array,
    index: int,
) -> tuple[int, int]:
    """Move the rows that ended at a multiway split to the unused part of `descent.rows`.

    Return their offset and number. The expired rows of empty children are unlinked too.
    """
    node, rows, start = tree.nodes[index], descent.rows, descent.state[0].size
    for child_index in range(count_children(node)):
        child = signed(node.first_child + child_index)
        if not tree.nodes[child].n_counts:
            take_subtree(tree, approximate_state, child, stack, bootstrap, rows, start)
    node_state = approximate_state.nodes[index]
    return start, take_list(approximate_state, node_state, bootstrap, rows, start) - start


@inline
def _enqueue_changed_children(
    tree: TreeArrays, data: BinnedData, params: GrowerParams, review: Review, item: Record
) -> None:
    node, depth = tree.nodes[item.node], signed(item.depth) + 1
    for child_index in range(count_children(node)):
        child = signed(node.first_child + child_index)
        seed = derive_child_seed(tree, data, params, node, item.seed, child_index)
        _enqueue_node(review, child, depth, seed, tree.nodes[unsigned(child)].stale)


@internal_kernel
def review_nodes(
    tree: TreeArrays,
    approximate_state: ApproximateState,
    data: BinnedData,
    params: GrowerParams,
    bootstrap: Bootstrap,
    grower: Grower,
    descent: Descent,
    review: Review,
) -> int:
    """Start or resume the review; return a status code.

    The rows of the grower's tasks are left in `descent`, to be linked to the new leaves.
    """
    state, stack = review.state[0], review.subtree
    if not state.n_listed:
        seed, zero = unsigned(bootstrap.seed), signed(0)
        _enqueue_node(review, zero, zero, seed, bool(tree.nodes[0].stale))
    descent.state[0].is_counted = True
    while state.n_done < state.n_listed:
        item = review.queue[unsigned(state.n_done)]
        index, depth = signed(item.node), signed(item.depth)
        node, node_state = tree.nodes[index], approximate_state.nodes[index]
        if _needs_regrowth(tree, params, item, node_state, review.max_changed_fraction):
            start = _discard_subtree(
                tree, approximate_state, bootstrap, descent, stack, index
            )
            if can_split(params, node, depth):
                n_rows = descent.state[0].size - start
                push_task(grower, index, start, n_rows, depth, item.seed)
        elif node.kind == LEAF:
            node.stale = False
        else:
            if _has_outdated_branches(tree, node, node_state):
                state.required_capacity = _compute_branch_capacity(
                    approximate_state, node, index
                )
                if not has_capacity(tree, state.required_capacity):
                    return NEEDS_CAPACITY
                start, n_rows = _take_unrouted_rows(
                    tree, approximate_state, bootstrap, descent, stack, index
                )
                rows = slice_unchecked(descent.rows, start, n_rows)
                _update_branches(
                    tree, approximate_state, data, descent, review, index, rows
                )
            _enqueue_changed_children(tree, data, params, review, item)
        state.n_done += 1
    state.n_listed, state.n_done = 0, 0
    return DONE
