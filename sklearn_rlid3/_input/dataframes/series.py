"""Read one column of pandas, polars or Arrow."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ..raw_columns import (
    FactorizedColumn,
    NumericColumn,
    RawColumn,
    check_n_distinct,
    downcast_codes,
    factorize,
    factorize_arrow_strings,
    from_array,
    from_objects,
    renumber_used,
    to_factorized,
)
from ..values import NAIVE

_STRING_DTYPES = ("str", "string", "string_view[pyarrow]")
# Prefixes of the Arrow types that have no `dictionary_encode` kernel.
_UNFACTORIZABLE_DTYPES = (
    "list<",
    "large_list<",
    "struct<",
    "null",
    "extension<",
    "decimal32",
    "decimal64",
)


def get_series_array(series: Any) -> Any:
    """Return the NumPy or extension array of a pandas series."""
    is_numpy = isinstance(series.dtype, np.dtype) and series.dtype.kind not in "Mm"
    return series.to_numpy() if is_numpy else series.array


def list_column_arrays(frame: Any) -> list[Any]:
    """Return the NumPy or extension array of each column of a pandas frame, to be read.

    The public way makes a Series of each column, which takes half the time of predicting
    a few rows.
    """
    if hasattr(frame, "_iter_column_arrays"):
        return list(frame._iter_column_arrays())
    return [get_series_array(series) for _, series in frame.items()]


def list_pandas_values(array: Any) -> Any:
    """Return the values of a short array, in a time that its dtype does not affect."""
    if type(array) is np.ndarray:
        return array.tolist()
    dtype = array.dtype
    if (name := dtype.name) in _STRING_DTYPES and dtype.storage == "pyarrow":
        return array.__arrow_array__().to_pylist()
    if name == "category":
        codes, categories = array.codes.tolist(), array.categories
        values = {code: categories[code] for code in set(codes) - {-1}}
        return [
            v.item() if isinstance(v, np.generic) else v for v in map(values.get, codes)
        ]
    return array.tolist()


def read_pandas(array: Any) -> RawColumn:
    """Read the NumPy or extension array of a pandas column."""
    dtype = array.dtype
    if isinstance(dtype, np.dtype):
        return from_array(np.asarray(array))
    if (name := dtype.name) in _STRING_DTYPES and dtype.storage == "pyarrow":
        return factorize_arrow_strings(array.__arrow_array__())
    if name == "category":
        categories = array.categories
        codes, used = renumber_used(array.codes, len(categories))
        check_n_distinct(len(categories if used is None else used))
        distinct = (categories if used is None else categories.take(used)).tolist()
        return FactorizedColumn(
            codes, distinct, True, categories if dtype.ordered else None
        )
    if dtype.kind == "f":
        return NumericColumn(array.to_numpy(dtype=np.float64, na_value=np.nan))
    if dtype.kind in "iu" and not array.isna().any():
        return NumericColumn(array.to_numpy(dtype=f"{dtype.kind}8"))
    if name.startswith("datetime64"):  # with a time zone
        return from_array(array.tz_convert(None).to_numpy(), str(dtype.tz))
    if name.startswith(_UNFACTORIZABLE_DTYPES):
        return from_objects(array.tolist())
    if name.startswith("dictionary<"):
        return _read_arrow_dictionary(array.__arrow_array__())
    codes, distinct = array.factorize()
    check_n_distinct(len(distinct))
    return FactorizedColumn(downcast_codes(codes, len(distinct)), distinct.tolist())


def _read_arrow_dictionary(chunks: Any) -> FactorizedColumn:
    """Read chunk by chunk, since Arrow cannot unify dictionaries with nulls or views."""
    parts = [np.empty(0, np.int64)]
    values: list[Any] = []
    for chunk in chunks.chunks:
        indices = chunk.indices.cast("int64").fill_null(-1).to_numpy()
        codes, used = renumber_used(indices, len(chunk.dictionary))
        check_n_distinct(len(chunk.dictionary if used is None else used))
        parts.append(np.where(codes < 0, -1, codes.astype(np.int64) + len(values)))
        if used is None:
            values += chunk.dictionary.to_pylist()
        else:
            values += [chunk.dictionary[i].as_py() for i in used.tolist()]
    merged, distinct, *_ = factorize(values)
    codes = downcast_codes(np.append(merged, -1), len(distinct))[np.concatenate(parts)]
    if not (chunks.type.ordered and chunks.num_chunks):
        return FactorizedColumn(codes, distinct, True)
    order, *later = (chunk.dictionary.to_pylist() for chunk in chunks.chunks)
    return FactorizedColumn(codes, distinct, True, order, later)


def read_narwhals(series: Any) -> RawColumn:
    """Read a polars or Arrow column that is wrapped in a narwhals Series."""
    dtype = series.dtype
    if dtype.is_float():
        return NumericColumn(series.to_numpy())
    fits_numpy = dtype.is_integer() and type(dtype) not in (nw.Int128, nw.UInt128)
    if (fits_numpy or dtype == nw.Boolean) and not series.null_count():
        return from_array(series.to_numpy())
    if dtype == nw.Datetime or dtype == nw.Duration or dtype == nw.Date:
        return from_array(series.to_numpy(), getattr(dtype, "time_zone", None) or NAIVE)
    if dtype == nw.Categorical or dtype == nw.Enum:
        return to_factorized(_read_narwhals_strings(series))._replace(is_category=True)
    return (
        _read_narwhals_strings(series)
        if dtype == nw.String
        else from_objects(series.to_list())
    )


def _read_narwhals_strings(series: Any) -> RawColumn:
    native = series.to_native()
    if series.implementation.is_polars():
        polars = nw.get_native_namespace(series)
        # Each step has a fixed cost, which dominates the time on a wide frame.
        if native.dtype != polars.String:
            native = native.cast(polars.String)
        unique = native.unique()
        check_n_distinct(len(unique) - unique.null_count())
        distinct = [text for text in unique.to_list() if text is not None]
        codes = native.cast(polars.Enum(distinct)).to_physical()
        if codes.null_count():
            codes = codes.cast(polars.Int32).fill_null(-1)
        return FactorizedColumn(downcast_codes(codes.to_numpy(), len(distinct)), distinct)
    if series.implementation.is_pyarrow():
        if series.dtype == nw.String:
            return factorize_arrow_strings(native)
        return _read_arrow_dictionary(native)
    return from_objects(series.to_list())
