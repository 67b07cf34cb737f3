"""Prune modified nodes bottom-up, and set their default branches.

A split is kept if its subtree has a lower cost than a leaf. Each node stores that cost
reduction, so an update revisits only the nodes that it modified. Pruning ignores class
weights.
"""

import math
from typing import NamedTuple

from .._numba.jit import inline, internal_kernel, kernel
from .._numba.types import Array, Record, signed, unsigned
from .nodes import (
    LEAF,
    MULTIWAY,
    SUBSET,
    THRESHOLD,
    TreeArrays,
    count_children,
    find_majority,
)
from .routing import set_routing
from .splitting.candidates import (
    HIGH_CARDINALITY,
    REPEATED_SUBSET_FACTOR,
)
from .splitting.criteria import TIE_TOLERANCE, compute_node_entropy, compute_subset_bits

# With a fixed confidence, a split that gains this many bits per extra branch is always
# kept.
SIGNIFICANT_BITS = 20.0
# A threshold is the best of many candidates, so it must remove this many more errors.
THRESHOLD_ERRORS = 0.3
# Continuity correction of a leaf's error count. At 1, the weather data set is pruned to a
# single leaf.
_CONTINUITY = 0.75

# MDL penalty per extra branch, as (base bits, bits per class beyond two). The noise
# estimate uses a lower penalty, so that weak splits contribute too.
PRUNING_BITS, MEASURING_BITS = (3.5, 2.0), (1.5, 0.5)
THRESHOLD_BITS = 2.25
# A class of very few rows costs less than a full frequency: its labels could be listed.
_ROWS_PER_CLASS = 6.0
# Added to the explained bits, so that a very small data set is assumed to have low noise.
NOISE_PRIOR_BITS = 64.0
MIN_NOISE, MAX_NOISE = 1 / 64, 64.0
# One error costs ERROR_BITS / noise ** ERROR_POWER bits.
ERROR_BITS, ERROR_POWER = 6.0, 2.5


class PruningParams(NamedTuple):
    """The parameters of pruning, in a form that kernels accept."""

    confidence: float  # of the error bound; 0 disables pruning
    z: float  # standard normal quantile of `confidence`
    follows_noise: bool  # combine bits and errors by the noise; otherwise use errors only
    measures_noise: bool
    column_bits: float  # MDL penalty of selecting a column
    max_leaves: int  # 0 means unlimited


@inline
def compute_error_bound(errors: float, weight: float, confidence: float, z: float) -> float:
    """Return an upper confidence limit for the errors among `weight` rows."""
    zero_error_bound = weight * (1 - confidence ** (1 / weight)) if errors < 1 else 0.0
    if errors <= 0:
        return zero_error_bound
    # Wilson's limit, corrected for continuity; interpolated below one error.
    corrected_errors = min(max(errors, 1.0) + _CONTINUITY, weight)
    spread = z * math.sqrt(corrected_errors * (1 - corrected_errors / weight) + z * z / 4)
    wilson_bound = weight * (corrected_errors + z * z / 2 + spread) / (weight + z * z)
    return (
        wilson_bound
        if errors >= 1
        else zero_error_bound + errors * (wilson_bound - zero_error_bound)
    )


@inline
def count_leaf_errors(tree: TreeArrays, node: Record, scales: Array) -> float:
    """Return the weighted count of rows that the node misclassifies as a leaf."""
    majority = tree.counts[find_majority(tree, node, scales)]
    return node.weighted_count - majority.count * scales[majority.class_index]


@inline
def compute_split_gain(tree: TreeArrays, node: Record, scales: Array) -> float:
    """Return a split's gain."""
    gain = compute_node_entropy(tree, node, scales)
    for child_index in range(count_children(node)):
        gain -= compute_node_entropy(
            tree, tree.nodes[unsigned(node.first_child + child_index)], scales
        )
    return gain


@inline
def _compute_split_bits(
    tree: TreeArrays, index: int, params: PruningParams, penalties: tuple[float, float]
) -> float:
    """Return the description length of a split and of its children's classes."""
    node = tree.nodes[index]
    n_extra_classes = min(node.n_counts - 2, node.weighted_count / _ROWS_PER_CLASS)
    branch_bits = penalties[0] + penalties[1] * n_extra_classes
    bits = params.column_bits + branch_bits * (count_children(node) - 1)
    if node.kind == THRESHOLD:
        return bits + THRESHOLD_BITS
    if node.kind == SUBSET and node.n_categories > 2:
        size = 0
        for i in range(node.first_category, node.first_category + node.n_categories):
            size += tree.categories[i].branch
        is_repeated = index > 0 and tree.nodes[node.parent].column == node.column
        factor = (
            REPEATED_SUBSET_FACTOR
            if is_repeated and node.n_categories > HIGH_CARDINALITY // 2
            else 1.0
        )
        bits += factor * compute_subset_bits(signed(node.n_categories), size)
    return bits


