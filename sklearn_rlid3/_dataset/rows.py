"""The distinct (row, class) pairs that a model stores, binned column by column."""

import copy
from collections.abc import Callable, Iterable

import numpy as np

from .._input.adapters import SparseAdapter, TableAdapter
from .._input.classes import Classes
from .._input.columns import Column
from .._input.encoding import EXACT, MISSING
from .._input.inference import find_distinct_numbers
from .._input.schema import Schema
from .._input.values import hash_value
from .._numba.types import Array
from .binned import COLUMN, BinnedData
from .encoding import (
    bin_columns,
    encode_rows,
    lay_out_columns,
    salt_category_hashes,
    salt_column_hashes,
)
from .recoding import find_bin_indices, map_bin_indices, reencode
from .row_table import NOT_STORED, RowTable, add_rows, find_rows, index_rows

_BLOCK_CELLS = 2**22
_POOL_HASH = 1  # that of the missing value is 0


def _compute_bin_capacity(column: Column) -> int:
    return column.n_bins * 3 // 2 if column.is_unsorted else column.n_bins


def allocate_binned_data(schema: Schema, n_classes: int, capacity: int) -> BinnedData:
    """Allocate the arrays for `capacity` rows of `schema`."""
    indices, columns = schema.nonzero_columns, np.zeros(len(schema.columns), COLUMN)
    nonzero_columns = [schema.columns[j] for j in indices.tolist()]
    thresholds = [
        c.bin_thresholds if c.encoder is None else np.arange(_compute_bin_capacity(c))
        for c in nonzero_columns
    ]
    fields = np.array(
        [
            list(map(len, thresholds)),
            [column.encoding for column in nonzero_columns],
            [column.has_pool for column in nonzero_columns],
        ],
        np.int64,
    )
    n_uint8, n_uint32, n_bins = lay_out_columns(indices, fields, columns)
    bin_thresholds = np.concatenate([np.empty(0), *thresholds])
    if has_zeros := len(nonzero_columns) < len(columns):
        nonzero_thresholds, bin_thresholds = bin_thresholds, np.zeros(n_bins)
        bin_thresholds[columns["first_bin"]] = np.nan
        is_nonzero = np.repeat(~columns["is_zeros"], columns["n_bins"])
        bin_thresholds[is_nonzero] = nonzero_thresholds
    category_hashes, starts = np.zeros(n_bins, np.uint64), columns["first_bin"][indices]
    for column, start in zip(nonzero_columns, starts.tolist(), strict=True):
        if column.encoder is not None:
            hashes = column.encoder.hashes
            category_hashes[start : start + len(hashes)] = hashes
            category_hashes[start + len(hashes) : start + column.n_bins] = _POOL_HASH
        elif column.ranks:
            category_hashes[start + 1 : start + column.n_bins] = [
                *map(hash_value, column.categories or ())
            ]
    data = BinnedData(
        np.zeros((n_uint8 + has_zeros, capacity), np.uint8),
        np.zeros((n_uint32, capacity), np.uint32),
        columns,
        bin_thresholds,
        category_hashes,
        max(n_classes - 1, 1).bit_length(),
    )
    data.X_binned_uint8[n_uint8:] = 1  # the bin index of the value 0
    salt_column_hashes(data)
    return data


