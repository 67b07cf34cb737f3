"""Kernels that route encoded rows to their leaves, and add up the leaf values.

A *lane* is one row in one tree. The lanes of a batch take each step in turn, so that the
processor overlaps their memory reads, and finished lanes are dropped without a branch.
The few tests that many rows reach are first applied to a whole batch, as vector operations.
So the keys of a batch are stored key by key, each as a run of `stride` rows.
"""

import numpy as np

from .._numba.intrinsics import (
    find_lowest_bit,
    likely,
    prefetch,
    select_branchless,
    slice_unchecked,
)
from .._numba.jit import inline, internal_kernel, kernel
from .._numba.types import Array, make_record_dtype, signed, unsigned
from .._tree.nodes import SUBSET, TreeArrays, prefetch_node
from .._tree.routing import NAN_BIT, UNSEEN, find_branch
from .binned_traversal import find_next_node
from .leaf_values import PredictionParams, add_leaf_value, round_to_grid
from .packed import (
    LAST_BITSET_BIT,
    ONE_HOT,
    UNPACKED,
    PackedForest,
    compute_numeric_key,
    find_packed_child,
    get_table_row,
    is_second_child,
)

N_LANES = 256
LANE = make_record_dtype(node="u4", row="u4", output="u4")
_STEPS_PER_ROUND = 3  # between two compactions of the lanes
_MIN_ROWS_TO_VECTORIZE = 32


@internal_kernel
def traverse_tree(
    tree: TreeArrays,
    values: Array,
    params: PredictionParams,
    weight: float,
    rows: Array,
    scratch: Array,
    leaves: Array,
    out: Array,
) -> None:
    """Write each row's leaf in an unpacked tree; add its value to `out`, unless empty."""
    for first_row in range(0, len(leaves), N_LANES):
        n_rows = n_active = min(N_LANES, len(leaves) - first_row)
        for i in range(n_rows):
            rows[i], leaves[first_row + i] = first_row + i, 0
        while n_active:
            n_lanes, n_active = n_active, 0
            for i in range(n_lanes):
                row = rows[i]
                index = leaves[row]
                child = find_next_node(tree, index, values[tree.nodes[index].column, row])
                prefetch_node(tree, signed(child))
                prefetch(tree.counts, tree.nodes[index].first_count)  # for shrinkage
                leaves[row], rows[unsigned(n_active)] = child, row
                n_active += child != index
        for row in range(first_row, min(first_row + n_rows, len(out))):
            add_leaf_value(tree, leaves[row], params, weight, scratch, out[row])


@inline
def _compute_keys(
    key_fields: Array, values: Array, first_row: int, n_rows: int, stride: int, keys: Array
) -> None:
    for j in range(len(key_fields)):
        field = key_fields[j]
        source = slice_unchecked(values[unsigned(field.column)], first_row, n_rows)
        target = slice_unchecked(keys, field.key * stride, n_rows)
        if not field.n_bits:
            for i in range(n_rows):
                target[i] = compute_numeric_key(source[i])
            continue
        first_bit, last_bit = field.first_bit, float(field.n_bits) - 1
        for i in range(n_rows):
            bit = unsigned(signed(source[i] if source[i] < last_bit else last_bit))
            other_fields = target[i] if first_bit else unsigned(0)
            target[i] = other_fields | unsigned(1) << (first_bit + bit)


@inline
def _take_frequent_steps(
    forest: PackedForest, tree_index: int, keys: Array, stride: int, current: Array
) -> None:
    """Start each row of a batch at the root, and move it past the frequent nodes."""
    first, end = forest.offsets[tree_index], forest.offsets[tree_index + 1]
    root = first.nodes
    for i in range(len(current)):
        current[i] = root
    if len(current) < _MIN_ROWS_TO_VECTORIZE:
        return
    for position in range(first.frequent_nodes, end.frequent_nodes):
        index = forest.frequent_nodes[unsigned(position)]
        node = forest.nodes[index]
        node_keys = slice_unchecked(keys, node.key * stride, len(current))
        wrap, mask, bound, first_child = node.wrap, node.mask, node.bound, node.first_child
        for i in range(len(current)):
            child = np.uint32(
                first_child + is_second_child(node_keys[i], wrap, mask, bound)
            )
            current[i] = select_branchless(current[i] == index, child, current[i])


@inline
def _find_unpacked_branch(
    forest: PackedForest,
    split_index: int,
    values: Array,
    first_row: int,
    keys: Array,
    stride: int,
    row: int,
) -> int:
    split = forest.unpacked_splits[split_index]
    field = forest.key_fields[split.column]
    if 0 < field.n_bits <= NAN_BIT:  # the keys are in the cache, unlike the values
        key = keys[unsigned(field.key * stride + row)]
        value = float(find_lowest_bit(key >> field.first_bit))
    else:
        value = values[field.column, first_row + row]
    if split.kind != SUBSET or split.n_categories:
        return find_branch(forest.categories, split, value)
    bit = signed(select_branchless(value < LAST_BITSET_BIT, value, float(LAST_BITSET_BIT)))
    return signed(forest.bitsets[split_index, unsigned(bit >> 6)] >> unsigned(bit & 63)) & 1


