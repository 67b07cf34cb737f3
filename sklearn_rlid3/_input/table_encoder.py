"""Encode a table as blocks of floats, the input of the kernels."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .._numba.types import Array
from .adapters import TableAdapter
from .columns import Column, FeatureTypeError, ValueReader, is_integral
from .encoding import MISSING, lookup_values
from .errors import InputError
from .raw_columns import NumericColumn, find_first_number
from .time_zones import (
    find_column_time_zone,
    find_time_zone,
    is_time_zone_mismatch,
    warn_time_zone_mismatch,
)
from .values import FeatureType, format_time

BLOCK_VALUES = 60_000  # so that a block stays in the CPU cache
_MAX_BLOCK_ROWS = 50_000
# Each column of each block has a fixed cost, which is lower for a numeric matrix.
_MIN_BLOCK_ROWS, _MIN_NUMERIC_BLOCK_ROWS = 2_000, 100
_MAX_NUMERIC_BLOCK_VALUES = 2**21
_MIN_ROWS_TO_COUNT_UNSEEN = 20


class TableEncoder:
    """Encode tables of fixed `columns`: small ones by row, and others by column.

    At prediction, the columns at the indices `ignored` are not read and become NaN.
    """

    def __init__(self, columns: Sequence[Column], ignored: Sequence[int]) -> None:
        self._columns, self._ignored = columns, ignored

    @cached_property
    def _training_readers(self) -> list[ValueReader]:
        return [column.get_reader(is_training=True) for column in self._columns]

    @cached_property
    def _prediction_readers(self) -> list[ValueReader]:
        readers = [column.get_reader(is_training=False) for column in self._columns]
        for j in self._ignored:
            readers[j] = _ignore_value
        return readers

    @cached_property
    def _strict_readers(self) -> list[ValueReader]:
        return [column.get_strict_reader() for column in self._columns]

    @cached_property
    def _pool_indices(self) -> Array | None:
        """The bin of each column's pool, or NaN, as a column vector; None without pools."""
        if not any(column.has_pool for column in self._columns):
            return None
        return np.array([[c.n_bins - 1 if c.has_pool else np.nan] for c in self._columns])

    @cached_property
    def _non_numeric_indices(self) -> list[int]:
        return [j for j, c in enumerate(self._columns) if c.kind != FeatureType.NUMBER]

    @cached_property
    def _binned_integral_indices(self) -> list[int]:
        return [j for j, c in enumerate(self._columns) if c.is_binned and c.is_integral]

    @cached_property
    def _na_token_only_indices(self) -> list[int]:
        """The columns in which every missing value so far was a missing-value token."""
        return [
            j
            for j, c in enumerate(self._columns)
            if c.na_tokens and None not in c.na_tokens
        ]

    @cached_property
    def _time_zone_indices(self) -> list[int]:
        return [j for j, c in enumerate(self._columns) if c.time_zone is not None]

    @cached_property
    def _categorical_indices(self) -> Array:
        """The columns, ordered or not, that prediction reads as categories."""
        indices = [
            j for j, c in enumerate(self._columns) if c.encoder is not None or c.ranks
        ]
        return np.setdiff1d(indices, self._ignored).astype(np.intp)

    @cached_property
    def _indices_with_unseen_strings(self) -> Array:
        """The columns in which prediction may read a string as an unseen value."""
        is_integer_coded = [
            c.kind == FeatureType.NUMBER and c.is_small_integer_set for c in self._columns
        ]
        return np.union1d(self._categorical_indices, np.flatnonzero(is_integer_coded))

    @cached_property
    def _has_temporal_columns(self) -> bool:
        return any(
            c.kind in (FeatureType.DATE, FeatureType.DURATION) for c in self._columns
        )

    def compute_block_size(self, table: TableAdapter, n_values: int = BLOCK_VALUES) -> int:
        """Return the rows per block for equally sized blocks of about `n_values` values."""
        n_columns, min_rows = len(self._columns), _MIN_BLOCK_ROWS
        if table.has_numeric_dtype:
            min_rows = min(
                max(_MAX_NUMERIC_BLOCK_VALUES // n_columns, 1), _MIN_NUMERIC_BLOCK_ROWS
            )
        max_rows = min(max(n_values // n_columns, min_rows), _MAX_BLOCK_ROWS)
        n_blocks = -(-table.n_rows // max_rows)
        return -(-table.n_rows // n_blocks)

    def encode(
        self, table: TableAdapter, is_training: bool, block_size: int
    ) -> Iterator[Array]:
        """Yield arrays of shape (n_columns, block_size); 0 selects the default size."""
        readers = self._training_readers if is_training else self._prediction_readers
        on_mismatch = (
            None if is_training else warn_time_zone_mismatch
        )  # see `infer_columns`
        blocks = self._encode(table, readers, block_size, on_mismatch)
        if not is_training and table.n_rows >= _MIN_ROWS_TO_COUNT_UNSEEN:
            blocks = self._count_unseen(table, blocks)
        if self._pool_indices is None:
            return blocks
        # An unseen category is NaN, and a pool is the last bin of its column.
        return (np.fmin(block, self._pool_indices, out=block) for block in blocks)

    def _count_unseen(
        self, table: TableAdapter, blocks: Iterator[Array]
    ) -> Iterator[Array]:
        """Yield `blocks`, and fill `table.unseen_counts`."""
        indices = (
            self._categorical_indices
            if table.has_numeric_dtype
            else self._indices_with_unseen_strings
        )
        table.unseen_counts = {}
        counts = table.unseen_counts
        for block in blocks:
            minima = block.min(axis=1)[indices].tolist() if len(indices) else []
            for j, minimum in zip(indices.tolist(), minima, strict=True):
                may_have_missing = self._columns[j].encoder is not None
                if minimum != minimum or (minimum == MISSING and may_have_missing):
                    n_unseen, n_missing = counts.get(j, (0, 0))
                    n_unseen += int(np.count_nonzero(np.isnan(block[j])))
                    if may_have_missing:
                        n_missing += int(np.count_nonzero(block[j] == MISSING))
                    counts[j] = n_unseen, n_missing
            yield block

    def encode_if_known(self, table: TableAdapter) -> Array | None:
        """Encode a table of one block; return None if it may change a column.

        The caller checks whether its categories and numbers already have bins.
        """
        if table.n_rows > self.compute_block_size(table):
            return None
        try:
            (block,) = self._encode(table, self._strict_readers, 0, _reject_time_zone)
        except FeatureTypeError:
            return None  # type inference decides whether the column can change its type
        for j in self._binned_integral_indices:
            if not is_integral(block[j], self._columns[j].kind):
                return None
        token_only = self._na_token_only_indices
        return None if token_only and np.isnan(block[token_only]).any() else block

    def _encode(
        self,
        table: TableAdapter,
        readers: list[ValueReader],
        block_size: int,
        on_time_zone_mismatch: Callable[[Column, str | None], None] | None,
    ) -> Iterator[Array]:
        block_size = block_size or self.compute_block_size(table)
        indices = (
            self._non_numeric_indices if table.has_numeric_dtype else range(len(readers))
        )
        is_small = indices and table.n_rows <= min(table.max_rows_read_by_row, block_size)
        rows = None
        if is_small and not (self._has_temporal_columns and table.has_inexact_times()):
            try:
                rows = table.list_rows()
                block = _encode_rows(rows, self._columns, readers)
            except InputError, TypeError:
                rows = None  # encoding by column raises it again, with the column's name
        if rows is None:
            encoded = {j: self._encode_column(table, j, readers[j]) for j in indices}
        if on_time_zone_mismatch is not None:
            for j in self._time_zone_indices:
                time_zone = (
                    find_column_time_zone(table.get_column(j))
                    if rows is None
                    else find_time_zone([row[j] for row in rows])
                )
                if is_time_zone_mismatch(self._columns[j], time_zone):
                    on_time_zone_mismatch(self._columns[j], time_zone)
        if rows is not None:
            yield block
            return
        for start in range(0, table.n_rows, block_size):
            stop = min(start + block_size, table.n_rows)
            block = np.empty((len(readers), stop - start))
            if table.has_numeric_dtype:
                block[:] = table.get_numeric_block(start, stop).T
            for j, (values, lookup_table) in encoded.items():
                if lookup_table is None:
                    block[j] = values[start:stop]
                else:
                    lookup_values(lookup_table, values[start:stop], block[j])
            yield block

    def _encode_column(
        self, table: TableAdapter, index: int, read_value: ValueReader
    ) -> tuple[Array, Array | None]:
        """Return the encoded values and None, or codes and a table for `lookup_values`."""
        if read_value is _ignore_value:
            return np.broadcast_to(np.nan, table.n_rows), None
        raw, column = table.get_column(index), self._columns[index]
        if isinstance(raw, NumericColumn) and column.encoder is None and not column.ranks:
            if raw.kind == column.kind:
                return raw.values, None
            first = find_first_number(raw.values)
            if (
                first is not None
                and raw.kind != FeatureType.NUMBER
                and column.kind != FeatureType.MISSING
            ):
                raise column.make_type_error(format_time(first, raw.kind))
        codes, distinct, *_ = table.get_factorized(index)
        try:
            return codes, np.array(
                [read_value(None), *map(read_value, distinct)], np.float64
            )
        except InputError as error:
            raise error.with_column_name(column.name or f"x{index}") from None


def _ignore_value(value: Any) -> float:
    return np.nan


def _reject_time_zone(column: Column, time_zone: str | None) -> None:
    raise FeatureTypeError(f"Column {column.name!r} got the time zone {time_zone!r}.")


def _encode_rows(rows: Any, columns: Sequence[Column], readers: list[ValueReader]) -> Array:
    if len(rows) == 1:
        encoded = [read(value) for read, value in zip(readers, rows[0], strict=True)]
    else:
        encoded = []
        by_column = zip(*rows, strict=True)
        for column, read, values in zip(columns, readers, by_column, strict=True):
            if column.encoder is not None and read == column.encoder.__getitem__:
                encoded += column.encoder.encode_values(values)
            else:
                encoded += map(read, values)
    return np.array(encoded, np.float64).reshape(len(readers), len(rows))
