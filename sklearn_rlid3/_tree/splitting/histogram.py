"""List a column's histogram entries: its nonzero (bin index, class index) counts, sorted.

The nonzero slots of a histogram are listed from a bitmap, its marks. Large nodes build
dense histograms and mark them afterwards; small nodes mark the slots that they touch.
Columns with too many slots for a bitmap are sorted.
"""

from typing import NamedTuple

import numpy as np

from ..._dataset.binned import BinnedData, get_bin_index
from ..._numba.intrinsics import count_bits, find_lowest_bit, find_nonzero, slice_unchecked
from ..._numba.jit import inline
from ..._numba.sorting import SortBuffers, argsort
from ..._numba.types import Array, Record, make_record_dtype, signed, unsigned

HISTOGRAM_ENTRY = make_record_dtype(bin_index="u4", class_index="u4", count="i8")
END_OF_ENTRIES = np.iinfo(np.uint32).max  # bin index of the sentinel entry
_SLOTS_PER_ROW_TO_SORT = 2**11
_EVEN_BITS = np.uint64(0x5555555555555555)


class HistogramBuffers(NamedTuple):
    """Buffers for listing the histogram entries of one column."""

    slots: Array  # a histogram; zeroed after each use, like `marks`
    marks: Array  # a bit for each slot
    marked_words: Array
    filled_slots: Array
    sort: SortBuffers


@inline
def count_slots(data: BinnedData, column: Record) -> int:
    """Return the size of a column's histogram."""
    return signed(column.n_bins << data.class_bits)


@inline
def accumulate_histograms(
    data: BinnedData, offsets: Array, columns: Array, rows: Array, histograms: Array
) -> None:
    """Add rows to the histograms of these columns, which start at their `offsets`."""
    bits, X_binned = unsigned(data.class_bits), data.X_binned_uint8

    def get_offsets(i: int) -> tuple[int, int]:
        """Return the row of `X_binned` and the histogram offset of `columns[i]`."""
        index = columns[unsigned(min(i, len(columns) - 1))]
        return unsigned(data.columns[index].position), unsigned(offsets[index])

    # Six columns per pass, because consecutive additions to one slot stall the pipeline.
    for first in range(0, len(columns), 6):
        a, b, c = get_offsets(first), get_offsets(first + 1), get_offsets(first + 2)
        d, e, f = get_offsets(first + 3), get_offsets(first + 4), get_offsets(first + 5)
        width = len(columns) - first
        for i in range(len(rows)):
            row, class_index, count = rows[i].row, rows[i].class_index, rows[i].count
            histograms[a[1] + class_index + (X_binned[a[0], row] << bits)] += count
            if width > 1:
                histograms[b[1] + class_index + (X_binned[b[0], row] << bits)] += count
            if width > 2:
                histograms[c[1] + class_index + (X_binned[c[0], row] << bits)] += count
            if width > 3:
                histograms[d[1] + class_index + (X_binned[d[0], row] << bits)] += count
            if width > 4:
                histograms[e[1] + class_index + (X_binned[e[0], row] << bits)] += count
            if width > 5:
                histograms[f[1] + class_index + (X_binned[f[0], row] << bits)] += count


@inline
def has_variation(
    data: BinnedData, column: Record, reference_row: int, rows: Array
) -> bool:
    """Return whether any of `rows` differs from `reference_row` in `column`."""
    first = get_bin_index(data, column.is_uint32, column.position, reference_row)
    for i in range(len(rows)):
        if get_bin_index(data, column.is_uint32, column.position, rows[i].row) != first:
            return True
    return False


@inline
def count_nonempty_bins(entries: Array) -> int:
    """Return the number of distinct bin indices in `entries`."""
    n_nonempty_bins = 1
    for i in range(len(entries) - 1):
        n_nonempty_bins += entries[i].bin_index != entries[i + 1].bin_index
    return n_nonempty_bins


@inline
def _set_entry(entry: Record, slot: int, bits: int, count: int) -> None:
    entry.bin_index = unsigned(slot) >> unsigned(bits)
    entry.class_index = unsigned(slot) & unsigned((1 << bits) - 1)
    entry.count = count


