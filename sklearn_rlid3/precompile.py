"""Compile every kernel ahead of use: ``python -m sklearn_rlid3.precompile``.

The result goes to ``NUMBA_CACHE_DIR`` if that is set, and otherwise beside the package,
where any user finds it, on a read-only file system too.
"""

import os
import pickle
import subprocess
import sys
from importlib.util import find_spec

import numpy as np

from . import (
    ID4Classifier,
    IncrementalRLID3Classifier,
    RLID3EnsembleClassifier,
    export_text,
    shap_values,
)
from ._input.encoding import lookup_values
from ._input.raw_columns import factorize_arrow_strings
from ._numba.cache import PRECOMPILED
from ._numba.jit import KERNELS
from ._predictor.traversal import add_table_rows

_N_ROWS, _N_FITTED, _N_NOISY_ROWS = 600, 300, 7000


def call_all_kernels() -> None:
    """Call each kernel with each type of argument that it can get."""
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(9, size=_N_ROWS), rng.random(_N_ROWS)])
    y = rng.integers(2, size=_N_ROWS)
    tree = IncrementalRLID3Classifier(
        criterion="lookahead_ratio", max_depth=2, max_leaf_nodes=3
    )
    for model in (ID4Classifier(), tree, RLID3EnsembleClassifier(2, random_state=0)):
        model.set_params(categorical_features=[0]).fit(X[:_N_FITTED], y[:_N_FITTED])
        model = pickle.loads(pickle.dumps(model))
        for batch in np.array_split(np.arange(_N_FITTED, _N_ROWS), 100):
            model.partial_fit(X[batch] * [2, 1], y[batch]).predict(X[:1])
        model.predict(X), model.apply(X), model.feature_importances_
        shap_values(model, X[:2])
    export_text(tree)
    model.forget(X[:1], y[:1]).freeze()
    drift_model = IncrementalRLID3Classifier(follow_drift=True, window_size=_N_FITTED)
    drift_model.fit(X, y).partial_fit(X[:5], y[:5])
    approximate_model = IncrementalRLID3Classifier(
        update_tolerance=1, categorical_features=[1]
    )
    approximate_model.fit(X[:_N_FITTED], y[:_N_FITTED])
    for row in range(_N_FITTED, _N_FITTED + 30):
        approximate_model.partial_fit(X[[row]] * [2, 1], y[[row]]).predict(X[:1])
    RLID3EnsembleClassifier(1, max_features=1).fit(np.eye(50), y[:50])  # wide and sparse
    noise = rng.random((_N_NOISY_ROWS, 2))  # so that a pilot tree measures reliability
    RLID3EnsembleClassifier(1).fit(noise[:, :1], noise[:, 1] < 0.5)
    IncrementalRLID3Classifier(monotonic_cst=[0, 1]).fit(X, y).predict(X)
    add_table_rows(np.zeros((1, 2)), np.zeros(1, np.uint32), np.zeros((1, 2)))
    _call_input_kernels()


def _call_input_kernels() -> None:
    for dtype in (np.int8, np.int16, np.int32):
        codes = np.zeros(1, dtype)
        for is_writable in (True, False):  # data frames expose read-only buffers
            codes.setflags(write=is_writable)
            lookup_values(np.zeros(2), codes, np.empty(1))
    if find_spec("pyarrow"):
        import pyarrow

        factorize_arrow_strings(pyarrow.chunked_array([["text"]]))


def main() -> None:
    """Compile, and fail unless the result has been saved."""
    cache_directory = os.environ.get("NUMBA_CACHE_DIR")
    if not cache_directory:
        # Numba reads NUMBA_CACHE_DIR on import, so setting it requires a new process.
        command = [sys.executable, "-m", "sklearn_rlid3.precompile"]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(PRECOMPILED)}
        sys.exit(subprocess.run(command, env=environment, check=False).returncode)
    call_all_kernels()
    if not all(kernel.is_saved for kernel in KERNELS if kernel.dispatcher):
        sys.exit(
            f"Cannot write to {cache_directory}. Set NUMBA_CACHE_DIR to a writable "
            "directory with free space."
        )
    print(f"The compiled kernels are in {cache_directory}.")


if __name__ == "__main__":
    main()
