"""Adapters that read any supported container by column, or a small one by row."""

from abc import ABC, abstractmethod
from collections.abc import Set
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_pyarrow, is_pandas_dataframe, is_pandas_series
from scipy import sparse
from sklearn.utils import column_or_1d

from .._numba.types import Array
from .dataframes.series import (
    get_series_array,
    list_column_arrays,
    list_pandas_values,
    read_narwhals,
    read_pandas,
)
from .errors import InputError
from .raw_columns import (
    FactorizedColumn,
    NumericColumn,
    RawColumn,
    from_array,
    from_objects,
    to_factorized,
)

_OBJECT = np.dtype(object)
_MAX_ROWS_AS_MATRIX, _MIN_COLUMNS_AS_MATRIX = 20_000, 50


class TableAdapter(ABC):
    """A read-only view of the input table, used for the duration of one call."""

    # Up to this many rows, reading values in Python is faster than extracting columns.
    max_rows_read_by_row = 200

    def __init__(
        self, native: Any, shape: tuple[int, ...], names: list[Any] | None = None
    ) -> None:
        if len(shape) != 2:
            raise ValueError(
                f"X must have 2 dimensions, got shape {shape}. Reshape your data: "
                "a single row is [row], and a single column is array.reshape(-1, 1)."
            )
        self.native = native
        self.n_rows, self.n_columns = shape
        self.names = names
        self.has_numeric_dtype = (
            names is None and getattr(native, "dtype", _OBJECT).kind in "fiu"
        )
        self._columns: dict[int, RawColumn] = {}
        # By column: the numbers of rows that prediction encoded as NaN and as MISSING.
        self.unseen_counts: dict[int, tuple[int, int]] = {}

    def get_column(self, index: int) -> RawColumn:
        """Return the column at `index`, which is read only once."""
        if index not in self._columns:
            try:
                self._columns[index] = self._read_column(index)
            except InputError as error:
                raise error.with_column_name(self._get_column_name(index)) from None
        return self._columns[index]

    def _get_column_name(self, index: int) -> object:
        return f"x{index}" if self.names is None else self.names[index]

    def get_distinct_column(self, index: int) -> RawColumn:
        """Return a column with the same distinct values, but possibly fewer rows."""
        return self.get_column(index)

    def get_factorized(self, index: int) -> FactorizedColumn:
        """Return the column at `index`, factorized."""
        try:
            self._columns[index] = factorized = to_factorized(self.get_column(index))
        except InputError as error:
            raise error.with_column_name(self._get_column_name(index)) from None
        return factorized

    def get_numeric_block(self, start: int, stop: int) -> Array:
        """Return the rows `start` to `stop` of a table that `has_numeric_dtype`."""
        block: Array = self.native[start:stop]
        return block

    @property
    def matrix(self) -> Array | None:
        """The table as a dense numeric array if that is cheap to get, else None."""
        return None

    def may_have_values(self) -> Array | bool:
        """Return a mask of the columns that may have nonzero values; True for all."""
        return True

    def has_inexact_times(self) -> bool:
        """Return whether `list_rows` may drop nanoseconds, or overflow in a time zone."""
        return False

    @abstractmethod
    def _read_column(self, index: int) -> RawColumn: ...

    @abstractmethod
    def list_rows(self) -> Any:
        """Return the rows, each a sequence of values."""

    def take(self, indices: Array) -> TableAdapter:
        """Return a table of the rows at `indices`."""
        return _RowSubsetAdapter(self, indices)


class _RowSubsetAdapter(TableAdapter):
    """A subset of a frame's rows. Arrow's `take` does not support every column type."""

    max_rows_read_by_row = 0

    def __init__(self, table: TableAdapter, indices: Array) -> None:
        super().__init__(None, (len(indices), table.n_columns), table.names)
        self._table, self._row_indices = table, indices

    def _read_column(self, index: int) -> RawColumn:
        raw = self._table.get_column(index)
        if isinstance(raw, NumericColumn):
            return raw._replace(values=raw.values[self._row_indices])
        return raw._replace(codes=raw.codes[self._row_indices]).without_unused()

    def list_rows(self) -> Any:
        rows = self._table.list_rows()
        return [rows[i] for i in self._row_indices.tolist()]


class _ListAdapter(TableAdapter):
    def _read_column(self, index: int) -> RawColumn:
        return from_objects([row[index] for row in self.native])

    def list_rows(self) -> Any:
        return self.native

    def take(self, indices: Array) -> TableAdapter:
        return _ListAdapter(
            [self.native[i] for i in indices.tolist()], (len(indices), self.n_columns)
        )


class _NumPyAdapter(TableAdapter):
    @property
    def matrix(self) -> Array | None:
        return self.native if self.has_numeric_dtype else None

    def _read_column(self, index: int) -> RawColumn:
        return from_array(self.native[:, index])

    def list_rows(self) -> Any:
        # tolist would turn nanosecond dates into integers.
        return self.native if self.native.dtype.kind in "Mm" else self.native.tolist()

    def take(self, indices: Array) -> TableAdapter:
        return adapt_table(self.native[indices])


