"""Whole-tree kernels: preorder listing, compaction, and remapping of splits."""

from .._numba.intrinsics import copy_record, slice_unchecked
from .._numba.jit import internal_kernel, kernel
from .._numba.types import Array, signed, unsigned
from .nodes import LEAF, MAX_COUNT, THRESHOLD, TreeArrays, count_children, make_leaf
from .routing import set_routing


@kernel
def list_preorder(nodes: Array, stack: Array, order: Array, depths: Array) -> int:
    """List the nodes of the pruned tree with their depths; return their number."""
    stack[0, 0], stack[0, 1], size, n_listed = 0, 0, 1, 0
    while size:
        size -= 1
        index, depth = stack[size, 0], stack[size, 1]
        order[n_listed], depths[n_listed] = index, depth
        n_listed += 1
        node = nodes[index]
        for child_index in range(0 if node.is_terminal else count_children(node), 0, -1):
            stack[size, 0], stack[size, 1] = node.first_child + child_index - 1, depth + 1
            size += 1
    return n_listed


@internal_kernel
def copy_tree(
    source: TreeArrays,
    target: TreeArrays,
    drop_pruned: bool,
    origins: Array,
) -> None:
    """Copy the reachable nodes breadth first; `origins` receives their old indices."""
    used = target.used[0]
    used.nodes, used.categories, used.counts = 1, 0, 0
    copy_record(source.nodes[0], target.nodes[0])
    origins[0] = 0
    for index in range(len(origins)):
        if index == used.nodes:
            break
        node = target.nodes[index]
        if drop_pruned and node.is_terminal:
            make_leaf(node)
        for i in range(node.n_counts):
            old, new = source.counts[node.first_count + i], target.counts[used.counts + i]
            new.class_index, new.count = old.class_index, old.count
        for i in range(node.n_categories):
            old, new = (
                source.categories[node.first_category + i],
                target.categories[used.categories + i],
            )
            new.bin_index, new.branch = old.bin_index, old.branch
        for child_index in range(count_children(node)):
            child = used.nodes + child_index
            origins[child] = node.first_child + child_index
            copy_record(source.nodes[node.first_child + child_index], target.nodes[child])
            target.nodes[child].parent = index
        node.first_count = used.counts
        node.first_category = used.categories if node.n_categories else 0
        node.first_child = used.nodes if count_children(node) else 0
        used.counts += node.n_counts
        used.categories += node.n_categories
        used.nodes += count_children(node)


@kernel
def remap_categories(tree: TreeArrays, column: int, mapping: Array, stack: Array) -> None:
    """Apply the order-preserving category `mapping` to the splits on `column`."""
    stack[0], size = 0, 1
    while size:
        size -= 1
        node = tree.nodes[stack[size]]
        if node.n_categories and node.column == column:
            for i in range(node.first_category, node.first_category + node.n_categories):
                tree.categories[i].bin_index = mapping[tree.categories[i].bin_index]
            set_routing(tree, node)
        for child_index in range(count_children(node)):
            stack[size] = node.first_child + child_index
            size += 1


@kernel
def sum_child_counts(tree: TreeArrays, sums: Array) -> bool:
    """Write the class counts of each split, whose children must follow it.

    Return whether they fill its `n_counts` entries exactly. `sums` is zeroed, by class.
    """
    for index in range(len(tree.nodes) - 1, -1, -1):
        node = tree.nodes[index]
        if node.kind == LEAF:
            continue
        entries, size = slice_unchecked(tree.counts, node.first_count, node.n_counts), 0
        for child_index in range(count_children(node)):
            child = tree.nodes[node.first_child + child_index]
            for i in range(child.first_count, child.first_count + child.n_counts):
                class_index, position = tree.counts[i].class_index, size
                if not sums[class_index]:  # insert the class in order
                    if size == len(entries):
                        return False
                    while position and entries[position - 1].class_index > class_index:
                        entries[position].class_index = entries[position - 1].class_index
                        position -= 1
                    entries[position].class_index, size = class_index, size + 1
                sums[class_index] += tree.counts[i].count
                if sums[class_index] >= MAX_COUNT:
                    return False
        if size != len(entries):
            return False
        for i in range(size):
            entry = entries[i]
            entry.count, sums[entry.class_index] = sums[entry.class_index], 0
    return True


@kernel
def restore_derived_fields(tree: TreeArrays, scales: Array) -> None:
    """Recompute the node fields that are not serialized."""
    for index in range(len(tree.nodes)):
        node = tree.nodes[index]
        for i in range(node.first_count, node.first_count + node.n_counts):
            node.weighted_count += tree.counts[i].count * scales[tree.counts[i].class_index]
        for child_index in range(count_children(node)):
            tree.nodes[node.first_child + child_index].parent = index
        if count_children(node):
            set_routing(tree, node)
            node.stale = True  # the next update recomputes its cost reduction


@kernel
def subtract_counts(
    nodes: Array, counts: Array, node_indices: Array, removed: Array
) -> bool:
    """Subtract `removed[i]` from node `node_indices[i]`; False if a class is absent."""
    for i in range(len(removed)):
        node, class_index = nodes[node_indices[i]], removed[i].class_index
        index, size = signed(node.first_count), signed(node.n_counts)
        while size > 1:
            half = size >> 1
            index += half * (counts[index + half].class_index <= class_index)
            size -= half
        if size == 0 or counts[index].class_index != class_index:
            return False
        counts[index].count -= removed[i].count
    return True


@kernel
def replace_thresholds(tree: TreeArrays, starts: Array, old: Array, new: Array) -> None:
    """Replace each split threshold that is in its column's sorted slice of `old`."""
    for node in slice_unchecked(tree.nodes, 0, tree.used[0].nodes):
        index = starts[node.column]
        size = (starts[node.column + 1] - index) * (node.kind == THRESHOLD)
        while size > 1:
            half = size >> 1
            index += half * (old[unsigned(index + half)] <= node.threshold)
            size -= half
        if size and old[index] == node.threshold:
            node.threshold = new[index]
