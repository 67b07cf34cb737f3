"""Score a member on its out-of-bag rows, for every shrinkage at once.

A shrunk probability is the root's class frequency plus the change in frequency at each
split on the path, scaled by a function of that step's weighted count. So the changes for a
row's true class are summed in bands of that count, its path scores, and scaled later. The
sums are in fixed point, so they do not depend on how members are divided among workers.
"""

from .._numba.intrinsics import to_float_bits
from .._numba.jit import inline, internal_kernel, kernel
from .._numba.types import Array, Record, signed, unsigned
from .._predictor.leaf_values import (
    MAX_PARENT_RATIO,
    PredictionParams,
    add_leaf_value,
    compute_shrinkage_factor,
)
from .._tree.nodes import TreeArrays, find_majority

BANDS_PER_OCTAVE, N_BANDS = 2, 34  # the first starts at 1; the last is unbounded
ROOT, VOTES = N_BANDS, N_BANDS + 1  # two more sums: root frequencies, and vote weights
_FIXED_POINT_ONE = 2.0**32
_BAND_SHIFT = 51  # keeps a float's exponent, and the first bit of its mantissa
_BAND_OF_ONE = 1023 * BANDS_PER_OCTAVE
_RELIABILITY_PRIOR = 1.0


@inline
def _compute_frequency(
    tree: TreeArrays, node: Record, class_index: int, n_classes: int, scale: float
) -> float:
    # Classes are listed in order, so only those that the node lacks can shift this one.
    count, first = 0, max(class_index - n_classes + node.n_counts, 0)
    for i in range(first, min(class_index + 1, signed(node.n_counts))):
        entry = tree.counts[unsigned(node.first_count + i)]
        count += entry.count * (entry.class_index == class_index)
    return count * scale / node.weighted_count


@inline
def _add_path_scores(
    tree: TreeArrays, index: int, class_index: int, scales: Array, weight: float, out: Array
) -> None:
    node, scale = tree.nodes[index], scales[class_index] * weight * _FIXED_POINT_ONE
    child_frequency = _compute_frequency(tree, node, class_index, len(scales), scale)
    while index:
        index, max_size = node.parent, MAX_PARENT_RATIO * node.weighted_count
        node = tree.nodes[index]
        frequency = _compute_frequency(tree, node, class_index, len(scales), scale)
        size = min(node.weighted_count, max_size)
        band = signed(to_float_bits(size) >> unsigned(_BAND_SHIFT))
        band = min(max(band - _BAND_OF_ONE, 0), N_BANDS - 1)
        out[unsigned(band)] += signed(child_frequency - frequency)
        child_frequency = frequency
    out[ROOT] += signed(child_frequency)
    out[VOTES] += signed(weight * _FIXED_POINT_ONE)


@internal_kernel
def score_leaves(
    tree: TreeArrays,
    scales: Array,
    out_of_bag: Array,
    leaves: Array,
    class_indices: Array,
    weights: Array,
    path_scores: Array,
) -> float:
    """Return the accuracy of the leaves' majority classes; NaN if there are no rows.

    The last three arrays are by candidate. `path_scores` is added to, unless it is empty.
    """
    correct_weight, total_weight = 0.0, 0.0
    for i in range(len(out_of_bag)):
        index, fraction = out_of_bag[i].candidate_index, out_of_bag[i].fraction
        class_index, weight = signed(class_indices[index]), weights[index] * fraction
        majority = tree.counts[find_majority(tree, tree.nodes[leaves[i]], scales)]
        correct_weight += weight * (majority.class_index == class_index)
        total_weight += weight
        if len(path_scores):
            scores = path_scores[index]
            _add_path_scores(tree, leaves[i], class_index, scales, fraction, scores)
    return correct_weight / total_weight


@internal_kernel
def add_out_of_bag_votes(
    tree: TreeArrays,
    params: PredictionParams,
    weight: float,
    out_of_bag: Array,
    leaves: Array,
    scratch: Array,
    votes: Array,
) -> None:
    """Add a member's value for each of its out-of-bag rows to that candidate's `votes`."""
    for i in range(len(out_of_bag)):
        row_weight, out = (
            weight * out_of_bag[i].fraction,
            votes[out_of_bag[i].candidate_index],
        )
        add_leaf_value(tree, leaves[i], params, row_weight, scratch, out)


@inline
def _compute_gain(
    tree: TreeArrays, node: Record, child: Record, scales: Array, true_class: int
) -> tuple[float, float]:
    """Return the change in class frequencies times a row's residuals, and times itself."""
    gain, square, position = 0.0, 0.0, signed(child.first_count)
    end = position + signed(child.n_counts)
    for i in range(node.n_counts):  # both list their classes in order
        entry = tree.counts[unsigned(node.first_count + i)]
        scale = scales[entry.class_index]
        frequency = entry.count * scale / node.weighted_count
        change = -frequency
        if position < end and tree.counts[position].class_index == entry.class_index:
            change += tree.counts[position].count * scale / child.weighted_count
            position += 1
        gain += ((entry.class_index == true_class) - frequency) * change
        square += change * change
    return gain, square


@kernel
def add_out_of_bag_gains(
    tree: TreeArrays,
    params: PredictionParams,
    out_of_bag: Array,
    leaves: Array,
    class_indices: Array,
    weights: Array,
    gains: Array,
) -> None:
    """Add to `gains[column]` the first-order decrease of the Brier score at each split."""
    scales = params.scales
    for i in range(len(out_of_bag)):
        candidate, index = out_of_bag[i].candidate_index, signed(leaves[i])
        class_index = class_indices[candidate]
        weight = scales[class_index] * weights[candidate] * out_of_bag[i].fraction
        while index:
            child, factor = tree.nodes[index], compute_shrinkage_factor(tree, index, params)
            index = signed(child.parent)
            node = tree.nodes[index]
            gain = _compute_gain(tree, node, child, scales, class_index)[0]
            gains[node.column] += weight * factor * gain


@kernel
def estimate_reliability(
    tree: TreeArrays,
    scales: Array,
    out_of_bag: Array,
    leaves: Array,
    class_indices: Array,
    max_size: float,
) -> float:
    """Return the fraction of the splits' effect that holds out of bag, in small nodes.

    That is the slope of the residuals on the change in class frequencies, over the splits
    of nodes lighter than `max_size`. It is 1 if there is too little to judge by.
    """
    gains, squares = _RELIABILITY_PRIOR, _RELIABILITY_PRIOR
    for i in range(len(out_of_bag)):
        class_index, index = class_indices[out_of_bag[i].row], signed(leaves[i])
        while index and tree.nodes[tree.nodes[index].parent].weighted_count < max_size:
            child = tree.nodes[index]
            index = signed(child.parent)
            gain, square = _compute_gain(
                tree, tree.nodes[index], child, scales, class_index
            )
            gains += out_of_bag[i].fraction * gain
            squares += out_of_bag[i].fraction * square
    return gains / squares
