"""Algorithm 1: propagate a batch down the tree, keeping each split that is still best.

A change is a sample index with a signed count: a row whose weight changes is removed with
its old count and added with its new one. A node whose best split has changed becomes a
leaf and is pushed to the grower.
"""

from typing import NamedTuple

from ..._dataset.binned import BinnedData, get_bin_index, get_bin_value
from ..._numba.intrinsics import slice_unchecked
from ..._numba.jit import inline, internal_kernel
from ..._numba.types import (
    DONE,
    NEEDS_CAPACITY,
    NEEDS_COLUMN,
    PAUSED,
    VALUES_PER_CALL,
    Array,
    Record,
    make_record_dtype,
    signed,
    unsigned,
)
from ..._tree.growing.grower import Grower, Workspace, push_task
from ..._tree.growing.partition import Partitioner, partition_rows
from ..._tree.growing.splits import tabulate_branches, write_split
from ..._tree.nodes import (
    LEAF,
    MULTIWAY,
    TreeArrays,
    count_children,
    has_capacity,
    make_leaf,
)
from ..._tree.routing import UNSEEN, find_branch
from ..._tree.splitting.candidates import SplitSearchState
from ..._tree.splitting.criteria import ClassStats, load_parent
from ..._tree.splitting.feature_sampling import (
    FeatureSampler,
    derive_child_seed,
    find_column_order,
    needs_lookahead,
    restore_constants,
)
from ..._tree.splitting.params import GrowerParams, can_split
from ..._tree.splitting.search import SearchInput, compute_split_capacity, find_best_split
from .counts import ClassSums, apply_counts
from .histogram_cache import (
    HEADER,
    SIZE,
    cache_histograms,
    compute_slot_budget,
    update_cached_histograms,
)
from .resplit import is_equivalent_split, replace_split
from .state import UpdateState, assign_rows, collect_rows

# A pending visit of a node that has changes. A visit may be repeated, after NEEDS_CAPACITY,
# NEEDS_COLUMN or a failed step, so flags record its progress.
VISIT = make_record_dtype(
    seed="u8",
    start="i8",  # offset of its changes
    size="i8",
    node="u4",
    depth="u4",
    n_constant="u4",  # number of constant columns found by its ancestors
    is_merged="?",  # the node's stored rows include the changes
    is_counted="?",  # the node's class counts include the changes
    must_collect="?",  # reserve capacity for collecting the subtree's rows
    is_outdated="?",  # its split is no longer the best
)
# After NEEDS_CAPACITY, the `required_*` fields are the free records that the pools need.
UPDATER_STATE = make_record_dtype(
    n_visits="i8",
    slots_per_row="f8",  # cached histogram slots allowed per row of a node
    required_capacity="i8",
    required_index_capacity="i8",
    required_histogram_capacity="i8",
)


class Batch(NamedTuple):
    """The changes to apply to one tree."""

    changes: Array  # sample indices with signed counts
    is_changed: Array  # by row
    seed: int  # the tree's seed
    is_merged: bool  # the root's rows were just sampled, so they include the changes


class Updater(NamedTuple):
    """The pending visits, and buffers."""

    state: Array  # one UPDATER_STATE record
    visits: Array  # a stack
    new_split: Array  # one NODE record: the best split of the current node
    sums: ClassSums
    subtree: Array  # a stack of nodes, for collecting their rows


@inline
def _tabulate_change_branches(
    tree: TreeArrays,
    data: BinnedData,
    old: Record,
    new: Record,
    rows: Array,
    branches: Array,
) -> None:
    """Fill `branches` for these changes; an unseen category gets an extra branch."""
    column = data.columns[new.column]
    for i in range(len(rows)):
        bin_index = get_bin_index(data, column.is_uint32, column.position, rows[i].row)
        # A removed row may have been the last with its value, which `new` then lacks.
        split = old if rows[i].count < 0 and new.kind != MULTIWAY else new
        child_index = find_branch(
            tree.categories, split, get_bin_value(data, column, bin_index)
        )
        branches[bin_index] = count_children(new) if child_index == UNSEEN else child_index


@inline
def _push_visit(updater: Updater, node: int, is_merged: bool) -> Record:
    state = updater.state[0]
    visit = updater.visits[state.n_visits]
    visit.node, visit.is_merged = node, is_merged
    visit.is_counted, visit.must_collect, visit.is_outdated = False, False, False
    state.n_visits += 1
    return visit


@inline
def _visit_children(
    tree: TreeArrays,
    data: BinnedData,
    params: GrowerParams,
    partitioner: Partitioner,
    updater: Updater,
    changes: Array,
    n_constant: int,
) -> None:
    """Replace the visit just popped by visits of the children that have changes."""
    state = updater.state[0]
    visit = updater.visits[state.n_visits]
    node, start, depth = tree.nodes[visit.node], visit.start, visit.depth + 1
    seed, is_merged = visit.seed, visit.is_merged
    n_branches = count_children(node) + (node.kind == MULTIWAY)
    partition_rows(data, partitioner, data.columns[node.column], changes, n_branches)
    for child_index in range(count_children(node)):
        low, high = partitioner.bounds[child_index], partitioner.bounds[child_index + 1]
        if low < high:
            visit = _push_visit(updater, signed(node.first_child + child_index), is_merged)
            visit.start, visit.size, visit.depth = start + low, high - low, depth
            visit.seed = derive_child_seed(tree, data, params, node, seed, child_index)
            visit.n_constant = n_constant


