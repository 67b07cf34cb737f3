"""A table gives the same model in every supported container."""

import datetime as dt
import tracemalloc
from contextlib import nullcontext
from decimal import Decimal
from enum import Enum

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import clone
from tables import make_customers

from sklearn_rlid3 import RLID3Classifier, export_text

X, y = make_customers(500)
STRING_COLUMNS = ["plan", "region"]


def make_read_only(array):
    array.flags.writeable = False
    return array


def make_string_caster(dtype):
    return lambda X: pl.from_pandas(X).with_columns(
        pl.col(STRING_COLUMNS).cast(pl.String).cast(dtype)
    )


CONTAINERS = {
    "object": lambda X: X.astype(object),
    "python strings": lambda X: X.astype(dict.fromkeys(STRING_COLUMNS, "string[python]")),
    "nullable": lambda X: X.convert_dtypes(),
    "arrow-backed": lambda X: pa.table(X).to_pandas(types_mapper=pd.ArrowDtype),
    "unused categories": lambda X: X.astype(
        {"plan": pd.CategoricalDtype(["pro", "gold", "plus", "basic", "family"])}
    ),
    "float32": lambda X: X.astype({"noise": "float32", "months": "uint8"}),
    "polars": pl.from_pandas,
    "polars text": make_string_caster(pl.String),
    "polars categorical": make_string_caster(pl.Categorical),
    "polars enum": make_string_caster(
        pl.Enum(["south", "pro", "x", "plus", "basic", "family", "north"])
    ),
    "pyarrow": pa.table,
    "pyarrow chunks": lambda X: pa.concat_tables([pa.table(X[:1]), pa.table(X[1:])]),
    "array": lambda X: X.to_numpy(),
    "read-only fortran": lambda X: make_read_only(np.asfortranarray(X.to_numpy())),
    "lists": lambda X: X.to_numpy().tolist(),
    "tuples": lambda X: list(X.itertuples(index=False)),
    "list of arrays": lambda X: list(X.to_numpy()),
}


@pytest.mark.parametrize("convert", CONTAINERS.values(), ids=CONTAINERS)
def test_mixed_table(model, convert):
    expected = clone(model).fit(X, y).predict_proba(X)
    assert_array_equal(model.fit(convert(X), y).predict_proba(convert(X)), expected)
    assert_array_equal(model.predict_proba(convert(X[:3])), expected[:3])
    assert_array_equal(model.is_categorical_, [True, True, False, True, False])
    assert model.categories_[0].tolist() == ["basic", "family", "plus", "pro"]


@pytest.mark.parametrize("convert", CONTAINERS.values(), ids=CONTAINERS)
def test_mixed_table_in_a_stream(incremental_model, convert):
    weights = np.arange(500) % 3
    expected = clone(incremental_model).fit(X[50:], y[50:], weights[50:]).predict_proba(X)
    for rows in (slice(1, 2), slice(2, 40), slice(40, 500)):
        incremental_model.partial_fit(
            convert(X[rows]), y[rows], sample_weight=weights[rows]
        )
    incremental_model.forget(convert(X[:50]), y[:50], weights[:50])
    assert_array_equal(incremental_model.predict_proba(convert(X)), expected)


NUMBERS = np.random.default_rng(0).poisson(0.7, (400, 6))
NUMERIC_CONTAINERS = {
    "floats": lambda a: a.astype(np.float32),
    "strided": lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    "big-endian": lambda a: a.astype(">f8"),
    "matrix": lambda a: sparse.csr_matrix(a).todense(),
    "decimals": lambda a: [[Decimal(v) for v in row] for row in a.tolist()],
    **{
        name: getattr(sparse, name)
        for name in ("csr_array", "csc_matrix", "coo_array", "lil_matrix")
    },
    "pandas sparse": lambda a: pd.DataFrame(a).astype(pd.SparseDtype(int, 0)),
}


@pytest.mark.parametrize("features", ["from_dtype", [1, -1]])
@pytest.mark.parametrize("convert", NUMERIC_CONTAINERS.values(), ids=NUMERIC_CONTAINERS)
def test_numeric_table(model, convert, features):
    labels = NUMBERS[:, :3].sum(axis=1) % 3
    model.set_params(categorical_features=features)
    expected = clone(model).fit(NUMBERS, labels).predict_proba(NUMBERS)
    model.fit(convert(NUMBERS), labels)
    assert_array_equal(model.predict_proba(convert(NUMBERS)), expected)
    assert_array_equal(model.predict_proba(convert(NUMBERS[:2])), expected[:2])


def test_sparse_input_is_not_expanded_to_floats():
    matrix = sparse.random_array((20_000, 1_000), density=0.001, rng=0, format="csr").ceil()
    labels = matrix[:, [0]].toarray().ravel() > 0
    RLID3Classifier().fit(matrix[:50], labels[:50]).predict(matrix[:50])  # loads kernels
    tracemalloc.start()
    tree = RLID3Classifier().fit(matrix, labels)
    assert tree.score(matrix, labels) == 1
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 1_000 * 8 / 2


