"""What all the estimators share: fitting, prediction and fitted attributes."""

import copy
from contextlib import AbstractContextManager
from typing import Any, ClassVar, Self

import numpy as np
from narwhals.dependencies import is_pandas_index, is_pandas_series
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.callback import CallbackSupportMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metadata_routing import AutoRequestMixin

from .._config.parameters import PARAMETER_CONSTRAINTS, check_parameters
from .._config.settings import Settings
from .._dataset.store import SampleStore
from .._incremental.base import Trainer
from .._incremental.model import Model
from .._incremental.trainer import IncrementalTrainer
from .._input.adapters import TableAdapter
from .._input.batch import check_columns, make_initial_schema, read_batch, validate_table
from .._input.schema import Schema
from .._input.unseen import warn_if_unseen
from .._input.weights import check_class_weight_keys
from .._numba.types import Array
from .._predictor.forest import Forest
from .._serialization.model import TrainerFormat, load_model, save_model
from .._serialization.trainer import INCREMENTAL_TRAINER_FORMAT
from .._utils.parallel import ParallelOptions
from .docs import fill_docstring

_SEQUENTIAL = ParallelOptions()
# The fitted attributes that need no computation and no trees.
_CHEAP_ATTRIBUTES = (
    "classes_",
    "feature_names_in_",
    "is_categorical_",
    "n_classes_",
    "n_features_in_",
    "n_samples_seen_",
)


