"""The update strategy under `update_tolerance`: exact counts, and splits that may lag."""

import math
from functools import partial

import numpy as np

from ..._config.settings import Settings
from ..._ensemble.member_size import MemberSize
from ..._ensemble.pool import GrowerPool, TreeUpdate
from ..._input.columns import Column
from ..._numba.types import Array
from ..._predictor.forest import Forest
from ..._tree.growing.builder import GrowerContext
from ..._tree.pruning import MAX_NOISE, MIN_NOISE
from ..._tree.tree import Tree
from ..._utils.parallel import ParallelOptions
from ..._utils.state import (
    State,
    check_state,
    downcast_integers,
    read_floats,
    read_integers,
)
from ..plan import REBIN_FRACTION, UpdatePolicy
from ..strategy import InPlaceStrategy, has_same_bins
from ..training_set import TrainingSet, TrainingSnapshot
from .state import APPROXIMATE_NODE_STATE
from .updater import ApproximateUpdater

# Whole trees are regrown this many times sooner than a node; otherwise each node would be
# regrown after its children.
_REGROWTH_MARGIN = 1.5
# A regrowth splits no node under half the size that all but this fraction of the rows had
# at their last split, up to this size and this fraction of all rows.
_SMALL_SPLIT_FRACTION, _MAX_UNNEEDED_SIZE, _MAX_UNNEEDED_FRACTION = 0.02, 64, 0.002
_COST_PER_CHANGE = 3  # in rows of a refit


class ApproximateStrategy(InPlaceStrategy):
    """Adds changes to the class counts, and regrows a subtree once enough has changed."""

    can_defer = False  # the splits depend on which changes are applied together

    @staticmethod
    def make_policy(settings: Settings) -> UpdatePolicy:
        """Return the policy of approximate updates."""
        return UpdatePolicy(
            _has_same_routes,
            rebin_fraction=max(REBIN_FRACTION, settings.update_tolerance),
            max_changed_weight=_compute_node_tolerance(settings) / _REGROWTH_MARGIN,
            subdivides_end_bins=True,
        )

    def limit_regrowth(
        self, training_set: TrainingSet, snapshot: TrainingSnapshot
    ) -> TrainingSet:
        """Keep a single tree from growing nodes so small that pruning would remove them."""
        settings = training_set.settings
        if settings.is_ensemble or settings.min_samples_split != 2:
            return training_set
        size = _find_unneeded_size(self._trees[0])
        if size < snapshot.config.member_size.min_samples_split:
            return training_set  # the old limit may have hidden much smaller splits
        return training_set._replace(member_size=MemberSize(min_samples_split=size))

    def _regrow_trees(
        self, pool: GrowerPool, training_set: TrainingSet, options: ParallelOptions
    ) -> None:
        super()._regrow_trees(pool, training_set, options)
        if training_set.settings.has_pruning:  # else most updates would go to pruned nodes
            self._trees = [tree.copy(drop_pruned=True) for tree in self._trees]

    def _apply_changes(
        self,
        training_set: TrainingSet,
        snapshot: TrainingSnapshot,
        options: ParallelOptions,
    ) -> None:
        """Update the trees. Members keep their scores until the next regrowth."""
        training_set.recode_trees(self._trees, snapshot)
        pool = self._get_pool(training_set)
        make_updater = partial(
            _make_updater, _compute_node_tolerance(training_set.settings)
        )
        changes, rows = training_set.store.get_changes(), training_set.get_weighted_rows()
        update = TreeUpdate(make_updater, changes, (), _COST_PER_CHANGE)
        self._trees = pool.update(rows, None, update, self._trees, options).trees
        self._update_vote(training_set, None, None)

    def get_state(self, trees: list[Tree], settings: Settings) -> State:
        """Return the changed weight of each node, and the noise of each tree."""
        changed_weights = np.concatenate(list(map(_list_changed_weights, trees)))
        return {
            "churn": downcast_integers(changed_weights),
            "noises": np.array([tree.noise for tree in trees]),
        }

    def set_state(self, state: State, training_set: TrainingSet, forest: Forest) -> None:
        """Take over the trees of `forest`, with their changed weights and noises."""
        super().set_state(state, training_set, forest)
        ends = np.cumsum([tree.n_nodes for tree in self._trees])
        all_states = np.zeros(ends[-1], APPROXIMATE_NODE_STATE)
        all_states["changed_weight"] = read_integers(state, "churn", len(all_states), 2**62)
        for tree, states in zip(self._trees, np.split(all_states, ends[:-1]), strict=True):
            tree.node_states = states
        if state["noises"] is not None:  # format 1 has none
            noises = read_floats(state, "noises", len(self._trees))
            is_invalid = (noises < MIN_NOISE) | (noises > MAX_NOISE)
            check_state(~is_invalid, "'noises' is out of range")
            for tree, noise in zip(self._trees, noises.tolist(), strict=True):
                tree.noise = noise


def _compute_node_tolerance(settings: Settings) -> float:
    """Return the fraction of a node's weight that may change while it keeps its split.

    It stays below 1, which a node that only gains samples would never reach.
    """
    return settings.update_tolerance / max(settings.update_tolerance + 0.5, 1)


def _find_unneeded_size(tree: Tree) -> int:
    """Return a node size far below that of the splits that nearly all rows pass."""
    nodes, leaves = tree.arrays.nodes, tree.list_leaves()
    weights = nodes["weighted_count"][leaves]
    if not weights.any():
        return 2
    parent_sizes = nodes["weighted_count"][nodes["parent"][leaves]]
    size = np.quantile(
        parent_sizes, _SMALL_SPLIT_FRACTION, weights=weights, method="inverted_cdf"
    )
    size = min(size / 2, _MAX_UNNEEDED_SIZE, _MAX_UNNEEDED_FRACTION * weights.sum())
    return 1 << int(math.log2(max(size, 2)))


def _make_updater(node_tolerance: float, context: GrowerContext) -> ApproximateUpdater:
    return ApproximateUpdater(context, node_tolerance)


def _has_same_routes(old: Column, new: Column) -> bool:
    """Return whether splits on a column still send each stored row the same way."""
    if old is new or not (old.is_binned and new.is_binned):
        return has_same_bins(old, new)
    return bool(np.isin(old.bin_thresholds[1:], new.bin_thresholds).all())


def _list_changed_weights(tree: Tree) -> Array:
    tree = tree.copy()  # in the order in which its nodes are saved
    if tree.node_states is None:
        return np.zeros(tree.n_nodes, np.int64)
    changed_weights: Array = tree.node_states["changed_weight"].astype(np.int64)
    return changed_weights
