"""The packed forest: the nodes of all trees in one array, with splits as integer tests.

A packed node expresses the rule of `_tree/routing.py` as a test on a 64-bit *key*:

    next node = first_child + ((key - wrap) & mask > bound)

The key of a number sorts like the number, and is 0 if it is missing; `wrap` = 1 makes 0
the largest key, which sends it to the second child. A category sets one bit, and several
features share a key, so that a row takes few cache lines.

A node without such a test is its own `first_child` and has a `mask` of 0. The low half
of its `bound` is its row in the table of leaf values, or `ONE_HOT` + i if it gives the
tree's whole weight to class i. It is a leaf, unless `wrap` is `UNPACKED`: it is then a
split that needs `find_branch`, and the high half is its index in `unpacked_splits`.

Nodes keep their order, unreachable ones included, because one sequential pass over a tree
takes half the time of a search from its root.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._numba.intrinsics import (
    copy_record,
    likely,
    select_branchless,
    slice_unchecked,
    to_float_bits,
)
from .._numba.jit import inline, internal_kernel
from .._numba.types import Array, Record, make_record_dtype, signed, unsigned
from .._tree.nodes import CATEGORY, NODE, SUBSET, THRESHOLD, TreeArrays
from .._tree.routing import NAN_BIT
from .._utils.arrays import as_bytes

PACKED_NODE = make_record_dtype(
    mask="u8", bound="u8", first_child="u4", key="u2", wrap="u2"
)
# The bits of a feature in a row's keys. A numeric one has a whole key, and `n_bits` = 0.
KEY_FIELD = make_record_dtype(column="i8", key="i8", first_bit="u8", n_bits="u8")
# The used length of each array. A tree's record has the lengths before it was packed.
OFFSETS = make_record_dtype(
    nodes="i8",
    frequent_nodes="i8",
    table_rows="i8",
    unpacked_splits="i8",
    categories="i8",
    key_fields="i8",
    keys="i8",
    shared_key="i8",  # the last key of categorical features
    n_free_bits="i8",  # in that key
)

ONE_HOT, UNPACKED = 2**31, 2
MAX_KEYS = 2**16
LAST_BITSET_BIT = 511  # stands for missing values and all further categories
NODES_PER_ROW = 8  # packing a tree costs about as much as it saves at this ratio
_FREQUENT_FRACTION = 0.12  # of the training rows
_SIGN_BIT, _ALL_BITS = np.uint64(2**63), np.uint64(2**64 - 1)


class PackedForest(NamedTuple):
    """All that the traversal reads."""

    nodes: Array
    frequent_nodes: Array  # the indices of the tests that many rows reach
    offsets: Array  # by tree, and then the totals
    key_fields: Array  # one for each feature that a split uses
    unpacked_splits: Array  # NODE records, whose `column` is an index into `key_fields`
    categories: Array  # of all trees, for the unpacked splits
    # By unpacked split: the branch of each category, if its `n_categories` was set to 0.
    bitsets: Array


@inline
def get_table_row(packed_node: Record) -> int:
    """Return the low half of the `bound` of a node that has no test."""
    return signed(np.uint32(packed_node.bound))


@inline
def has_table_row(packed_node: Record) -> bool:
    """Tell whether a row may end at this node, and find its value in the table."""
    return (packed_node.mask == 0) & (get_table_row(packed_node) < ONE_HOT)


@inline
def compute_numeric_key(value: float) -> int:
    """Return an unsigned integer that sorts like `value`; 0 for NaN."""
    bits = to_float_bits(value + 0.0)  # which turns -0 into 0
    key = select_branchless(bits >= _SIGN_BIT, ~bits, bits | _SIGN_BIT)
    return select_branchless(value != value, unsigned(0), key)


@inline
def is_second_child(key: int, wrap: int, mask: int, bound: int) -> bool:
    """Return the result of a packed node's test."""
    return (key - wrap) & mask > bound


@inline
def find_packed_child(packed_node: Record, key: int) -> int:
    """Return the index of the next node for a row that has this `key`."""
    is_second = is_second_child(key, packed_node.wrap, packed_node.mask, packed_node.bound)
    return packed_node.first_child + unsigned(is_second)


@inline
def set_packed_test(
    packed_node: Record, node: Record, has_test: bool, key: int, mask: int, bound: int
) -> None:
    """Set the test of a split, or only the `bound` if `has_test` is false."""
    is_threshold = node.kind == THRESHOLD
    wrap = unsigned(has_test & is_threshold & (node.default_branch > 0))
    zero = unsigned(0)
    packed_node.bound = select_branchless(has_test & (not is_threshold), zero, bound - wrap)
    packed_node.mask = select_branchless(has_test, mask, zero)
    packed_node.key, packed_node.wrap = select_branchless(has_test, key, 0), wrap


@inline
def _append_key_field(key_fields: Array, used: Record, column: int, n_bins: int) -> None:
    field = key_fields[used.key_fields]
    used.key_fields += 1
    n_bits = min(n_bins, NAN_BIT) + 1 if n_bins else 0  # the last is for all other values
    field.column, field.key, field.first_bit, field.n_bits = column, used.keys, 0, n_bits
    if not n_bits:
        used.keys += 1
        return
    if n_bits > used.n_free_bits:
        used.shared_key, used.n_free_bits = used.keys, 64
        used.keys += 1
    field.key, field.first_bit = used.shared_key, 64 - used.n_free_bits
    used.n_free_bits -= n_bits


