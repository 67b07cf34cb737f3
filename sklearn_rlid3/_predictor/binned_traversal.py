"""Route the binned rows of the sample store through one tree, for training.

If there are enough rows, the tree is first packed, with its node indices unchanged, into
tests on the 8-bit bin indices; see packed.py.
"""

from typing import NamedTuple

import numpy as np

from .._dataset.binned import BinnedData, get_bin_index, get_bin_value
from .._numba.intrinsics import prefetch, select_branchless
from .._numba.jit import inline, internal_kernel
from .._numba.types import Array, signed, unsigned
from .._tree.nodes import THRESHOLD, TreeArrays, prefetch_node
from .._tree.routing import UNSEEN, find_branch
from .packed import (
    MAX_KEYS,
    NODES_PER_ROW,
    PACKED_NODE,
    UNPACKED,
    find_packed_child,
    set_packed_test,
)

_N_LANES = 128  # rows that take each step in turn, so that their memory reads overlap
_STEPS_PER_ROUND = 5  # between two compactions of the lanes
# A key has the bin index in these low bits, and above them one bit for it as a category.
_BIN_BITS = 8


class TraversalBuffers(NamedTuple):
    """Scratch space of `find_stored_leaves`."""

    lanes: Array  # (3, lanes): the current node, the stored row, and the output index
    packed: Array  # a tree with more nodes than this is not packed


def make_traversal_buffers(n_packed: int) -> TraversalBuffers:
    """Return buffers that can pack a tree of `n_packed` nodes."""
    return TraversalBuffers(
        np.empty((3, _N_LANES), np.uint32), np.empty(n_packed, PACKED_NODE)
    )


@inline
def find_next_node(tree: TreeArrays, index: int, value: float) -> np.uint32:
    """Return the child that `value` goes to, or `index` if the traversal ends there."""
    node = tree.nodes[index]
    child_index = find_branch(tree.categories, node, value)
    is_finished = node.is_terminal | (child_index == UNSEEN)
    return select_branchless(
        is_finished, np.uint32(index), np.uint32(node.first_child + child_index)
    )


@inline
def _pack_binned_tree(tree: TreeArrays, data: BinnedData, packed: Array) -> None:
    for index in range(len(packed)):
        node = tree.nodes[index]
        column, is_threshold = data.columns[node.column], node.kind == THRESHOLD
        last_bin, size = column.first_bin, column.n_bins * is_threshold
        while size > 1:  # a binary search for the last bin that is not above the threshold
            half = size >> 1
            is_within = data.bin_thresholds[unsigned(last_bin + half)] <= node.threshold
            last_bin = select_branchless(is_within, last_bin + half, last_bin)
            size -= half
        bound = unsigned(last_bin - column.first_bin)
        mask = select_branchless(
            is_threshold, unsigned(2**_BIN_BITS - 1), node.mask << unsigned(_BIN_BITS)
        )
        has_test = not (
            node.is_terminal
            | node.uses_category_list
            | column.is_uint32
            | (column.position >= MAX_KEYS)
            | select_branchless(is_threshold, bound == 0, column.n_bins > 64 - _BIN_BITS)
        )
        set_packed_test(packed[index], node, has_test, signed(column.position), mask, bound)
        packed[index].wrap += UNPACKED * (not (has_test | node.is_terminal))
        packed[index].first_child = select_branchless(
            has_test, signed(node.first_child), signed(index)
        )


@inline
def _take_packed_steps(packed: Array, X_binned: Array, current: Array, rows: Array) -> None:
    for _ in range(_STEPS_PER_ROUND):
        for i in range(len(current)):
            packed_node = packed[current[i]]
            bin_index = unsigned(X_binned[packed_node.key, rows[i]])
            key = bin_index | unsigned(1 << _BIN_BITS) << (bin_index & unsigned(63))
            current[i] = find_packed_child(packed_node, key)


@internal_kernel
def find_stored_leaves(
    tree: TreeArrays,
    data: BinnedData,
    buffers: TraversalBuffers,
    rows: Array,
    leaves: Array,
) -> None:
    """Write to `leaves` the node at which each of the stored `rows` ends."""
    n_nodes = tree.used[0].nodes
    is_packed = n_nodes <= min(NODES_PER_ROW * len(rows), len(buffers.packed))
    packed = buffers.packed[: n_nodes * is_packed]
    _pack_binned_tree(tree, data, packed)
    current, lane_rows, outputs = buffers.lanes[0], buffers.lanes[1], buffers.lanes[2]
    for start in range(0, len(rows), _N_LANES):
        n_active = min(_N_LANES, len(rows) - start)
        for i in range(n_active):
            current[i], lane_rows[i], outputs[i] = 0, rows[start + i], start + i
        while n_active:
            if is_packed:
                _take_packed_steps(
                    packed, data.X_binned_uint8, current[:n_active], lane_rows
                )
            n_lanes, n_active = n_active, 0
            for i in range(n_lanes):
                index, row, output = current[i], lane_rows[i], outputs[i]
                if is_packed and packed[index].wrap != UNPACKED:
                    next_index, is_active = index, packed[index].first_child != index
                else:
                    column = data.columns[tree.nodes[index].column]
                    bin_index = get_bin_index(data, column.is_uint32, column.position, row)
                    value = get_bin_value(data, column, bin_index)
                    next_index = find_next_node(tree, index, value)
                    prefetch_node(tree, signed(next_index))
                    prefetch(tree.counts, tree.nodes[index].first_count)  # for the caller
                    is_active = next_index != index
                leaves[output], target = next_index, unsigned(n_active)
                current[target], lane_rows[target], outputs[target] = (
                    next_index,
                    row,
                    output,
                )
                n_active += is_active
