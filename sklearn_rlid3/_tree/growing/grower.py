"""Grow the subtree of each pending leaf, depth first."""

from typing import NamedTuple

from ..._dataset.binned import BinnedData
from ..._numba.intrinsics import copy_record, select_branchless, slice_unchecked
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
from ..nodes import (
    LEAF,
    TreeArrays,
    add_count,
    count_children,
    has_capacity,
    initialize_node,
)
from ..splitting.candidates import SplitSearchState
from ..splitting.criteria import ClassStats, ParentStats, load_parent
from ..splitting.feature_sampling import (
    ANY_COLUMN,
    FeatureSampler,
    derive_child_seed,
    find_column_order,
    needs_lookahead,
    restore_constants,
)
from ..splitting.params import GrowerParams, can_split
from ..splitting.search import (
    HistogramLayout,
    SearchInput,
    Splitter,
    compute_split_capacity,
    find_best_split,
)
from .gathered_rows import GatheredRows, gather_task_rows
from .histogram_subtraction import (
    build_histograms,
    compute_set_size,
    is_worth_subtracting,
    lay_out_histogram_set,
    subtract_histograms,
)
from .partition import Partitioner, scatter_rows
from .splits import add_children, tabulate_branches, write_split

# A leaf whose subtree has yet to be grown.
TASK = make_record_dtype(
    seed="u8",
    start="i8",  # offset of its rows
    size="i8",
    histograms="i8",  # offset of its histogram set; see histogram_subtraction.py
    node="u4",
    depth="u4",
    n_constant="u4",  # number of constant columns found by its ancestors
    is_loaded="?",  # its rows are in `Grower.rows`, not in `sample_indices`
    is_gathered="?",  # see gathered_rows.py
    has_histograms="?",  # its histogram set is already built
)
GROWER_STATE = make_record_dtype(
    n_tasks="i8",
    required_capacity="i8",  # free records required per pool, after NEEDS_CAPACITY
    root_gain="f8",  # of the root's split, if it has one
    root_score="f8",
)


class Grower(NamedTuple):
    """The pending leaves, with their rows and histograms."""

    state: Array  # one GROWER_STATE record
    tasks: Array  # a stack
    rows: Array  # double buffer: a split moves its rows to the other half
    histograms: Array
    gathered: GatheredRows


class Workspace(NamedTuple):
    """All buffers for growing a tree; allocated in workspace.py."""

    splitter: Splitter
    partitioner: Partitioner
    grower: Grower


@inline
def push_task(
    grower: Grower, node: int, start: int, size: int, depth: int, seed: int
) -> Record:
    """Push a task to grow the subtree of leaf `node`; return the task."""
    state = grower.state[0]
    task = grower.tasks[unsigned(state.n_tasks)]
    task.node, task.start, task.size = node, start, size
    task.depth, task.seed, task.n_constant = depth, seed, 0
    task.histograms, task.has_histograms = 0, False
    task.is_loaded, task.is_gathered = False, False
    state.n_tasks += 1
    return task


@internal_kernel
def initialize_root(
    tree: TreeArrays,
    params: GrowerParams,
    classes: Array,
    grower: Grower,
    rows: Array,
    seed: int,
) -> None:
    """Initialize `tree` as a single leaf with `rows`, and push its task."""
    for class_index in range(len(classes)):
        classes[class_index].total = 0
    for i in range(len(rows)):
        classes[rows[i].class_index].total += rows[i].count
    used, root = tree.used[0], tree.nodes[0]
    used.nodes, used.categories, used.counts = 1, 0, 0
    zero = signed(0)  # a literal would compile each function again
    initialize_node(tree, root, zero)
    for class_index in range(len(classes)):
        add_count(
            tree, root, class_index, classes[class_index].total, classes[class_index].scale
        )
    if can_split(params, root, zero):
        push_task(grower, zero, zero, len(rows), zero, unsigned(seed))


@inline
def _load_rows(task: Record, sample_indices: Array, target: Array) -> None:
    """Copy a task's rows from the caller's `sample_indices` to the start of `target`."""
    for i in range(task.size):
        copy_record(sample_indices[unsigned(task.start + i)], target[i])
    task.start, task.is_loaded = 0, True


@inline
def _prepare_histogram_set(
    data: BinnedData,
    params: GrowerParams,
    sampler: FeatureSampler,
    layout: HistogramLayout,
    grower: Grower,
    task: Record,
) -> bool:
    """Build a task's histogram set, unless it has one; return whether it uses a set."""
    size = compute_set_size(data, params, len(grower.histograms))
    is_restricted = sampler.state[0].only_column != ANY_COLUMN
    if is_restricted or not is_worth_subtracting(params, size, task.size):
        return False
    order = slice_unchecked(sampler.orders, *find_column_order(params, sampler, task.seed))
    lay_out_histogram_set(data, sampler, order, layout.offsets)
    if not task.has_histograms:
        rows = slice_unchecked(grower.rows, task.start, task.size)
        histograms = slice_unchecked(grower.histograms, task.histograms, size)
        build_histograms(data, sampler, layout, rows, histograms)
    return True


@inline
def _make_search_input(
    tree: TreeArrays,
    params: GrowerParams,
    stats: ClassStats,
    sampler: FeatureSampler,
    grower: Grower,
    task: Record,
    has_set: bool,
) -> SearchInput:
    """Describe a task's node to the split search."""
    n_free_slots = len(grower.histograms) - task.histograms
    return SearchInput(
        load_parent(tree, stats, tree.nodes[task.node], task.node == 0),
        slice_unchecked(sampler.orders, *find_column_order(params, sampler, task.seed)),
        slice_unchecked(grower.rows, task.start, task.size * (not has_set)),
        slice_unchecked(grower.histograms, task.histograms, n_free_slots),
        signed(0),
    )


