"""Kernels that convert a block of encoded rows to bin indices and row hashes."""

import math

from .._input.encoding import BINNED, CATEGORICAL, EXACT, MAX_UINT8_BINS, RANKED
from .._numba.hashing import mix
from .._numba.intrinsics import slice_unchecked, to_float_bits
from .._numba.jit import inline, kernel
from .._numba.types import Array, signed, unsigned
from .binned import BinnedData

_SEARCH_BATCH_SIZE = 512


@inline
def compute_midpoint(low: float, high: float) -> float:
    """Return a number in [low, high), halfway if floats allow."""
    middle = low / 2 + high / 2
    return middle if low <= middle < high else low


@inline
def _search_bins(bin_thresholds: Array, values: Array, bin_indices: Array) -> None:
    # Binary searches run in lockstep, which hides the latency of their memory reads.
    for first in range(0, len(values), _SEARCH_BATCH_SIZE):
        batch, batch_bins = values[first : first + _SEARCH_BATCH_SIZE], bin_indices[first:]
        size = len(bin_thresholds) - 1
        for i in range(len(batch)):
            batch_bins[i] = (size > 0) & (not math.isnan(batch[i]))
        while size > 1:
            half = size >> 1
            probes = bin_thresholds[half - 1 :]
            for i in range(len(batch)):
                batch_bins[i] += half * (probes[batch_bins[i]] < batch[i])
            size -= half


@kernel
def bin_numbers(bin_thresholds: Array, values: Array, bin_indices: Array) -> None:
    """Write each value's bin: the first whose threshold is not below it, else the last."""
    _search_bins(bin_thresholds, values, bin_indices)


@inline
def _copy_array(source: Array, target: Array) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def bin_columns(
    data: BinnedData, raw_values: Array, is_selected: Array, bin_indices: Array
) -> None:
    """Rebin the selected columns from their raw values; `bin_indices` is scratch space."""
    for j in range(len(data.columns)):
        column = data.columns[j]
        if not is_selected[j]:
            continue
        thresholds = slice_unchecked(data.bin_thresholds, column.first_bin, column.n_bins)
        _search_bins(
            thresholds,
            slice_unchecked(raw_values[column.raw_index], 0, len(bin_indices)),
            bin_indices,
        )
        if column.is_uint32:
            _copy_array(bin_indices, data.X_binned_uint32[column.position])
        else:
            _copy_array(bin_indices, data.X_binned_uint8[column.position])


@inline
def _apply_salt(salt: int, category_hashes: Array) -> None:
    for i in range(len(category_hashes)):
        category_hashes[i] = mix(salt, category_hashes[i])


@kernel
def lay_out_columns(indices: Array, fields: Array, columns: Array) -> tuple[int, int, int]:
    """Fill the COLUMN records; return the numbers of 8-bit and 32-bit columns and bins.

    The rows of `fields` are the `n_bins`, `encoding` and `has_pool` of the columns at
    `indices`. Each other column has only zeros, and so a bin for NaN and one for 0.
    """
    for column in columns:
        column.n_bins, column.encoding, column.is_zeros = 2, EXACT, True
    n_uint8, n_uint32, n_raw, n_bins = 0, 0, 0, 0
    for i in range(len(indices)):
        column = columns[indices[i]]
        column.n_bins, column.encoding = fields[0, i], fields[1, i]
        column.has_pool, column.is_zeros = fields[2, i] > 0, False
        column.is_uint32 = column.n_bins > MAX_UINT8_BINS
        column.position = n_uint32 if column.is_uint32 else n_uint8
        n_uint8, n_uint32 = n_uint8 + (not column.is_uint32), n_uint32 + column.is_uint32
    for column in columns:
        n_raw += column.encoding == BINNED
        column.first_bin, column.raw_index = n_bins, n_raw - 1
        n_bins += column.n_bins
        if column.is_zeros:
            column.position = n_uint8
    return n_uint8, n_uint32, n_bins


@kernel
def salt_column_hashes(data: BinnedData) -> None:
    """Set each column's salt, and mix it into the hashes of the column's categories."""
    for j in range(len(data.columns)):
        column = data.columns[j]
        column.salt = mix(unsigned(0), j)
        if column.encoding == CATEGORICAL or column.encoding == RANKED:
            _apply_salt(
                column.salt,
                slice_unchecked(data.category_hashes, column.first_bin, column.n_bins),
            )


@kernel
def salt_category_hashes(salt: int, category_hashes: Array) -> None:
    """Mix a column's `salt` into the hashes of newly appended categories."""
    _apply_salt(salt, category_hashes)


@kernel
def encode_rows(data: BinnedData, values: Array, bin_indices: Array, hashes: Array) -> None:
    """Write the bin indices of column-major `values`, and add them to the row `hashes`."""
    for j in range(len(data.columns)):
        column = data.columns[j]
        salt = column.salt
        start, stop = column.first_bin, column.first_bin + column.n_bins
        column_values, column_bins = values[j], bin_indices[j]
        if column.encoding == CATEGORICAL or column.encoding == RANKED:
            category_hashes = data.category_hashes[start:stop]
            for i in range(len(column_values)):
                bin_index = unsigned(
                    signed(column_values[i] if column_values[i] > 0 else 0.0)
                )
                column_bins[i] = bin_index
                hashes[i] += category_hashes[bin_index]
            continue
        _search_bins(data.bin_thresholds[start:stop], column_values, column_bins)
        for i in range(len(column_values)):
            # NaN hashes like the missing category; adding 0.0 turns -0.0 into 0.0.
            value_hash = (
                unsigned(0)
                if math.isnan(column_values[i])
                else ~to_float_bits(column_values[i] + 0.0)
            )
            hashes[i] += mix(salt, value_hash)


@kernel
def has_bins(data: BinnedData, values: Array, checks_numbers: bool) -> bool:
    """Return whether every category in `values` already has a bin.

    If `checks_numbers`, every number of an exact column must have one too.
    """
    is_known = True
    for j in range(len(data.columns)):
        column, column_values = data.columns[j], values[j]
        if column.encoding == CATEGORICAL:
            for i in range(len(column_values)):
                is_known &= not math.isnan(column_values[i])
        elif column.is_zeros:
            for i in range(len(column_values)):
                is_known &= column_values[i] == 0
        elif column.encoding == EXACT and checks_numbers:
            exact_values = data.bin_thresholds[column.first_bin :][: column.n_bins]
            for i in range(len(column_values)):
                bin_index, size = 0, len(exact_values)
                while size > 1:
                    half = size >> 1
                    bin_index += half * (
                        exact_values[unsigned(bin_index + half)] <= column_values[i]
                    )
                    size -= half
                is_known &= math.isnan(column_values[i]) | (
                    exact_values[unsigned(bin_index)] == column_values[i]
                )
    return is_known