DAYS = pd.Series(pd.to_datetime("2024-01-01") + pd.to_timedelta(np.arange(300), "D")).mask(
    np.arange(300) == 7
)
DATE_CONTAINERS = {
    "seconds": lambda s: s.dt.as_unit("s").to_frame("when"),
    "nanoseconds": lambda s: s.dt.as_unit("ns").to_frame("when"),
    "zoned": lambda s: s.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo").to_frame("when"),
    "date objects": lambda s: s.dt.date.to_frame("when"),
    "arrow-backed": lambda s: s.astype("timestamp[ms][pyarrow]").to_frame("when"),
    "polars date": lambda s: pl.DataFrame({"when": s}).cast(pl.Date),
    "polars zoned": lambda s: pl.DataFrame(
        {"when": s.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")}
    ),
    "pyarrow": lambda s: pa.table({"when": s}),
}


@pytest.mark.parametrize("name", DATE_CONTAINERS)
def test_dates_in_any_unit(name):
    labels, is_aware = (DAYS > "2024-03-01").to_numpy(), "zoned" in name
    tree = RLID3Classifier(max_bins=400).fit(DATE_CONTAINERS[name](DAYS), labels)
    threshold = "2024-03-01 UTC" if is_aware else "2024-03-01"
    assert export_text(tree).startswith(f"when <= {threshold} or missing: False")
    for other_name, convert in DATE_CONTAINERS.items():
        is_mismatch = is_aware != ("zoned" in other_name)
        for rows in (slice(None), slice(5, 65)):
            with pytest.warns(match="naive timestamps") if is_mismatch else nullcontext():
                assert_array_equal(tree.predict(convert(DAYS[rows])), labels[rows])


@pytest.mark.parametrize(
    ("values", "threshold"),
    [
        ([dt.timedelta(hours=h) for h in range(20)], "9:30:00"),
        (np.arange(20).astype("m8[h]").astype("m8[ns]"), "9:30:00"),
        ([dt.time(h) for h in range(20)], "09:30:00"),
        (pd.period_range("2020-01-01", periods=20, freq="D"), "2020-01-10"),
    ],
)
def test_durations_times_and_periods(values, threshold):
    frame, labels = pd.DataFrame({"t": values}), np.arange(20) > 9
    tree = RLID3Classifier().fit(frame, labels)
    assert export_text(tree).startswith(f"t <= {threshold}: False")
    assert_array_equal(tree.predict(frame), labels)


def test_masked_values_are_missing():
    labels = np.arange(40) % 2
    masked = np.ma.masked_array(np.ones((40, 1)), labels[:, None] > 0)
    assert export_text(RLID3Classifier().fit(masked, labels)).startswith(
        "x0 is not missing: 0"
    )


def test_enums_and_intervals_are_categories():
    Size = Enum("Size", "SMALL LARGE")
    frame = pd.DataFrame(
        {"size": [Size.SMALL, Size.LARGE] * 10, "band": pd.cut(np.arange(20), 2)}
    )
    tree = RLID3Classifier().fit(frame, [0, 1] * 10)
    assert tree.is_categorical_.all()
    assert_array_equal(tree.predict(frame), [0, 1] * 10)


@pytest.mark.parametrize(
    "values", [["no", "yes"], [-7, 2**60 + 1], [False, True], [1.0, 5.0]]
)
@pytest.mark.parametrize(
    "container",
    [
        list,
        tuple,
        np.array,
        pd.Series,
        pd.Categorical,
        pl.Series,
        pa.array,
        pd.array,
        lambda v: np.array(v, object),
        lambda v: pd.Series(v, dtype="category"),
    ],
)
def test_predicted_labels_keep_their_type(model, values, container):
    rows = [[0], [1]] * 50
    predicted = model.fit(rows, container(values * 50)).predict(rows[:2]).tolist()
    assert predicted == values
    assert list(map(type, predicted)) == list(map(type, values))
    assert model.score(rows, values * 50) == 1


def test_input_is_neither_modified_nor_referenced(incremental_model):
    numbers, labels, weights = NUMBERS.astype(float), NUMBERS[:, 0].copy(), np.ones(400)
    incremental_model.set_params(max_bins=3).fit(numbers, labels, weights)
    expected = incremental_model.predict_proba(NUMBERS)
    assert_array_equal(numbers, NUMBERS)
    numbers[:], labels[:], weights[:] = -1, 0, 9
    incremental_model.classes_[:] = 0
    assert_array_equal(incremental_model.refresh().predict_proba(NUMBERS), expected)
    assert_array_equal(incremental_model.classes_, np.unique(NUMBERS[:, 0]))


@pytest.mark.parametrize("n_rows", [1, 500])
def test_pandas_without_its_private_column_iterator(monkeypatch, n_rows):
    model = RLID3Classifier().fit(X, y)
    expected = model.predict_proba(X[:n_rows])
    monkeypatch.delattr(pd.DataFrame, "_iter_column_arrays")
    assert_array_equal(model.predict_proba(X[:n_rows]), expected)
