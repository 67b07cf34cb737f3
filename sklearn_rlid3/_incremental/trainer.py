"""Store the samples of a model, and keep its trees up to date with them."""

from collections.abc import Sequence

import numpy as np

from .._config.settings import Settings
from .._dataset.rebinning import (
    defer_rebinning,
    force_rebinning,
    replace_expired_thresholds,
)
from .._dataset.store import SampleStore
from .._dataset.type_reversion import revert_numeric_columns
from .._dataset.validation import ValidatedBatch
from .._input.batch import Batch
from .._input.classes import Classes
from .._input.columns import Column
from .._input.monotonic import check_monotonic_cst
from .._input.sample_ids import SampleIds, warn_if_ids_are_mixed
from .._input.schema import Schema
from .._input.values import FeatureType
from .._input.weights import warn_if_key_repeats, warn_if_survey_weights
from .._numba.types import Array
from .._predictor.forest import Forest
from .._tree.tree import move_thresholds
from .._utils.parallel import ParallelOptions
from .._utils.warning import warn
from .approximate.strategy import ApproximateStrategy
from .base import Trainer
from .diagnostics import (
    MIN_ROW_NUMBER_SAMPLES,
    estimate_known_rate,
    find_row_number_columns,
    has_missing_values,
)
from .drift.strategy import DriftStrategy
from .exact.strategy import ExactStrategy
from .plan import (
    UpdateConfig,
    UpdatePlan,
    account_for_expiry,
    is_rebinning_due,
    plan_update,
    update_bins,
)
from .strategy import UpdateStrategy
from .training_set import TrainingSet, TrainingSnapshot

# Increment this when the same rows would give other trees. A model that was saved under
# another version predicts as saved, and is regrown at its next update.
RULES_VERSION = 6
_MIN_EXPIRED_FRACTION, _MIN_EXPIRED_SAMPLES = 0.5, 256  # at which the store is compacted
_RECHECK_FACTOR = 1.1  # row numbers are searched for whenever `n_seen` grows by this factor
_WEIGHTS, _KEY_COLUMN = -1, -2  # stand for their warnings in `SampleStore.warned_columns`
_IGNORED_ORDER = -3  # is in that set once an ordered categorical was stored as unordered


def _select_strategy(settings: Settings) -> type[UpdateStrategy]:
    if settings.follow_drift:
        return DriftStrategy
    return ApproximateStrategy if settings.update_tolerance else ExactStrategy