@inline
def _distribute_rows(
    tree: TreeArrays,
    update_state: UpdateState,
    data: BinnedData,
    partitioner: Partitioner,
    index: int,
) -> None:
    """Partition a node's stored rows among its children.

    A node without cached histograms needs its rows again, so it keeps `has_rows`.
    """
    node, node_state = tree.nodes[index], update_state.node_states[index]
    rows = slice_unchecked(update_state.sample_indices, node_state.start, node_state.n_rows)
    partition_rows(data, partitioner, data.columns[node.column], rows, count_children(node))
    for child_index in range(count_children(node)):
        low, high = partitioner.bounds[child_index], partitioner.bounds[child_index + 1]
        assign_rows(
            update_state.node_states[node.first_child + child_index],
            node_state.start + low,
            high - low,
        )
    node_state.has_rows = not node_state.histogram


@inline
def _count_visit(
    tree: TreeArrays,
    node_state: Record,
    classes: Array,
    sums: ClassSums,
    visit: Record,
    changes: Array,
) -> None:
    """Add `changes` to a node's class counts and row count."""
    node = tree.nodes[visit.node]
    apply_counts(tree, classes, sums, node, changes)
    if not (visit.is_merged or node_state.has_rows):
        for i in range(len(changes)):
            node_state.n_rows += 1 if changes[i].count > 0 else -1
    node.stale, visit.is_counted = True, True


@inline
def _push_root(updater: Updater, batch: Batch) -> None:
    root = _push_visit(updater, signed(0), batch.is_merged)
    root.start, root.size, root.depth = 0, len(batch.changes), 0
    root.seed, root.n_constant = batch.seed, 0


@inline
def _has_visit_capacity(
    tree: TreeArrays, update_state: UpdateState, state: Record, visit: Record, budget: int
) -> bool:
    """Return whether a visit can split its node, collect its rows and cache histograms."""
    used, node_state = tree.used[0], update_state.node_states[visit.node]
    n_rows = node_state.n_rows + visit.size
    collects = not visit.is_merged and (visit.must_collect or node_state.has_rows)
    is_in_place = node_state.has_rows and n_rows <= node_state.capacity
    n_moved = n_rows * (collects and not is_in_place)
    state.required_index_capacity = n_moved + (n_moved >> 1) + 1
    state.required_histogram_capacity = budget + (budget >> 1) + HEADER + 1
    n_free_indices = len(update_state.sample_indices) - used.sample_indices
    n_free_slots = len(update_state.histograms) - used.histograms
    return bool(
        has_capacity(tree, state.required_capacity)
        and state.required_index_capacity <= n_free_indices
        and state.required_histogram_capacity <= n_free_slots
    )


@inline
def _merge_changes(
    tree: TreeArrays,
    update_state: UpdateState,
    stack: Array,
    batch: Batch,
    visit: Record,
    needs_rows: bool,
) -> bool:
    """Merge the changes into a node's rows, if it stores rows or `needs_rows`.

    Return False if the visit must be repeated, to reserve capacity for the rows.
    """
    has_rows = update_state.node_states[visit.node].has_rows
    if visit.is_merged or not (needs_rows or has_rows):
        return True
    if not (has_rows or visit.must_collect):
        visit.must_collect = True
        return False
    changes = slice_unchecked(batch.changes, visit.start, visit.size)
    collect_rows(tree, update_state, stack, signed(visit.node), changes, batch.is_changed)
    visit.is_merged = True
    return True


@inline
def _make_search_input(
    tree: TreeArrays,
    update_state: UpdateState,
    params: GrowerParams,
    stats: ClassStats,
    sampler: FeatureSampler,
    histograms: Array,
    visit: Record,
    budget: int,
) -> SearchInput:
    """Describe a node by its cached histograms, or else by its rows."""
    node_state = update_state.node_states[visit.node]
    start, n_rows = node_state.start, signed(node_state.n_rows)
    if node_state.histogram:
        size = update_state.histograms[node_state.histogram + SIZE]
        histograms = slice_unchecked(update_state.histograms, node_state.histogram, size)
        start, n_rows = 0, 0
    return SearchInput(
        load_parent(tree, stats, tree.nodes[visit.node], visit.node == 0),
        slice_unchecked(sampler.orders, *find_column_order(params, sampler, visit.seed)),
        slice_unchecked(update_state.sample_indices, start, n_rows),
        histograms,
        budget,
    )


