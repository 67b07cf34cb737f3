"""Replace the oldest trees of each sliding window, within a budget of work per sample."""

from typing import NamedTuple

import numpy as np

from ..._config.settings import Settings
from ..._ensemble.pool import make_tree_seeds
from ..._numba.types import Array
from ..._tree.tree import Tree
from ..._utils.parallel import ParallelOptions
from ..training_set import TrainingSet
from .history import History
from .windows import WINDOWS, DecayedLosses

# For each new sample and each voting tree, a window may regrow trees on this many samples:
# a minimum, plus a multiple of its weight in the vote.
_MIN_BUDGET, _BUDGET_PER_VOTE_WEIGHT = 1, 6
_MIN_BUDGETED_TREES = 7
# The multiple grows in proportion to a batch beyond this size, by up to this factor, or
# trees would lag several large batches behind a refit.
_SMALL_BATCH_SIZE, _MAX_BATCH_FACTOR = 160, 6
_WINDOW_MARGIN = 0.1  # of `window_size` is unused, so that a tree does not expire at once


class Member(NamedTuple):
    """A tree of the samples from `start` up to `stop`, counted from the stream's first."""

    tree: Tree
    start: int
    stop: int


class StreamPosition(NamedTuple):
    """How far the stream has been learned."""

    samples: Array  # the stored ones up to here
    n_seen: int
    n_new: int  # samples whose budget each window may spend now, however recent its trees

    @property
    def first_stored(self) -> int:
        """The index in the stream of the oldest stored sample."""
        return self.n_seen - len(self.samples)


def replace_members(
    groups: list[list[Member]],
    losses: DecayedLosses,
    training_set: TrainingSet,
    position: StreamPosition,
    options: ParallelOptions,
) -> None:
    """Grow the trees that are due, and drop the oldest that exceed the quotas."""
    settings, (samples, n_seen, _) = training_set.settings, position
    max_size = len(samples)
    if window_size := settings.window_size:
        max_size = min(max_size, window_size - int(_WINDOW_MARGIN * window_size))
    sizes = [int(min(window.max_samples, max_size)) for window in WINDOWS]
    quotas = losses.compute_quotas(settings.n_estimators)
    counts = [
        _count_due_trees(*arguments, position, settings)
        for arguments in zip(groups, sizes, quotas, losses.vote_weights, strict=True)
    ]
    if any(counts):
        size = max(size for size, count in zip(sizes, counts, strict=True) if count)
        history = History(training_set, samples[len(samples) - size :])
        seeds = make_tree_seeds([training_set.seed, n_seen], sum(counts))
        for window, group, size, quota, count in zip(
            WINDOWS, groups, sizes, quotas, counts, strict=True
        ):
            if count:
                trees = history.grow_trees(window, size, seeds[:count], options)
                group += [Member(tree, n_seen - size, n_seen) for tree in trees]
                del group[: -max(quota, len(group) - count)], seeds[:count]
    for group in groups:
        group[:] = [member for member in group if member.start >= position.first_stored]
    while sum(map(len, groups)) > sum(quotas):
        del groups[np.subtract([*map(len, groups)], quotas).argmax()][0]


def _count_due_trees(
    group: list[Member],
    size: int,
    quota: int,
    vote_weight: float,
    position: StreamPosition,
    settings: Settings,
) -> int:
    """Return how many trees of `size` samples the budget allows, or have expired."""
    if not group:
        return quota
    factor = min(max(position.n_new / _SMALL_BATCH_SIZE, 1), _MAX_BATCH_FACTOR)
    budget = max(settings.n_estimators, _MIN_BUDGETED_TREES) * (
        _MIN_BUDGET + _BUDGET_PER_VOTE_WEIGHT * vote_weight * factor
    )
    if settings.update_tolerance:
        budget = min(budget, quota / settings.update_tolerance)
    n_samples = max(position.n_seen - group[-1].stop, position.n_new)
    n_expired = sum(member.start < position.first_stored for member in group)
    return max(min(int(n_samples * budget / size), quota), n_expired)
