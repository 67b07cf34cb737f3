"""The update strategy under `follow_drift`: sliding windows that compete for the vote."""

import math
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from itertools import pairwise

import numpy as np

from ..._config.settings import Settings
from ..._input.columns import Column
from ..._numba.types import Array
from ..._predictor.forest import Forest
from ..._serialization.trees import load_trees, save_trees
from ..._tree.tree import Tree, move_thresholds
from ..._utils.parallel import ParallelOptions
from ..._utils.state import (
    State,
    check_state,
    downcast_integers,
    read_floats,
    read_integers,
)
from ..plan import UpdatePlan, UpdatePolicy
from ..strategy import UpdateStrategy, compute_tree_shrinkage
from ..training_set import TrainingSet
from .evaluation import evaluate_trees
from .replacement import Member, StreamPosition, replace_members
from .windows import WINDOWS, DecayedLosses

# The end of a large batch is learned in steps, since it shows which window is best now.
_MIN_STEP_SIZE, _MAX_STEPS = 100, 10
# The model will predict about as far ahead as the last batch was long. Steps grow with that
# horizon, so that a window gets no credit for what holds only over the next few samples.
_STEPS_PER_HORIZON = 3
_MAX_SCORED_SAMPLES = 1000  # of one step
# A step is still shorter than the horizon, and its samples are correlated in time. So the
# errors of a window that forgets count up to this fraction more; real drift outweighs it.
# A single tree stakes its whole vote on one window, and so needs more evidence.
_ENSEMBLE_FORGETTING_PENALTY, _TREE_FORGETTING_PENALTY = 0.15, 0.4
_REBIN_FRACTION = 0.1