class SparseAdapter(TableAdapter):
    """A SciPy sparse matrix, densified one column or block of rows at a time."""

    def get_column(self, index: int) -> RawColumn:
        """Return the column at `index`; only factorized columns are cached."""
        return self._columns.get(index) or self._read_column(index)

    def _read_column(self, index: int) -> RawColumn:
        matrix = self._csc
        stored = slice(matrix.indptr[index], matrix.indptr[index + 1])
        values = np.zeros(self.n_rows, matrix.dtype)
        values[matrix.indices[stored]] = matrix.data[stored]
        return from_array(values)

    def get_distinct_column(self, index: int) -> RawColumn:
        """Return a column's stored values, plus a zero if it has implicit zeros."""
        matrix = self._csc
        stored = matrix.data[matrix.indptr[index] : matrix.indptr[index + 1]]
        zero = np.zeros(int(len(stored) < self.n_rows), stored.dtype)
        return from_array(np.concatenate((zero, stored)))

    def may_have_values(self) -> Array | bool:
        """Return a mask of the columns that have stored values."""
        if not self.has_numeric_dtype:
            return True
        return np.bincount(self._csr.indices, minlength=self.n_columns) > 0

    def select(self, indices: Array) -> SparseAdapter:
        """Return a table of the columns at `indices`."""
        return SparseAdapter(self._csr[:, indices], (self.n_rows, len(indices)))

    def get_numeric_block(self, start: int, stop: int) -> Array:
        """Return the rows `start` to `stop` as a dense array."""
        is_all_rows = start == 0 and stop >= self.n_rows
        rows = self._csr if is_all_rows else self._csr[start:stop]
        block: Array = rows.toarray(order="F" if stop - start > 1 else "C")
        return block

    @cached_property
    def _csc(self) -> Any:
        matrix = sparse.csc_array(self.native, copy=True)
        matrix.sum_duplicates()
        return matrix

    @cached_property
    def _csr(self) -> Any:
        return self.native.tocsr()

    def list_rows(self) -> Any:
        """Return the rows as lists."""
        return self.native.toarray().tolist()

    def take(self, indices: Array) -> TableAdapter:
        """Return a table of the rows at `indices`."""
        return adapt_table(self.native.tocsr()[indices])


class _PandasAdapter(TableAdapter):
    max_rows_read_by_row = 64

    @cached_property
    def _arrays(self) -> list[Any]:
        return list_column_arrays(self.native)

    @cached_property
    def matrix(self) -> Array | None:
        if self.n_rows > _MAX_ROWS_AS_MATRIX:
            return None
        first, *others = self.native.dtypes.tolist()
        if not (isinstance(first, np.dtype) and first.kind in "fiu"):
            return None
        return self.native.to_numpy() if all(other is first for other in others) else None

    def _read_column(self, index: int) -> RawColumn:
        return read_pandas(self._arrays[index])

    def list_rows(self) -> Any:
        if self.n_columns >= _MIN_COLUMNS_AS_MATRIX and self.matrix is not None:
            return self.matrix.tolist()
        return list(zip(*map(list_pandas_values, self._arrays), strict=True))


class _NarwhalsAdapter(TableAdapter):
    def __init__(self, frame: Any) -> None:
        super().__init__(frame.to_native(), frame.shape, frame.columns)
        self._frame = frame

    def _read_column(self, index: int) -> RawColumn:
        assert self.names is not None
        return read_narwhals(self._frame.get_column(self.names[index]))

    def list_rows(self) -> Any:
        return self._frame.rows()

    def has_inexact_times(self) -> bool:
        dtypes = self._frame.schema.values()
        return any(
            getattr(dtype, "time_unit", None) == "ns" or getattr(dtype, "time_zone", None)
            for dtype in dtypes
        )


def _to_ndarray(array: Any) -> Array:
    if isinstance(array, np.ma.MaskedArray):
        if array.dtype.kind in "Mm":  # as objects, nanoseconds would be integers
            return np.where(array.mask, np.array("NaT", array.dtype), array.data)
        return np.where(
            np.ma.getmaskarray(array), np.array(None), array.data.astype(object)
        )
    return np.asarray(array)


def adapt_table(X: Any) -> TableAdapter:
    """Return the adapter for a data frame, array, sparse matrix or list of rows."""
    if (
        isinstance(X, list | tuple)
        and X
        and all(isinstance(row, list | tuple) for row in X)
    ):
        lengths = set(map(len, X))
        if len(lengths) > 1:
            raise ValueError(f"The rows of X differ in length: {sorted(lengths)}.")
        return _ListAdapter(X, (len(X), *lengths))
    if isinstance(X, list | tuple):
        has_times = X and getattr(X[0], "dtype", _OBJECT).kind in "Mm"
        X = np.array(X, dtype=None if has_times else object)
    elif not isinstance(X, np.ndarray):
        if is_pandas_dataframe(X):
            return _PandasAdapter(X, X.shape, X.columns.tolist())
        if sparse.issparse(X):
            return SparseAdapter(X, X.shape)
        if (pyarrow := get_pyarrow()) and isinstance(X, pyarrow.RecordBatch):
            X = pyarrow.Table.from_batches([X])
        frame = nw.from_native(X, pass_through=True)
        if isinstance(frame, nw.DataFrame):
            return _NarwhalsAdapter(frame)
        if isinstance(frame, nw.LazyFrame):
            raise TypeError(
                f"X is a lazy frame ({type(X).__name__}). Call collect() on it first."
            )
    array = _to_ndarray(X)
    return _NumPyAdapter(array, array.shape)


def read_vector(values: Any, name: str) -> RawColumn:
    """Read the one-dimensional argument of the parameter `name`, such as `y`."""
    if isinstance(values, tuple) or (name != "y" and isinstance(values, Set)):
        values = list(values)
    if isinstance(values, list) and not (values and np.ndim(values[0])):
        return from_objects(values)
    if is_pandas_series(values):
        return read_pandas(get_series_array(values))
    if not isinstance(values, np.ndarray):
        series = nw.from_native(values, series_only=True, pass_through=True)
        if isinstance(series, nw.Series):
            return read_narwhals(series)
    array = _to_ndarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = column_or_1d(array, warn=True)
    if array.ndim != 1:
        raise ValueError(f"{name} must be a 1d array, got shape {array.shape}.")
    return from_array(array)
