"""Predict from the arrays of fitted trees, with no knowledge of how they were trained."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._input.adapters import SparseAdapter, TableAdapter
from .._input.schema import Schema
from .._numba.types import Array
from .._tree.nodes import TreeArrays
from .._utils.parallel import ParallelOptions, run_in_threads
from .._utils.progress import track_progress
from .compiled import MAX_TABLE_SIZE, NO_FLOATS, CompiledForest
from .leaf_values import PredictionParams, add_leaf_values
from .output import OutputTransform
from .traversal import N_LANES, traverse_tree

type Postprocess = Callable[[Array], Array]  # maps each row of probabilities to a result

_MIN_ROWS_TO_PACK = 128
_CALL_COST_IN_ROWS = 8  # the overhead of one kernel call
# Packing is repaid when there has been one row for this many nodes of a tree. Most nodes
# of a single tree are usually pruned, and cost nothing.
_NODES_PER_ROW, _NODES_PER_ROW_IN_SINGLE_TREE = 6, 64
_MIN_COLUMNS_TO_SELECT = 1000
_BLOCK_CELLS_PER_TREE = 150_000


class _Input(NamedTuple):
    """The columns to encode, and their keys if the compiled forest is to read them."""

    source: TableAdapter
    schema: Schema
    compiled: CompiledForest | None = None
    key_fields: Array = NO_FLOATS


class ForestPredictor:
    """Compute `transform(sum of weight * leaf value over the trees)` for each row.

    Packing costs time in proportion to the nodes, and a model may be updated after every
    row. So the trees are traversed unpacked until the rows predicted so far would have
    repaid it. Both ways give the same bits.

    Threads need no lock: each cache is complete when it is assigned, and is never changed.
    """

    def __init__(
        self,
        schema: Schema,
        trees: list[TreeArrays],
        weights: Array,
        params: PredictionParams,
        transform: OutputTransform,
    ) -> None:
        self._schema, self._trees, self._weights = schema, trees, weights
        self._params, self._transform = params, transform
        self._n_classes = len(params.scales)
        self._needs_normalization = np.count_nonzero(weights) > 1  # for rounding errors
        self._n_rows_seen = 0  # with the cost of each call, in rows; affects speed only
        self._compiled: CompiledForest | None = None

    def predict(
        self, source: TableAdapter, jobs: ParallelOptions, postprocess: Postprocess
    ) -> Array:
        """Return `postprocess` of each row's probabilities, computed a block at a time."""
        blocks = self._predict_blocks(source, jobs, postprocess)
        results, start = None, 0
        for block in track_progress(blocks, "Predicting", source.n_rows, jobs.verbose, len):
            if len(block) == source.n_rows:
                results = block
                continue
            if results is None:
                results = np.empty((source.n_rows, *block.shape[1:]), block.dtype)
            results[start : (start := start + len(block))] = block
        assert results is not None
        return results

    def find_leaves(self, source: TableAdapter) -> Iterator[Array]:
        """Yield the node at which each row ends, for each block of rows: (trees, rows)."""
        source, schema, compiled, key_fields = self._prepare_input(source, False)
        block_size = self._compute_block_size(source, schema)
        for values in schema.encode(source, False, block_size):
            if compiled is None:
                yield self._traverse_unpacked(values, NO_FLOATS)
                continue
            leaves = compiled.find_leaves(values, key_fields)
            for i, original_indices in enumerate(compiled.original_indices):
                leaves[i] = original_indices.take(leaves[i])
            yield leaves

    @cached_property
    def _n_nodes(self) -> int:
        return sum(tree.used.item()[0] for tree in self._trees)

    def _compile(self, needs_table: bool, is_compact: bool = False) -> CompiledForest:
        if self._compiled is None:
            is_single = len(self._trees) == 1
            self._compiled = CompiledForest(
                self._schema,
                self._trees,
                self._weights,
                self._params,
                needs_table=needs_table and not is_single,
                is_compact=is_compact or is_single,
            )
        return self._compiled

    def _prepare_input(self, source: TableAdapter, needs_table: bool) -> _Input:
        """Count the rows of a call, and choose whether the compiled forest routes them."""
        n_rows, n_columns = self._n_rows_seen + source.n_rows, source.n_columns
        self._n_rows_seen = n_rows + _CALL_COST_IN_ROWS
        if (
            n_columns >= _MIN_COLUMNS_TO_SELECT
            and isinstance(source, SparseAdapter)
            and source.has_numeric_dtype
        ):  # encoding makes every column dense, which costs more than packing
            compiled = self._compile(needs_table, is_compact=True)
            if 2 * len(compiled.packed.key_fields) <= n_columns:
                columns, schema, key_fields = compiled.used_columns
                return _Input(source.select(columns), schema, compiled, key_fields)
        n_trees = len(self._trees)
        max_nodes = n_rows * (
            _NODES_PER_ROW * n_trees if n_trees > 1 else _NODES_PER_ROW_IN_SINGLE_TREE
        )
        if n_rows < _MIN_ROWS_TO_PACK or self._n_nodes > max_nodes:
            return _Input(source, self._schema)
        compiled = self._compile(needs_table)
        return _Input(source, self._schema, compiled, compiled.packed.key_fields)

    def _compute_block_size(self, source: TableAdapter, schema: Schema) -> int:
        # Each block reads every tree again, so more trees need larger blocks.
        n_cells = _BLOCK_CELLS_PER_TREE * min(len(self._trees) + 1, 10)
        return schema.compute_block_size(source, n_cells)

    def _predict_blocks(
        self, source: TableAdapter, jobs: ParallelOptions, postprocess: Postprocess
    ) -> Iterator[Array]:
        source, schema, compiled, key_fields = self._prepare_input(source, True)
        n_trees, block_size = len(self._trees), self._compute_block_size(source, schema)
        if compiled is not None and n_trees == 1 and source.n_rows >= _MIN_ROWS_TO_PACK:
            blocks = schema.encode(source, False, block_size)
            leaves = np.hstack([compiled.find_leaves(b, key_fields)[0] for b in blocks])
            return iter([self._predict_single_tree(compiled, leaves, postprocess)])

        def predict_block(values: Array) -> Array:
            out = np.zeros((values.shape[1], self._n_classes))
            if compiled is None:
                self._traverse_unpacked(values, out)
            else:
                compiled.add_leaf_values(values, key_fields, out)
            if self._needs_normalization:
                out /= out.sum(axis=1, keepdims=True)
            return postprocess(self._transform.apply(out))

        n_workers = jobs.count_workers(5 * source.n_rows * n_trees)
        block_size = min(
            block_size,
            MAX_TABLE_SIZE // self._n_classes,
            -(-source.n_rows // n_workers),
        )
        blocks = schema.encode(source, False, block_size)
        return run_in_threads(predict_block, zip(blocks, strict=True), n_workers)

    def _predict_single_tree(
        self, compiled: CompiledForest, leaves: Array, postprocess: Postprocess
    ) -> Array:
        """Transform each leaf's value once, as all rows of a leaf have the same result."""
        if self._n_rows_seen >= compiled.n_table_rows and compiled.table is not None:
            rows, table = compiled.get_table_rows(0, leaves), compiled.table
            if len(rows) < len(table):
                return postprocess(self._transform.apply(table.take(rows, axis=0)))
            return postprocess(self._transform.apply(table)).take(rows, axis=0)
        is_reached = np.zeros(len(compiled.packed.nodes), np.bool_)
        is_reached[leaves] = True
        reached, results = np.flatnonzero(is_reached).astype(np.uint32), []
        tree, scratch = compiled.trees[0], np.empty(self._n_classes)
        block_size = MAX_TABLE_SIZE // self._n_classes
        for start in range(0, len(reached), block_size):
            nodes = reached[start : start + block_size]
            out = np.zeros((len(nodes), self._n_classes))
            add_leaf_values(tree, nodes, self._params, 1.0, scratch, out)
            results.append(postprocess(self._transform.apply(out)))
        return np.concatenate(results).take((is_reached.cumsum() - 1).take(leaves), axis=0)

    def _traverse_unpacked(self, values: Array, out: Array) -> Array:
        leaves = np.empty((len(self._trees), values.shape[1]), np.uint32)
        lanes, scratch = np.empty(N_LANES, np.uint32), np.empty(self._n_classes)
        for tree, weight, nodes in zip(
            self._trees, self._weights.tolist(), leaves, strict=True
        ):
            traverse_tree(tree, values, self._params, weight, lanes, scratch, nodes, out)
        return leaves
