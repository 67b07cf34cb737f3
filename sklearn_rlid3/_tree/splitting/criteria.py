"""Information gain and the scores that rank candidate splits.

With f(n) = n log2 n, the total entropy of a node with weighted count N is f(N) - sum f(n)
bits, summed over its classes. "Gain" is the decrease in total entropy: the information
gain multiplied by N. All classes that are learned have one scale, and a gain is
proportional to it, so the split search applies f to integer counts and scales the result.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._numba.intrinsics import likely
from ..._numba.jit import inline
from ..._numba.logarithm import compute_log2
from ..._numba.types import Array, Record, make_record_dtype, signed, unsigned
from ..nodes import TreeArrays
from .params import ENTROPY, OPTIMIZATION_RATIO, GrowerParams

# Relative tolerance for tied scores, since rounding depends on the summation order.
TIE_TOLERANCE = 1e-9
_ROUNDING = 1e-13
# Without this lower bound, the gain ratio splits off rare categories one at a time, to a
# depth of thousands.
MIN_SPLIT_ENTROPY = 0.1
_LOG_FACTORIALS = np.array([math.lgamma(n + 1) for n in range(1024)])


CLASS = make_record_dtype(
    scale="f8",  # weight of one unit of count
    total="i8",  # count at the current node
    total_term="f8",  # f(total)
    left="i8",  # count in the first branch
    term="f8",  # f(left) + f(right)
)


class ClassStats(NamedTuple):
    """Class statistics of the current node, and lookup tables for entropy."""

    classes: Array  # CLASS records, by class index
    present: Array  # class indices that occur at the node
    xlogx: Array  # f(n)
    log2: Array


class ParentStats(NamedTuple):
    """The node whose split is being searched."""

    n_classes: int
    total: int
    weighted_count: float
    scale: float
    term: float  # f(total)
    class_terms: float  # sum of f(class count)
    rounding_error: float  # a gain up to this value is treated as zero
    parent_column: int  # column of the split above this node; -1 at the root


@inline
def compute_xlogx(weighted_count: float) -> float:
    """Return f(weighted count)."""
    return weighted_count * compute_log2(weighted_count) if weighted_count > 0 else 0.0


@inline
def lookup_xlogx(table: Array, count: int) -> float:
    """Return f(count), from the table if it has the count."""
    if likely(unsigned(count) < unsigned(len(table))):
        return table[unsigned(count)]
    return compute_xlogx(float(count))


@inline
def lookup_log2(table: Array, number: int) -> float:
    """Return the logarithm of a positive integer."""
    return table[unsigned(number)] if likely(number < len(table)) else math.log2(number)


@inline
def _lookup_log_factorial(number: int) -> float:
    if likely(number < len(_LOG_FACTORIALS)):
        return _LOG_FACTORIALS[unsigned(number)]
    return math.lgamma(number + 1.0)


@inline
def compute_subset_bits(n_categories: int, size: int) -> float:
    """Return log2 of the number of subsets of `size` out of `n_categories`."""
    log_combinations = _lookup_log_factorial(n_categories) - _lookup_log_factorial(size)
    return (log_combinations - _lookup_log_factorial(n_categories - size)) / math.log(2)


@inline
def load_parent(
    tree: TreeArrays, stats: ClassStats, node: Record, is_root: bool
) -> ParentStats:
    """Load a node's class counts into `stats.classes`; return their totals."""
    total, class_terms, scale = 0, 0.0, 1.0
    for i in range(node.n_counts):
        class_count = tree.counts[unsigned(node.first_count + i)]
        stats.present[i] = class_count.class_index
        class_stats = stats.classes[class_count.class_index]
        class_stats.total = class_count.count
        class_stats.total_term = lookup_xlogx(stats.xlogx, class_count.count)
        total, scale = total + class_count.count, class_stats.scale
        class_terms += class_stats.total_term
    node_term = lookup_xlogx(stats.xlogx, total)
    rounding_error = _ROUNDING * scale * (node_term + total)
    parent_column = -1 if is_root else signed(tree.nodes[node.parent].column)
    return ParentStats(
        signed(node.n_counts),
        total,
        node.weighted_count,
        scale,
        node_term,
        class_terms,
        rounding_error,
        parent_column,
    )


@inline
def compute_denominator(
    params: GrowerParams, parent: ParentStats, n_cells: int, split_information: float
) -> float:
    """Return what the criterion divides the gain by; `split_information` is unscaled."""
    if params.criterion == OPTIMIZATION_RATIO:
        return float(n_cells)
    if params.criterion == ENTROPY:
        return 1.0
    return max(
        split_information * parent.scale,
        MIN_SPLIT_ENTROPY * parent.weighted_count * (params.mdl_weight > 0),
    )


@inline
def may_exceed(gain: float, bits: float, denominator: float, min_score: float) -> bool:
    """Return whether the score can exceed `min_score`, using no division."""
    return gain * gain > min_score * denominator * (gain + bits)


@inline
def compute_score(gain: float, bits: float, denominator: float, is_strict: bool) -> float:
    """Return the score of a candidate whose MDL penalty is `bits`.

    Both forms approach `gain - bits` for a large gain. The default form stays positive,
    so small nodes can still split; the strict form rejects a gain below the penalty.
    """
    return (gain - bits if is_strict else gain * gain / (gain + bits)) / denominator


@inline
def compute_node_entropy(tree: TreeArrays, node: Record, scales: Array) -> float:
    """Return a node's entropy times its weighted count."""
    if node.n_counts <= 1:
        return 0.0
    bits = compute_xlogx(node.weighted_count)
    for i in range(node.n_counts):
        class_count = tree.counts[unsigned(node.first_count + i)]
        bits -= compute_xlogx(class_count.count * scales[class_count.class_index])
    return bits
