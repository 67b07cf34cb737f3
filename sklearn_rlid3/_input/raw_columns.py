"""One input column, as an array of numbers or as codes into its distinct values."""

import datetime as dt
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from .._numba.types import Array
from .._utils.limits import MAX_CATEGORIES
from .dataframes.string_factorization import STRING_KEY, WORD_BYTES, factorize_strings
from .errors import InvalidValueError
from .values import NAIVE, FeatureType, make_non_scalar_error, to_microseconds

_NONE_MISSING = np.empty(0, np.bool_)
_MAX_DENSE_RANGE = 1000


class NumericColumn(NamedTuple):
    """A numeric or temporal column. Integers keep their dtype; NaN is missing."""

    values: Array
    kind: FeatureType = FeatureType.NUMBER
    time_zone: str | None = None  # as in `Column`


class FactorizedColumn(NamedTuple):
    """A column whose row i is `distinct[codes[i]]`; the code -1 is missing."""

    codes: Array
    distinct: list[Any]
    is_category: bool = False  # whether its dtype is categorical
    order: Collection[Any] | None = None  # the categories of an ordered dtype
    later_orders: Sequence[Collection[Any]] = ()  # those of later Arrow chunks

    def without_unused(self) -> FactorizedColumn:
        """Return the column without the distinct values that no row contains."""
        codes, used = renumber_used(self.codes, len(self.distinct))
        if used is None:
            return self
        return self._replace(
            codes=codes, distinct=[self.distinct[i] for i in used.tolist()]
        )


RawColumn = NumericColumn | FactorizedColumn


def find_first_number(values: Array) -> float | None:
    """Return the first value that is not missing."""
    if not (len(values) and values[0] == values[0]):
        values = values[values == values]
    return values[0].item() if len(values) else None


def find_first_missing(codes: Array, is_missing: list[bool]) -> int | None:
    """Return the first row whose code is -1 or is flagged in `is_missing`, if any."""
    if not (any(is_missing) or (len(codes) > len(is_missing) and codes.min() < 0)):
        return None
    return int(np.array([*is_missing, True])[codes].argmax())


def downcast_codes(codes: Array, n_distinct: int) -> Array:
    """Return `codes` as int8 if they fit, else as int32."""
    return codes.astype(np.int8 if n_distinct < 128 else np.int32, copy=False)


def renumber_used(codes: Array, n_distinct: int) -> tuple[Array, Array | None]:
    """Return consecutive codes, and the old code of each; None if they are unchanged."""
    if n_distinct > _MAX_DENSE_RANGE + 16 * len(codes):
        used = np.unique(codes[codes >= 0])
        new = np.where(codes < 0, -1, np.searchsorted(used, codes))
        return downcast_codes(new, len(used)), used
    is_used = np.zeros(n_distinct + 1, np.bool_)
    is_used[codes] = True
    if is_used[:-1].all():
        return codes, None
    used = np.flatnonzero(is_used[:-1])
    return downcast_codes(np.append(np.cumsum(is_used[:-1]) - 1, -1), len(used))[
        codes
    ], used


def check_n_distinct(n_distinct: int) -> None:
    """Raise if `n_distinct` exceeds `MAX_CATEGORIES`; call before creating the objects."""
    if n_distinct > MAX_CATEGORIES:
        raise InvalidValueError(
            f"got {n_distinct:,} distinct values; the limit is {MAX_CATEGORIES:,}."
        )


def _assign_codes(objects: list[Any]) -> tuple[Array, dict[Any, int]]:
    code_by_value: dict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(code_by_value.__getitem__, objects), np.int32, len(objects))
    except TypeError:
        raise make_non_scalar_error(
            next(c for c in objects if type(c).__hash__ is None or isinstance(c, tuple))
        ) from None
    check_n_distinct(len(code_by_value))
    return downcast_codes(codes, len(code_by_value)), code_by_value


