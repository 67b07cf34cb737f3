"""Constraints on the estimators' parameters, and their validation."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from .settings import CRITERIA, Settings

MAX_BINS = 2**16 - 1


class Constraint(NamedTuple):
    """A predicate on a parameter's value, and its description for error messages."""

    is_satisfied_by: Callable[[Any], bool]
    description: str

    def __or__(self, other: Constraint) -> Constraint:
        return Constraint(
            lambda v: self.is_satisfied_by(v) or other.is_satisfied_by(v),
            f"{self.description} or {other.description}",
        )


def _require_option(*options: str) -> Constraint:
    return Constraint(
        lambda v: isinstance(v, str) and v in options, ", ".join(map(repr, options))
    )


def _require_integer(low: float, high: float = math.inf) -> Constraint:
    description = (
        f"an integer of at least {low}"
        if high == math.inf
        else f"an integer in [{low}, {high}]"
    )
    return Constraint(
        lambda v: _is_real(v) and isinstance(v, Integral) and low <= int(v) <= high,
        description,
    )


def _is_real(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _require_positive_float(high: float) -> Constraint:
    return Constraint(lambda v: _is_real(v) and 0 < v <= high, f"a float in (0, {high}]")


def _is_monotonic_cst(value: Any) -> bool:
    if isinstance(value, Mapping):
        if not all(isinstance(name, str) for name in value):
            return False
        value = list(value.values())
    elif isinstance(value, np.ndarray):
        value = value.tolist()
    # A series is rejected, because its index would be ignored.
    return isinstance(value, list | tuple) and all(
        _is_real(sign) and sign in (-1, 0, 1) for sign in value
    )


_NONE = Constraint(lambda v: v is None, "None")
_BOOLEAN = Constraint(lambda v: isinstance(v, bool | np.bool_), "a boolean")
_NON_NEGATIVE = Constraint(
    lambda v: _is_real(v) and 0 <= v < math.inf, "a finite number of at least 0"
)
_PROPER_FRACTION = Constraint(lambda v: _is_real(v) and 0 < v < 1, "a float in (0, 1)")
_COLUMNS = Constraint(
    lambda v: (
        callable(v)
        or (isinstance(v, Iterable) and not isinstance(v, str | Mapping | Iterator))
    ),
    "a list or set of names or indices, a boolean mask or a callable",
)
_CLASS_WEIGHTS = Constraint(
    lambda v: (
        isinstance(v, Mapping)
        and all(_NON_NEGATIVE.is_satisfied_by(w) and w <= 1e100 for w in v.values())
    ),
    "a dict from classes to weights in [0, 1e100]",
)
_FRACTION = Constraint(
    lambda v: _is_real(v) and not isinstance(v, Integral) and 0 < v <= 1,
    "a float in (0, 1]",
)
_MONOTONIC_CST = Constraint(
    _is_monotonic_cst, "a list or array of -1, 0 and 1, a dict from column names to those"
)
_RANDOM_STATE = Constraint(lambda v: isinstance(v, np.random.RandomState), "a RandomState")

PARAMETER_CONSTRAINTS = {
    "criterion": _require_option(*CRITERIA),
    "categorical_split": _require_option("auto", "multiway"),
    "categorical_features": _require_option("from_dtype", "all") | _COLUMNS,
    "max_bins": _require_integer(2, MAX_BINS),
    "max_depth": _require_integer(1) | _NONE,
    "min_category_count": _require_integer(1) | _require_option("auto"),
    "min_samples_leaf": _require_integer(1) | _PROPER_FRACTION,
    "max_features": _require_integer(1)
    | _require_positive_float(1)
    | _require_option("auto", "sqrt", "log2")
    | _NONE,
    "min_samples_split": _require_integer(2) | _FRACTION | _require_option("auto"),
    "max_samples": _require_integer(1) | _FRACTION | _require_option("auto") | _NONE,
    "calibration": _require_option("auto") | _NONE,
    "max_leaf_nodes": _require_integer(2) | _NONE,
    "prune_confidence": _require_positive_float(0.5) | _require_option("auto") | _NONE,
    "shrinkage": _NON_NEGATIVE | _require_option("auto"),
    "class_weight": _CLASS_WEIGHTS | _require_option("balanced") | _NONE,
    "monotonic_cst": _MONOTONIC_CST | _NONE,
    "random_state": _require_integer(0, 2**32 - 1) | _RANDOM_STATE | _NONE,
    "window_size": _require_integer(1) | _NONE,
    "update_tolerance": _NON_NEGATIVE,
    "follow_drift": _BOOLEAN,
    "n_estimators": _require_integer(1),
    "voting": _require_option("soft", "hard"),
    "resample_batches": _BOOLEAN,
    "n_jobs": Constraint(
        lambda v: _require_integer(-math.inf).is_satisfied_by(v) and v != 0,
        "a non-zero integer",
    )
    | _NONE,
    "verbose": _require_integer(0) | _BOOLEAN,
}


def to_builtin(value: Any) -> Any:
    """Return a copy of a parameter's value that has only built-in types."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping):
        return {to_builtin(key): to_builtin(item) for key, item in value.items()}
    if callable(value):
        return "callable"
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [to_builtin(item) for item in value]
    return None if isinstance(value, np.random.RandomState) else value


def check_parameters(parameters: Mapping[str, Any], estimator_name: str) -> Settings:
    """Return the `Settings` for `parameters`, or raise ValueError naming an invalid one."""
    for name, value in parameters.items():
        constraint = PARAMETER_CONSTRAINTS.get(name)
        if constraint is not None and not constraint.is_satisfied_by(value):
            raise ValueError(
                f"The {name!r} parameter of {estimator_name} must be "
                f"{constraint.description}. Got {value!r} instead."
            )
    names = Settings.__dataclass_fields__
    settings = Settings(
        **{name: to_builtin(v) for name, v in parameters.items() if name in names},
        is_ensemble="n_estimators" in parameters,
    )
    for name in ("max_features", "min_samples_split"):
        if getattr(settings, name) == "auto" and not settings.is_ensemble:
            raise ValueError(
                f"The {name!r} parameter of {estimator_name} cannot be 'auto', which "
                "only the ensemble takes."
            )
    if settings.window_size is not None and not settings.resample_batches:
        raise ValueError(
            "window_size must be None when resample_batches is False. "
            f"Got {settings.window_size!r} instead."
        )
    if settings.follow_drift and not settings.resample_batches:
        raise ValueError("follow_drift must be False when resample_batches is False.")
    return settings