class BaseClassifier(
    CallbackSupportMixin,  # type: ignore[misc]
    AutoRequestMixin,  # type: ignore[misc]
    ClassifierMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
):
    """A classifier whose fitted state is one `Model`, replaced in one step."""

    _model: Model[Any]
    _trainer_format: ClassVar[TrainerFormat[Any]] = INCREMENTAL_TRAINER_FORMAT
    categorical_features: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__ and self._model.latest.has_rows

    def __dir__(self) -> list[str]:
        # scikit-learn tries every attribute, which would grow, score and copy the trees.
        is_listed = "_model" in self.__dict__ and "_is_on_display" not in self.__dict__
        return [
            name
            for name in object.__dir__(self)
            if (is_listed if self._is_expensive(name) else hasattr(self, name))
        ]

    def _is_expensive(self, name: str) -> bool:
        is_fitted_attribute = name.endswith("_") and not name.startswith("_")
        is_property = isinstance(getattr(type(self), name, None), property)
        return is_fitted_attribute and is_property and name not in _CHEAP_ATTRIBUTES

    def _get_fitted_attr_html(self, *args: Any, **kwargs: Any) -> Any:
        # A notebook's display reads all that `dir` lists, so its copy lists less.
        shown = object.__new__(type(self))
        shown.__dict__.update(self.__dict__, _is_on_display=True)
        return super(BaseClassifier, shown)._get_fitted_attr_html(*args, **kwargs)

    def _copy_metadata_request(self) -> dict[str, Any]:
        """Return the attribute that `set_fit_request` and its siblings set, if they have.

        scikit-learn's request refers to its owner, a fitted estimator with its training
        rows, only to name it in messages. The copy has the name in its place.
        """
        request = self.__dict__.get("_metadata_request")
        if request is None:
            return {}
        replacements = {id(request.owner): type(self).__name__}
        return {"_metadata_request": copy.deepcopy(request, replacements)}

    def __sklearn_clone__(self) -> Self:
        clone: Self = super().__sklearn_clone__()
        clone.__dict__.update(self._copy_metadata_request())
        return clone

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__() | self._copy_metadata_request()
        features: Any = state.get("categorical_features")
        if is_pandas_index(features) or is_pandas_series(features):  # skops rejects them
            state["categorical_features"] = features.tolist()
        if "_model" in state:
            state["_model"] = save_model(
                state["_model"], self._trainer_format, self._get_parallel_options()
            )
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_model" in state:
            state = {**state, "_model": load_model(state["_model"], self._trainer_format)}
            state["_model"].categorical_features = state.get("categorical_features")
        super().__setstate__(state)

    def _get_model(self) -> Model[Trainer]:
        if "_model" not in self.__dict__:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call fit first."
            )
        return self._model

    def _validate_settings(self) -> Settings:
        # Not get_params, which in a subclass lists only the subclass's parameters.
        parameters = {
            name: value
            for name, value in vars(self).items()
            if name in PARAMETER_CONSTRAINTS
        }
        return check_parameters(parameters, type(self).__name__)

    def _get_fitted_settings(self) -> Settings:
        """Return the settings that made the trees, whatever `set_params` has done since."""
        return self._get_model().settings or self._validate_settings()

    def _get_parallel_options(self) -> ParallelOptions:
        return _SEQUENTIAL

    def _count_fit_subtasks(self) -> int:
        """Return the number of subtasks that `fit` reports to callbacks."""
        return 0

    def _lock_forest(self) -> AbstractContextManager[Forest]:
        """Return a context that gives the forest, and blocks updates."""
        return self._get_model().lock_for_read(self._get_parallel_options())

    def _validate_X(self, X: Any) -> TableAdapter:
        """Return an adapter for X, which must have the fitted columns."""
        schema, table = self._get_model().latest.schema, validate_table(X)
        check_columns(self, schema, table)
        return table

    def _warn_if_unseen(self, table: TableAdapter, forest: Forest) -> None:
        """Warn about the unseen values that predicting `table` has counted."""
        if table.unseen_counts:
            columns, source = forest.schema.columns, self._model.latest
            warn_if_unseen(table, columns, source, lambda j: forest.importances[j] > 0)

    def _make_seed(self, settings: Settings) -> int:
        """Return the seed of a new model, drawing one only if its trees need it."""
        if settings.random_state is None and (
            settings.is_ensemble or settings.max_features
        ):
            return int(check_random_state(self.random_state).randint(2**31 - 1))
        return settings.random_state or 0

    def _make_trainer(self, schema: Schema, settings: Settings) -> Trainer:
        store = SampleStore.make_empty(schema)
        return IncrementalTrainer(store, settings, self._make_seed(settings))

    def _fit_model(
        self,
        options: ParallelOptions,
        X: Any,
        y: Any,
        sample_weight: Any,
        sample_id: Any = None,
        declared: Array | None = None,
        is_partial: bool = False,
    ) -> Model[Any]:
        """Return a new model of these rows; `is_partial` if more batches are expected."""
        settings, table = self._validate_settings(), validate_table(X)
        batch = read_batch(table, y, sample_weight, sample_id)
        schema = make_initial_schema(table, self.categorical_features)
        trainer = self._make_trainer(schema, settings)
        if is_partial:
            trainer.expect_batches()
        validated = trainer.validate(batch, declared, settings)
        may_grow = is_partial and declared is None
        check_class_weight_keys(settings.class_weight, validated.classes, may_grow)
        trainer.add(validated, settings)
        forest = trainer.apply_pending_updates(options)
        model = Model(forest, trainer)
        model.was_accessed = not is_partial
        if settings.is_ensemble and validated.batch.table.n_rows < table.n_rows:
            # The others have zero weight or are outside the window.
            model.cache["fitted_rows"] = table.n_rows, validated.batch.row_indices
        model.categorical_features = self.categorical_features
        trainer.warn(forest)
        return model

    @fill_docstring()
    def predict_proba(self, X: Any) -> Array:
        """Predict the probability of each class.

        Parameters
        ----------
        {X}

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of ``classes_``.
        """
        rows = self._validate_X(X)
        with self._lock_forest() as forest:
            probabilities = forest.predict_proba(rows, self._get_parallel_options())
            self._warn_if_unseen(rows, forest)
        return probabilities

    @fill_docstring()
    def predict_log_proba(self, X: Any) -> Array:
        """Predict the logarithm of each class's probability.

        Parameters
        ----------
        {X}

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The logarithms, in the order of ``classes_``.
        """
        with np.errstate(divide="ignore"):
            logarithms: Array = np.log(self.predict_proba(X))
        return logarithms

    @fill_docstring()
    def predict(self, X: Any) -> Array:
        """Predict the most probable class.

        Parameters
        ----------
        {X}

        Returns
        -------
        ndarray of shape (n_samples,)
            The class labels.
        """
        rows = self._validate_X(X)
        with self._lock_forest() as forest:
            labels = forest.predict(rows, self._get_parallel_options())
            self._warn_if_unseen(rows, forest)
        return labels

    @property
    def classes_(self) -> Array:
        """The class labels, sorted."""
        return self._get_model().latest.classes.values.copy()

    @property
    def n_classes_(self) -> int:
        """The number of classes."""
        return len(self._get_model().latest.classes)

    @property
    def n_features_in_(self) -> int:
        """The number of columns."""
        return len(self._get_model().latest.schema.columns)

    @property
    def feature_names_in_(self) -> Array:
        """The column names, if they are all strings."""
        schema = self._get_model().latest.schema
        if not schema.has_names:
            raise AttributeError(
                f"This {type(self).__name__} was fitted without feature names."
            )
        return np.array(schema.names, dtype=object)

    @property
    def is_categorical_(self) -> Array:
        """A mask of the categorical columns."""
        columns = self._get_model().latest.schema.columns
        return np.array([c.encoder is not None or bool(c.ranks) for c in columns])

    @property
    def categories_(self) -> list[Array | None]:
        """The sorted categories of each categorical column; None for the others."""
        model = self._get_model()
        with model.lock_for_read(self._get_parallel_options()) as forest:
            if "categories" not in model.cache:
                columns = (
                    model.trainer.get_stored_columns()
                    if model.trainer
                    else forest.schema.columns
                )
                model.cache["categories"] = [
                    None if c.categories is None else np.array(c.categories, object)
                    for c in columns
                ]
            return list(model.cache["categories"])

    @property
    def feature_importances_(self) -> Array:
        """Each column's fraction of the total gain of the splits."""
        with self._lock_forest() as forest:
            return forest.importances.copy()