def factorize(objects: list[Any]) -> FactorizedColumn:
    """Factorize Python objects, separating distinct values that compare equal."""
    codes, code_by_value = _assign_codes(objects)
    if (0 in code_by_value or 1 in code_by_value) and len(set(map(type, objects))) > 1:
        tags: list[Any] = list(map(type, objects))  # True is not 1
    elif dt.datetime in map(type, code_by_value):
        tags = [
            getattr(value, "fold", 0) for value in objects
        ]  # equality ignores DST folds
    else:
        return FactorizedColumn(codes, list(code_by_value))
    codes, code_by_value = _assign_codes(list(zip(objects, tags, strict=True)))
    return FactorizedColumn(codes, [value for value, _ in code_by_value])


def from_objects(objects: list[Any]) -> RawColumn:
    """Read a column of Python objects."""
    if objects and type(objects[0]) in (float, int):
        types = set(map(type, objects))
        if len(types) == 1:
            values = np.array(objects)
            if values.dtype.kind == ("f" if float in types else "i"):
                return NumericColumn(values)
    return factorize(objects)


def from_array(values: Array, time_zone: str = NAIVE) -> RawColumn:
    """Read a one-dimensional NumPy array. Dates from a `time_zone` must be in UTC."""
    kind = values.dtype.kind
    if kind in "fiu":
        return NumericColumn(values)
    if kind in "Mm":
        return NumericColumn(
            to_microseconds(values),
            FeatureType.DATE if kind == "M" else FeatureType.DURATION,
            time_zone,
        )
    if kind == "b":
        return FactorizedColumn(values.astype(np.int8), [False, True]).without_unused()
    if kind == "c":
        raise InvalidValueError(
            f"got the dtype {values.dtype}. Complex data not supported."
        )
    return from_objects(values.tolist())


def factorize_arrow_strings(chunks: Any) -> FactorizedColumn:
    """Factorize a chunked Arrow array of strings."""
    if str(chunks.type) != "large_string":
        chunks = chunks.cast("large_string")
    array = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
    size, (_, offsets, data) = len(array), array.buffers()
    if size == array.null_count:
        return FactorizedColumn(np.full(size, -1, np.int8), [])
    if data is None or len(data) < WORD_BYTES:
        data = bytes(data or b"").ljust(WORD_BYTES)
    # Always read-only, so that the kernel is compiled for one type.
    string_bytes, offset_bytes = (
        memoryview(data).toreadonly(),
        memoryview(offsets).toreadonly(),
    )
    keys, codes = np.empty(size, STRING_KEY), np.empty(size, np.int32)
    n_keys = factorize_strings(
        np.frombuffer(string_bytes, np.uint8),
        np.frombuffer(offset_bytes, np.int64, size + 1, 8 * array.offset),
        np.array(array.is_null()) if array.null_count else _NONE_MISSING,
        np.zeros(2 << size.bit_length(), np.uint32),
        keys,
        codes,
    )
    check_n_distinct(n_keys)
    records = keys[:n_keys].tolist()
    distinct = [
        str(string_bytes[start : start + length], "utf-8")
        for _, _, start, length in records
    ]
    return FactorizedColumn(downcast_codes(codes, n_keys), distinct)


def to_factorized(column: RawColumn) -> FactorizedColumn:
    """Factorize `column` unless it already is."""
    if isinstance(column, FactorizedColumn):
        return column
    values, kind, _ = column
    if values.dtype.kind in "iu" and len(values):
        low, high = int(values.min()), int(values.max())
        if high - low < min(_MAX_DENSE_RANGE, len(values)):  # no need to sort
            codes = np.subtract(values, low, dtype=f"{values.dtype.kind}8")
            integers = list(range(low, high + 1))
            return FactorizedColumn(
                downcast_codes(codes, len(integers)), integers
            ).without_unused()
    if len(values) > MAX_CATEGORIES:  # sorting is much faster than factorizing
        ordered = np.sort(values[values == values])
        check_n_distinct(int(np.count_nonzero(ordered[1:] != ordered[:-1])) + 1)
    distinct, codes = np.unique(values, return_inverse=True)
    objects = distinct.tolist()
    if kind != FeatureType.NUMBER:
        time = np.datetime64 if kind == FeatureType.DATE else np.timedelta64
        objects = [
            None if value != value else time(int(value // 1), "us") for value in objects
        ]
    return FactorizedColumn(downcast_codes(codes, len(objects)), objects)