@inline
def _convert_to_bitset(categories: Array, split: Record, bitset: Array) -> None:
    """Replace the category list of a subset split by `bitset`, if the categories fit."""
    listed = slice_unchecked(categories, split.first_category, split.n_categories)
    if split.kind != SUBSET or listed[-1].bin_index >= LAST_BITSET_BIT:
        return
    for word in range(len(bitset)):
        bitset[word] = unsigned(0) - split.default_branch
    for category in listed:
        differs, index = (
            category.branch != split.default_branch,
            unsigned(category.bin_index),
        )
        bitset[index >> unsigned(6)] ^= unsigned(differs) << (index & unsigned(63))
    split.n_categories = 0


@internal_kernel
def pack_tree(
    tree: TreeArrays,
    tree_index: int,
    category_bin_counts: Array,
    uses_one_hot: bool,
    field_indices: Array,
    forest: PackedForest,
) -> None:
    """Append a tree to `forest`. `field_indices` is by column, and -1 for an unused one."""
    used = forest.offsets[-1]
    copy_record(used, forest.offsets[tree_index])
    root, n_table_rows = used.nodes, used.table_rows
    min_frequent = _FREQUENT_FRACTION * tree.nodes[0].weighted_count
    for index in range(tree.used[0].nodes):
        node, packed_node = tree.nodes[index], forest.nodes[unsigned(root + index)]
        is_split = not node.is_terminal
        # Leaves count as using column 0, so that there is always a key to read.
        column = select_branchless(is_split, node.column, np.uint32(0))
        if not likely(field_indices[column] >= 0):
            field_indices[column] = used.key_fields
            _append_key_field(forest.key_fields, used, column, category_bin_counts[column])
        field = forest.key_fields[unsigned(field_indices[column])]
        category_mask = node.mask & _ALL_BITS >> (-field.n_bits & unsigned(63))
        mask = select_branchless(
            node.kind == THRESHOLD, _ALL_BITS, category_mask << field.first_bit
        )
        has_test = is_split & (not node.uses_category_list) & (field.key < MAX_KEYS)
        has_test &= mask != 0
        table_row = n_table_rows
        if uses_one_hot:
            is_one_hot = node.is_terminal & (node.n_counts == 1)
            class_index = tree.counts[node.first_count * is_one_hot].class_index
            table_row = select_branchless(is_one_hot, ONE_HOT + class_index, table_row)
        n_table_rows += (not has_test) & (table_row < ONE_HOT)
        bound = select_branchless(
            has_test, compute_numeric_key(node.threshold), unsigned(table_row)
        )
        set_packed_test(packed_node, node, has_test, field.key, mask, bound)
        forest.frequent_nodes[unsigned(used.frequent_nodes)] = root + index
        used.frequent_nodes += has_test & (node.weighted_count > min_frequent)
        first_child = root + node.first_child
        packed_node.first_child = select_branchless(has_test, first_child, root + index)
        if not likely(is_split == has_test):
            packed_node.wrap = UNPACKED
            packed_node.bound |= unsigned(used.unpacked_splits << 32)
            split = forest.unpacked_splits[used.unpacked_splits]
            copy_record(node, split)
            split.column, split.first_child = field_indices[column], first_child
            split.first_category += used.categories
            _convert_to_bitset(
                forest.categories, split, forest.bitsets[used.unpacked_splits]
            )
            used.unpacked_splits += 1
    used.nodes, used.table_rows = root + tree.used[0].nodes, n_table_rows
    used.categories += tree.used[0].categories


def pack_forest(
    trees: Sequence[TreeArrays],
    category_bin_counts: Array,
    uses_one_hot: bool,
    on_packed: Callable[[PackedForest, int], None] | None = None,
) -> PackedForest:
    """Pack the trees. `category_bin_counts` is by column, and 0 for a numeric one.

    If `uses_one_hot`, leaves of one class get no row in the table of leaf values.
    `on_packed` is called with each tree's index, while that tree is in the CPU cache.
    """
    n_columns, n_nodes = len(category_bin_counts), sum(t.used.item()[0] for t in trees)
    categories = [as_bytes(tree.categories)[: tree.used.item()[1]] for tree in trees]
    # Some lengths are upper bounds, whose unused pages are never touched.
    forest = PackedForest(
        np.empty(n_nodes, PACKED_NODE),
        np.empty(n_nodes, np.uint32),
        np.zeros(len(trees) + 1, OFFSETS),
        np.empty(min(n_columns, n_nodes), KEY_FIELD),
        np.empty(n_nodes, NODE),
        np.concatenate(categories).view(CATEGORY),
        np.empty((n_nodes, (LAST_BITSET_BIT + 1) // 64), np.uint64),
    )
    field_indices = np.full(n_columns, -1, np.int32)
    for i, tree in enumerate(trees):
        pack_tree(tree, i, category_bin_counts, uses_one_hot, field_indices, forest)
        if on_packed:
            on_packed(forest, i)
    totals = forest.offsets[-1]
    return forest._replace(
        frequent_nodes=forest.frequent_nodes[: totals["frequent_nodes"]].copy(),
        key_fields=forest.key_fields[: totals["key_fields"]],
        unpacked_splits=forest.unpacked_splits[: totals["unpacked_splits"]].copy(),
        bitsets=forest.bitsets[: totals["unpacked_splits"]].copy(),
    )
