"""Under a tolerance, counts stay current and splits follow in time."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn import clone
from tables import assert_same_model, make_customers

from sklearn_rlid3 import IncrementalRLID3Classifier, RLID3EnsembleClassifier, export_text


def stream_batches(model, X, y, size):
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size]).predict(X[:1])
    return model


def make_drifting_table(rng, n_rows):
    """Return rows in which levels, classes, gaps and ranges of numbers come and go."""
    time = np.arange(n_rows) / n_rows
    shop = (rng.integers(4, size=n_rows) + 12 * time).astype(int)
    kind, size = rng.integers(3, size=n_rows), rng.integers(6, size=n_rows).astype(float)
    y = (shop + kind * (size > 2) + (rng.random(n_rows) < 0.15)) % (2 + (time > 0.6))
    size[(time > 0.4) & (rng.random(n_rows) < 0.2)] = np.nan
    columns = {"shop": [f"s{i * 7 % 16}" for i in shop], "kind": [f"k{i}" for i in kind]}
    has_time = rng.random() < 0.5  # without it, rows repeat
    return pd.DataFrame(columns | {"size": size, "time": time * has_time}), y


@pytest.mark.slow
@settings(max_examples=40)
@given(
    seed=st.integers(0, 2**32),
    is_ensemble=st.booleans(),
    split=st.sampled_from(["auto", "multiway"]),
    window=st.sampled_from([None, 60, 300]),
    tolerance=st.sampled_from([0.2, 0.5, 50]),
    options=st.sampled_from(
        [{}, {"min_samples_leaf": 3}, {"max_depth": 3}, {"max_leaf_nodes": 5}]
    ),
)
def test_every_node_counts_the_rows_that_reach_it(
    seed, is_ensemble, split, window, tolerance, options
):
    rng = np.random.default_rng(seed)
    X, y = make_drifting_table(rng, 700)
    model = RLID3EnsembleClassifier(2) if is_ensemble else IncrementalRLID3Classifier()
    model.set_params(categorical_split=split, window_size=window, max_bins=40, **options)
    model.set_params(update_tolerance=tolerance, random_state=0).fit(X[:200], y[:200])
    saved = pickle.loads(pickle.dumps(model))
    for rows in np.split(np.arange(200, 700), np.sort(rng.choice(499, 24, False)) + 1):
        for current in (model, saved):
            current.partial_fit(X.iloc[rows], y[rows]).predict(X[:1])
        # Loading sends the stored rows down each tree, and refuses counts that differ.
        saved = pickle.loads(pickle.dumps(saved))
        assert_array_equal(saved.predict_proba(X), model.predict_proba(X))


@pytest.mark.filterwarnings("ignore:The sample weights are whole")
def test_tolerance_keeps_a_split_until_enough_has_changed():
    tree = IncrementalRLID3Classifier(update_tolerance=0.5, max_depth=1, shrinkage=0)
    tree.fit([["a", "p"], ["b", "q"], ["b", "p"]], [0, 1, 1], [100, 99, 1])
    tree.partial_fit([["a", "q"], ["b", "p"]], [1, 0], sample_weight=[50, 10])
    assert export_text(tree) == "x0 = a: 0 (100/150)\nx0 = b: 1 (100/110)\n"
    tree.partial_fit([["a", "q"], ["b", "p"]], [1, 0], sample_weight=[40, 1])
    assert export_text(tree).startswith("x1 = p")


@pytest.mark.parametrize("tolerance", [0.5, 50])
def test_a_growing_stream_is_regrown_periodically(incremental_model, tolerance):
    X, y = make_customers(3000)
    incremental_model.set_params(update_tolerance=tolerance).fit(X[:300], y[:300])
    n_regrowths = 0
    for stop in range(400, 3001, 100):
        before = incremental_model._model.forest.trees[0]
        incremental_model.partial_fit(X[stop - 100 : stop], y[stop - 100 : stop]).predict(
            X[:1]
        )
        if incremental_model._model.forest.trees[0] is not before:
            n_regrowths += 1
            assert_same_model(
                incremental_model, clone(incremental_model).fit(X[:stop], y[:stop]), X
            )
    assert 1 <= n_regrowths <= 8


def test_a_branch_whose_rows_have_changed_is_regrown_alone():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"region": ["big"] * 2000 + ["small"] * 300})
    X["a"], X["b"] = rng.integers(2, size=(2, 2300))
    y = np.where(X["region"] == "big", 2, np.where(X.index < 2050, X["a"], X["b"]))
    tree = IncrementalRLID3Classifier(update_tolerance=0.5, max_depth=2)
    inner = tree.fit(X[:2050], y[:2050])._model.forest.trees[0]
    assert "b <=" not in export_text(tree)
    assert "b <=" in export_text(stream_batches(tree, X[2050:], y[2050:], 25))
    assert tree._model.forest.trees[0] is inner


def test_times_past_the_last_threshold_are_distinguished(incremental_model):
    time = np.arange(12_500)
    X, y = time[:, None] + 0.5, time // 800 % 2
    incremental_model.set_params(update_tolerance=0.5, random_state=0).fit(
        X[:10_000], y[:10_000]
    )
    assert (
        stream_batches(incremental_model, X[10_000:], y[10_000:], 50).score(
            X[10_000:], y[10_000:]
        )
        > 0.9
    )


def test_a_new_category_gets_a_branch_immediately():
    X, y = [[f"level {i % 3}"] for i in range(300)], np.arange(300) % 3
    tree = IncrementalRLID3Classifier(
        update_tolerance=0.5, categorical_split="multiway", shrinkage=0
    )
    tree.fit(X, y).partial_fit([["level 1b"]] * 2 + [["another"]], [2, 2, 1])
    assert tree.predict([["level 1b"], ["another"], ["level 1"]]).tolist() == [2, 1, 1]


@pytest.mark.parametrize(
    "backend", ["threading", pytest.param("loky", marks=pytest.mark.slow)]
)
def test_n_jobs_does_not_change_the_model(backend, monkeypatch):
    monkeypatch.setattr(
        "sklearn_rlid3._utils.parallel.ParallelOptions.count_workers", lambda *_: 2
    )
    X, y = make_customers(1300)
    model = RLID3EnsembleClassifier(4, update_tolerance=0.5, random_state=0)
    with joblib.parallel_config(backend=backend, max_nbytes=0):
        stream_batches(model.fit(X[:1000], y[:1000]), X[1000:], y[1000:], 100)
    monkeypatch.undo()
    alone = stream_batches(clone(model).fit(X[:1000], y[:1000]), X[1000:], y[1000:], 100)
    assert_same_model(model, alone, X)


def test_change_to_automatic_shrinkage_is_applied():
    X, y = make_customers(2000)
    model = RLID3EnsembleClassifier(5, update_tolerance=0.5, shrinkage=777, random_state=0)
    model.fit(X[:1990], y[:1990]).set_params(shrinkage="auto")
    assert model.partial_fit(X[1990:], y[1990:]).shrinkage_ != 777


def test_garbage_is_collected():
    time = np.arange(60_000)
    X, y = np.c_[time % 7, time], np.random.default_rng(0).integers(2, size=len(time))
    tree = IncrementalRLID3Classifier(update_tolerance=0.5, prune_confidence=None)
    tree.fit(X[:46_000], y[:46_000])
    inner = stream_batches(tree, X[46_000:], y[46_000:], 20)._model.forest.trees[0]
    assert len(inner.arrays.nodes) < 3 * inner.copy().n_nodes


def make_noisy_table(n_rows):
    rng = np.random.default_rng(0)
    X = rng.integers(40, size=(n_rows, 4))
    return X, rng.random(n_rows) < 0.2 + 0.6 * (X[:, 0] + X[:, 1] > 40)


def get_split_limit(model):
    return model._model.trainer.training_set.member_size.min_samples_split


def test_regrowth_skips_small_nodes_at_no_cost_in_accuracy():
    X, y = make_noisy_table(50_000)
    model = IncrementalRLID3Classifier(update_tolerance=0.5)
    stream_batches(model, X[:20_000], y[:20_000], 1000)
    loaded = pickle.loads(pickle.dumps(model))
    for stream in (model, loaded):
        stream_batches(stream, X[20_000:40_000], y[20_000:40_000], 1000)
    assert get_split_limit(model) >= 16
    assert_same_model(model, loaded, X)
    refit = IncrementalRLID3Classifier().fit(X[:40_000], y[:40_000])
    assert model.score(X[40_000:], y[40_000:]) > refit.score(X[40_000:], y[40_000:]) - 0.005
    assert_same_model(model.refresh(), refit, X)


def test_regrowth_returns_to_full_depth_when_small_nodes_matter():
    X, y = make_noisy_table(70_000)
    model = IncrementalRLID3Classifier(update_tolerance=0.5)
    stream_batches(model, X[:10_000], y[:10_000], 1000)
    assert get_split_limit(model) > 2
    y = (np.random.default_rng(1).random((40, 40)) < 0.5)[X[:, 0], X[:, 1]]
    stream_batches(model, X[10_000:60_000], y[10_000:60_000], 1000)
    assert get_split_limit(model) == 2
    assert model.score(X[60_000:], y[60_000:]) > 0.95
