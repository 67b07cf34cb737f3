"""The interface of the update strategies, and the base of those that update in place."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from .._config.settings import Settings
from .._ensemble.calibration import tune_vote
from .._ensemble.out_of_bag import (
    OutOfBagRouter,
    OutOfBagRows,
    ScoredRows,
    select_scored_rows,
    select_shrinkage,
)
from .._ensemble.pool import GrowerPool, MemberScores, make_tree_seeds
from .._input.columns import Column
from .._input.encoding import RANKED
from .._numba.types import Array
from .._predictor.forest import Forest
from .._tree.sampling import WeightedRows
from .._tree.tree import Tree
from .._utils.parallel import ParallelOptions
from .._utils.state import State
from .plan import UpdatePlan, UpdatePolicy
from .training_set import TrainingSet, TrainingSnapshot

_SHRINKAGE_PER_NOISE, _MIN_SHRINKAGE = 40.0, 3.0


def compute_tree_shrinkage(tree: Tree) -> float:
    """Return the value of `shrinkage="auto"` for a single tree."""
    return max(_SHRINKAGE_PER_NOISE * tree.noise, _MIN_SHRINKAGE)


class UpdateStrategy(ABC):
    """Owns the trees of a model, and carries out update plans."""

    can_defer = True  # else it must see each batch, whether or not the model is accessed
    is_first_batch_typical = False  # in size; the table of `fit` is not

    @staticmethod
    @abstractmethod
    def make_policy(settings: Settings) -> UpdatePolicy:
        """Return what `plan_update` must know of this strategy."""

    @abstractmethod
    def get_trees(self) -> list[Tree]:
        """Return all the trees, including any that do not vote."""

    @abstractmethod
    def clear_trees(self) -> None:
        """Free the trees, which the next plan will regrow."""

    def release_buffers(self) -> None:  # noqa: B027
        """Free whatever refers to the stored rows."""

    def limit_regrowth(
        self, training_set: TrainingSet, snapshot: TrainingSnapshot
    ) -> TrainingSet:
        """Return the training set for a regrowth that only new samples have made due."""
        return training_set

    @abstractmethod
    def update_trees(self, plan: UpdatePlan, options: ParallelOptions) -> None:
        """Make the trees match `plan.training_set`. A regrowth follows `clear_trees`."""

    @abstractmethod
    def make_forest(self, training_set: TrainingSet) -> Forest:
        """Return the trees that vote, as a model that predicts."""

    @abstractmethod
    def compute_oob_score(self, training_set: TrainingSet, forest: Forest) -> float:
        """Return the accuracy of the vote on rows that the voting trees had not learned."""

    def get_oob_rows(
        self, training_set: TrainingSet, max_rows: int | None = None
    ) -> tuple[Array, OutOfBagRows] | None:
        """Return the stored rows that members leave out, unless they have none."""
        return None

    def get_window_weights(self, training_set: TrainingSet) -> dict[int, float] | None:
        """Return the weight in the vote by length of sliding window, if there are any."""
        return None

    @abstractmethod
    def get_state(self, trees: list[Tree], settings: Settings) -> State:
        """Return what is saved beside the forest. `trees` are `get_trees()` as saved."""

    @abstractmethod
    def set_state(self, state: State, training_set: TrainingSet, forest: Forest) -> None:
        """Restore the result of `get_state`, with the forest that was saved."""


def has_same_bins(old: Column, new: Column) -> bool:
    """Return whether the bins of a column still stand for the same values."""
    return old is new or (
        not new.is_binned and (old.n_bins == 1 or old.encoding == new.encoding != RANKED)
    )


class InPlaceStrategy(UpdateStrategy):
    """Grows every tree on all the stored samples, and then updates it with the changes."""

    def __init__(self) -> None:
        self._trees: list[Tree] = []
        self._shrinkage, self._temperature = 0.0, 1.0
        self._vote_weights: Array | None = None
        self._pool: GrowerPool | None = None

    def get_trees(self) -> list[Tree]:
        """Return the trees, all of which vote."""
        return self._trees

    def clear_trees(self) -> None:
        """Free the trees and the growers' buffers."""
        self._trees, self._pool = [], None

    def release_buffers(self) -> None:
        """Free the growers, whose context has the stored rows."""
        self._pool = None

    def update_trees(self, plan: UpdatePlan, options: ParallelOptions) -> None:
        """Regrow the trees, or apply the store's changes to them."""
        training_set, snapshot = plan
        if snapshot is None:
            self._regrow_trees(self._get_pool(training_set), training_set, options)
        else:
            self._apply_changes(training_set, snapshot, options)

    def _get_pool(self, training_set: TrainingSet) -> GrowerPool:
        if self._pool is None or self._pool.context.data is not training_set.data:
            self._pool = GrowerPool(training_set.make_grower_context())
        return self._pool

    def _regrow_trees(
        self, pool: GrowerPool, training_set: TrainingSet, options: ParallelOptions
    ) -> None:
        rows, settings = training_set.get_weighted_rows(), training_set.settings
        scored = self._select_scored_rows(rows, settings)
        seeds = make_tree_seeds(training_set.seed, settings.n_estimators)
        self._trees, scores = pool.build(rows, scored, seeds, options)
        self._update_vote(training_set, scored, scores)

    @abstractmethod
    def _apply_changes(
        self,
        training_set: TrainingSet,
        snapshot: TrainingSnapshot,
        options: ParallelOptions,
    ) -> None: ...

    @staticmethod
    def _select_scored_rows(rows: WeightedRows, settings: Settings) -> ScoredRows | None:
        selects_shrinkage = settings.shrinkage == "auto"
        return select_scored_rows(rows, selects_shrinkage) if settings.is_ensemble else None

    def _update_vote(
        self,
        training_set: TrainingSet,
        scored: ScoredRows | None,
        scores: MemberScores | None,
    ) -> None:
        """Set the shrinkage, and tune the vote if the members have been scored."""
        scales, settings = training_set.statistics.scales, training_set.settings
        if not isinstance(settings.shrinkage, str):
            self._shrinkage = float(settings.shrinkage)
        elif not settings.is_ensemble:
            self._shrinkage = compute_tree_shrinkage(self._trees[0])
        elif scored is not None and scores is not None:
            self._shrinkage = select_shrinkage(scored, scores.path_scores, scales)
        if scored is not None and scores is not None:
            forest = training_set.make_forest(self._trees, self._shrinkage)
            forest = tune_vote(forest, settings, scored, scores.route)
            self._temperature, self._vote_weights = forest.temperature, forest.vote_weights

    def make_forest(self, training_set: TrainingSet) -> Forest:
        """Return all the trees as a model that predicts."""
        forest = training_set.make_forest(self._trees, self._shrinkage, self._vote_weights)
        return (
            forest
            if self._temperature == 1
            else replace(forest, temperature=self._temperature)
        )

    def compute_oob_score(self, training_set: TrainingSet, forest: Forest) -> float:
        """Return the accuracy of the out-of-bag vote on all the stored rows."""
        return self.get_oob_rows(training_set)[1].compute_accuracy(forest)

    def get_oob_rows(
        self, training_set: TrainingSet, max_rows: int | None = None
    ) -> tuple[Array, OutOfBagRows]:
        """Return the indices of the resampled rows, in hash order, and those rows."""
        rows = training_set.get_weighted_rows()
        totals = rows.totals[: len(rows.class_indices)]
        indices = np.flatnonzero(totals["samples"])
        indices = indices[np.argsort(rows.hashes[indices])[:max_rows]]  # a random sample
        router = OutOfBagRouter(training_set.data, rows, indices)
        weights = totals["count"][indices].astype(np.float64)
        return indices, OutOfBagRows(rows.class_indices[indices], weights, router.route)

    def get_state(self, trees: list[Tree], settings: Settings) -> State:
        """Return nothing, since the forest has all the trees."""
        return {}

    def set_state(self, state: State, training_set: TrainingSet, forest: Forest) -> None:
        """Take over the trees of `forest`, and the parameters of their vote."""
        self._temperature, self._vote_weights = forest.temperature, forest.vote_weights
        self._trees, self._shrinkage = forest.trees, forest.prediction_params.shrinkage