class DriftStrategy(UpdateStrategy):
    """Keeps a group of trees for each sliding window, and replaces them in turn."""

    can_defer = False

    def __init__(self) -> None:
        self.groups: list[list[Member]] = [[] for _ in WINDOWS]  # each oldest first
        self.losses = DecayedLosses()
        self._n_learned = 0  # of the samples seen

    @staticmethod
    def make_policy(settings: Settings) -> UpdatePolicy:
        """Return the policy of trees that are replaced, and never updated."""
        can_keep_splits = partial(_can_keep_splits, settings.window_size is not None)
        return UpdatePolicy(can_keep_splits, _REBIN_FRACTION, updates_in_place=False)

    def get_trees(self) -> list[Tree]:
        """Return the trees of all the windows."""
        return [member.tree for group in self.groups for member in group]

    def clear_trees(self) -> None:
        """Drop the trees, but keep the losses of their windows."""
        self.groups = [[] for _ in WINDOWS]

    def update_trees(self, plan: UpdatePlan, options: ParallelOptions) -> None:
        """Evaluate the trees on the new samples, and replace those that are due."""
        training_set, snapshot = plan
        if snapshot is not None:
            training_set.recode_trees(self.get_trees(), snapshot)
            old_schema, schema = snapshot.schema, training_set.schema
            if training_set.settings.window_size is not None and schema is not old_schema:
                # A tree may outlive the samples that the earlier bins were fitted to.
                move_thresholds(self.get_trees(), old_schema, schema, _find_nearest)
        log = training_set.store.sample_log
        n_new, n_stored = log.n_seen - self._n_learned, len(log.samples)
        has_horizon = self._n_learned > 0 or self.is_first_batch_typical
        horizon = min(n_new, n_stored) if has_horizon else 0
        step_size = max(math.ceil(horizon / _STEPS_PER_HORIZON), _MIN_STEP_SIZE)
        n_steps = min(max(min(n_new, n_stored) - 1, 0) // step_size, _MAX_STEPS)
        for n_remaining in range(n_steps * step_size, -1, -step_size):
            samples, n_seen = (
                log.samples[: n_stored - n_remaining],
                log.n_seen - n_remaining,
            )
            if n_seen > self._n_learned and all(self.groups):
                self._evaluate_windows(
                    training_set, samples, n_seen - self._n_learned, step_size
                )
            self._n_learned = n_seen
            position = StreamPosition(samples, n_seen, 0 if n_remaining else n_new)
            replace_members(self.groups, self.losses, training_set, position, options)
        for group, accuracy in zip(
            self.groups, self.losses.accuracies.tolist(), strict=False
        ):
            for member in group:
                member.tree.accuracy = accuracy

    def _evaluate_windows(
        self, training_set: TrainingSet, samples: Array, n_new: int, step_size: int
    ) -> None:
        """Score the windows on samples spread evenly over the last step."""
        stride = math.ceil(step_size / _MAX_SCORED_SAMPLES)
        scores = evaluate_trees(
            [[member.tree for member in group] for group in self.groups],
            self._get_vote_weights(training_set.settings.n_estimators),
            self._make_shrinkage_getter(training_set),
            training_set,
            samples[-min(n_new, step_size) :][::stride],
        )
        # Losses decay by the step, whatever its size.
        time_scale = _MIN_STEP_SIZE / step_size
        is_single = training_set.settings.n_estimators == 1
        penalty = _TREE_FORGETTING_PENALTY if is_single else _ENSEMBLE_FORGETTING_PENALTY
        factors = np.full(len(WINDOWS), 1 + penalty * (1 - time_scale))
        factors[0] = 1  # the window of all samples
        scores = scores._replace(
            losses=scores.losses * np.outer(factors, factors)[..., None]
        )
        self.losses = self.losses.update(scores, n_new * time_scale, stride * time_scale)

    def _get_vote_weights(self, n_trees: int) -> Array:
        if n_trees > 1:
            return self.losses.vote_weights
        weights: Array = np.eye(len(WINDOWS))[self.losses.best_window]
        return weights

    def _make_shrinkage_getter(self, training_set: TrainingSet) -> Callable[[Tree], float]:
        shrinkage = training_set.settings.shrinkage
        if shrinkage == "auto":
            if not training_set.settings.is_ensemble:
                return compute_tree_shrinkage
            shrinkage = self.losses.select_shrinkage(
                training_set.store.sample_log.n_samples
            )
        return lambda tree: float(shrinkage)

    def _select_voting_trees(self, n_trees: int) -> tuple[Array, Array]:
        """Return the indices in `get_trees()` of the trees that vote, and their weights."""
        sizes = np.array([len(group) for group in self.groups])
        weights = np.repeat(self._get_vote_weights(n_trees) / sizes, sizes)
        ages = np.array([-member.stop for group in self.groups for member in group])
        indices = np.lexsort((ages, -weights))[:n_trees]
        return indices, weights[indices]

    def make_forest(self, training_set: TrainingSet) -> Forest:
        """Return the trees of the largest weights as a model that predicts."""
        indices, weights = self._select_voting_trees(training_set.settings.n_estimators)
        all_trees = self.get_trees()
        trees = [all_trees[index] for index in indices]
        shrinkage = self._make_shrinkage_getter(training_set)(trees[0])
        return training_set.make_forest(trees, shrinkage, weights)

    def compute_oob_score(self, training_set: TrainingSet, forest: Forest) -> float:
        """Return the recent prequential accuracy of the vote."""
        return float(self.losses.accuracies[-1])

    def get_window_weights(self, training_set: TrainingSet) -> dict[int, float]:
        """Return the weight in the vote by length of sliding window."""
        indices, weights = self._select_voting_trees(training_set.settings.n_estimators)
        n_samples, weights = (
            training_set.store.sample_log.n_samples,
            weights / weights.sum(),
        )
        lengths = [int(min(window.max_samples, n_samples)) for window in WINDOWS]
        tree_lengths = np.repeat(lengths, [len(group) for group in self.groups])[indices]
        return {n: float(weights[tree_lengths == n].sum()) for n in sorted(lengths)}

    def get_state(self, trees: list[Tree], settings: Settings) -> State:
        """Return the trees that do not vote, the members' ranges, and the losses."""
        voting = self._select_voting_trees(settings.n_estimators)[0]
        members = [member for group in self.groups for member in group]
        reserves = [trees[i] for i in np.delete(np.arange(len(trees)), voting)]
        state = {
            "reserves": save_trees(reserves),
            "voters": downcast_integers(voting),
            "group_sizes": downcast_integers([len(group) for group in self.groups]),
            "starts": downcast_integers([member.start for member in members]),
            "stops": downcast_integers([member.stop for member in members]),
            "noises": np.array([tree.noise for tree in trees]),
            **{name: np.ravel(sums) for name, sums in asdict(self.losses).items()},
        }
        return {"drift": state}

    def set_state(self, state: State, training_set: TrainingSet, forest: Forest) -> None:
        """Restore the result of `get_state`. `forest` has the trees that vote."""
        state, self._n_learned = state["drift"], training_set.store.sample_log.n_seen
        trees = _load_all_trees(state, forest, training_set.settings.is_ensemble)
        stops = read_integers(state, "stops", len(trees), self._n_learned + 1)
        starts = read_integers(state, "starts", len(trees), stops + 1)
        members = list(map(Member, trees, starts.tolist(), stops.tolist(), strict=True))
        sizes = read_integers(state, "group_sizes", len(WINDOWS), len(trees), 1)
        check_state(sizes.sum() == len(trees), "'group_sizes' does not sum to the trees")
        self.groups = [members[a:b] for a, b in pairwise([0, *sizes.cumsum()])]
        sums = {}
        for name, initial in asdict(DecayedLosses()).items():
            sums[name] = read_floats(state, name, np.size(initial)).reshape(
                np.shape(initial)
            )
            check_state(np.isfinite(sums[name]), f"{name!r} is not finite")
        self.losses = DecayedLosses(float(sums.pop("weight")), **sums)


def _load_all_trees(state: State, forest: Forest, is_ensemble: bool) -> list[Tree]:
    """Return the voting trees and the reserves, in the order of `get_trees`."""
    reserves = load_trees(state["reserves"], forest.schema, forest.prediction_params.scales)
    trees = forest.trees + reserves
    voting = read_integers(state, "voters", len(forest.trees), len(trees))
    check_state(len(set(voting.tolist())) == len(voting), "'voters' has duplicates")
    indices = np.append(voting, np.delete(np.arange(len(trees)), voting))
    trees = [trees[i] for i in indices.argsort()]
    noises = read_floats(state, "noises", len(trees))
    check_state(np.isfinite(noises) | is_ensemble, "'noises' is not finite")
    for tree, noise in zip(trees, noises.tolist(), strict=True):
        tree.noise = noise
    return trees


def _can_keep_splits(has_window: bool, old: Column, new: Column) -> bool:
    """Return whether splits on a column still route values, and reveal no expired one."""
    loses_bins = has_window and old.is_binned and not new.is_binned
    return old.kind == new.kind and old.ranks == new.ranks and not loses_bins


def _find_nearest(values: Array, candidates: Array) -> Array:
    """Return the nearest of the sorted `candidates` to each value."""
    midpoints = candidates[:-1] / 2 + candidates[1:] / 2
    nearest: Array = candidates[midpoints.searchsorted(values)]
    return nearest
