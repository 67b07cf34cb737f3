"""The kernels grow, prune and shrink trees like the reference implementation."""

import math
from collections import Counter

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference import (
    Reference,
    compute_entropy,
    compute_entropy_by_leaf_count,
    count_leaves,
    estimate_noise,
    iter_probabilities,
    prune,
    prune_by_noise,
    to_nested_lists,
)
from tables import CRITERIA, assert_same_model, make_random_table, seeds

from sklearn_rlid3 import (
    ID3Classifier,
    IncrementalRLID3Classifier,
    RLID3Classifier,
    RLID3EnsembleClassifier,
    export_text,
)
from sklearn_rlid3._export.description import describe
from sklearn_rlid3._numba.logarithm import compute_log2
from sklearn_rlid3.datasets import load_tic_tac_toe, load_weather

PAPER = {"categorical_split": "multiway", "prune_confidence": None, "shrinkage": 0}
QUINLAN = """\
outlook = overcast: yes (4/4)
outlook = rain
|   wind = strong: no (2/2)
|   wind = weak: yes (3/3)
outlook = sunny
|   humidity = high: no (3/3)
|   humidity = normal: yes (2/2)
"""


@pytest.mark.parametrize("split", ["auto", "multiway"])
@pytest.mark.parametrize("criterion", CRITERIA)
@given(
    seed=seeds,
    confidence=st.sampled_from([None, "auto", "auto", 0.1, 0.4]),
    min_weight=st.sampled_from([1, 1, 4]),
    max_depth=st.sampled_from([None, None, 2]),
)
def test_same_tree_as_reference(criterion, split, seed, confidence, min_weight, max_depth):
    rng = np.random.default_rng(seed)
    X, y = make_random_table(
        rng, rng.integers(2, 40 if criterion == "lookahead_ratio" else 120)
    )
    weights = rng.integers(1, rng.choice([2, 4]), len(y))
    trainer = (
        IncrementalRLID3Classifier(min_samples_leaf=min_weight)
        .fit(X, y, weights)
        ._model.trainer
    )
    statistics = trainer.training_set.statistics
    # The reference counts each unit of weight as an observation.
    if statistics.counts_rows or (statistics.scales != 1).any():
        unique_rows = np.unique([str(row) for row in X.tolist()], return_index=True)[1]
        X, y, weights = X[unique_rows], y[unique_rows], np.ones(len(unique_rows), int)
    model = RLID3Classifier(
        criterion=criterion,
        categorical_split=split,
        prune_confidence=confidence,
        min_samples_leaf=min_weight,
        max_depth=max_depth,
    ).fit(X, y, weights)

    if (criterion, split, max_depth) == ("optimization_ratio", "auto", 1):
        criterion = "entropy"  # a stump
    reference = Reference(model.is_categorical_, criterion, split == "auto", min_weight)
    rows = list(zip(X.tolist(), y.tolist(), weights.tolist(), strict=True))
    expected = reference.grow(rows, max_depth or math.inf)
    noise = estimate_noise(expected, model.is_categorical_)
    assert model.shrinkage_ == pytest.approx(max(40 * noise, 3))
    if confidence == "auto":
        prune_by_noise(expected, noise, model.is_categorical_)
    elif confidence:
        prune(expected, confidence, model.is_categorical_)
    description = describe(model)
    assert to_nested_lists(description, description.nodes[0]) == expected
    shrunk = np.array(list(iter_probabilities(expected, model.classes_, model.shrinkage_)))
    assert_allclose(model.predict_proba(X), shrunk[model.apply(X)], atol=1e-12)


@given(
    seed=seeds,
    split=st.sampled_from(["auto", "multiway"]),
    confidence=st.sampled_from([None, "auto"]),
    budget=st.integers(2, 12),
)
def test_leaf_budget_gives_the_best_subtree(seed, split, confidence, budget):
    X, y = make_random_table(np.random.default_rng(seed), 200)
    model = RLID3Classifier(categorical_split=split, prune_confidence=confidence)
    description = describe(model.fit(X, y))
    full_tree = to_nested_lists(description, description.nodes[0])
    min_entropy = min(
        entropy
        for n, entropy in compute_entropy_by_leaf_count(full_tree).items()
        if n <= budget
    )
    leaves = [
        n
        for n in describe(model.set_params(max_leaf_nodes=budget).fit(X, y)).nodes
        if not n.children
    ]
    assert len(leaves) == model.get_n_leaves() <= budget
    assert sum(compute_entropy(n.counts[n.counts > 0]) for n in leaves) == pytest.approx(
        min_entropy, abs=1e-6
    )
    if split == "auto" and confidence is None and count_leaves(full_tree) < budget:
        assert len(leaves) == count_leaves(full_tree)


