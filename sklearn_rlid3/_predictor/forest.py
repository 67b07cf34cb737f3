"""The fitted data of a model: its trees, schema and classes."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from .._dataset.recoding import map_bin_indices
from .._input.adapters import TableAdapter
from .._input.classes import Classes
from .._input.schema import Schema
from .._input.unseen import Baseline
from .._numba.types import Array
from .._tree.nodes import SUBSET, TreeArrays
from .._tree.pruning import sum_gains
from .._tree.tree import Tree
from .._utils.parallel import ParallelOptions
from .leaf_values import PredictionParams, add_leaf_values
from .monotonic import make_bounded_params, make_bounded_tree
from .output import OutputTransform
from .predictor import ForestPredictor


@dataclass
class Forest:
    """One tree or many. Each update makes a new forest, so its caches never go stale."""

    schema: Schema
    classes: Classes
    trees: list[Tree]
    prediction_params: PredictionParams
    unit: float  # the weight of one unit of count
    class_counts: Array  # of all rows; predicted if every tree is empty
    ignored_columns: tuple[int, ...] = ()  # ID columns, which no split can use
    vote_weights: Array | None = None  # by tree; if None, `scores` are the weights
    temperature: float = 1.0  # the power to which the vote is raised
    member_size: tuple[float, int] = (1.0, 2)  # `max_samples_` and `min_samples_split_`
    monotonic_cst: Array | None = None  # by column: -1, 0 or 1; None if all are 0
    # By categorical column. Empty while a trainer can compute them from its rows.
    baselines: dict[int, Baseline] = field(default_factory=dict)

    def estimate_known_rate(self, index: int) -> float:
        """Return `Baseline.known_rate` of the column at `index`; 0 if it is unknown."""
        return self.baselines[index].known_rate if index in self.baselines else 0.0

    def has_missing_values(self, index: int) -> bool:
        """Return whether the column at `index` may have had missing values in training."""
        return index not in self.baselines or self.baselines[index].has_missing

    @cached_property
    def has_rows(self) -> bool:
        """Whether any training row remains."""
        return any(self.class_counts)

    @cached_property
    def scores(self) -> Array:
        """Each tree's out-of-bag accuracy; the mean for a tree without out-of-bag rows."""
        scores = np.array([tree.accuracy for tree in self.trees])
        has_score = ~np.isnan(scores)
        return np.where(
            has_score, scores, scores[has_score].mean() if has_score.any() else 0.0
        )

    @cached_property
    def weights(self) -> Array:
        """Each tree's weight in the vote. The weights sum to 1."""
        return _normalize(self.scores if self.vote_weights is None else self.vote_weights)

    @cached_property
    def weighted_trees(self) -> list[tuple[Tree, float]]:
        """The non-empty trees, with their weights normalized to sum to 1."""
        if len(self.trees) == 1:
            return [] if self.trees[0].is_empty else [(self.trees[0], 1.0)]
        non_empty = [i for i, tree in enumerate(self.trees) if not tree.is_empty]
        weights = _normalize(self.weights[non_empty]).tolist()
        return [(self.trees[i], w) for i, w in zip(non_empty, weights, strict=True)]

    @property
    def prior(self) -> Array:
        """The overall class frequencies, before class weights."""
        weighted_counts = self.class_counts * self.prediction_params.scales
        return _normalize(weighted_counts if weighted_counts.any() else self.class_counts)

    @cached_property
    def importances(self) -> Array:
        """Each feature's fraction of a tree's total gain, as a weighted mean over trees."""
        total = np.zeros(len(self.schema.columns))
        for tree, weight in self.weighted_trees:
            gains = np.zeros(len(total))
            sum_gains(
                tree.arrays, self.prediction_params.scales, tree.list_preorder()[0], gains
            )
            if gains.any():
                total += weight * gains / gains.sum()
        return total / total.sum() if total.any() else total

    @cached_property
    def output_transform(self) -> OutputTransform:
        """The function that follows the weighted sum of the trees' probabilities."""
        return OutputTransform.from_params(self.prediction_params, self.temperature)

    @cached_property
    def predictor(self) -> ForestPredictor:
        """The predictor of these trees, which has all the caches of prediction."""
        schema = self.schema
        if self.ignored_columns:  # no split uses them, so they need no encoding
            schema = Schema(schema.columns, schema.has_names, self.ignored_columns)
        weights = {id(tree): weight for tree, weight in self.weighted_trees}
        arrays, params = self.apply_monotonic_bounds(self.trees)
        return ForestPredictor(
            schema,
            arrays,
            np.array([weights.get(id(tree), 0.0) for tree in self.trees]),
            params,
            self.output_transform,
        )

    def apply_monotonic_bounds(
        self, trees: list[Tree]
    ) -> tuple[list[TreeArrays], PredictionParams]:
        """Return the arrays and parameters from which kernels compute the leaf values."""
        params, signs = self.prediction_params, self.monotonic_cst
        if signs is None or len(self.classes) != 2:
            return [tree.arrays for tree in trees], params
        bounded = [make_bounded_tree(tree.arrays, params, signs) for tree in trees]
        return bounded, make_bounded_params(params)

    @cached_property
    def preorder_indices(self) -> list[Array]:
        """For each tree, the index of each node in the preorder of the pruned tree."""
        indices_by_tree = []
        for tree in self.trees:
            order, indices = tree.list_preorder()[0], np.zeros(tree.n_nodes, np.int32)
            indices[order] = np.arange(len(order))
            indices_by_tree.append(indices)
        return indices_by_tree

    @cached_property
    def pruned(self) -> Forest:
        """A copy of the first tree without the pruned nodes, which may be most of them."""
        return replace(self, trees=[self.trees[0].copy(drop_pruned=True)])

    @property
    def has_class_weights(self) -> bool:
        """Whether class weights alter the probabilities that the trees give."""
        return self.output_transform.class_weights is not None

    def transform(self, probabilities: Array) -> Array:
        """Return rows of votes under the temperature and the class weights."""
        return self.output_transform.apply(probabilities)

    def predict_proba(self, source: TableAdapter, jobs: ParallelOptions) -> Array:
        """Return the class probabilities of each row."""
        if self.weighted_trees:
            return self.predictor.predict(source, jobs, np.asarray)
        return np.tile(self._predict_prior(source), (source.n_rows, 1))

    def predict(self, source: TableAdapter, jobs: ParallelOptions) -> Array:
        """Return the most probable class of each row."""
        if self.weighted_trees:
            class_indices = self.predictor.predict(source, jobs, lambda p: p.argmax(axis=1))
        else:
            class_indices = np.full(source.n_rows, self._predict_prior(source).argmax())
        classes: Array = self.classes.values[class_indices]
        return classes

    def _predict_prior(self, source: TableAdapter) -> Array:
        """Validate the rows, and return their probabilities if all trees are empty."""
        for _ in self.schema.encode(source, False):
            pass
        return self.transform(self.prior)

    def find_leaves(self, source: TableAdapter) -> Iterator[Array]:
        """Yield the node at which each row ends, for each block of rows: (trees, rows)."""
        return self.predictor.find_leaves(source)

    def apply(self, source: TableAdapter) -> Array:
        """Return the preorder index of each row's leaf in each tree: (rows, trees)."""
        leaf_indices = np.empty((len(self.trees), source.n_rows), np.intp)
        start = 0
        for leaves in self.find_leaves(source):
            rows = slice(start, start := start + leaves.shape[1])
            for i, preorder_indices in enumerate(self.preorder_indices):
                leaf_indices[i, rows] = preorder_indices[leaves[i]]
        return leaf_indices.T

    def compute_leaf_values(self, tree: Tree, nodes: Array, weight: float = 1.0) -> Array:
        """Return `weight` times the probabilities at `nodes`, before any transform."""
        out = np.zeros((len(nodes), len(self.classes)))
        if tree.is_empty:
            return out + self.prior
        scratch = np.empty(out.shape[1])
        (arrays,), params = self.apply_monotonic_bounds([tree])
        add_leaf_values(arrays, nodes, params, weight, scratch, out)
        return out

    def extract_tree(self, tree: Tree) -> Forest:
        """Return a forest with a copy of `tree`, which later updates do not change."""
        prediction_params = self.prediction_params._replace(is_hard_voting=False)
        trees = [tree.copy(drop_pruned=True)]
        return replace(
            self,
            trees=trees,
            prediction_params=prediction_params,
            vote_weights=None,
            temperature=1.0,
        )

    def drop_id_categories(self) -> Forest:
        """Return the forest without the categories of its ID columns."""
        return replace(self, schema=self.schema.without_categories(self.ignored_columns))

    def freeze(self) -> Forest:
        """Return a copy without pruned nodes, and unused categories and values."""
        trees = [tree.copy(drop_pruned=True) for tree in self.trees]
        columns = [c if c.ranks else c.without_values() for c in self.schema.columns]
        for j, is_used in find_used_categories(trees, self.schema).items():
            column = self.schema.columns[j]
            assert column.encoder is not None
            is_split, is_used = is_used[1:].any(), is_used[: column.encoder.size + 1]
            if j not in self.ignored_columns:
                is_used = column.encoder.add_aliases(is_used)
            columns[j] = column.with_encoder(column.encoder.select(is_used))
            if is_split and not is_used[1:].all():
                new_indices = map_bin_indices(column, columns[j])
                for tree in trees:
                    tree.remap_categories(j, new_indices)
        return replace(self, schema=self.schema.with_columns(columns), trees=trees)


