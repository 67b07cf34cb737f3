"""The copy of the binned rows that trees are grown on, with infrequent categories pooled.

The store keeps every category, since a later batch can make one frequent. The trees see a
pooled column, which has the frequent categories and a last bin for all the others.
"""

from typing import NamedTuple

import numpy as np

from .._input.columns import Column
from .._input.encoding import MISSING
from .._input.schema import Schema
from .._numba.types import Array
from .binned import BinnedData
from .rows import BinnedRows, allocate_binned_data


class Pool(NamedTuple):
    """A pooled column, and its bin for each category index of the store."""

    column: Column
    bin_indices: Array


class PooledRows(NamedTuple):
    """The stored rows as the trees see them. Without pools they are the store's arrays."""

    schema: Schema
    data: BinnedData
    pools: dict[int, Pool]  # by column
    source_schema: Schema
    source_data: BinnedData
    size: int


def make_pool(source: Column, pooled: Column) -> Pool:
    """Return the pool that maps the categories of `source` to the bins of `pooled`."""
    assert source.encoder is not None
    assert pooled.encoder is not None
    bin_indices = np.full(source.n_bins, pooled.n_bins - 1, np.uint32)
    bin_indices[source.encoder.map_indices_from(pooled.encoder)] = range(pooled.n_bins - 1)
    bin_indices[MISSING] = MISSING
    return Pool(pooled, bin_indices)


def carry_over_pools(old: PooledRows, rows: BinnedRows) -> dict[int, Pool]:
    """Return the pools of `old` for the current rows, with any new category pooled."""
    pools = {}
    for j, pool in old.pools.items():
        source, old_source = rows.schema.columns[j], old.source_schema.columns[j]
        if source is old_source:
            pools[j] = pool
        elif source.is_extension_of(old_source):
            n_new, pool_index = source.n_bins - old_source.n_bins, pool.column.n_bins - 1
            appended = np.append(pool.bin_indices, np.full(n_new, pool_index, np.uint32))
            pools[j] = Pool(pool.column, appended)
        elif source.encoder is not None:
            pools[j] = make_pool(source, pool.column)
    return pools


def get_frequent_mask(pool: Pool) -> Array:
    """Return a mask of the store's category indices that have a bin of their own."""
    is_frequent: Array = pool.bin_indices < pool.column.n_bins - 1
    return is_frequent


def select_pools(
    schema: Schema, frequent: dict[int, Array], old_pools: dict[int, Pool]
) -> dict[int, Pool]:
    """Return a pool for each mask in `frequent`; that of `old_pools` if it is the same."""
    pools = {}
    for j, is_frequent in frequent.items():
        source, old = schema.columns[j], old_pools.get(j)
        assert source.encoder is not None
        if old is not None and _has_same_categories(old, source, is_frequent):
            pools[j] = old
        else:
            column = source.with_encoder(source.encoder.select(is_frequent))
            pools[j] = make_pool(source, column.replace(has_pool=True))
    return pools


def _has_same_categories(pool: Pool, source: Column, is_frequent: Array) -> bool:
    assert source.encoder is not None
    assert pool.column.encoder is not None
    indices = np.flatnonzero(is_frequent[1:]) + 1
    bin_indices, encoder = pool.bin_indices[indices], pool.column.encoder
    return bool(
        len(indices) == encoder.size
        and bin_indices.max(initial=0) <= encoder.size
        and (encoder.is_parsed[bin_indices] == source.encoder.is_parsed[indices]).all()
    )


def pool_rows(
    rows: BinnedRows, pools: dict[int, Pool], old: PooledRows | None = None
) -> PooledRows:
    """Return `rows` under `pools`, in the arrays of `old` if only rows were appended."""
    if not pools:
        return PooledRows(rows.schema, rows.data, pools, rows.schema, rows.data, rows.size)
    columns = list(rows.schema.columns)
    for j, pool in pools.items():
        columns[j] = pool.column
    schema = (rows if old is None else old).schema.with_columns(columns)
    if old is not None and _can_reuse_arrays(old, rows, pools):
        data, start = old.data, old.size
        if schema is not old.schema:
            _copy_bin_thresholds(schema, data)
    else:
        data, start = allocate_binned_data(schema, len(rows.classes), rows.capacity), 0
    _copy_rows(rows, pools, data, slice(start, rows.size))
    return PooledRows(schema, data, pools, rows.schema, rows.data, rows.size)


def _can_reuse_arrays(old: PooledRows, rows: BinnedRows, pools: dict[int, Pool]) -> bool:
    return (
        old.source_data is rows.data
        and old.pools.keys() == pools.keys()
        and all(pool.column is old.pools[j].column for j, pool in pools.items())
    )


def _copy_bin_thresholds(schema: Schema, data: BinnedData) -> None:
    for column, start in zip(
        schema.columns, data.columns["first_bin"].tolist(), strict=True
    ):
        if column.is_binned:
            data.bin_thresholds[start : start + column.n_bins] = column.bin_thresholds


def _copy_rows(
    rows: BinnedRows, pools: dict[int, Pool], data: BinnedData, new: slice
) -> None:
    locations = data.columns[["is_uint32", "position"]].tolist()
    for j in rows.schema.nonzero_columns.tolist():
        is_uint32, position = locations[j]
        target = data.X_binned_uint32 if is_uint32 else data.X_binned_uint8
        source = rows.get_bin_indices(j)[new]
        target[position, new] = pools[j].bin_indices.take(source) if j in pools else source


def find_moved_rows(old: PooledRows, new: PooledRows, rows: BinnedRows) -> Array:
    """Return the rows of `old` whose category has entered or left a pool in `new`."""
    is_moved = np.zeros(old.size, np.bool_)
    for j, old_pool in carry_over_pools(old, rows).items():
        has_crossed = get_frequent_mask(old_pool) != get_frequent_mask(new.pools[j])
        is_moved |= has_crossed.take(rows.get_bin_indices(j)[: old.size])
    return np.flatnonzero(is_moved)
