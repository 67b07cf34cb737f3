"""Grow one group of members on its shard of the rows."""

from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._dataset.row_table import NOT_STORED
from .._dataset.store import SampleStore
from .._ensemble.pool import GrowerPool, make_tree_seeds
from .._incremental.diagnostics import add_baselines
from .._incremental.training_set import TrainingSet
from .._input.schema import Schema
from .._input.weights import compute_class_weights
from .._numba.types import Array
from .._serialization.forest import save_forest
from .._tree.pruning import MAX_NOISE
from .._tree.sampling import OUT_OF_BAG, WeightedRows, sample_out_of_bag
from .._tree.tree import Tree
from .._utils.parallel import ParallelOptions
from .._utils.state import State
from .rows import RawTable, Rows, concatenate
from .sharding import Plan, Shard

# Unpruned members take 25 bytes for each noisy row of each shard: gigabytes in all.
FOREST_BYTES = 180e6


class Group(NamedTuple):
    """Finished members."""

    forest: State  # serialized, which is a sixth of the size
    out_of_bag: Array  # (members, scored rows): the fraction of each that a member left out


def grow_group(plan: Plan, group_index: int, shards: list[Shard]) -> tuple[Group, Rows]:
    """Return a group's members, and the rows to score them on. This empties `shards`."""
    scored = concatenate([shard.scored for shard in shards])
    is_learned = np.concatenate([shard.is_assigned for shard in shards])
    rows = concatenate([shard.rows for shard in shards])
    shards.clear()
    training_set = _make_training_set(rows, plan)
    del rows
    pool = GrowerPool(training_set.make_grower_context())
    weighted_rows = training_set.get_weighted_rows()._replace(
        is_sampled=plan.uses_bootstrap
    )
    n_members, trees = len(range(group_index, plan.n_members, plan.n_groups)), []
    # One at a time, since a member may be many times as large before it is pruned.
    for seed in make_tree_seeds([plan.seed, group_index], n_members):
        grown = pool.build(weighted_rows, None, [seed], ParallelOptions()).trees
        trees.append(_prune_to_budget(grown.pop(), weighted_rows.scales, plan))
    class_indices = scored.class_indices.astype(np.int64)
    row_indices = training_set.store.rows.find(RawTable(scored.columns), class_indices)
    if plan.uses_bootstrap:
        out_of_bag = _compute_oob_fractions(weighted_rows, trees, row_indices)
    else:
        if weighted_rows.duplicates.max_observations == 1:  # a copy would reveal the label
            is_learned = row_indices != NOT_STORED
        out_of_bag = np.tile(~is_learned, (n_members, 1))
    forest = add_baselines(training_set.make_forest(trees, 0.0).freeze(), training_set)
    return Group(save_forest(forest), out_of_bag), scored


def _make_training_set(rows: Rows, plan: Plan) -> TrainingSet:
    settings, classes = plan.settings, plan.classes
    # "balanced" must refer to the class counts of the whole table.
    weights = compute_class_weights(settings.class_weight, classes, plan.class_counts)
    class_weight = dict(zip(classes.values.tolist(), weights.tolist(), strict=True))
    # Threads share the plan, and extending an encoder writes to the original's buffers.
    store = SampleStore.make_empty(
        Schema(deepcopy(plan.columns), plan.has_names, labels=plan.column_labels)
    )
    store.warned_columns = frozenset(range(len(plan.columns)))  # the caller has been warned
    uses_order = settings.categorical_split == "auto"
    validated = store.validate(rows.as_batch(classes), None, settings.max_bins, uses_order)
    store = store.add(validated, None, False)
    return TrainingSet.build(store, replace(settings, class_weight=class_weight), plan.seed)


def _prune_to_budget(tree: Tree, scales: Array, plan: Plan) -> Tree:
    """Return a copy of a member, pruned under a rising MDL penalty until it fits."""
    tree = tree.copy(drop_pruned=True)
    if plan.settings.max_leaf_nodes:
        return tree
    params = replace(plan.settings, prune_confidence="auto").make_pruning_params(1)
    params = params._replace(measures_noise=False)
    while tree.n_nodes > 1 and _count_bytes(tree) > FOREST_BYTES / plan.n_members:
        # At the maximum noise, only the gain and the MDL penalty count.
        tree.arrays.nodes["stale"], tree.noise = True, MAX_NOISE
        tree.prune(scales, params)
        tree = tree.copy(drop_pruned=True)
        params = params._replace(column_bits=1.1 * params.column_bits + 0.75)
    return tree


def _count_bytes(tree: Tree) -> int:
    return sum(pool.nbytes for pool in tree.arrays)


def _compute_oob_fractions(
    rows: WeightedRows, trees: list[Tree], row_indices: Array
) -> Array:
    """Return the out-of-bag fraction by tree and scored row; 1 if not in the shard."""
    stored = np.flatnonzero(row_indices != NOT_STORED)
    buffer = np.empty(len(stored) + 1, OUT_OF_BAG)
    all_fractions = np.ones((len(trees), len(row_indices)), np.float32)
    all_fractions[:, stored] = 0
    rows, candidates = rows.take(row_indices[stored]), row_indices[stored]
    for tree, fractions in zip(trees, all_fractions, strict=True):
        out_of_bag = buffer[: sample_out_of_bag(rows, tree.seed, candidates, buffer)]
        fractions[stored[out_of_bag["candidate_index"]]] = out_of_bag["fraction"]
    return all_fractions