class BinnedRows:
    """A deduplicated set of binned rows.

    Only appending happens in place; any other change returns a new object. A row is
    identified by a 64-bit hash of its values and class.
    """

    def __init__(self, schema: Schema, classes: Classes, capacity: int) -> None:
        self.schema, self.classes, self.size = schema, classes, 0
        # A column stride that is a multiple of 4,096 bytes causes cache conflict misses.
        self.capacity = capacity = capacity | 64
        self.data = allocate_binned_data(schema, len(classes), capacity)
        self._is_uint32, self._positions, self._raw_positions = (
            self.data.columns[name] for name in ("is_uint32", "position", "raw_index")
        )
        self.table = RowTable(
            np.zeros((self._raw_positions[-1] + 1, capacity)),
            np.zeros(capacity, np.uint32),
            np.zeros(capacity, np.uint64),
            np.zeros(1 << (3 * capacity // 2).bit_length(), np.uint32),
        )

    def get_bin_indices(self, column_index: int) -> Array:
        """Return a view of one column's bin indices."""
        X_binned = (
            self.data.X_binned_uint32
            if self._is_uint32.item(column_index)
            else self.data.X_binned_uint8
        )
        return X_binned[self._positions.item(column_index), : self.size]

    def get_values(self, column_index: int, selection: slice = slice(None)) -> Array:
        """Return the values by which a column's rows are routed; a view if it is binned."""
        column = self.schema.columns[column_index]
        if column.is_binned:
            return self.table.raw_values[
                self._raw_positions.item(column_index), : self.size
            ][selection]
        values: Array = self.data.bin_thresholds[
            self.data.columns["first_bin"][column_index] :
        ]
        return values.take(self.get_bin_indices(column_index)[selection])

    def find_distinct_values(self, column_index: int) -> Array:
        """Return a column's distinct numbers, followed by NaN if a value is missing."""
        column = self.schema.columns[column_index]
        if column.is_binned:
            return find_distinct_numbers(self.get_values(column_index), keep_nan=True)
        n_missing = int(np.any(self.get_bin_indices(column_index) == MISSING))
        return np.append(column.bin_thresholds[1:], [np.nan] * n_missing)

    def _encode_block(
        self, data: BinnedData, values: Array, class_indices: Array
    ) -> tuple[Array, Array]:
        """Return the bin indices and row hashes of a block."""
        bin_indices, hashes = (
            np.empty(values.shape, np.uint32),
            self.classes.hashes[class_indices],
        )
        encode_rows(data, values, bin_indices, hashes)
        return bin_indices, hashes

    def add(self, values: Array, class_indices: Array) -> Array:
        """Store the new rows of a block, and return the index of every row."""
        return self._add_block(self.data, values, class_indices)

    def _add_block(
        self,
        data: BinnedData,
        values: Array,
        class_indices: Array,
        hash_offset: Array | None = None,
    ) -> Array:
        bin_indices, hashes = self._encode_block(data, values, class_indices)
        if hash_offset is not None:  # the hash contribution of the omitted columns
            hashes += hash_offset
        rows = np.empty(len(class_indices), np.int64)
        self.size = add_rows(
            data, self.table, self.size, values, bin_indices, hashes, class_indices, rows
        )
        return rows

    def add_batch(
        self,
        table: TableAdapter,
        iter_blocks: Callable[[], Iterable[tuple[slice, Array]]],
        class_indices: Array,
    ) -> Array:
        """Like `add`, for a whole table. Sparse input may bypass `iter_blocks`."""
        schema, rows = self.schema, np.empty(len(class_indices), np.int64)
        if isinstance(table, SparseAdapter) and 0 < len(schema.nonzero_columns) < len(
            schema.columns
        ):
            nonzero_blocks = schema.select(schema.nonzero_columns).iter_blocks(
                table.select(schema.nonzero_columns)
            )
            return self.add_nonzero_blocks(nonzero_blocks, class_indices)
        for block_slice, values in iter_blocks():
            rows[block_slice] = self.add(values, class_indices[block_slice])
        return rows

    def add_nonzero_blocks(
        self, blocks: Iterable[tuple[slice, Array]], class_indices: Array
    ) -> Array:
        """Like `add`, for blocks that omit the all-zero columns."""
        columns, nonzero_columns = self.data.columns, self.schema.nonzero_columns
        zero_data = self.data._replace(columns=columns[columns["is_zeros"]])
        zeros, hash_offset = np.zeros((len(zero_data.columns), 1)), np.zeros(1, np.uint64)
        encode_rows(zero_data, zeros, np.empty(zeros.shape, np.uint32), hash_offset)
        data, rows = (
            self.data._replace(columns=columns[nonzero_columns]),
            np.empty(len(class_indices), np.int64),
        )
        for block_slice, values in blocks:
            rows[block_slice] = self._add_block(
                data, values, class_indices[block_slice], hash_offset
            )
        return rows

    def find(self, table: TableAdapter, class_indices: Array) -> Array:
        """Return each row's index, or NOT_STORED if the row or its class is unknown."""
        rows = np.empty(len(class_indices), np.int64)
        for block_slice, values in self.schema.iter_blocks(table):
            find_rows(
                self.table,
                self._encode_block(self.data, values, class_indices[block_slice])[1],
                rows[block_slice],
            )
            rows[block_slice][np.isnan(values[self.schema.is_categorical]).any(axis=0)] = (
                NOT_STORED
            )
        rows[class_indices == NOT_STORED] = NOT_STORED
        return rows

    def convert(
        self, schema: Schema, classes: Classes, capacity: int, kept: Array | None = None
    ) -> BinnedRows:
        """Return the rows, or only those in `kept`, binned for `schema` and `classes`."""
        is_same = kept is None and classes is self.classes and capacity == self.capacity
        if is_same and self._has_capacity_for(schema):
            return self._with_appended_categories(schema)
        result = BinnedRows(schema, classes, capacity)
        selection: Array | slice = slice(self.size) if kept is None else kept
        size = result.size = self.size if kept is None else len(kept)
        if not size:
            return result
        # Rows are append-only, so both objects can use the same `RowTable`.
        reuses_table = (
            kept is None
            and classes is self.classes
            and result.capacity == self.capacity
            and np.array_equal(result._raw_positions, self._raw_positions)
        )
        if reuses_table:
            result.table = self.table
        is_rebinned = np.zeros(len(schema.columns), np.bool_)
        for j in schema.nonzero_columns.tolist():
            column = schema.columns[j]
            if column.is_binned and not reuses_table:
                result.get_values(j)[:] = self.get_values(j)[selection]
            if column.is_binned and column is not self.schema.columns[j]:
                is_rebinned[j] = True
            else:
                result.get_bin_indices(j)[:] = self._convert_bin_indices(
                    j, column, selection
                )
        bin_columns(
            result.data, result.table.raw_values, is_rebinned, np.empty(size, np.uint32)
        )
        if not reuses_table:
            class_mapping = classes.find_indices(self.classes.values)
            result.table.class_indices[:size] = class_mapping[
                self.table.class_indices[selection]
            ]
            result.table.hashes[:size] = self.table.hashes[selection]
            index_rows(result.table, size)
        return result

    def _has_capacity_for(self, schema: Schema) -> bool:
        return schema.is_extension_of(self.schema) and all(
            schema.columns[j].n_bins <= self.data.columns["n_bins"][j]
            for j in schema.unsorted_indices
        )

    def _with_appended_categories(self, schema: Schema) -> BinnedRows:
        """Return the rows in the same arrays, with new categories in the spare bins."""
        for j in schema.unsorted_indices:
            encoder, column = schema.columns[j].encoder, self.data.columns[j]
            assert encoder is not None
            n_known = self.schema.columns[j].n_bins
            added = self.data.category_hashes[column["first_bin"] :][
                n_known : encoder.size + 1
            ]
            added[:] = encoder.hashes[n_known:]
            salt_category_hashes(column["salt"], added)
        result = copy.copy(self)
        result.schema = schema
        return result

    def with_thresholds(self, schema: Schema, counts: Array) -> BinnedRows:
        """Return the rows in the same arrays, under bin thresholds that have moved.

        Only a row of count 0 may now belong in another bin. Its hash is erased, so that
        if it arrives again it is stored as a new row.
        """
        self.table.hashes[: self.size][counts == 0] = 0
        starts = self.data.columns["first_bin"].tolist()
        for start, old, new in zip(
            starts, self.schema.columns, schema.columns, strict=True
        ):
            if new is not old:
                self.data.bin_thresholds[start : start + new.n_bins] = new.bin_thresholds
        result = copy.copy(self)
        result.schema = schema
        return result

    def reencode(self, schema: Schema) -> tuple[BinnedRows, Array]:
        """Return the rows re-encoded for `schema`, and the new index of each row."""
        result = BinnedRows(schema, self.classes, self.capacity)
        row_mapping = np.empty(self.size, np.int64)
        step = max(_BLOCK_CELLS // len(schema.columns), 1)
        for start in range(0, self.size, step):
            block_slice = slice(start, min(start + step, self.size))
            values = np.array(
                [self.get_values(j, block_slice) for j in range(len(schema.columns))]
            )
            class_indices = self.table.class_indices[block_slice].astype(np.int64)
            row_mapping[block_slice] = result.add(
                reencode(values, self.schema, schema), class_indices
            )
        return result, row_mapping

    def _convert_bin_indices(
        self, column_index: int, new: Column, selection: Array | slice
    ) -> Array:
        old, bin_indices = (
            self.schema.columns[column_index],
            self.get_bin_indices(column_index)[selection],
        )
        if new.is_extension_of(old):
            return bin_indices
        if old.is_binned:
            return find_bin_indices(new, self.get_values(column_index)[selection])
        return map_bin_indices(old, new).take(bin_indices)

    def restrict_columns(self, kept: Array) -> list[Column]:
        """Return the columns with only the categories and exact values of rows `kept`."""
        columns = list(self.schema.columns)
        for j in self.schema.nonzero_columns.tolist():
            column = columns[j]
            is_used = np.zeros(column.n_bins, np.bool_)
            is_used[self.get_bin_indices(j)[kept]] = True
            if column.na_tokens and not is_used[MISSING]:
                column = column.replace(na_tokens=frozenset())
            is_used[MISSING] = True
            if column.encoder is not None:
                column = column.with_encoder(column.encoder.select(is_used))
            elif column.encoding == EXACT and not is_used.all():
                column = column.with_values(column.bin_thresholds[is_used][1:])
            columns[j] = column
        return columns
