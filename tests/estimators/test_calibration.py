"""The ensemble's calibration, member sizes and out-of-bag attributes."""

import pickle
import sqlite3
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss

from sklearn_rlid3 import RLID3Classifier, RLID3EnsembleClassifier, export_sql, shap_values
from sklearn_rlid3._config.settings import Settings
from sklearn_rlid3._ensemble.member_size import MIN_PILOT_SIZE, select_member_size
from sklearn_rlid3._ensemble.pilot import Pilot


def make_table(n_rows, noise, n_classes=2, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(30, size=(n_rows, 6)), columns=list("abcdef"))
    score = X.a + X.b + X.c + noise * rng.normal(size=n_rows)
    return X, pd.qcut(score, n_classes, labels=False).to_numpy()


def make_ensemble(n_estimators=30, **params):
    return RLID3EnsembleClassifier(n_estimators, random_state=0, **params)


def test_calibration_sharpens_a_clean_vote_and_keeps_its_labels():
    X, y = make_table(4000, 0)
    calibrated, plain = (
        make_ensemble(max_features="sqrt", calibration=value).fit(X[:2000], y[:2000])
        for value in ("auto", None)
    )
    assert calibrated.temperature_ > plain.temperature_ == 1
    votes, probabilities = plain.predict_proba(X[2000:]), calibrated.predict_proba(X[2000:])
    powers = votes**calibrated.temperature_
    assert_allclose(probabilities, powers / powers.sum(axis=1, keepdims=True))
    assert log_loss(y[2000:], probabilities) < 0.9 * log_loss(y[2000:], votes)
    assert_array_equal(calibrated.predict(X), plain.predict(X))


@pytest.mark.parametrize("params", [{"voting": "hard"}, {"follow_drift": True}])
def test_temperature_is_one_without_an_out_of_bag_soft_vote(params):
    assert make_ensemble(10, **params).fit(*make_table(500, 0)).temperature_ == 1


@pytest.mark.parametrize("class_weight", [None, {0: 3, 1: 1}])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_calibrated_probabilities_agree_everywhere(n_classes, class_weight):
    X, y = make_table(600, 0, n_classes)
    model = make_ensemble(12, class_weight=class_weight).fit(X, y)
    assert model.temperature_ != 1
    expected = model.predict_proba(X)
    assert_array_equal(
        pickle.loads(pickle.dumps(model.freeze())).predict_proba(X), expected
    )
    values, base_values = shap_values(model, X[:20])
    assert_allclose(values.sum(axis=1) + base_values, expected[:20], atol=1e-9)
    connection = sqlite3.connect(":memory:")
    X.to_sql("samples", connection)
    outputs = export_sql(model), export_sql(model, output="proba", class_label=1)
    rows = connection.execute(f"SELECT {', '.join(outputs)} FROM samples").fetchall()
    connection.close()
    assert_array_equal([row[0] for row in rows], model.predict(X))
    assert_allclose([row[1] for row in rows], expected[:, 1], atol=1e-12)


def test_wide_members_find_few_relevant_columns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 60))
    y = (X[:, 0] > 0) ^ (X[:, 1] > 0.7)
    losses = [
        log_loss(y[500:], model.fit(X[:500], y[:500]).predict_proba(X[500:]))
        for model in (make_ensemble(), make_ensemble(max_features="sqrt"))
    ]
    assert losses[0] < 0.7 * losses[1]
    members = make_ensemble().fit(X[:100], y[:100]).estimators_
    assert {member.max_features for member in members} == {"sqrt", 31}


@pytest.mark.parametrize(
    ("max_samples", "fraction"), [(None, 1), (0.25, 0.25), (500, 0.25)]
)
def test_max_samples_sets_the_expected_sample_size(max_samples, fraction):
    model = make_ensemble(10, max_samples=max_samples).fit(*make_table(2000, 5))
    sizes = [tree.arrays.nodes["weighted_count"][0] for tree in model._model.forest.trees]
    assert model.max_samples_ == fraction
    assert np.mean(sizes) == pytest.approx(2000 * fraction, rel=0.05)


@pytest.mark.parametrize("min_samples_split", [50, 0.05])
def test_min_samples_split_limits_the_splits(min_samples_split):
    model = RLID3Classifier(min_samples_split=min_samples_split, prune_confidence=None)
    nodes = model.fit(*make_table(1000, 5))._model.forest.pruned.trees[0].arrays.nodes
    assert 50 <= nodes["weighted_count"][~nodes["is_terminal"]].min() < 60


@pytest.mark.parametrize("name", ["max_features", "min_samples_split"])
def test_a_tree_refuses_auto(name):
    with pytest.raises(ValueError, match=f"{name}.*only the ensemble"):
        RLID3Classifier(**{name: "auto"}).fit(*make_table(20, 0))