@inline
def _advance_to_leaves(
    forest: PackedForest,
    values: Array,
    first_row: int,
    keys: Array,
    stride: int,
    n_active: int,
    lanes: Array,
    leaves: Array,
) -> None:
    nodes = forest.nodes
    while n_active:
        for _ in range(_STEPS_PER_ROUND):
            # The inner loop is unrolled. Extra lanes have valid indices, and are ignored.
            for group in range((n_active + 3) >> 2):
                for i in range(4):
                    lane = lanes[unsigned(4 * group + i)]
                    node = nodes[lane.node]
                    key = keys[lane.row + node.key * unsigned(stride)]
                    lane.node = find_packed_child(node, key)
        n_lanes, n_active = n_active, 0
        for i in range(n_lanes):
            lane = lanes[i]
            index = lane.node
            node = nodes[index]
            leaves[lane.output], is_active = index, node.first_child != index
            if not likely(node.wrap != UNPACKED):
                split_index = node.bound >> unsigned(32)
                first_child = forest.unpacked_splits[split_index].first_child
                branch = _find_unpacked_branch(
                    forest, split_index, values, first_row, keys, stride, signed(lane.row)
                )
                is_active = branch != UNSEEN
                index = np.uint32(first_child + branch * is_active)
            target = lanes[unsigned(n_active)]
            target.node, target.row, target.output = index, lane.row, lane.output
            n_active += is_active


@inline
def _add_values(
    nodes: Array, table: Array, weight: float, leaves: Array, first_row: int, out: Array
) -> None:
    for i in range(len(leaves)):
        row, table_row = unsigned(first_row + i), unsigned(get_table_row(nodes[leaves[i]]))
        if table_row >= ONE_HOT:
            out[row, table_row - unsigned(ONE_HOT)] += round_to_grid(weight, weight)
        elif out.shape[1] == 2:  # a loop costs more than these two additions
            out[row, 0] += table[table_row, 0]
            out[row, 1] += table[table_row, 1]
        else:
            for class_index in range(out.shape[1]):
                out[row, class_index] += table[table_row, class_index]


@kernel
def add_table_rows(table: Array, indices: Array, out: Array) -> None:
    """Do `out += table[indices]` without a temporary array."""
    for row in range(len(indices)):
        for class_index in range(out.shape[1]):
            out[row, class_index] += table[indices[row], class_index]


@internal_kernel
def traverse_forest(
    forest: PackedForest,
    weights: Array,
    table: Array,
    values: Array,
    keys: Array,
    lanes: Array,
    lane_leaves: Array,
    leaves: Array,
    out: Array,
) -> None:
    """Route the rows of `values`, (columns, rows), through all trees.

    Add the leaf values, from `table`, to `out`, (rows, classes). If `out` is empty, write
    the index of each leaf in its tree to `leaves`, (trees, rows). `keys` is scratch space
    for a tile of rows, (batches, keys * stride), which passes through every tree before the
    next tile does. `lanes` must be zeroed.
    """
    stride, n_trees = keys.shape[1] // forest.offsets[-1].keys, len(weights)
    tile_size = len(keys) * N_LANES
    for first_row in range(0, values.shape[1], tile_size):
        end_row = min(first_row + tile_size, values.shape[1])
        # Several trees share the lanes if few rows would not fill them.
        trees_per_batch = max(N_LANES // (end_row - first_row), 1)
        for first_tree in range(0, n_trees, trees_per_batch):
            n_batch_trees = min(trees_per_batch, n_trees - first_tree)
            for row in range(first_row, end_row, N_LANES):
                n_rows = min(N_LANES, end_row - row)
                batch_keys = keys[(row - first_row) // N_LANES]
                if first_tree == 0:
                    _compute_keys(
                        forest.key_fields, values, row, n_rows, stride, batch_keys
                    )
                for j in range(n_batch_trees):
                    current = slice_unchecked(lane_leaves, j * n_rows, n_rows)
                    _take_frequent_steps(
                        forest, first_tree + j, batch_keys, stride, current
                    )
                    for i in range(n_rows):
                        lane = lanes[unsigned(j * n_rows + i)]
                        lane.node, lane.row, lane.output = current[i], i, j * n_rows + i
                n_lanes = n_batch_trees * n_rows
                _advance_to_leaves(
                    forest, values, row, batch_keys, stride, n_lanes, lanes, lane_leaves
                )
                for j in range(n_batch_trees):
                    tree_index = first_tree + j
                    batch_leaves = slice_unchecked(lane_leaves, j * n_rows, n_rows)
                    if len(out):
                        weight = weights[tree_index]
                        _add_values(forest.nodes, table, weight, batch_leaves, row, out)
                        continue
                    root = forest.offsets[tree_index].nodes
                    for i in range(n_rows):
                        leaves[tree_index, unsigned(row + i)] = batch_leaves[i] - root