@inline
def _compute_error_reduction(
    tree: TreeArrays, node: Record, scales: Array, params: PruningParams
) -> float:
    """Return by how much a split lowers the bound on errors."""
    reduction = 0.0
    for child_index in range(-1, count_children(node)):
        current = (
            tree.nodes[unsigned(node.first_child + child_index)]
            if child_index >= 0
            else node
        )
        bound = compute_error_bound(
            count_leaf_errors(tree, current, scales),
            current.weighted_count,
            params.confidence,
            params.z,
        )
        reduction += bound if child_index < 0 else -bound
    return reduction


@inline
def _compute_cost_reduction(
    tree: TreeArrays, index: int, scales: Array, params: PruningParams, error_bits: float
) -> float:
    """Return the cost reduction of a split whose children are leaves."""
    node = tree.nodes[index]
    gain, errors = (
        compute_split_gain(tree, node, scales),
        _compute_error_reduction(tree, node, scales, params),
    )
    if params.follows_noise:
        return (
            gain
            - _compute_split_bits(tree, index, params, PRUNING_BITS)
            + error_bits * errors
        )
    significant_gain = SIGNIFICANT_BITS * (count_children(node) - 1)
    if node.kind == SUBSET:  # expected gain of the best subset split on noise
        significant_gain += node.n_categories - 2
    if gain > significant_gain * (1 + TIE_TOLERANCE):
        return math.inf  # also keeps all ancestors
    return errors - THRESHOLD_ERRORS * (node.kind == THRESHOLD)


@inline
def _list_splits(tree: TreeArrays, include_all: bool, queue: Array) -> int:
    """List the stale splits, or all, with parents first; return their number."""
    queue[0], size, n_done = 0, signed(tree.nodes[0].kind != LEAF), 0
    while n_done < size:
        node = tree.nodes[queue[unsigned(n_done)]]
        n_done += 1
        for child in range(node.first_child, node.first_child + count_children(node)):
            child_node = tree.nodes[unsigned(child)]
            queue[unsigned(size)] = child
            size += (child_node.stale | include_all) & (child_node.kind != LEAF)
    return size


@inline
def _estimate_noise(tree: TreeArrays, scales: Array) -> float:
    """Return the ratio of unexplained to explained bits of the class labels.

    It is rounded to a power of sqrt(2), because any change requires pruning all nodes.
    """
    explained = float(tree.nodes[0].bits_saved)
    noise = (compute_node_entropy(tree, tree.nodes[0], scales) - explained) / (
        explained + NOISE_PRIOR_BITS
    )
    return 2.0 ** (
        math.floor(2 * math.log2(min(max(noise, MIN_NOISE), MAX_NOISE)) + 0.5) / 2
    )


@internal_kernel
def prune(
    tree: TreeArrays,
    scales: Array,
    params: PruningParams,
    previous_noise: float,
    queue: Array,
) -> float:
    """Recompute the pruning state of the stale splits; return the noise estimate.

    All ancestors of a stale node are stale. A leaf budget can overwrite `is_terminal` at
    any node, so every split is visited if `params.max_leaves` is set.
    """
    size = _list_splits(tree, params.max_leaves > 0, queue)
    for i in range(size - 1, -1, -1):
        index = queue[unsigned(i)]
        node = tree.nodes[index]
        node.stale, node.is_terminal = False, False
        if node.kind != MULTIWAY and not node.saw_missing:
            first, second = tree.nodes[node.first_child], tree.nodes[node.first_child + 1]
            if node.default_branch != (second.weighted_count > first.weighted_count):
                node.default_branch ^= 1
                set_routing(tree, node)
        if params.measures_noise:
            reduction = compute_split_gain(tree, node, scales)
            reduction -= _compute_split_bits(tree, index, params, MEASURING_BITS)
            for child_index in range(count_children(node)):
                reduction += tree.nodes[unsigned(node.first_child + child_index)].bits_saved
            node.bits_saved = max(reduction, 0.0)
    noise = _estimate_noise(tree, scales) if params.measures_noise else previous_noise
    if params.confidence == 0:
        return noise
    if params.follows_noise and noise != previous_noise:
        size = _list_splits(tree, size > 0, queue)
    error_bits = ERROR_BITS / noise**ERROR_POWER
    for i in range(size - 1, -1, -1):
        index = queue[unsigned(i)]
        node = tree.nodes[index]
        reduction = _compute_cost_reduction(tree, index, scales, params, error_bits)
        for child_index in range(count_children(node)):
            reduction += tree.nodes[unsigned(node.first_child + child_index)].cost_reduction
        node.is_terminal = reduction <= TIE_TOLERANCE * node.weighted_count
        node.cost_reduction = 0.0 if node.is_terminal else reduction
    return noise


@kernel
def sum_gains(tree: TreeArrays, scales: Array, node_indices: Array, gains: Array) -> None:
    """Add the gain of each split in `node_indices` to `gains[column]`."""
    for i in range(len(node_indices)):
        node = tree.nodes[node_indices[i]]
        if not node.is_terminal:
            gains[node.column] += max(compute_split_gain(tree, node, scales), 0.0)
