"""Route rows down the unpruned tree, adding them to the class counts along their paths.

All rows advance one level at a time, so that their next nodes can be prefetched.
"""

from typing import NamedTuple

from ..._dataset.binned import BinnedData, get_bin_index, get_bin_value
from ..._numba.intrinsics import copy_record, prefetch, slice_unchecked
from ..._numba.jit import inline, internal_kernel
from ..._numba.types import (
    DONE,
    NEEDS_CAPACITY,
    PAUSED,
    VALUES_PER_CALL,
    Array,
    Record,
    make_record_dtype,
    signed,
    unsigned,
)
from ..._tree.nodes import LEAF, SUBSET, TreeArrays, has_capacity, prefetch_node
from ..._tree.routing import UNSEEN, find_branch
from ..exact.counts import ClassSums, apply_counts
from .state import ApproximateState, link_row

_PREFETCH_DISTANCE = 8

# Of `size` rows, the first `position` have passed the current level, and `n_kept` of these
# continue to the next.
DESCENT_STATE = make_record_dtype(size="i8", position="i8", n_kept="i8", is_counted="?")


class Descent(NamedTuple):
    """The rows that are being routed, and their current nodes."""

    state: Array  # one DESCENT_STATE record
    rows: Array  # sample indices, whose counts may be negative
    node_indices: Array  # current node of each row
    classes: Array
    sums: ClassSums


@internal_kernel
def start_changes(descent: Descent, size: int) -> None:
    """Start `size` changes at the root, merging the old and new count of each row."""
    rows, n_kept = descent.rows, 0
    for i in range(size):
        last = rows[unsigned(max(n_kept - 1, 0))]
        if n_kept and last.row == rows[i].row:
            last.count += rows[i].count
            n_kept -= last.count == 0
        else:
            copy_record(rows[i], rows[unsigned(n_kept)])
            descent.node_indices[unsigned(n_kept)] = 0
            n_kept += 1
    descent.state[0].size, descent.state[0].is_counted = n_kept, False


@inline
def _add_in_place(tree: TreeArrays, classes: Array, node: Record, change: Record) -> bool:
    """Add `change` to a class count; return False if a class must be added or removed."""
    is_added, weighted_count = False, 0.0
    for i in range(node.n_counts):
        class_count = tree.counts[unsigned(node.first_count + i)]
        is_match = (class_count.class_index == change.class_index) & (
            class_count.count != -change.count
        )
        class_count.count += change.count * is_match
        weighted_count += class_count.count * classes[class_count.class_index].scale
        is_added |= is_match
    node.weighted_count = weighted_count
    return is_added


@internal_kernel
def descend(
    tree: TreeArrays,
    approximate_state: ApproximateState,
    data: BinnedData,
    descent: Descent,
) -> int:
    """Route rows to their final nodes, and link them there; return a status code."""
    state, rows, node_indices, classes = (
        descent.state[0],
        descent.rows,
        descent.node_indices,
        descent.classes,
    )
    must_count, n_values = not state.is_counted, 0
    while state.size:
        if n_values > VALUES_PER_CALL:
            return PAUSED
        size, n_kept = state.size, state.n_kept
        for i in range(state.position, size):
            far, near = (
                unsigned(min(i + 2 * _PREFETCH_DISTANCE, size - 1)),
                unsigned(min(i + _PREFETCH_DISTANCE, size - 1)),
            )
            prefetch_node(tree, signed(node_indices[far]))
            prefetch(approximate_state.nodes, node_indices[far])
            prefetch(tree.counts, tree.nodes[node_indices[near]].first_count * must_count)
            position = unsigned(i)
            change, node, node_state = (
                rows[position],
                tree.nodes[node_indices[position]],
                approximate_state.nodes[node_indices[position]],
            )
            column = data.columns[node.column]
            bin_index = get_bin_index(data, column.is_uint32, column.position, change.row)
            value = get_bin_value(data, column, bin_index)
            if must_count:
                if not _add_in_place(tree, classes, node, change):
                    if not has_capacity(tree, len(classes) + 1):
                        state.position, state.n_kept = i, n_kept
                        return NEEDS_CAPACITY
                    apply_counts(
                        tree, classes, descent.sums, node, slice_unchecked(rows, i, 1)
                    )
                node_state.changed_weight += abs(change.count)
                node.stale = True
                # Freeze the default branch once a row may have taken it.
                node.saw_missing |= (node.kind == SUBSET) | (value != value)
            child_index = find_branch(tree.categories, node, value)
            if (node.kind == LEAF) | (child_index == UNSEEN):
                link_row(approximate_state, node_state, signed(change.row))
                continue
            node_indices[unsigned(n_kept)] = node.first_child + child_index
            copy_record(change, rows[unsigned(n_kept)])
            n_kept += 1
        state.size, state.position, state.n_kept = n_kept, 0, 0
        n_values += 4 * size
    return DONE
