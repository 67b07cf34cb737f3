"""Everything that trees are grown from, and the snapshot of it that they depend on."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .._config.settings import Settings
from .._dataset.binned import BinnedData
from .._dataset.pooled_rows import carry_over_pools, get_frequent_mask, pool_rows
from .._dataset.pooling import (
    PooledCategories,
    count_categories,
    find_frequent_categories,
    pool_categories,
)
from .._dataset.rebinning import rebin
from .._dataset.recoding import Recoding
from .._dataset.statistics import SampleStatistics, compute_statistics, get_class_weights
from .._dataset.store import SampleStore
from .._ensemble.member_size import MemberSize, select_member_size
from .._ensemble.pilot import Pilot
from .._input.classes import Classes
from .._input.monotonic import resolve_monotonic_cst
from .._input.schema import Schema
from .._numba.types import Array
from .._predictor.forest import Forest
from .._predictor.leaf_values import PredictionParams
from .._tree.growing.builder import GrowerContext
from .._tree.sampling import DuplicateRule, WeightedRows, tabulate_draws
from .._tree.tree import Tree


class GrowthConfig(NamedTuple):
    """What determines the count of each row in each tree, and the split of each node."""

    settings: Settings  # only those that growth reads
    seed: int
    generation: int  # of the store
    exponent: int | None  # of relative weights
    duplicates: DuplicateRule
    counts_rows: bool
    min_leaf_size: int | None
    pooled_columns: tuple[int, ...]
    high_cardinality: tuple[int, ...]
    member_size: MemberSize


class TrainingSnapshot(NamedTuple):
    """The state of the training set when the trees were last updated."""

    config: GrowthConfig
    settings: Settings
    statistics: SampleStatistics
    categories: PooledCategories
    classes: Classes
    n_compactions: int  # of the store

    @property
    def schema(self) -> Schema:
        """The columns, as the trees see them."""
        return self.categories.rows.schema


class TrainingSet(NamedTuple):
    """Stored samples with their statistics, and the parameters of training."""

    store: SampleStore
    statistics: SampleStatistics
    categories: PooledCategories
    settings: Settings
    seed: int
    member_size: MemberSize = MemberSize()

    @classmethod
    def build(
        cls, store: SampleStore, settings: Settings, seed: int, keeps_bins: bool = False
    ) -> TrainingSet:
        """Return the training set that `fit` would use: new bins, statistics and pools."""
        store = store if keeps_bins else rebin(store, settings.max_bins)
        statistics = compute_statistics(store, settings)
        counts = count_categories(store, statistics.duplicates, settings)
        frequent = find_frequent_categories(counts, settings)
        store, categories = pool_categories(store, counts, frequent)
        return cls(store, statistics, categories, settings, seed).with_member_size()

    def with_member_size(self) -> TrainingSet:
        """Return the training set with `max_samples` and `min_samples_split` resolved."""
        if self.settings.max_samples is None and self.settings.min_samples_split == 2:
            return self
        member_size = select_member_size(
            self.settings,
            math.fsum(self.store.weights.class_counts * self.statistics.scales),
            Pilot(self.make_grower_context(), self.get_weighted_rows()),
            max(self.schema.category_bin_counts),
        )
        return self._replace(member_size=member_size)

    @property
    def schema(self) -> Schema:
        """The columns, as the trees see them."""
        return self.categories.rows.schema

    @property
    def data(self) -> BinnedData:
        """The binned rows, as the trees see them."""
        return self.categories.rows.data

    @property
    def classes(self) -> Classes:
        """The classes."""
        return self.store.rows.classes

    def take_snapshot(self) -> TrainingSnapshot:
        """Return what later changes are compared with."""
        store, statistics, categories, settings, seed, member_size = self
        config = GrowthConfig(
            settings.growth_settings,
            seed,
            store.generation,
            store.exponent,
            statistics.duplicates,
            statistics.counts_rows,
            statistics.min_leaf_size,
            tuple(categories.rows.pools),
            categories.high_cardinality,
            member_size,
        )
        return TrainingSnapshot(
            config, settings, statistics, categories, self.classes, store.n_compactions
        )

    def with_store(self, store: SampleStore) -> TrainingSet:
        """Return the training set for the same samples in another encoding."""
        old = self.categories
        rows = pool_rows(store.rows, carry_over_pools(old.rows, store.rows), old.rows)
        counts = old.counts if store.rows.data is old.rows.source_data else None
        return self._replace(store=store, categories=old._replace(rows=rows, counts=counts))

    def recode_trees(self, trees: Iterable[Tree], snapshot: TrainingSnapshot) -> None:
        """Convert the category and class indices in `trees` from those of `snapshot`."""
        if self.schema is not snapshot.schema or self.classes is not snapshot.classes:
            recoding = Recoding(
                snapshot.schema, snapshot.classes, self.schema, self.classes
            )
            for tree in trees:
                tree.recode(recoding)

    def list_infrequent(self) -> dict[int, list[Any]]:
        """Return the sorted stored categories that each pooled column has in its pool."""
        rows, is_stored, infrequent = self.store.rows, self.store.get_counts() > 0, {}
        for j, pool in self.categories.rows.pools.items():
            encoder = rows.schema.columns[j].encoder
            assert encoder is not None
            sizes = np.bincount(rows.get_bin_indices(j), is_stored, encoder.size + 1)
            is_pooled = (sizes > 0) & ~get_frequent_mask(pool)
            infrequent[j] = encoder.select(is_pooled).list_categories()
        return infrequent

    def get_weighted_rows(self) -> WeightedRows:
        """Return the distinct rows in the form that the sampling kernels read."""
        rows, duplicates = self.store.rows, self.statistics.duplicates
        return WeightedRows(
            rows.table.class_indices[: rows.size],
            rows.table.hashes,
            rows.classes.hashes * (duplicates.max_observations == 1),
            self.store.weights.totals,
            self.statistics.scales,
            duplicates,
            self.settings.is_ensemble,
            self.member_size.rate,
            tabulate_draws(self.member_size.rate),
        )

    def make_grower_context(self) -> GrowerContext:
        """Return what the growers of all trees share."""
        n_columns, settings = len(self.data.columns), self.settings
        params = settings.make_grower_params(
            n_columns,
            self.statistics.counts_rows,
            self.statistics.min_leaf_size,
            self.member_size.min_samples_split,
        )
        narrow_params = params._replace(max_features=math.isqrt(n_columns))
        return GrowerContext(
            self.data,
            params,
            settings.make_pruning_params(n_columns),
            self.statistics.scales,
            self.categories.high_cardinality,
            resolve_monotonic_cst(settings.monotonic_cst, self.schema),
            narrow_params if settings.has_feature_groups else None,
        )

    def make_forest(
        self, trees: list[Tree], shrinkage: float, vote_weights: Array | None = None
    ) -> Forest:
        """Return `trees` with everything else that prediction needs."""
        store, statistics, categories, settings, *_ = self
        params = PredictionParams(
            statistics.scales,
            shrinkage,
            settings.voting == "hard",
            self._compute_output_weights(),
        )
        return Forest(
            self.schema,
            self.classes,
            trees,
            params,
            store.unit,
            store.weights.class_counts.copy(),
            categories.ignored_columns,
            vote_weights,
            monotonic_cst=resolve_monotonic_cst(settings.monotonic_cst, self.schema),
            member_size=self.member_size,
        )

    def _compute_output_weights(self) -> Array:
        """Return the factor of each class's probability, at most 1."""
        if self.settings.class_weight is None:
            return np.ones(len(self.classes))
        weights = get_class_weights(self.store, self.settings)
        relative = np.maximum(weights / (weights.max(initial=0) or 1), 1e-200)
        return np.where(self.statistics.scales > 0, relative, 1)