def test_members_shrink_on_a_noisy_table_at_no_cost():
    X, y = make_table(70_000, 25)
    automatic, full = (
        make_ensemble(8, **params).fit(X[:60_000], y[:60_000])
        for params in ({}, {"max_samples": None, "min_samples_split": 2})
    )
    assert automatic.max_samples_ < 1
    assert automatic.min_samples_split_ > 8
    assert (
        automatic.score(X[60_000:], y[60_000:]) > full.score(X[60_000:], y[60_000:]) - 0.005
    )


def select_size(reliability, max_categories=0, n_observations=40_000):
    pilot = SimpleNamespace(
        measure_leaves=lambda: (200.0, 2.0), measure_reliability=lambda *_: reliability
    )
    settings = Settings(max_samples="auto", min_samples_split="auto", is_ensemble=True)
    return select_member_size(settings, n_observations, pilot, max_categories)


@pytest.mark.parametrize(
    "arguments",
    [
        [(value, 50) for value in np.linspace(0.2, 0, 41)],
        [(0, value) for value in range(300, 50, -5)],
    ],
    ids=["reliability", "categories"],
)
def test_members_get_coarser_in_small_steps(arguments):
    rates, sizes = np.array([select_size(*items) for items in arguments]).T
    assert (rates[0], sizes[0]) == (1, 32)
    assert (rates[-1], sizes[-1]) == (2**-1.5, 64)
    assert np.abs(np.diff(np.log2(rates))).max() < 0.51
    assert np.abs(np.diff(np.log2(sizes))).max() <= 1


@pytest.mark.parametrize("cell_effect", [0, 0.3])
def test_reliability_tells_fine_structure_from_noise(cell_effect):
    rng = np.random.default_rng(0)
    X = rng.integers(30, size=(40_000, 3))
    effects = rng.choice([-cell_effect, cell_effect], (30, 30))[X[:, 0], X[:, 1]]
    y = rng.random(len(X)) < 0.35 + X[:, 2] / 100 + effects
    model = make_ensemble(1, max_features=None, max_samples=None, min_samples_split=2)
    training_set = model.fit(X, y)._model.trainer.training_set
    pilot = Pilot(training_set.make_grower_context(), training_set.get_weighted_rows())
    reliability = pilot.measure_reliability(1.0, 32)
    assert reliability > 0.2 if cell_effect else reliability < 0.05


def test_members_stay_whole_on_easy_labels():
    X, _ = make_table(40_000, 0)
    y = (X.a > 14) ^ ((X.b == 3) & (X.c == 3))
    model = make_ensemble(8).fit(X, y)
    assert model.max_samples_ == 1
    assert model.score(X, y) > 0.9995


@pytest.mark.parametrize("n_rows", [MIN_PILOT_SIZE, MIN_PILOT_SIZE + 1])
def test_the_pilot_tree_takes_effect_gradually(n_rows):
    assert make_ensemble(2).fit(*make_table(n_rows, 25)).min_samples_split_ == 2


@pytest.mark.parametrize(
    "params", [{}, {"max_samples": 0.3}, {"max_samples": 900, "min_samples_split": 0.01}]
)
def test_updates_of_sized_members_equal_a_refit(params):
    X, y = make_table(7000, 20)
    streamed = make_ensemble(6, **params).fit(X[:6940], y[:6940])
    for start in range(6940, 7000, 10):
        streamed.partial_fit(X[start : start + 10], y[start : start + 10]).predict(X[:1])
        if start == 6960:
            streamed = pickle.loads(pickle.dumps(streamed))
    streamed.forget(X[:5], y[:5])
    refitted = make_ensemble(6, **params).fit(X[5:], y[5:])
    assert streamed.min_samples_split_ == refitted.min_samples_split_ > 2
    assert_array_equal(streamed.predict_proba(X), refitted.predict_proba(X))


@pytest.mark.parametrize("n_columns", [2, 6])  # 2 give mostly duplicate rows
def test_oob_decision_function_has_the_rows_of_fit(n_columns):
    X, _ = make_table(4000, 0)
    X, y = X.iloc[:, :n_columns] // 5, (X.a >= 15).to_numpy()
    weights = np.arange(4000) % 100 > 0
    model = make_ensemble().fit(X, y, sample_weight=weights)
    probabilities = model.oob_decision_function_
    assert_array_equal(np.isnan(probabilities[:, 0]), ~weights)
    assert_array_equal(probabilities[weights].argmax(axis=1), y[weights])
    assert len(model.partial_fit(X[:3], y[:3]).oob_decision_function_) == weights.sum() + 3
    assert not hasattr(model.freeze(), "oob_decision_function_")


def test_importances_do_not_favor_a_column_of_many_values():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.random(5000), rng.integers(2, size=(5000, 3))])
    model = make_ensemble().fit(X, rng.random(5000) < 0.1 + 0.15 * X[:, 1:].sum(axis=1))
    importances = model.feature_importances_
    assert importances[0] < 0.5 * importances[1:].min()
    assert importances.sum() == pytest.approx(1)
    assert_array_equal(
        pickle.loads(pickle.dumps(model.freeze())).feature_importances_, importances
    )
