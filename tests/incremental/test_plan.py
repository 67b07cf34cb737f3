"""`plan_update` decides between updating and regrowing, and changes nothing."""

import numpy as np
import pytest

from sklearn_rlid3 import IncrementalRLID3Classifier
from sklearn_rlid3._incremental.plan import plan_update

N_ROWS = 20_000
X = [[f"category {i % 3}", i % 4, i / 7] for i in range(N_ROWS)]
y = np.arange(N_ROWS) % 2


def make_trainer(rows, changed_parameters=(), **parameters):
    """Return the trainer of a fitted tree that has stored `rows`, with its old snapshot."""
    tree = IncrementalRLID3Classifier(max_bins=8, max_depth=1, **parameters).fit(X, y)
    trainer = tree._model.trainer
    snapshot, tree._model.was_accessed, trainer.can_defer = trainer._snapshot, False, True
    trainer.apply_pending_updates = lambda options: None
    tree.set_params(**dict(changed_parameters)).partial_fit(rows, y[: len(rows)])
    return trainer, snapshot


def is_regrown(trainer, snapshot):
    return plan_update(snapshot, trainer.store, trainer.config).snapshot is None


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (["new category", 0, 0], False),
        (["category 0", 9, 0], False),
        (["category 0", 0, 1e9], False),
        (["category 0", "many", 0], True),
    ],
)
def test_only_a_new_feature_type_forces_regrowth(row, expected):
    assert is_regrown(*make_trainer([row])) is expected


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({"shrinkage": 7}, False),
        ({"class_weight": {0: 5}}, False),
        ({"class_weight": {0: 0}}, True),
        ({"max_depth": 2}, True),
        ({"random_state": 5}, True),
    ],
)
def test_only_parameters_of_growth_force_regrowth(parameters, expected):
    assert is_regrown(*make_trainer(X[:1], parameters)) is expected


@pytest.mark.parametrize(
    ("parameters", "n_rows", "expected"),
    [
        ({}, 400, False),
        ({}, 420, True),
        ({"update_tolerance": 0.5}, 9900, False),
        ({"update_tolerance": 0.5}, 10_100, True),
    ],
)
def test_large_batch_forces_regrowth(parameters, n_rows, expected):
    assert is_regrown(*make_trainer(X[:n_rows], **parameters)) is expected


def test_planning_has_no_side_effects():
    trainer, snapshot = make_trainer([["category 0", 0, -i] for i in range(5000)])
    store = trainer.store
    attributes, X_binned = dict(vars(store)), store.rows.data.X_binned_uint8.copy()
    plans = [plan_update(snapshot, store, trainer.config) for _ in range(2)]
    assert all(vars(store)[name] is value for name, value in attributes.items())
    assert np.array_equal(store.rows.data.X_binned_uint8, X_binned)
    first, second = (
        plan.training_set.schema.columns[2].bin_thresholds[1:] for plan in plans
    )
    assert np.array_equal(first, second)
    assert first[0] < 0 < snapshot.schema.columns[2].bin_thresholds[1]
