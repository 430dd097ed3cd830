"""The forest's compiled kernel.

Columns are sorted once, the bootstrap is a weight on each row, and the test rows are carried down
as a tree grows. So no tree is stored, and no branch that lacks a test row is grown. Indices are
unsigned and the inner loops do not branch, which is where the speed comes from.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from heldout.engine.numerics.arrays import Floats
from heldout.engine.numerics.compiled import compiled

type Rows = NDArray[np.uint32]
unsigned: Any = np.uint64


@compiled
def _below(bound: int, state: Any) -> tuple[Any, Any]:
    """A draw from 0 to `bound` − 1, and the next state: SplitMix64 (Steele, Lea and Flood 2014)."""
    state += unsigned(0x9E3779B97F4A7C15)
    z = (state ^ (state >> unsigned(30))) * unsigned(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> unsigned(27))) * unsigned(0x94D049BB133111EB)
    return ((z >> unsigned(32)) * unsigned(bound)) >> unsigned(32), state


@compiled
def mean_of_trees(
    x: Floats,
    order: Rows,
    y: Floats,
    tests: Floats,
    trees: int,
    mtry: int,
    smallest: int,
    seed: int,
) -> Floats:
    """`x` and its sorting `order` are (variables, rows); `tests` is (variables, test rows)."""
    variables, n = x.shape
    predicted = np.zeros(tests.shape[1])
    inverse = 1.0 / np.arange(n + 1)
    weight, weighted, goes_left = np.zeros(n, np.uint32), np.zeros(n), np.zeros(n, np.uint8)
    # A node's rows lie in one of two buffers, and its children's in the other.
    rows = np.zeros((2, variables, n + 1), np.uint32)
    waiting = np.arange(tests.shape[1]).astype(np.uint32)
    shuffled = np.arange(variables)
    one = unsigned(1)
    for tree in range(trees):
        # Each tree has its own stream, so every set of variables meets the same bootstraps.
        state = (unsigned(seed) << unsigned(32)) + unsigned(tree)
        weight[:] = 0
        for _ in range(n):
            row, state = _below(n, state)
            weight[row] += 1
        total = 0.0
        for row in range(n):
            weighted[row] = weight[row] * y[row]
            total += weighted[row]
        drawn = unsigned(0)
        for variable in range(variables):
            drawn = unsigned(0)
            for row in order[variable]:
                rows[0, variable, drawn] = row
                drawn += unsigned(weight[row] > 0)

        nodes = [(unsigned(0), drawn, unsigned(0), unsigned(len(waiting)), unsigned(n), total, 0)]
        stream = state * unsigned(0xBF58476D1CE4E5B9)  # far from the next tree's
        while nodes:
            start, end, first_test, last_test, draws, total, side = nodes.pop()
            # A node's draws depend on it alone, so a tree is the same whichever branches are grown.
            state = stream + (start << unsigned(32)) + end
            for variable in range(variables):
                shuffled[variable] = variable
            best, chosen, cut = -1.0, 0, start
            for tried in range(mtry if draws > unsigned(smallest) else 0):
                pick, state = _below(variables - tried, state)
                other = tried + np.intp(pick)
                variable = shuffled[other]
                shuffled[other], shuffled[tried] = shuffled[tried], variable
                count, left, top, at = unsigned(0), 0.0, -1.0, start
                for i in range(start, end - one):
                    row = rows[side, variable, i]
                    count += weight[row]
                    left += weighted[row]
                    right = total - left
                    fit = left * left * inverse[count] + right * right * inverse[draws - count]
                    fit *= x[variable, row] != x[variable, rows[side, variable, i + one]]
                    at = i if fit > top else at
                    top = fit if fit > top else top
                if top > max(best, 0.0):
                    best, chosen, cut = top, variable, at + one
            if best < 0:
                for i in range(first_test, last_test):
                    predicted[waiting[i]] += total * inverse[draws]
                continue

            low, high = x[chosen, rows[side, chosen, cut - one]], x[chosen, rows[side, chosen, cut]]
            midpoint = low / 2 + high / 2
            midpoint = midpoint if midpoint < high else low
            middle_test = first_test
            for i in range(first_test, last_test):
                test = waiting[i]
                waiting[i], waiting[middle_test] = waiting[middle_test], test
                middle_test += unsigned(tests[chosen, test] <= midpoint)
            count, left = unsigned(0), 0.0
            for i in range(start, end):
                row = rows[1 - side, chosen, i] = rows[side, chosen, i]
                goes_left[row] = i < cut
                count += weight[row] * unsigned(i < cut)
                left += weighted[row] * (i < cut)
            for variable in range(variables):
                to_left, to_right = start, cut
                for i in range(start, start if variable == chosen else end):
                    row = rows[side, variable, i]
                    is_left = unsigned(goes_left[row])
                    rows[1 - side, variable, to_left if is_left else to_right] = row
                    to_left += is_left
                    to_right += one - is_left
            if middle_test < last_test:
                nodes.append(
                    (cut, end, middle_test, last_test, draws - count, total - left, 1 - side)
                )
            if first_test < middle_test:
                nodes.append((start, cut, first_test, middle_test, count, left, 1 - side))
    return predicted / trees
