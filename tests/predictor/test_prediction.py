"""The compiled forest and the unpacked trees give the same bits."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from tables import make_random_table, seeds

from sklearn_rlid3 import (
    IncrementalRLID3Classifier,
    RLID3Classifier,
    RLID3EnsembleClassifier,
)
from sklearn_rlid3._input.adapters import adapt_table
from sklearn_rlid3._predictor import compiled, packed, predictor
from sklearn_rlid3._predictor.packed import MAX_KEYS
from sklearn_rlid3._utils.parallel import ParallelOptions


def get_compiled_forest(model):
    return model._model.forest.predictor._compiled


def predict_unpacked(forest, X):
    """Return the probabilities and leaves from a new predictor that never packs."""
    forest, source = replace(forest), adapt_table(X)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(predictor, "_MIN_ROWS_TO_PACK", np.inf)
        results = forest.predict_proba(source, ParallelOptions()), forest.apply(source)
    assert forest.predictor._compiled is None
    return results


def assert_paths_agree(model, X, batch_sizes=(7, 1)):
    probabilities, leaves = model.predict_proba(X), model.apply(X)
    assert get_compiled_forest(model) is not None
    expected_probabilities, expected_leaves = predict_unpacked(model._model.forest, X)
    assert_array_equal(probabilities, expected_probabilities)
    assert_array_equal(leaves.reshape(expected_leaves.shape), expected_leaves)
    assert_array_equal(model.predict(X), model.classes_[probabilities.argmax(axis=1)])
    for size in batch_sizes:
        assert_array_equal(model.predict_proba(X[-size:]), probabilities[-size:])


def make_numeric_table(n_rows, n_classes, noise=0.2):
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, 4))
    y = (X[:, 0] * n_classes).astype(int)
    return X, np.where(rng.random(n_rows) < noise, rng.permutation(y), y)


@given(
    seed=seeds,
    is_ensemble=st.booleans(),
    split=st.sampled_from(["auto", "multiway"]),
    confidence=st.sampled_from([None, 0.25]),
    shrinkage=st.sampled_from([0, 7]),
    voting=st.sampled_from(["soft", "hard"]),
)
def test_packed_and_unpacked_trees_agree(
    seed, is_ensemble, split, confidence, shrinkage, voting
):
    rng = np.random.default_rng(seed)
    X, y = make_random_table(rng, 900, (3, 9, 80, 400))
    model = RLID3EnsembleClassifier(3, voting=voting, random_state=0)
    model = (model if is_ensemble else IncrementalRLID3Classifier()).set_params(
        categorical_split=split,
        prune_confidence=confidence,
        shrinkage=shrinkage,
        class_weight="balanced" if seed % 2 else None,
    )
    model.fit(X[:380], y[:380])
    for start in range(380, 400, 5):  # updates leave unreachable nodes
        model.partial_fit(X[start : start + 5], y[start : start + 5]).predict(X[:1])
    for j in np.flatnonzero(~model.is_categorical_):
        X[rng.integers(900, size=6), j] = [-np.inf, np.inf, -0.0, -3.5, None, 1e300]
    assert_paths_agree(model, X, (200, 30, 1))


@pytest.mark.parametrize("voting", ["soft", "hard"])
@pytest.mark.parametrize("n_classes", [4, 5])
def test_one_hot_leaves_need_no_table_rows(n_classes, voting):
    X, y = make_numeric_table(600, n_classes)
    model = RLID3EnsembleClassifier(4, shrinkage=0, voting=voting, random_state=0)
    assert_paths_agree(model.fit(X, y), X)
    forest = get_compiled_forest(model)
    assert (len(forest.table) < len(forest.packed.nodes) / 2) == (n_classes == 5)


@pytest.mark.parametrize("n_estimators", [1, 3])
@pytest.mark.parametrize("max_table_size", [1_000, 50_000, 2**22])
@pytest.mark.parametrize("shrinkage", [0, 5])
def test_cached_table_is_bounded(monkeypatch, n_estimators, max_table_size, shrinkage):
    monkeypatch.setattr(compiled, "MAX_TABLE_SIZE", max_table_size)
    X, y = make_numeric_table(600, 60)
    model = RLID3EnsembleClassifier(
        n_estimators, shrinkage=shrinkage, max_depth=12, random_state=0
    )
    assert_paths_agree(model.fit(X, y), X)
    forest = get_compiled_forest(model)
    limit = max(max_table_size, 16 * len(forest.packed.nodes))
    assert (forest.table is None) == (forest.n_table_rows * 60 > limit)


def test_tables_of_single_trees_replace_one_that_is_too_large(monkeypatch):
    X, y = make_numeric_table(600, 60)
    model = RLID3EnsembleClassifier(8, shrinkage=5, random_state=0).fit(X, y)
    max_nodes = max(tree.n_nodes for tree in model._model.forest.trees)
    monkeypatch.setattr(compiled, "MAX_TABLE_SIZE", 60 * max_nodes)
    assert_paths_agree(model, X)
    assert get_compiled_forest(model).table is None


def test_single_rows_are_packed_only_without_updates():
    X, y = make_numeric_table(700, 2)
    model = RLID3EnsembleClassifier(3, random_state=0).fit(X[:660], y[:660])
    for row in range(660, 700):
        expected = model.partial_fit(X[[row]], y[[row]]).predict_proba(X[:1])
        assert get_compiled_forest(model) is None
    for _ in range(40):
        assert_array_equal(model.predict_proba(X[:1]), expected)
    forest = get_compiled_forest(model)
    assert forest is not None
    model.predict(X)
    assert get_compiled_forest(model) is forest


def test_children_may_precede_their_parents():
    X, y = make_numeric_table(600, 3)
    model = RLID3EnsembleClassifier(2, shrinkage=5, random_state=0).fit(X, y)
    expected, _ = predict_unpacked(model._model.forest, X)
    for tree in model._model.forest.trees:
        nodes = tree.arrays.nodes[: tree.n_nodes]
        # All splits are binary, so this reverses the order of the pairs of siblings.
        pairs = np.arange(1, len(nodes)).reshape(-1, 2)
        order = np.append(0, pairs[::-1])  # which is its own inverse
        nodes[:] = nodes[order]
        for field in "first_child", "parent":
            nodes[field] = order[nodes[field]]
    assert_array_equal(model.predict_proba(X), expected)
    assert get_compiled_forest(model) is not None


def test_rows_span_several_tiles(monkeypatch):
    monkeypatch.setattr(compiled, "_TILE_ROWS", 290)
    X, y = make_random_table(np.random.default_rng(0), 900, (3, 80, 400))
    model = RLID3EnsembleClassifier(5, categorical_split="multiway", random_state=0)
    assert_paths_agree(model.fit(X[:400], y[:400]), X)


@pytest.mark.parametrize("n_estimators", [1, 3])
def test_wide_sparse_input_encodes_only_used_columns(n_estimators):
    rng = np.random.default_rng(0)
    X = sparse.random_array((200, 1500), density=0.05, rng=rng, format="csr")
    model = RLID3EnsembleClassifier(n_estimators, random_state=0)
    model.fit(X, rng.integers(3, size=200))
    probabilities, leaves = predict_unpacked(model._model.forest, X.toarray())
    assert_array_equal(model.predict_proba(X[:1]), probabilities[:1])
    assert len(vars(get_compiled_forest(model))["used_columns"][0]) < 750
    assert_array_equal(model.predict_proba(X), probabilities)
    assert_array_equal(model.apply(X), leaves)
    assert_array_equal(model.predict_proba(X.toarray()), probabilities)


def test_splits_beyond_the_last_key_stay_unpacked():
    X, y = make_numeric_table(400, 2)
    model = RLID3EnsembleClassifier(3, random_state=0).fit(X, y)
    pack_tree = packed.pack_tree

    def pack_with_few_keys_left(tree, tree_index, *arguments):
        if tree_index == 0:
            arguments[-1].offsets["keys"][-1] = MAX_KEYS - 2
        pack_tree(tree, tree_index, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packed, "pack_tree", pack_with_few_keys_left)
        assert_paths_agree(model, X[:130])
    assert len(get_compiled_forest(model).packed.unpacked_splits) > 0


@pytest.mark.parametrize("n_categories", [63, 509, 510, 511, 512])
def test_bitsets_agree_with_category_lists(n_categories):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(6000) % n_categories, rng.random(6000)])
    y = rng.random(n_categories)[X[:, 0].astype(int)] + 0.3 * X[:, 1] > 0.6
    model = RLID3EnsembleClassifier(3, categorical_features=[0], random_state=0).fit(X, y)
    X[:50, 0], X[50:100, 0] = np.nan, n_categories + 7
    assert_paths_agree(model, X)
    splits = get_compiled_forest(model).packed.unpacked_splits
    assert np.any(splits["n_categories"] == 0) or n_categories > 510


def test_threads_share_a_predictor_while_it_compiles():
    X, y = make_numeric_table(2000, 3)
    model = RLID3EnsembleClassifier(5, random_state=0).fit(X, y)
    expected, _ = predict_unpacked(model._model.forest, X)
    sizes = [1, 2000, 50, 700] * 4
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda size: model.predict_proba(X[:size]), sizes))
    for size, result in zip(sizes, results, strict=True):
        assert_array_equal(result, expected[:size])


def test_class_weights_follow_the_weighted_mean_of_the_members():
    X, y = make_numeric_table(600, 3)
    class_weights = {0: 1, 1: 5, 2: 0.5}
    model = RLID3EnsembleClassifier(4, class_weight=class_weights, random_state=0).fit(X, y)
    forest = model._model.forest
    leaves = np.hstack(list(replace(forest).find_leaves(adapt_table(X))))
    votes = sum(
        weight * forest.compute_leaf_values(tree, nodes)
        for (tree, weight), nodes in zip(forest.weighted_trees, leaves, strict=True)
    )
    expected = list(class_weights.values()) * votes**model.temperature_
    expected /= expected.sum(axis=1, keepdims=True)
    assert_allclose(model.predict_proba(X), expected, rtol=0, atol=1e-12)


def test_a_small_leaf_under_a_large_parent_is_shrunk():
    X, y = np.arange(2003.0)[:, None] >= 2000, np.arange(2003) >= 2000
    X = np.column_stack([X, np.random.default_rng(0).random(2003)])
    tree = RLID3Classifier(max_depth=1, prune_confidence=None, shrinkage=40).fit(X, y)
    prior = 3 / 2003
    expected = prior + (1 - prior) * 24 / (24 + 40)
    assert_allclose(tree.predict_proba(X[-1:])[0, 1], expected)