@inline
def _split_node(
    tree: TreeArrays,
    data: BinnedData,
    search_state: SplitSearchState,
    entry_buffers: Array,
    branches: Array,
    index: int,
    parent: ParentStats,
) -> None:
    """Apply the best split to node `index`, add its children, and fill `branches`."""
    node, best = tree.nodes[index], search_state.best[0]
    entries = slice_unchecked(entry_buffers[unsigned(best.buffer)], 0, best.n_entries + 1)
    write_split(tree, data, search_state, node, entries)
    tabulate_branches(tree, data, node, entries, branches)
    add_children(tree, search_state.stats, index, parent, entries, branches)


@inline
def _has_splittable_child(tree: TreeArrays, params: GrowerParams, task: Record) -> bool:
    node, is_splittable = tree.nodes[task.node], False
    for child_index in range(count_children(node)):
        child = tree.nodes[unsigned(node.first_child + child_index)]
        is_splittable |= can_split(params, child, task.depth + 1)
    return is_splittable


@inline
def _partition_task_rows(
    data: BinnedData,
    partitioner: Partitioner,
    row_buffer: Array,
    task: Record,
    node: Record,
) -> None:
    """Move a task's rows to the other half of `row_buffer`, grouped by child."""
    half = len(row_buffer) >> 1
    rows = slice_unchecked(row_buffer, task.start, task.size)
    task.start += select_branchless(task.start < half, half, -half)
    target = slice_unchecked(row_buffer, task.start, task.size)
    column = data.columns[node.column]
    scatter_rows(data, partitioner, column, rows, count_children(node), target)


@inline
def _push_children(
    tree: TreeArrays,
    data: BinnedData,
    params: GrowerParams,
    sampler: FeatureSampler,
    layout: HistogramLayout,
    bounds: Array,
    grower: Grower,
    has_set: bool,
) -> None:
    """Replace the task just popped by its splittable children, with their histogram sets.

    Of two children, the larger is pushed first and takes over the parent's set.
    """
    task = grower.tasks[unsigned(grower.state[0].n_tasks)]  # the first push overwrites it
    node, depth, start, seed = tree.nodes[task.node], task.depth + 1, task.start, task.seed
    offset, is_gathered = task.histograms, task.is_gathered
    larger = signed(count_children(node) == 2 and 2 * bounds[1] < task.size)
    size = compute_set_size(data, params, len(grower.histograms))
    has_set &= count_children(node) == 2 and offset + 2 * size <= len(grower.histograms)
    has_set &= is_worth_subtracting(params, size, bounds[larger + 1] - bounds[larger])
    for rank in range(count_children(node)):
        child_index = rank ^ larger
        child = node.first_child + child_index
        if can_split(params, tree.nodes[unsigned(child)], depth):
            low, high = bounds[unsigned(child_index)], bounds[unsigned(child_index + 1)]
            child_seed = derive_child_seed(tree, data, params, node, seed, child_index)
            task = push_task(grower, child, start + low, high - low, depth, child_seed)
            task.n_constant = sampler.state[0].n_constant
            task.histograms = offset + size * rank * has_set
            task.is_loaded, task.is_gathered = True, is_gathered
            task.has_histograms = has_set and is_worth_subtracting(params, size, high - low)
        elif rank == 0:
            has_set = False
    if has_set:
        low, high = bounds[1 - larger], bounds[2 - larger]
        smaller_rows = slice_unchecked(grower.rows, start + low, high - low)
        smaller_set = slice_unchecked(grower.histograms, offset + size, size)
        build_histograms(data, sampler, layout, smaller_rows, smaller_set)
        subtract_histograms(slice_unchecked(grower.histograms, offset, size), smaller_set)


@internal_kernel
def grow(
    tree: TreeArrays,
    all_data: BinnedData,
    params: GrowerParams,
    workspace: Workspace,
    sample_indices: Array,
) -> int:
    """Split the pending leaves, depth first; return a status code."""
    # Each step receives only the buffers that it uses, and `find_best_split` is called
    # directly: every enclosing function would compile the whole search again.
    splitter, partitioner, grower = workspace
    search_state, sampler, layout, _, entries = splitter
    state, best, n_values = grower.state[0], search_state.best[0], 0
    branches, bounds = partitioner.branches, partitioner.bounds
    while state.n_tasks:
        task = grower.tasks[unsigned(state.n_tasks - 1)]
        state.required_capacity = compute_split_capacity(splitter, task.size)
        if n_values > VALUES_PER_CALL:
            return PAUSED
        if not has_capacity(tree, state.required_capacity):
            return NEEDS_CAPACITY
        if not task.is_loaded:
            _load_rows(task, sample_indices, grower.rows)
        if needs_lookahead(params, sampler):
            return NEEDS_COLUMN
        state.n_tasks -= 1
        n_values += (task.size + 16) * params.max_features

        restore_constants(sampler, signed(task.n_constant))
        data = gather_task_rows(
            all_data, params, sampler.is_constant, grower.gathered, grower.rows, task
        )
        has_set = _prepare_histogram_set(data, params, sampler, layout, grower, task)
        search_input = _make_search_input(
            tree, params, search_state.stats, sampler, grower, task, has_set
        )
        find_best_split(data, params, splitter, search_input)
        if task.node == 0:
            state.root_gain, state.root_score = best.gain, best.score
        if best.kind == LEAF:
            continue

        index, parent = signed(task.node), search_input.parent
        _split_node(tree, data, search_state, entries, branches, index, parent)
        if _has_splittable_child(tree, params, task):
            _partition_task_rows(data, partitioner, grower.rows, task, tree.nodes[index])
            _push_children(tree, data, params, sampler, layout, bounds, grower, has_set)
    return DONE
