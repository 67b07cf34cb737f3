"""Choose how many rows a member draws, and how small a node it splits.

On a noisy table, shrinkage erases what small nodes learn, so growing them wastes time and
memory. The pilot trees show how many rows a useful leaf has, and whether smaller nodes
learn anything.
"""

import math
from typing import NamedTuple

import numpy as np

from .._config.settings import Settings
from .._utils.rounding import round_logarithm
from .pilot import Pilot

MIN_PILOT_SIZE = 3000  # observations; the members of a smaller table grow in full
_FULL_NOISE = 1.0  # below it, large leaves are increasingly due to easy labels
# The sampling rate is the square root of this over the observations in a useful leaf.
_FULL_SAMPLE_LEAF_SIZE = 80
# An automatic sample has at least this rate, these observations, and these for each
# category of any column.
_MIN_RATE, _MIN_SAMPLE_SIZE, _MIN_CATEGORY_SIZE = 1 / 8, 15_000, 1000
# The smallest node that is split has this fraction of a leaf's excess over this size.
_SPLIT_FRACTION, _CLEAN_LEAF_SIZE = 0.2, 25
# From the first noise to the second, that node also rises to this fraction of the sample,
# so that the members of a very noisy table stop growing with its rows.
_NOISE_RANGE, _NOISY_SPLIT_FRACTION = (3.0, 11.0), 0.0008
# As the reliability of small nodes falls from the second value to the first, the smallest
# node that is split grows by up to this factor, to at most a leaf, and the rate falls to
# this.
_RELIABILITY_RANGE, _MAX_COARSE_FACTOR, _COARSE_RATE = (0.09, 0.14), 4, 0.35
# That sample keeps these observations. Smaller nodes than this cost too little to test.
_MIN_COARSE_SAMPLE_SIZE, _MIN_PROBED_SIZE = 10_000, 6
# Both fade over this many categories in a column: one tree overfits them, but a vote of
# many still learns from its small nodes.
_CATEGORY_RANGE = 100, 250


class MemberSize(NamedTuple):
    """The values of `max_samples` and `min_samples_split` that are in force."""

    rate: float = 1.0  # draws for each observation
    min_samples_split: int = 2


def select_member_size(
    settings: Settings, n_observations: float, pilot: Pilot, max_categories: int
) -> MemberSize:
    """Resolve both parameters. Automatic values move in steps, as a change regrows."""
    max_samples, min_split = settings.max_samples, settings.min_samples_split
    rate, size = 1.0, 0.0
    if (
        "auto" in (max_samples, min_split)
        and n_observations > MIN_PILOT_SIZE
        and not settings.follow_drift
    ):
        rate, size = _estimate_member_size(n_observations, pilot, max_categories)
    if isinstance(max_samples, int):
        rate = round_logarithm(min(max_samples / max(n_observations, 1), 1), 16)
    elif not isinstance(max_samples, str):
        rate = max_samples or 1.0
    if isinstance(min_split, str):
        min_split = int(round_logarithm(max(size * rate, 2), 1))
    elif isinstance(min_split, float):
        min_split = max(math.ceil(min_split * n_observations * rate), 2)
    return MemberSize(rate, min_split)


def _estimate_member_size(
    n_observations: float, pilot: Pilot, max_categories: int
) -> tuple[float, float]:
    """Return the sampling rate, and the smallest node to split in the whole table."""
    leaf_size, noise = pilot.measure_leaves()
    leaf_size *= min(n_observations / MIN_PILOT_SIZE - 1, 1) * min(noise / _FULL_NOISE, 1)
    if leaf_size == 0:
        return 1.0, 0.0
    min_size = max(_MIN_SAMPLE_SIZE, _MIN_CATEGORY_SIZE * max_categories)
    rate = math.sqrt(_FULL_SAMPLE_LEAF_SIZE / leaf_size)
    rate = round_logarithm(min(max(rate, min_size / n_observations, _MIN_RATE), 1), 2)
    fraction = float(np.interp(noise, _NOISE_RANGE, (0, _NOISY_SPLIT_FRACTION)))
    size = max(_SPLIT_FRACTION * (leaf_size - _CLEAN_LEAF_SIZE), fraction * n_observations)
    coarseness = float(np.interp(max_categories, _CATEGORY_RANGE, (1, 0)))
    if size * rate < _MIN_PROBED_SIZE or coarseness == 0:
        return rate, size
    reliability = pilot.measure_reliability(rate, size * rate)
    coarseness *= float(np.interp(reliability, _RELIABILITY_RANGE, (1, 0)))
    size *= min(max(leaf_size / size, 1), _MAX_COARSE_FACTOR) ** coarseness
    rate *= (
        min(max(_COARSE_RATE, _MIN_COARSE_SAMPLE_SIZE / n_observations) / rate, 1)
        ** coarseness
    )
    return round_logarithm(rate, 2), size
