"""A packed forest with its leaf values, and the prediction of one block of encoded rows."""

from functools import cached_property

import numpy as np

from .._input.schema import Schema
from .._numba.types import Array
from .._tree.nodes import TreeArrays
from .._tree.traversal import copy_tree
from .._utils.arrays import resize
from .leaf_values import PredictionParams, add_leaf_values, fill_leaf_table
from .packed import NODES_PER_ROW, PackedForest, pack_forest
from .traversal import LANE, N_LANES, add_table_rows, traverse_forest

MAX_TABLE_SIZE = 2**22  # floats in a temporary array of probabilities
# The leaf values are cached if they are within that size, or this many for each node.
_MAX_TABLE_SIZE_PER_NODE = 16
_MIN_CLASSES_FOR_ONE_HOT = 5
_TILE_ROWS = 20_000
NO_FLOATS, _NO_LEAVES = np.empty((0, 0)), np.empty((0, 0), np.uint32)


class CompiledForest:
    """The packed trees. `table` has their leaf values, and is None if that is too large."""

    def __init__(
        self,
        schema: Schema,
        trees: list[TreeArrays],
        weights: Array,
        params: PredictionParams,
        *,
        needs_table: bool,
        is_compact: bool,
    ) -> None:
        """If `is_compact`, pack copies of the trees that have only the reachable nodes."""
        self._schema = schema
        self.original_indices: list[Array] = []  # of the nodes of each copy
        if is_compact:
            copies = [_copy_reachable_nodes(tree) for tree in trees]
            trees = [tree for tree, _ in copies]
            self.original_indices = [indices for _, indices in copies]
        self.trees, self._weights, self._params = trees, weights, params
        self._node_counts = [tree.used.item()[0] for tree in trees]
        self._n_classes, n_nodes = len(params.scales), sum(self._node_counts)
        self._max_table_rows = (
            max(MAX_TABLE_SIZE, _MAX_TABLE_SIZE_PER_NODE * n_nodes) // self._n_classes
        )
        bin_counts = np.zeros(len(schema.columns), np.int32)
        for j in np.flatnonzero(schema.is_categorical).tolist():
            bin_counts[j] = schema.columns[j].n_bins
        uses_one_hot = (
            len(trees) > 1
            and params.shrinkage == 0
            and bool(params.class_weights.all())  # or a hard vote may go to another class
            and self._n_classes >= _MIN_CLASSES_FOR_ONE_HOT
        )
        if not (needs_table and n_nodes <= self._max_table_rows):
            self.packed = pack_forest(trees, bin_counts, uses_one_hot)
            if needs_table:  # now, or each worker thread would compute it
                self.table = self._compute_table()
            return
        # Filling the table while packing saves reading the trees from memory again.
        table, buffers = np.empty((n_nodes, self._n_classes)), self._make_buffers()
        self.packed = pack_forest(
            trees,
            bin_counts,
            uses_one_hot,
            lambda packed, i: self._fill_table(packed, i, buffers, 0, table),
        )
        table.resize((self.n_table_rows, self._n_classes), refcheck=False)  # has no views
        self.table = table

    @property
    def n_table_rows(self) -> int:
        """The number of rows in the table of leaf values."""
        return int(self.packed.offsets["table_rows"][-1])

    @cached_property
    def table(self) -> Array | None:
        """The leaf values, (rows, classes). The rows of unreachable nodes are not set."""
        return self._compute_table()

    def _compute_table(self) -> Array | None:
        if self.n_table_rows > self._max_table_rows:
            return None
        table = np.empty((self.n_table_rows, self._n_classes))
        buffers = self._make_buffers()
        for i in np.flatnonzero(np.diff(self.packed.offsets["table_rows"])).tolist():
            self._fill_table(self.packed, i, buffers, 0, table)
        return table

    @cached_property
    def used_columns(self) -> tuple[Array, Schema, Array]:
        """The columns that splits use, their schema, and the key fields for only those."""
        key_fields = self.packed.key_fields.copy()
        columns = np.sort(key_fields["column"])
        key_fields["column"] = columns.searchsorted(key_fields["column"])
        return columns, self._schema.select(columns), key_fields

    def get_table_rows(self, tree_index: int, leaves: Array) -> Array:
        """Return the table rows of some of a tree's leaves, none of which is one-hot."""
        bounds = self.packed.nodes["bound"][self.packed.offsets["nodes"][tree_index] :]
        rows: Array = bounds[leaves].astype(np.uint32)
        return rows

    def find_leaves(self, values: Array, key_fields: Array) -> Array:
        """Return the node at which each row of a block ends: (trees, rows)."""
        leaves = np.empty((len(self.trees), values.shape[1]), np.uint32)
        self._traverse(values, key_fields, NO_FLOATS, leaves, NO_FLOATS)
        return leaves

    def add_leaf_values(self, values: Array, key_fields: Array, out: Array) -> None:
        """Add the leaf values of each row of a block to its row of `out`."""
        if self.table is not None:
            self._traverse(values, key_fields, self.table, _NO_LEAVES, out)
            return
        # Only one tree's values exist at a time.
        params, offsets = self._params, self.packed.offsets["table_rows"].tolist()
        max_nodes = min(NODES_PER_ROW * len(out), MAX_TABLE_SIZE // self._n_classes)
        table, buffers = np.empty((max_nodes, self._n_classes)), self._make_buffers()
        for i, leaves in enumerate(self.find_leaves(values, key_fields)):
            if params.shrinkage and self._node_counts[i] <= max_nodes:
                self._fill_table(self.packed, i, buffers, offsets[i], table)
                add_table_rows(table, self.get_table_rows(i, leaves) - offsets[i], out)
            else:
                weight, row = self._weights[i], buffers[1][0]
                add_leaf_values(self.trees[i], leaves, params, weight, row, out)

    def _make_buffers(self) -> tuple[Array, Array]:
        """Return the `scratch` and `path_sums` of `fill_leaf_table`."""
        max_nodes = max(self._node_counts)
        is_top_down = self._params.shrinkage > 0 and self._weights.max() < 1
        n_sums = min(max_nodes, MAX_TABLE_SIZE // self._n_classes) if is_top_down else 0
        scratch = np.empty(2 * (max_nodes + 2), np.uint32)
        return scratch, np.empty((n_sums + 1, self._n_classes))

    def _fill_table(
        self,
        packed: PackedForest,
        tree_index: int,
        buffers: tuple[Array, Array],
        first_row: int,
        table: Array,
    ) -> None:
        (scratch, path_sums), tree = buffers, self.trees[tree_index]
        if len(path_sums) <= self._node_counts[tree_index]:
            path_sums = path_sums[:1]
        nodes = packed.nodes[packed.offsets["nodes"][tree_index] :]
        weight = self._weights[tree_index]
        fill_leaf_table(
            tree, nodes, self._params, weight, scratch, path_sums, first_row, table
        )

    def _traverse(
        self, values: Array, key_fields: Array, table: Array, leaves: Array, out: Array
    ) -> None:
        # Each tile reads every tree again; a single tree stays in the cache anyway.
        tile_size = min(values.shape[1], _TILE_ROWS if len(self.trees) > 1 else N_LANES)
        # A stride that is a power of two would cause cache conflicts.
        stride = tile_size if tile_size < N_LANES else N_LANES + 8
        n_keys = self.packed.offsets["keys"].item(-1)
        keys = np.empty((-(-tile_size // N_LANES), n_keys * stride), np.uint64)
        lanes, lane_leaves = np.zeros(N_LANES, LANE), np.empty(N_LANES, np.uint32)
        packed = self.packed._replace(key_fields=key_fields)
        traverse_forest(
            packed, self._weights, table, values, keys, lanes, lane_leaves, leaves, out
        )


def _copy_reachable_nodes(tree: TreeArrays) -> tuple[TreeArrays, Array]:
    """Return the pruned tree without garbage, and the original index of each node."""
    *pools, used = tree
    nodes, categories, counts = (
        np.empty(size, pool.dtype) for pool, size in zip(pools, used.item(), strict=False)
    )
    copy = TreeArrays(nodes, categories, counts, used.copy())
    original_indices = np.empty(len(nodes), np.uint32)
    copy_tree(tree, copy, True, original_indices)
    nodes, categories, counts = (
        resize(pool, size, size) if 2 * size < len(pool) else pool
        for pool, size in zip(copy[:-1], copy.used.item(), strict=False)
    )
    return TreeArrays(nodes, categories, counts, copy.used), original_indices
