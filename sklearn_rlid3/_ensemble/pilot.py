"""Grow trial trees, whose measurements decide the size of the members."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._config.settings import Settings
from .._numba.types import Array
from .._tree.growing.builder import GrowerContext, TreeGrower
from .._tree.sampling import WeightedRows, tabulate_draws
from .._utils.rounding import round_logarithm
from .out_of_bag import OutOfBagRouter
from .path_scores import estimate_reliability

_PILOT_ROWS, _PROBED_ROWS = 8000, 32_000  # approximately
_PROBE_SEED = 1  # that of a member which tries few columns
# Reliability is measured in the nodes between these multiples of the smallest to split.
_PROBED_SIZES = 0.25, 8.0


class Pilot(NamedTuple):
    """The training rows, and the parameters of a member that grows in full."""

    context: GrowerContext
    rows: WeightedRows

    def measure_leaves(self) -> tuple[float, float]:
        """Return the observations per leaf, and the noise, of a pruned tree of a sample."""
        context, rows = self
        params = context.params._replace(
            mdl_weight=float(context.params.allows_subsets), lookahead=False
        )
        settings = Settings(prune_confidence="auto")
        pruning = settings.make_pruning_params(len(context.data.columns))
        context = replace(context, params=params, pruning=pruning, narrow_params=None)
        totals = np.zeros(len(rows.class_indices), rows.totals.dtype)
        selected = self._select_rows(_PILOT_ROWS)
        totals[selected] = rows.totals.take(selected)
        tree = TreeGrower(context).build(rows._replace(totals=totals, is_sampled=False), 0)
        if tree.is_empty:
            return 0.0, 0.0
        n_observations = tree.arrays.nodes["weighted_count"][0]
        return float(n_observations / len(tree.list_leaves())), tree.noise

    def measure_reliability(self, rate: float, min_split: float) -> float:
        """Return `estimate_reliability` of a member's nodes of about `min_split`."""
        low, high = (factor * min_split for factor in _PROBED_SIZES)
        params = self.context.get_params(_PROBE_SEED)
        params = params._replace(
            lookahead=False, min_split_count=max(params.min_split_count, low)
        )
        pruning = Settings(is_ensemble=True).make_pruning_params(1)
        context = replace(self.context, params=params, pruning=pruning, narrow_params=None)
        rows = self.rows._replace(rate=rate, draws=tabulate_draws(rate))
        tree = TreeGrower(context).build(rows, _PROBE_SEED)
        if tree.is_empty:
            return 1.0
        selected = self._select_rows(_PROBED_ROWS)
        selected = selected[rows.scales[rows.class_indices[selected]] > 0]
        routes = OutOfBagRouter(context.data, rows, selected).route(tree)
        return estimate_reliability(
            tree.arrays, rows.scales, *routes, rows.class_indices, high
        )

    def _select_rows(self, n_selected: int) -> Array:
        """Return the indices of about `n_selected` stored rows, chosen by their hashes."""
        n_rows = len(self.rows.class_indices)
        totals = self.rows.totals[:n_rows]
        is_stored = totals["count"] + totals["extra"] > 0
        fraction = min(n_selected / max(int(is_stored.sum()), 1), 1)
        # The low bits, since the high bits select the rows that score members.
        keys = self.rows.hashes[:n_rows] & np.uint64(2**32 - 1)
        return np.flatnonzero(is_stored & (keys < round_logarithm(fraction, 1) * 2**32))
