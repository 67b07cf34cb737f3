"""Python driver of the kernels that update one tree approximately."""

import math

import numpy as np

from ..._dataset.store import Changes
from ..._numba.sorting import SortBuffers
from ..._numba.types import DONE, NEEDS_CAPACITY, Array
from ..._predictor.binned_traversal import make_traversal_buffers
from ..._tree.growing.builder import GrowerContext, TreeGrower
from ..._tree.growing.workspace import BufferSizes
from ..._tree.nodes import NODE
from ..._tree.sampling import WeightedRows, sample_changes
from ..._tree.tree import Tree
from ..exact.updater import make_class_sums
from .descent import DESCENT_STATE, Descent, descend, start_changes
from .review import REVIEW_STATE, REVIEWED, Review, review_nodes
from .state import APPROXIMATE_NODE_STATE, UNLINKED, ApproximateState, Bootstrap

# Free capacity, relative to the used size and absolute. It usually suffices until the tree
# is regrown.
_SLACK, _SPARE_CAPACITY = 1.0, 512


class ApproximateUpdater(TreeGrower):
    """A grower that updates class counts, and regrows subtrees over the tolerance."""

    def __init__(self, context: GrowerContext, max_changed_fraction: float) -> None:
        super().__init__(context)
        search_state = self.splitter.search_state
        # The noise was measured before the pruned nodes were dropped.
        self._pruning = context.pruning._replace(measures_noise=False)
        self._descent = make_descent(self.sample_buffer, search_state.stats.classes)
        self._review = make_review(
            self.sizes, search_state.category_order.sort, max_changed_fraction
        )

    def update(self, tree: Tree, rows: WeightedRows, changes: Changes) -> Tree:
        """Add changes to a tree."""
        context, descent = self.context, self._descent
        context.raise_if_cancelled()
        if tree.links is None:
            self._link_rows(tree, rows)
        assert tree.links is not None
        if len(tree.links) < len(changes.is_changed):
            n_new_rows = len(changes.is_changed) - len(tree.links)
            tree.links = np.pad(tree.links, (0, n_new_rows), constant_values=UNLINKED)
        size = sample_changes(
            rows, changes.rows, changes.totals_before, tree.seed, descent.rows
        )
        start_changes(descent, size)
        capacities = tree.capacities
        self._descend(tree)
        self._regrow_subtrees(tree, rows)
        has_noise = not math.isnan(tree.noise)  # a deserialized tree may lack it
        tree.prune(context.scales, self._pruning if has_noise else context.pruning)
        if tree.capacities != capacities:
            tree.collect_garbage(capacities)  # garbage may have filled a pool
            tree.resize_pools(_SLACK, _SPARE_CAPACITY)
        return tree

    def _link_rows(self, tree: Tree, rows: WeightedRows) -> None:
        """Build the row lists of a newly grown or deserialized tree."""
        data, descent = self.context.data, self._descent
        if tree.node_states is None:
            tree.node_states = np.zeros(tree.n_nodes, APPROXIMATE_NODE_STATE)
        tree.resize_pools(_SLACK, _SPARE_CAPACITY)
        tree.links = np.full(data.X_binned_uint8.shape[1], UNLINKED, np.uint32)
        row_indices = self.sample(rows, tree.seed)["row"]
        descent.node_indices[: len(row_indices)] = tree.find_stored_leaves(
            data, make_traversal_buffers(2 * len(row_indices)), row_indices
        )
        descent.state["size"], descent.state["is_counted"] = len(row_indices), True
        self._descend(tree)

    def _descend(self, tree: Tree) -> None:
        context = self.context
        while (
            status := descend(tree.arrays, _get_state(tree), context.data, self._descent)
        ) != DONE:
            if status == NEEDS_CAPACITY:
                tree.reserve(len(context.scales) + 1)
            context.raise_if_cancelled()

    def _regrow_subtrees(self, tree: Tree, rows: WeightedRows) -> None:
        context, review = self.context, self._review
        bootstrap = Bootstrap(rows, tree.seed)
        arguments = (
            context.data,
            context.get_params(tree.seed),
            bootstrap,
            self.grower,
            self._descent,
        )
        while review_nodes(tree.arrays, _get_state(tree), *arguments, review) != DONE:
            tree.reserve(int(review.state["required_capacity"][0]))
        if self._descent.state["size"][0]:
            self.grow_pending(tree, self._descent.rows, context.get_params(tree.seed))
            self._descend(tree)


def _get_state(tree: Tree) -> ApproximateState:
    assert tree.node_states is not None
    assert tree.links is not None
    return ApproximateState(tree.node_states, tree.links)


def make_descent(rows: Array, classes: Array) -> Descent:
    """Return an empty descent that uses `rows` as its buffer."""
    state, node_indices = np.zeros(1, DESCENT_STATE), np.empty(len(rows), np.uint32)
    return Descent(state, rows, node_indices, classes, make_class_sums(len(classes)))


def make_review(
    sizes: BufferSizes, sort: SortBuffers, max_changed_fraction: float
) -> Review:
    """Return a review with no nodes."""
    return Review(
        np.zeros(1, REVIEW_STATE),
        queue=np.empty(sizes.n_rows, REVIEWED),
        subtree=np.empty(sizes.n_rows, np.uint32),
        new_split=np.zeros(1, NODE),
        sort=sort,
        max_changed_fraction=float(max_changed_fraction),
    )