def find_used_categories(trees: list[Tree], schema: Schema) -> dict[int, Array]:
    """Return, by categorical column, a mask of the categories that `trees` split on."""
    # The trees must come from `Tree.copy`: no garbage, and categories in node order.
    nodes = np.concatenate(
        [tree.arrays.nodes[["column", "kind", "n_categories"]] for tree in trees]
    )
    bin_indices = np.concatenate([tree.arrays.categories["bin_index"] for tree in trees])
    split_columns = np.repeat(nodes["column"], nodes["n_categories"])
    is_subset = np.repeat(nodes["kind"] == SUBSET, nodes["n_categories"])
    masks = {}
    for j, n_bins in enumerate(schema.category_bin_counts):
        if n_bins:
            masks[j] = np.bincount(bin_indices[split_columns == j], minlength=n_bins) > 0
            # A dropped category joins the pool, whose branch only subsets use by default.
            others = bin_indices[(split_columns == j) & ~is_subset]
            masks[j] |= schema.columns[j].has_pool and n_bins - 1 in others
    return masks


def _normalize(values: Array) -> Array:
    """Scale `values` to sum to 1; make them equal if all are 0."""
    fractions: Array = (
        values / values.sum()
        if values.any()
        else np.full(len(values), 1 / max(len(values), 1))
    )
    return fractions
