"""Many test rows taken down whole trees, 64 at a time.

The rows of a block are alike, so they reach only a few leaves. Those at a node are the bits of one
word, and one pass over the block parts them.
"""

from functools import partial
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from heldout.engine.numerics.arrays import Floats
from heldout.engine.numerics.compiled import compiled

unsigned: Any = np.uint64
BLOCK = 64
# A split is numbered by how many of the tree's rows lie before it. A child of 0 is a leaf.
SPLIT = np.dtype(
    [("midpoint", np.float64), ("variable", unsigned), ("left", unsigned), ("right", unsigned)]
)


class Blocks:
    """The sum of each test row's leaves, over the trees that have been added."""

    def __init__(self, tests: Floats, training: Floats) -> None:
        """Both are (variables, rows)."""
        ranks = np.array(
            [np.sort(x).searchsorted(own) for x, own in zip(training, tests)], np.int32
        )
        self.order = np.arange(tests.shape[1])
        _gather_alike(ranks, self.order)
        padded = np.pad(self.order, (0, -len(self.order) % BLOCK), "edge")
        self.values = tests[:, padded].reshape(len(tests), -1, BLOCK).swapaxes(0, 1).copy()
        self.sums = np.zeros((len(self.values), BLOCK))
        self.queues = np.zeros((4, 2 * training.shape[1] + 2), unsigned)

    def add(self, splits: Any, means: Floats) -> None:
        """`means` has the leaf of each of the tree's rows. The root is right of split 0."""
        _descend(self.values, splits, means, self.queues, self.sums)

    def totals(self) -> Floats:
        totals = np.empty(len(self.order))
        totals[self.order] = self.sums.ravel()[: len(totals)]
        return totals


def _gather_alike(ranks: Any, order: Any) -> None:
    """Halves the rows again and again, by the variable on which a few of them differ most."""
    if len(order) > BLOCK:
        half = -(-len(order) // (2 * BLOCK)) * BLOCK
        widest = ranks[:, order[:: len(order) // 16]].std(axis=1).argmax()
        order[:] = order[ranks[widest, order].argpartition(half)]
        _gather_alike(ranks, order[:half])
        _gather_alike(ranks, order[half:])


@partial(compiled, _nrt=False)
def _descend(values: Floats, splits: Any, means: Floats, queues: Any, sums: Floats) -> None:
    zero, one = unsigned(0), unsigned(1)
    nodes, at_node, leaves, at_leaf = queues[0], queues[1], queues[2], queues[3]
    for block in range(len(values)):
        nodes[0], at_node[0], leaves[0], at_leaf[0] = splits[0].right, ~zero, zero, ~zero
        done, queued, reached = zero, unsigned(nodes[0] > zero), unsigned(nodes[0] == zero)
        while done < queued:
            cut, members, lower = nodes[done], at_node[done], zero
            done += one
            split = splits[cut]
            own, midpoint = values[block, split.variable], split.midpoint
            for i in range(unsigned(BLOCK)):
                lower |= unsigned(own[i] <= midpoint) << i
            for child, row, part in (
                (split.left, cut - one, members & lower),
                (split.right, cut, members & ~lower),
            ):
                # Written to both queues and kept in at most one, which saves a branch.
                nodes[queued], at_node[queued] = child, part
                leaves[reached], at_leaf[reached] = row, part
                queued += unsigned((part > zero) & (child > zero))
                reached += unsigned((part > zero) & (child == zero))
        for leaf in range(reached):
            mean, members = means[leaves[leaf]], at_leaf[leaf]
            while members:
                sums[block, trailing_zeros(members)] += mean
                members &= members - one