@inline
def list_entries(
    histogram: Array, slots: Array, bits: int, entries: Array
) -> tuple[int, int]:
    """Write an entry for each of `slots`; return the entry and nonempty bin counts."""
    n_nonempty_bins, last = 0, unsigned(END_OF_ENTRIES)
    for i in range(len(slots)):
        slot = slots[i]
        bin_index = slot >> unsigned(bits)
        _set_entry(entries[i], slot, bits, histogram[slot])
        n_nonempty_bins += bin_index != last
        last = bin_index
    entries[unsigned(len(slots))].bin_index = END_OF_ENTRIES
    return len(slots), n_nonempty_bins


@inline
def mark_nonzero_slots(histogram: Array, marks: Array) -> None:
    """Mark the nonzero slots of a dense histogram."""
    for start in range(0, len(histogram), 64):
        selected = ~unsigned(0) >> unsigned(max(start + 64 - len(histogram), 0))
        marks[unsigned(start >> 6)] = find_nonzero(histogram, start, selected)


@inline
def _mark_slots(
    bin_indices: Array, bits: int, rows: Array, slots: Array, marks: Array
) -> None:
    for i in range(len(rows)):
        slot = (bin_indices[rows[i].row] << unsigned(bits)) | rows[i].class_index
        slots[slot] += rows[i].count
        marks[slot >> unsigned(6)] |= unsigned(1) << (slot & unsigned(63))


@inline
def count_and_mark_rows(
    data: BinnedData, buffers: HistogramBuffers, column: Record, rows: Array
) -> None:
    """Add `rows` to `buffers.slots`, and mark the slots that they touch."""
    position, bits = unsigned(column.position), data.class_bits
    slots, marks = buffers.slots, buffers.marks
    if column.is_uint32:
        _mark_slots(data.X_binned_uint32[position], bits, rows, slots, marks)
    else:
        _mark_slots(data.X_binned_uint8[position], bits, rows, slots, marks)


@inline
def list_marks(buffers: HistogramBuffers, n_slots: int, merges_pairs: bool) -> int:
    """Clear the marks, and list them in `buffers.filled_slots`; return their number.

    If `merges_pairs`, a mark of either slot of a two-class bin lists its first slot.
    """
    marks, words, marked = buffers.marks, buffers.marked_words, buffers.filled_slots
    listed_bits = _EVEN_BITS if merges_pairs else ~unsigned(0)
    n_words, n_marked = 0, 0
    for word in range((n_slots + 63) >> 6):
        words[unsigned(n_words)] = word
        n_words += marks[word] != 0
    for i in range(n_words):
        mark, first, cursor = marks[words[i]], unsigned(words[i]) << unsigned(6), n_marked
        marks[words[i]] = 0
        mark = (mark | mark >> unsigned(merges_pairs)) & listed_bits
        n_marked += count_bits(mark)
        while True:  # unrolled to reduce branches; may write past the last mark
            for _ in range(4):
                marked[unsigned(cursor)] = first + find_lowest_bit(mark)
                mark &= mark - unsigned(1)
                cursor += 1
            if not mark:
                break
    return n_marked


@inline
def is_sorting_faster(buffers: HistogramBuffers, n_slots: int, n_rows: int) -> bool:
    """Return whether a histogram has too many slots to mark them."""
    return n_slots > min(len(buffers.slots), n_rows * _SLOTS_PER_ROW_TO_SORT)


@inline
def list_entries_by_sorting(
    data: BinnedData, buffers: HistogramBuffers, column: Record, rows: Array, entries: Array
) -> tuple[int, int]:
    """List a column's entries from `rows`; return the entry and nonempty bin counts."""
    bits = data.class_bits
    for i in range(len(rows)):
        bin_index = get_bin_index(data, column.is_uint32, column.position, rows[i].row)
        buffers.sort.keys[0, i] = signed(
            (bin_index << unsigned(bits)) | rows[i].class_index
        )
    sorted_row = argsort(buffers.sort, len(rows))
    slots, items = buffers.sort.keys[sorted_row], buffers.sort.items[sorted_row]
    n_entries = 0
    for i in range(len(rows)):
        if i == 0 or slots[i] != slots[i - 1]:
            _set_entry(entries[n_entries], signed(slots[i]), bits, signed(0))
            n_entries += 1
        entries[n_entries - 1].count += rows[items[i]].count
    entries[n_entries].bin_index = END_OF_ENTRIES
    return n_entries, count_nonempty_bins(slice_unchecked(entries, 0, n_entries))
