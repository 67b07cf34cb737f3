"""The `Tree` class: allocation, garbage collection and remapping of a tree's arrays."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from .._dataset.binned import BinnedData
from .._dataset.recoding import Recoding
from .._incremental.exact.state import NODE_STATE, UpdateState, copy_update_state
from .._input.schema import Schema
from .._numba.types import Array
from .._predictor.binned_traversal import TraversalBuffers, find_stored_leaves
from .._utils.arrays import Allocate, as_bytes, make_writable, reserve, resize
from .leaf_budget import BUDGET_NODE, apply_leaf_budget, plan_leaf_budget
from .nodes import CATEGORY, COUNT, NODE, USED, TreeArrays
from .pruning import PruningParams, prune
from .routing import find_branches
from .traversal import copy_tree, list_preorder, remap_categories, replace_thresholds


def move_thresholds(
    trees: Iterable[Tree],
    old_schema: Schema,
    schema: Schema,
    find_targets: Callable[[Array, Array], Array] = lambda old, new: new,
) -> None:
    """Update the split thresholds of columns whose bin thresholds have changed.

    `find_targets(old, new)` returns the replacement of each old threshold of a column.
    """
    sources, targets, sizes = [], [], np.zeros(len(schema.columns) + 1, np.int64)
    for j, (old, new) in enumerate(zip(old_schema.columns, schema.columns, strict=True)):
        if old.is_binned and old.bin_thresholds is not new.bin_thresholds:
            sources.append(old.bin_thresholds[1:-1])
            targets.append(find_targets(sources[-1], new.bin_thresholds[1:-1]))
            sizes[j + 1] = len(sources[-1])
    if sources:
        arguments = sizes.cumsum(), np.concatenate(sources), np.concatenate(targets)
        for tree in trees:
            replace_thresholds(tree.arrays, *arguments)


def allocate_tree_arrays(
    n_nodes: int, n_categories: int, n_counts: int, allocate: Allocate = np.zeros
) -> TreeArrays:
    """Return an empty tree with the given pool capacities."""
    return TreeArrays(
        allocate(n_nodes, NODE),
        allocate(n_categories, CATEGORY),
        allocate(n_counts, COUNT),
        np.zeros(1, USED),
    )


@dataclass
class Tree:
    """A tree and its lazily built update state."""

    arrays: TreeArrays
    seed: int = 0
    accuracy: float = np.nan  # out-of-bag accuracy; NaN without out-of-bag rows
    noise: float = np.nan  # latest estimate by `prune`
    node_states: Array | None = None  # dtype depends on the updater
    update_state: UpdateState | None = None  # for exact updates
    links: Array | None = None  # for approximate updates; see `ApproximateState`

    @property
    def n_nodes(self) -> int:
        """The number of nodes in use, garbage included."""
        return int(self.arrays.used["nodes"][0])

    @property
    def is_empty(self) -> bool:
        """Whether the tree has no training rows; such a tree does not vote."""
        return not self.arrays.nodes["n_counts"][0]

    @property
    def capacities(self) -> tuple[int, ...]:
        """The length of each pool, in the order of `arrays.used`."""
        state = (0, 0) if self.update_state is None else map(len, self.update_state[1:])
        return (*map(len, self.arrays[:-1]), *state)

    def reserve(self, n_free: int, n_free_indices: int = 0, n_free_slots: int = 0) -> None:
        """Enlarge each pool that has fewer free records than requested."""
        nodes, categories, counts, used = self.arrays
        n_nodes, n_categories, n_counts, n_sample_indices, n_histograms = used.item()
        self.arrays = TreeArrays(
            reserve(nodes, n_nodes, n_free),
            reserve(categories, n_categories, n_free),
            reserve(counts, n_counts, n_free),
            used,
        )
        if self.node_states is None:
            return
        n_free_nodes = len(self.arrays.nodes) - n_nodes
        self.node_states = reserve(self.node_states, n_nodes, n_free_nodes, np.zeros)
        if self.update_state is not None:
            self.update_state = UpdateState(
                self.node_states,
                reserve(self.update_state.sample_indices, n_sample_indices, n_free_indices),
                reserve(self.update_state.histograms, n_histograms, n_free_slots),
            )

    def copy_used_arrays(self) -> TreeArrays:
        """Return a copy of the used part of each pool."""
        *pools, used = self.arrays
        nodes, categories, counts = (
            resize(pool, size, size) for pool, size in zip(pools, used.item(), strict=False)
        )
        return TreeArrays(nodes, categories, counts, used.copy())

    def copy(self, drop_pruned: bool = False) -> Tree:
        """Return a breadth-first copy without garbage or update state."""
        copied = self._copy_with_capacities(drop_pruned, self.arrays.used.item())
        copied.arrays = copied.copy_used_arrays()
        return copied

    def _copy_with_capacities(self, drop_pruned: bool, capacities: Sequence[int]) -> Tree:
        n_nodes, n_categories, n_counts, *_ = capacities
        arrays = allocate_tree_arrays(n_nodes, n_categories, n_counts, np.empty)
        copied = Tree(arrays, self.seed, self.accuracy, self.noise)
        origins = np.empty(self.n_nodes, np.uint32)
        copy_tree(self.arrays, copied.arrays, drop_pruned, origins)
        if self.node_states is not None and not drop_pruned:
            states = as_bytes(self.node_states)[origins[: copied.n_nodes]]
            copied.node_states = states.view(self.node_states.dtype)
        return copied

    def collect_garbage(self, capacities: Sequence[int]) -> None:
        """Compact the pools to at least `capacities`; call `resize_pools` afterwards."""
        sizes = np.maximum(capacities, np.add(self.arrays.used.item(), 1)).tolist()
        copied, old = self._copy_with_capacities(False, sizes), self.update_state
        assert copied.node_states is not None
        self.arrays, self.node_states = copied.arrays, copied.node_states
        if old is not None:
            pools = map(np.empty, sizes[3:], [pool.dtype for pool in old[1:]], strict=True)
            self.update_state = UpdateState(self.node_states, *pools)
            is_covered = np.empty(self.n_nodes, np.bool_)
            copy_update_state(self.arrays, old, self.update_state, is_covered)

    def resize_pools(self, slack: float, n_free: int, n_free_slots: int = 0) -> None:
        """Resize each pool to about `(1 + slack) * used` plus the free records given."""
        assert self.node_states is not None

        def resize_pool(pool: Array, n_used: int, n_required: int) -> Array:
            n_spare = int(slack * n_used)
            if n_spare // 2 <= len(pool) - n_used - n_required <= n_spare + n_spare // 4:
                return pool
            return resize(pool, n_used, n_used + n_spare + n_required)

        *pools, used = self.arrays
        *sizes, n_sample_indices, n_histograms = used.item()
        nodes, categories, counts = map(
            resize_pool, pools, sizes, [n_free] * 3, strict=True
        )
        self.arrays = TreeArrays(nodes, categories, counts, used)
        self.node_states = resize(self.node_states, sizes[0], len(nodes), np.zeros)
        if self.update_state is not None:
            self.update_state = UpdateState(
                self.node_states,
                resize_pool(self.update_state.sample_indices, n_sample_indices, n_free),
                resize_pool(self.update_state.histograms, n_histograms, n_free_slots),
            )

    def estimate_n_bytes(self) -> int:
        """Return about how many bytes of the pools are used."""
        n_nodes, *other_sizes = self.arrays.used.item()
        return int((NODE.itemsize + NODE_STATE.itemsize) * n_nodes + 12 * sum(other_sizes))

    def drop_histograms(self) -> None:
        """Discard the cached histograms, which depend on the bin counts of the columns."""
        if self.update_state is not None:
            self.update_state.node_states["histogram"][: self.n_nodes] = 0
            self.arrays.used["histograms"] = 0

    def drop_rows(self) -> None:
        """Discard the update state, which depends on row and class indices."""
        self.drop_histograms()
        self.update_state = None

    def remap_categories(self, column: int, mapping: Array) -> None:
        """Apply `mapping`, from old to new category indices, to the splits on `column`."""
        remap_categories(
            self.arrays, column, mapping, np.empty(self.n_nodes + 1, np.uint32)
        )

    def drop_update_state(self) -> None:
        """Free the garbage and all state that the next update can rebuild."""
        self.node_states = self.update_state = None
        self.arrays = self.copy().arrays

    def recode(self, recoding: Recoding) -> None:
        """Adapt the tree to added or removed categories, bins and classes."""
        if recoding.class_mapping is not None:
            class_indices = self.arrays.counts["class_index"]
            # Garbage records may contain out-of-range indices.
            class_indices[:] = recoding.class_mapping.take(class_indices, mode="clip")
            self.drop_rows()
        if recoding.has_changed_columns:
            self.drop_histograms()
        for column, mapping in recoding.category_mappings.items():
            self.remap_categories(column, mapping)

    def find_stored_leaves(
        self, data: BinnedData, buffers: TraversalBuffers, rows: Array
    ) -> Array:
        """Return the node at which each of these stored rows ends."""
        leaves = np.empty(len(rows), np.uint32)
        rows = rows.astype(np.uint32)
        find_stored_leaves(self.arrays, data, buffers, rows, leaves)
        return leaves

    def find_branches(self, splits: Array, values: Array) -> Array:
        """Return the branch that each value takes at its split, or UNSEEN."""
        branches = np.empty(len(splits), np.int64)
        find_branches(
            self.arrays, splits.astype(np.int64), np.array(values, np.float64), branches
        )
        return branches

    def prune(self, scales: Array, params: PruningParams) -> None:
        """Update the noise, and the default branch and `is_terminal` of stale nodes."""
        queue = np.empty(self.n_nodes + 1, np.uint32)
        self.noise = prune(self.arrays, scales, params, self.noise, queue)
        if params.max_leaves:
            plan = np.empty(self.n_nodes, BUDGET_NODE)
            size, n_gains, n_allocations = plan_leaf_budget(
                self.arrays, params.max_leaves, plan
            )
            allocations = np.empty(n_allocations, np.uint32)
            apply_leaf_budget(
                self.arrays, scales, plan[:size], np.empty(n_gains), allocations
            )

    def list_preorder(self) -> tuple[Array, Array]:
        """Return the indices and depths of the pruned tree's nodes, in preorder."""
        order, depths = np.empty((2, self.n_nodes), np.uint32)
        stack = np.empty((self.n_nodes, 2), np.uint32)
        size = list_preorder(self.arrays.nodes, stack, order, depths)
        return order[:size], depths[:size]

    def list_leaves(self) -> Array:
        """Return the indices of the pruned tree's leaves, in preorder."""
        order = self.list_preorder()[0]
        leaves: Array = order[self.arrays.nodes["is_terminal"][order]]
        return leaves

    def make_writable(self) -> None:
        """Copy arrays that came from another process as read-only memory maps."""
        self.arrays = make_writable(self.arrays)
        if self.update_state is not None:
            self.update_state = make_writable(self.update_state)
            self.node_states = self.update_state.node_states
        elif self.node_states is not None:
            self.node_states = np.require(self.node_states, requirements=["W", "E"])
        if self.links is not None:
            self.links = np.require(self.links, requirements=["W", "E"])