class IncrementalTrainer(Trainer):
    """The stored samples of a model, and the strategy that keeps trees for them.

    The sample log is the source of truth, and changes atomically. Everything else can be
    rebuilt from it after `reset_trees`.
    """

    training_set: TrainingSet  # what the trees match, unless an update is pending

    def __init__(self, store: SampleStore, settings: Settings, seed: int) -> None:
        self.store, self.settings = store, settings
        self.strategy = _select_strategy(settings)()
        self.config = UpdateConfig(settings, seed, self.strategy.make_policy(settings))
        self.can_defer = self.strategy.can_defer
        self.rules_version = RULES_VERSION  # under which the trees were grown
        self._snapshot: TrainingSnapshot | None = None  # None if they must be regrown
        self._typical_weight = 1.0  # the largest median of a batch since `warn`
        self._next_row_number_check: float = MIN_ROW_NUMBER_SAMPLES  # in `n_seen`

    def restore(self, training_set: TrainingSet, rules_version: int) -> None:
        """Record that the strategy's trees, which were loaded, match `training_set`."""
        self.training_set, self.rules_version = training_set, rules_version
        if rules_version == RULES_VERSION:
            self._snapshot = training_set.take_snapshot()
        else:
            self.store = force_rebinning(self.store)

    @property
    def schema(self) -> Schema:
        """The columns."""
        return self.store.rows.schema

    @property
    def classes(self) -> Classes:
        """The classes."""
        return self.store.rows.classes

    @property
    def n_seen(self) -> int:
        """The number of samples that have been added."""
        return self.store.sample_log.n_seen

    @property
    def has_rows(self) -> bool:
        """Whether any sample is stored."""
        return len(self.store.sample_log.samples) > 0

    def get_stored_columns(self) -> Sequence[Column]:
        """Return the columns without the categories and values that have expired."""
        return self.store.rows.restrict_columns(np.flatnonzero(self.store.get_counts()))

    def check_change(self, settings: Settings) -> None:
        """Raise if a parameter has changed in a way that the stored rows cannot follow."""
        old = self.settings
        check_monotonic_cst(settings.monotonic_cst, self.schema, self.classes)
        for name, is_same in (
            ("categorical_features", settings.has_same_categorical_features(old)),
            ("follow_drift", settings.follow_drift == old.follow_drift),
            ("resample_batches", settings.resample_batches == old.resample_batches),
        ):
            if not is_same:
                raise ValueError(
                    f"{name} cannot change between batches, but went from "
                    f"{getattr(old, name)!r} to {getattr(settings, name)!r}. "
                    "Set it back, or call fit."
                )
        if settings.categorical_split != old.categorical_split and (
            _IGNORED_ORDER in self.store.warned_columns
            or any(column.ranks for column in self.schema.columns)
        ):
            raise ValueError(
                f"categorical_split cannot change from {old.categorical_split!r} to "
                f"{settings.categorical_split!r}, because it decides how ordered "
                "categorical columns are stored. Set it back, or call fit."
            )
        if old.max_log_length is None and settings.window_size is not None:
            raise ValueError(
                f"window_size cannot change from None to {settings.window_size}, because "
                "the order of the rows was not stored. Set it back to None, or call fit."
            )

    def expect_batches(self) -> None:
        """Let the strategy take the size of the first batch as that of later ones."""
        self.strategy.is_first_batch_typical = True

    def defer_pending_updates(self) -> bool:
        """Change the bins as an update would now, so that reads do not affect them.

        Return False if the trees must be updated before the next batch.
        """
        if not self.can_defer:
            return False
        if not (self.store.bin_schedule.is_forced or self._has_binned_columns()):
            return True
        self.store = store = account_for_expiry(self.store, self.config)
        schedule, has_window = store.bin_schedule, self.settings.window_size is not None
        is_due = is_rebinning_due(store, self.config.policy)
        if not is_due and self._snapshot is not None:
            # Expired thresholds are moved in the trees too, once those are up to date.
            return not (has_window and np.any(schedule.threshold_lifetimes < 0))
        if is_due:
            self._clear_trees()
            is_urgent = has_window or schedule.is_forced or self.schema.has_unfitted_bins
            store = update_bins(store, self.config) if is_urgent else defer_rebinning(store)
        store.clear_changes()
        self.store = replace_expired_thresholds(store) if has_window else store
        return True

    def _has_binned_columns(self) -> bool:
        return any(column.is_binned for column in self.schema.columns)

    def validate(
        self, batch: Batch, declared: Array | None, settings: Settings
    ) -> ValidatedBatch:
        """Check the part of a batch that fits in the window."""
        n_rows = batch.table.n_rows
        n_skipped = max(n_rows - (settings.window_size or n_rows), 0)
        if n_skipped:
            batch = batch.take(np.arange(n_skipped, n_rows))
        uses_order = settings.categorical_split == "auto"
        validated = self.store.validate(batch, declared, settings.max_bins, uses_order)
        check_monotonic_cst(settings.monotonic_cst, validated.schema, validated.classes)
        if not uses_order and self._has_new_ordered_column(validated):
            warned_columns = validated.warned_columns | {_IGNORED_ORDER}
            validated = validated._replace(warned_columns=warned_columns)
        if n_rows < (settings.window_size or n_rows + 1):  # else no stored sample remains
            log = self.store.sample_log
            n_without_id = log.n_samples - log.n_with_id
            warn_if_ids_are_mixed(batch.ids is not None, log.n_with_id, n_without_id)
        return validated._replace(n_skipped=n_skipped) if n_skipped else validated

    def _has_new_ordered_column(self, validated: ValidatedBatch) -> bool:
        """Return whether the first values of a column are an ordered categorical."""
        return validated.schema is not self.schema and any(
            self.schema.columns[j].kind == FeatureType.MISSING
            and validated.batch.table.get_factorized(j).order is not None
            for j in np.flatnonzero(validated.schema.is_categorical).tolist()
        )

    def add(self, validated: ValidatedBatch, settings: Settings) -> None:
        """Store a batch, and free the trees if they are certain to be regrown."""
        self._apply_settings(settings)
        is_extra = not settings.resample_batches and self.has_rows
        generation = self.store.generation
        self.store = self.store.add(validated, settings.max_log_length, is_extra)
        if self.store.n_expired_since_compaction:
            self.store = self._revert_numeric_columns(self.store)
        if self.store.generation != generation:
            self.store = force_rebinning(self.store)
        weights, policy = validated.batch.weights, self.config.policy
        if weights is not None and _WEIGHTS not in self.store.warned_columns:
            self._typical_weight = max(self._typical_weight, float(np.median(weights)))
        if self._needs_compaction():
            if policy.updates_in_place:
                self._clear_trees()
                self.store = force_rebinning(self.store)
            self.store = self.store.compact(settings.window_size)
        elif self._snapshot is None or policy.is_regrowth_faster(self.store):
            self._clear_trees()
            self.store.clear_changes()

    def _revert_numeric_columns(self, store: SampleStore) -> SampleStore:
        reverted = revert_numeric_columns(store, self.settings.max_bins)
        if reverted is not store:
            self._clear_trees()
        return reverted

    def _needs_compaction(self) -> bool:
        fraction = max(_MIN_EXPIRED_FRACTION, self.settings.update_tolerance)
        limit = max(fraction * self.store.sample_log.n_samples, _MIN_EXPIRED_SAMPLES)
        return self.store.n_expired_since_compaction > limit

    def prepare_removal(
        self, selection: Batch | SampleIds, is_strict: bool
    ) -> SampleStore | None:
        """Return the store without the selected samples, or None if it has none of them."""
        if isinstance(selection, SampleIds):
            return self.store.without_ids(selection, is_strict)
        is_ordered = self.settings.max_log_length is not None
        return self.store.without_rows(selection, is_ordered, is_strict)

    def remove_samples(
        self, reduced: SampleStore, settings: Settings, is_deferred: bool
    ) -> None:
        """Switch to the result of `prepare_removal`.

        `apply_pending_updates` erases the removed values before anything can access them.
        """
        had_no_rows = self.store.weights.class_counts == 0
        classes = self.classes.select((reduced.weights.class_counts > 0) | had_no_rows)
        loses_classes = len(classes) < len(self.classes)
        can_keep_trees = (
            self.config.policy.is_exact
            and settings == self.settings
            and reduced.sample_log.n_samples > 0
            and not self._has_binned_columns()
        )
        is_window_changed = settings.window_size != self.settings.window_size
        self._apply_settings(settings)
        if is_deferred or loses_classes or not can_keep_trees:
            self._clear_trees()
        reduced = self._revert_numeric_columns(reduced)
        if loses_classes or is_window_changed:
            reduced = reduced.compact(settings.window_size, classes)
        self.store = force_rebinning(reduced)

    def reset_trees(self, settings: Settings) -> None:
        """Keep only the stored samples, so that the bins and trees are rebuilt."""
        self._apply_settings(settings)
        self._clear_trees()
        self.store = force_rebinning(self.store.compact(settings.window_size))

    def recover(self) -> None:
        """Discard everything but the sample log."""
        self.reset_trees(self.settings)

    def apply_pending_updates(self, options: ParallelOptions) -> Forest:
        """Bring the trees up to date with the store; return the model that predicts."""
        plan = plan_update(self._snapshot, self.store, self.config)
        if plan.snapshot is None:
            if self._snapshot is not None and self._snapshot.settings == self.settings:
                plan = UpdatePlan(
                    self.strategy.limit_regrowth(plan.training_set, self._snapshot), None
                )
            self._clear_trees()
        training_set, self.store = plan.training_set, plan.training_set.store
        self.strategy.update_trees(plan, options)
        self.store.clear_changes()
        if self.store.has_removed_rows:
            training_set = self._erase_removed_rows(training_set)
        if self.settings.window_size is not None:
            training_set = self._erase_expired_thresholds(training_set)
        self.training_set, self.store = training_set, training_set.store
        self._snapshot, self.rules_version = training_set.take_snapshot(), RULES_VERSION
        return self.strategy.make_forest(training_set)

    def _erase_removed_rows(self, old: TrainingSet) -> TrainingSet:
        training_set, trees = old.with_store(old.store.compact()), self.strategy.get_trees()
        training_set.recode_trees(trees, old.take_snapshot())
        for tree in trees:
            tree.drop_update_state()  # with the garbage, which has old thresholds
        self.strategy.release_buffers()
        return training_set

    def _erase_expired_thresholds(self, old: TrainingSet) -> TrainingSet:
        store = replace_expired_thresholds(old.store)
        if store is old.store:
            return old
        training_set = old.with_store(store)
        move_thresholds(self.strategy.get_trees(), old.schema, training_set.schema)
        return training_set

    def estimate_known_rate(self, index: int) -> float:
        """Return `Baseline.known_rate` of the column at `index`."""
        column = self.training_set.schema.columns[index]
        return estimate_known_rate(self.training_set, index, column)

    def has_missing_values(self, index: int) -> bool:
        """Return whether a stored row has a missing value in the column at `index`."""
        return has_missing_values(self.store, index)

    def warn(self, forest: Forest) -> None:
        """Warn once about each row number column, and each guess about duplicates."""
        if self.n_seen >= self._next_row_number_check:
            self._next_row_number_check = _RECHECK_FACTOR * self.n_seen
            self._warn_about_row_numbers(forest)
        self._warn_about_duplicates()

    def _warn_about_row_numbers(self, forest: Forest) -> None:
        for j in find_row_number_columns(self.store):
            if j not in self.store.warned_columns and forest.importances[j] > 0:
                self.store.warned_columns |= {j}
                warn(
                    f"Column {self.schema.names[j]!r} has a different integer in each row, "
                    "and sorting by it sorts the rows by class. If it is a row number or "
                    "an ID, the model's splits on it will not generalize: drop the column."
                )

    def _warn_about_duplicates(self) -> None:
        statistics, warned = self.training_set.statistics, self.store.warned_columns
        typical_weight = min(statistics.typical_observations, self._typical_weight)
        self._typical_weight = 1.0
        if warn_if_survey_weights(typical_weight):
            self.store.warned_columns |= {_WEIGHTS}
        elif (j := statistics.ambiguous_column) is not None and _KEY_COLUMN not in warned:
            repeats = statistics.typical_multiplicity, statistics.typical_observations
            if warn_if_key_repeats(self.schema.names[j], *repeats):
                self.store.warned_columns |= {_KEY_COLUMN}

    def _apply_settings(self, settings: Settings) -> None:
        if settings is self.settings:
            return
        seed, strategy_class = self.config.seed, _select_strategy(settings)
        if settings.random_state not in (None, self.settings.random_state):
            seed = settings.random_state
        if type(self.strategy) is not strategy_class:
            self.strategy, self._snapshot = strategy_class(), None
        if settings.growth_settings != self.settings.growth_settings:
            self.store = force_rebinning(self.store)
        config = UpdateConfig(settings, seed, strategy_class.make_policy(settings))
        self.settings, self.config = settings, config
        self.can_defer = strategy_class.can_defer

    def _clear_trees(self) -> None:
        self._snapshot = None
        vars(self).pop("training_set", None)  # which may have removed values
        self.strategy.clear_trees()