@pytest.mark.parametrize("n_categories", [70, 300, 40_000])
def test_high_cardinality_and_many_classes_match_reference(n_categories):
    # These sizes exceed the limits of the bit mask, uint8 bins and dense histograms.
    rng = np.random.default_rng(0)
    ids = rng.choice(n_categories, 60)[rng.integers(60, size=400)]
    y = np.where(rng.random(400) < 0.8, ids % 3, rng.integers(3, size=400))
    X = [[f"v{i}", float(i % 7), row / 2 % 100, row // 200] for row, i in enumerate(ids)]
    model = IncrementalRLID3Classifier(max_depth=3, prune_confidence=None)
    # Two rows per category, so that the column is not detected as an ID column.
    others = [[f"v{i}", None, None, copy] for i in range(n_categories) for copy in range(2)]
    model.set_params(class_weight={label: int(label < 3) for label in range(200)})
    model.fit(X + others, [*y, *(3 + np.arange(2 * n_categories) % 197)])

    rows = [(values, label, 1) for values, label in zip(X, y.tolist(), strict=True)]
    reference = Reference(
        model.is_categorical_, "optimization_ratio", True, high_cardinality_columns=[0]
    )
    expected = reference.grow(rows, 3)
    assert expected[1] == 0
    description = describe(model)
    assert to_nested_lists(description, description.nodes[0]) == expected
    leaves = [node for node in description.nodes if not node.children]
    assert Counter(model.apply(X).tolist()) == {n.id: n.counts.sum() for n in leaves}


@pytest.mark.parametrize("model", [ID3Classifier(), RLID3Classifier(**PAPER)])
def test_quinlans_tree(model):
    assert export_text(model.fit(*load_weather(return_X_y=True, as_frame=True))) == QUINLAN


def test_defaults_keep_a_weather_tree():
    assert RLID3Classifier().fit(*load_weather(return_X_y=True)).get_n_leaves() > 1


@pytest.mark.parametrize("criterion", ["optimization_ratio", "entropy"])
@given(seed=seeds, missing_rate=st.sampled_from([0, 0.05, 0.5]))
def test_two_class_scan_matches_the_general_scan(criterion, seed, missing_rate):
    rng = np.random.default_rng(seed)
    X = rng.integers(rng.choice([2, 6, 40, 1000], 4), size=(rng.integers(2, 600), 4)) / 1
    y = (rng.random(len(X)) < rng.random() * (1 + (X[:, 0] > 1))).astype(int)
    X[rng.random(X.shape) < missing_rate * (1 + y[:, None] * rng.random(4))] = np.nan
    texts = [
        export_text(
            IncrementalRLID3Classifier(
                criterion=criterion, prune_confidence=None
            ).partial_fit(X, y, classes),
            precision=None,
        )
        for classes in ([0, 1], [0, 1, 2])  # a third class disables the two-class scan
    ]
    assert texts[0] == texts[1]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("max_features", [1, 2, 4])
def test_histogram_subtraction_changes_no_member(monkeypatch, max_features, n_classes):
    rng = np.random.default_rng(0)
    X = rng.integers([2, 3, 9, 30, 300], size=(6000, 5))
    y = (X[:, :3].sum(axis=1) // 4 + (rng.random(len(X)) < 0.2)) % n_classes
    params = {"max_features": max_features, "categorical_features": [2, 4]}
    subtracted = RLID3EnsembleClassifier(3, random_state=0, **params).fit(X, y)
    monkeypatch.setattr("sklearn_rlid3._tree.growing.workspace._MAX_SETS", 1)
    direct = RLID3EnsembleClassifier(3, random_state=0, **params).fit(X, y)
    assert_same_model(subtracted, direct, X)


def test_gain_ratio_depth_is_bounded_with_rare_categories():
    rng = np.random.default_rng(0)
    signal, shop = rng.normal(size=10_000), rng.permutation(10_000) // 6
    y = signal + 2 * rng.normal(size=10_000) > 0
    tree = RLID3Classifier(
        criterion="gain_ratio", categorical_features=[1], prune_confidence=None
    )
    assert tree.fit(np.column_stack([signal, shop]), y).get_depth() < 150


def test_logarithm_matches_numpy():
    rng = np.random.default_rng(0)
    numbers = np.append(2 ** rng.uniform(-80, 80, 5000), rng.uniform(0.99, 2.01, 5000))
    vectorized_log2 = np.vectorize(numba.njit(lambda number: compute_log2(number)))
    assert_allclose(vectorized_log2(numbers), np.log2(numbers), rtol=4e-16, atol=3e-16)
    assert vectorized_log2([0.25, 1.0, 2.0**53]).tolist() == [-2, 0, 53]


def test_tic_tac_toe_has_every_end_position_once():
    X, y = load_tic_tac_toe(return_X_y=True)
    assert len({tuple(row) for row in X}) == len(X) == 958
    assert Counter(y) == {"positive": 626, "negative": 332}