class BaseRLID3(BaseClassifier):
    """A classifier of the RLID3 family, which prunes and shrinks."""

    # The values of the parameters that a model saved in an earlier format lacks.
    _PARAMETERS_OF_OLDER_FORMATS: ClassVar[dict[str, Any]] = {
        "max_leaf_nodes": None,
        "min_category_count": "auto",
        "min_samples_split": 2,
        "monotonic_cst": None,
    }

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if type(state["class_weight"]) is dict:  # skops would merge the keys True and False
            state["_class_weight"] = [
                list(item) for item in state.pop("class_weight").items()
            ]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = self._PARAMETERS_OF_OLDER_FORMATS | state
        if "_class_weight" in state:
            state["class_weight"] = dict(state.pop("_class_weight"))
        super().__setstate__(state)

    @property
    def shrinkage_(self) -> float:
        """The shrinkage in use."""
        with self._lock_forest() as forest:
            return forest.prediction_params.shrinkage


class BaseTree(BaseClassifier):
    """A classifier that is a single tree."""

    @fill_docstring()
    def apply(self, X: Any) -> Array:
        """Return the node at which each row ends.

        Parameters
        ----------
        {X}

        Returns
        -------
        ndarray of shape (n_samples,)
            Numbers in the preorder of the pruned tree. A row ends at an inner node if
            that is a multiway split which never saw its category.
        """
        rows = self._validate_X(X)
        with self._lock_forest() as forest:
            return forest.apply(rows)[:, 0]

    @fill_docstring()
    def decision_path(self, X: Any) -> Any:
        """Return the nodes that each row passes.

        Parameters
        ----------
        {X}

        Returns
        -------
        sparse matrix of shape (n_samples, n_nodes)
            1 where a row passes a node, numbered as by :meth:`apply`.
        """
        rows = self._validate_X(X)
        with self._lock_forest() as forest:
            return _build_decision_path(forest, rows)

    def get_depth(self) -> int:
        """Return the maximum depth of the pruned tree.

        Returns
        -------
        int
            The depth.
        """
        with self._lock_forest() as forest:
            return int(forest.trees[0].list_preorder()[1].max())

    def get_n_leaves(self) -> int:
        """Return the number of leaves of the pruned tree.

        Returns
        -------
        int
            The number of leaves.
        """
        with self._lock_forest() as forest:
            return len(forest.trees[0].list_leaves())


def _build_decision_path(forest: Forest, table: TableAdapter) -> Any:
    tree, nodes = forest.trees[0], forest.apply(table)[:, 0]
    order, depths = tree.list_preorder()
    parents = forest.preorder_indices[0][tree.arrays.nodes["parent"][order]]
    starts = np.append(0, np.cumsum(depths[nodes].astype(np.int64) + 1))
    indices, positions = np.empty(starts[-1], np.int32), starts[1:] - 1
    while len(nodes):  # from the end nodes up, one depth at a time
        indices[positions] = nodes
        is_below_root = nodes > 0
        nodes, positions = parents[nodes[is_below_root]], positions[is_below_root] - 1
    as_array = get_config().get("sparse_interface") == "sparray"
    container = sparse.csr_array if as_array else sparse.csr_matrix
    return container(
        (np.ones(len(indices), np.intp), indices, starts), shape=(table.n_rows, len(order))
    )