@inline
def _compare_best_split(
    tree: TreeArrays,
    data: BinnedData,
    search_state: SplitSearchState,
    entry_buffers: Array,
    branches: Array,
    old: Record,
    new: Record,
) -> bool:
    """Write the best split to `new` and `branches`; return whether `old` matches it."""
    best = search_state.best[0]
    if best.kind == LEAF:
        return False
    entries = slice_unchecked(entry_buffers[unsigned(best.buffer)], 0, best.n_entries + 1)
    write_split(tree, data, search_state, new, entries)
    tabulate_branches(tree, data, new, entries, branches)
    return is_equivalent_split(tree, data, old, new, entries)


@inline
def _discard_subtree(
    node: Record, node_state: Record, params: GrowerParams, grower: Grower, visit: Record
) -> None:
    """Make the visited node a leaf, and push it to the grower if it can be split."""
    index, depth = signed(visit.node), signed(visit.depth)
    make_leaf(node)
    node_state.histogram = 0
    if can_split(params, node, depth):
        n_rows = signed(node_state.n_rows)
        push_task(grower, index, node_state.start, n_rows, depth, visit.seed)


@internal_kernel
def update(
    tree: TreeArrays,
    update_state: UpdateState,
    data: BinnedData,
    params: GrowerParams,
    workspace: Workspace,
    updater: Updater,
    batch: Batch,
) -> int:
    """Start or resume an update, which pushes tasks to the grower; return a status code."""
    # As in `grow`, `find_best_split` is called directly, to limit the compile time.
    splitter, partitioner, grower = workspace
    search_state, sampler, layout = splitter.search_state, splitter.sampler, splitter.layout
    stats, entries, branches = search_state.stats, splitter.entries, partitioner.branches
    state, new, n_values = updater.state[0], updater.new_split[0], 0
    # The first update caches nothing, since many trees discard their state after it.
    slots_per_row = 0.0 if batch.is_merged else state.slots_per_row
    if state.n_visits == 0:
        _push_root(updater, batch)
    while state.n_visits:
        visit = updater.visits[state.n_visits - 1]
        index, changes = (
            signed(visit.node),
            slice_unchecked(batch.changes, visit.start, visit.size),
        )
        node, node_state = tree.nodes[index], update_state.node_states[index]
        max_rows = node_state.n_rows + visit.size
        budget = compute_slot_budget(data, params, slots_per_row, max_rows)
        # A replacement split repeats the existing categories and branches.
        state.required_capacity = compute_split_capacity(
            splitter, max_rows + node.n_categories
        )
        if n_values > VALUES_PER_CALL:
            return PAUSED
        if not _has_visit_capacity(tree, update_state, state, visit, budget):
            return NEEDS_CAPACITY

        # Apply the changes to the node.
        if not visit.is_counted:
            _count_visit(tree, node_state, stats.classes, updater.sums, visit, changes)
        is_splittable = can_split(params, node, signed(visit.depth))
        is_kept = is_splittable and node.kind != LEAF and not visit.is_outdated
        needs_rows = not (is_kept and node_state.histogram)
        if not _merge_changes(
            tree, update_state, updater.subtree, batch, visit, needs_rows
        ):
            continue
        n_rows = node_state.n_rows * needs_rows
        n_values += (visit.size + n_rows + 16) * params.max_features

        # Check whether its split is still the best.
        if is_kept:
            if needs_lookahead(params, sampler):
                return NEEDS_COLUMN
            restore_constants(sampler, signed(visit.n_constant))
            budget = min(budget, compute_slot_budget(data, params, slots_per_row, n_rows))
            search_input = _make_search_input(
                tree, update_state, params, stats, sampler, grower.histograms, visit, budget
            )
            order, histograms = search_input.order, search_input.histograms
            is_valid = needs_rows or update_cached_histograms(
                data, sampler, layout.offsets, order, histograms, changes
            )
            if not (is_valid and find_best_split(data, params, splitter, search_input)):
                node_state.histogram = 0
                continue  # the cache was insufficient: repeat the search with the rows
            if budget:
                cache_histograms(
                    tree.used[0],
                    update_state,
                    node_state,
                    sampler,
                    layout,
                    histograms,
                    budget,
                )
            is_kept = _compare_best_split(
                tree, data, search_state, entries, branches, node, new
            )

        # Continue with its children, or regrow it.
        if is_kept:
            state.n_visits -= 1
            _tabulate_change_branches(tree, data, node, new, changes, branches)
            replace_split(tree, update_state, index, new)
            if visit.is_merged:
                _distribute_rows(tree, update_state, data, partitioner, index)
            n_constant = sampler.state[0].n_constant
            _visit_children(tree, data, params, partitioner, updater, changes, n_constant)
        elif visit.is_merged:
            state.n_visits -= 1
            _discard_subtree(node, node_state, params, grower, visit)
        else:  # repeat the visit, to collect the rows to regrow from
            visit.must_collect, visit.is_outdated = True, True
    return DONE
