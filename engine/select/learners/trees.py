"""The forest's compiled kernel.

Columns are sorted once, the bootstrap is a weight on each row, and the test rows are carried down
as a tree grows. So no tree is stored, and no branch that lacks a test row is grown.
Only for far more test rows than training rows, as in a map, is each tree grown whole first.

A large node keeps its rows in the order of every variable. Most nodes are small, and their rows are
the bits of one word: places in the lists of their first small ancestor.

A *total* is one integer, with a number of draws in its low bits and the sum of their responses
above. Indices are unsigned and the inner loops do not branch, which is where the speed comes from.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from heldout.engine.numerics.arrays import Floats
from heldout.engine.numerics.compiled import compiled
from heldout.engine.select.learners.descent import SPLIT, Blocks

unsigned: Any = np.uint64
ZERO, ONE, TWO, WORD = (unsigned(number) for number in (0, 1, 2, 64))
MANY_TESTS = 16  # for each training row
PLACE = 2**26 - 1  # the bits of a gain that make way for its place
# A node has the rows from `start` to `end`, whose lists begin at `origin`. If it is small, they are
# the `members` of the list of the variable `by`.
NODE = np.dtype(
    [
        (name, unsigned)
        for name in ("start", "end", "first_test", "last_test", "total", "origin", "by", "members")
    ]
)
# Without reference counts, which would cost more than a small node does.
kernel = partial(compiled, _nrt=False, forceinline=True)


class Forest(NamedTuple):
    x: Any  # (variables, rows)
    order: Any  # the rows, by each variable
    rank: Any  # of each row, shared by equal values
    tied: Any  # whether a variable has equal values
    y: Any  # the total of one draw of each row
    bits: Any  # of a total that count draws
    inverse: Any  # of each number of draws
    trees: Any
    smallest: Any
    seed: Any


class Space(NamedTuple):
    """Where one tree after another is grown."""

    tests: Any  # (variables, test rows)
    waiting: Any  # the test rows, with each node's together
    leaves: Any  # a leaf's total, at its first place
    drawn: Any  # the total of each row
    sums: Any  # running totals
    rows: Any  # by each variable: a large node's lie in one half, and its children's in the other
    spare: Any
    place: Any  # of a row in the lists of its first small node
    shuffled: Any
    picks: Any
    large: Any
    small: Any
    splits: Any  # of a whole tree, whose own rows stand for the test rows; otherwise empty


class Trees:
    """The same trees are grown anew for each prediction, which is faster than keeping them."""

    def __init__(self, x: Floats, y: Floats, trees: int, mtry: int, smallest: int, seed: int):
        """`x` is (variables, rows)."""
        n, order = len(y), np.argsort(x, axis=1, kind="stable").astype(np.uint32)
        rank, ordered = np.zeros_like(order), np.take_along_axis(x, order, axis=1)
        np.put_along_axis(rank, order[:, 1:], (ordered[:, 1:] > ordered[:, :-1]).cumsum(axis=1), 1)
        # Whole units add up exactly. With 20,000 rows, one is under 1e-9 of the response's range.
        bits, self.least, self.mtry = max(n.bit_length(), 11), y.min(), mtry
        self.unit = np.ldexp(1.0, np.frexp(np.ptp(y))[1] + 2 * bits - 63)
        totals = ((y - self.least) / self.unit).astype(unsigned) << unsigned(bits) | ONE
        self.forest = Forest(
            *(x, order, rank, rank.max(axis=1) < n - 1, totals, unsigned(bits)),
            1 / np.arange(n + 1).clip(1),
            *map(unsigned, (trees, smallest, seed)),
        )

    def predict(self, tests: Floats) -> Floats:
        (variables, n), count = self.forest.x.shape, tests.shape[1]
        is_whole = variables > 1 and count > MANY_TESTS * n
        space = Space(
            tests=tests,
            waiting=np.arange(n if is_whole else count, dtype=np.uint32),
            leaves=np.zeros((n if is_whole else max(count, n)) + 1, unsigned),
            drawn=np.zeros(n, unsigned),
            sums=np.zeros(n + 64, unsigned),
            rows=np.zeros((variables, 2 * (n + 1)), np.uint32),
            spare=np.zeros(n + 1, np.uint32),
            place=np.zeros((variables, n), np.uint8),
            shuffled=np.arange(variables, dtype=unsigned),
            picks=np.zeros(self.mtry, unsigned),
            large=np.empty(n + 2, NODE),
            small=np.empty(n + 2, NODE),
            splits=np.zeros(n + 1 if is_whole else 0, SPLIT),
        )
        predicted = np.zeros(count)
        if variables == 1:
            values = np.unique(self.forest.x)
            above = np.searchsorted(values, tests[0]).astype(np.uint32)
            _add_steps(self.forest, space, values, above, np.zeros(n + 1), predicted)
        elif is_whole:
            blocks, leaves = Blocks(tests, self.forest.x), np.zeros(n)
            for tree in range(self.forest.trees):
                _whole_tree(self.forest, space, unsigned(tree), leaves)
                blocks.add(space.splits, leaves)
            predicted = blocks.totals()
        else:
            _add_trees(self.forest, space, predicted)
        means: Floats = predicted / self.forest.trees * self.unit + self.least
        return means


@kernel
def _add_trees(forest: Forest, space: Space, predicted: Floats) -> None:
    for tree in range(forest.trees):
        _grow(forest, space, tree)
        for i in range(len(predicted)):
            predicted[space.waiting[i]] += _mean(forest, space.leaves[i])


@kernel
def _whole_tree(forest: Forest, space: Space, tree: Any, means: Floats) -> None:
    for split in space.splits:
        split.left = split.right = 0
    for i in range(_grow(forest, space, tree)):
        means[i] = _mean(forest, space.leaves[i])


@kernel
def _grow(forest: Forest, space: Space, tree: Any) -> Any:
    """Gives each place among the test rows its leaf, and returns how many there are."""
    drawn, end = space.drawn, ZERO
    total, stream = _bootstrap(forest, tree, drawn)
    for variable in range(len(forest.x)):
        end = ZERO
        for i in range(len(drawn)):
            row = space.rows[variable, end] = forest.order[variable, i]
            end += unsigned(drawn[row] > ZERO)
    tests = end if len(space.splits) else unsigned(len(space.waiting))
    for i in range(tests):
        space.leaves[i] = 0
    _set(space.large[0], ZERO, end, ZERO, tests, total, ZERO)
    _split_small(forest, space, stream, _split_large(forest, space, stream))
    _fill(space.leaves, tests)
    return tests


@kernel
def _split_large(forest: Forest, space: Space, stream: Any) -> Any:
    """Returns how many small nodes it has queued."""
    rows, rank, sums, half = space.rows, forest.rank, space.sums, unsigned(len(forest.y) + 1)
    queued, small = ONE, ZERO
    while queued:
        queued -= ONE
        node = space.large[queued]
        start, end, total, origin = node.start, node.end, node.total, node.origin
        first, last, size = node.first_test, node.last_test, end - start
        if first == last:
            continue
        space.leaves[first] = total  # unless a child takes its place
        if _draws(forest, total) <= forest.smallest:
            continue
        if size <= WORD:
            _set(space.small[small], start, end, first, last, total, origin)
            space.small[small].by, space.small[small].members = 0, ~ZERO >> (WORD - size)
            small += ONE
            for variable in range(len(rows)):
                for i in range(size):
                    space.place[variable, rows[variable, origin + i]] = i
            continue

        best, chosen, cut, left = PLACE, ZERO, ZERO, ZERO
        _pick(space, node, stream)
        for variable in space.picks:
            own, running = rows[variable, origin:], ZERO
            for i in range(size):
                running += space.drawn[own[i]]
                sums[i] = running
            for i in range(size - ONE if forest.tied[variable] else ZERO):
                sums[i] *= unsigned(rank[variable, own[i]] != rank[variable, own[i + ONE]])
            top = _best_cut(forest, sums, size - ONE, ZERO, total)
            if top > best:
                best, chosen, cut = top | PLACE, variable, _place(top) + ONE
                left = sums[cut - ONE]
        if not cut:
            continue

        low, high = rows[chosen, origin + cut - ONE], rows[chosen, origin + cut]
        middle = _part_tests(space, node, chosen, _between(forest, chosen, low, high), cut)
        other = origin + half if origin < half else origin - half
        for variable in range(unsigned(len(rows))):
            source, target, lower = rows[variable, origin:], rows[variable, other:], ZERO
            if variable == chosen:
                _copy(source, target, size)
                continue
            ranks, least, upper = rank[chosen], rank[chosen, high], cut
            for i in range(size):
                row = source[i]
                is_lower = ranks[row] < least
                target[lower if is_lower else upper] = row
                lower, upper = lower + unsigned(is_lower), upper + unsigned(not is_lower)
        _set(space.large[queued], start + cut, end, middle, last, total - left, other + cut)
        _set(space.large[queued + ONE], start, start + cut, first, middle, left, other)
        queued += TWO
    return small


@kernel
def _split_small(forest: Forest, space: Space, stream: Any, queued: Any) -> None:
    sums, inverse, done = space.sums, forest.inverse, ZERO
    while done < queued:
        node = space.small[done]
        done += ONE
        total, origin, draws = node.total, node.origin, _draws(forest, node.total)
        mean = np.int64(total // draws)
        best, chosen, cut, left, whole = PLACE, ZERO, ZERO, ZERO, ZERO
        _pick(space, node, stream)
        for variable in space.picks:
            source, own = space.rows[node.by, origin:], space.rows[variable, origin:]
            members = node.members if variable == node.by else ZERO
            rest = node.members ^ members
            while rest:
                members |= ONE << unsigned(space.place[variable, source[trailing_zeros(rest)]])
                rest &= rest - ONE
            running, top, rest, tied = ZERO, 0, members, forest.tied[variable]
            while rest & (rest - ONE):
                i, rest = trailing_zeros(rest), rest & (rest - ONE)
                running += space.drawn[own[i]]
                sums[i], count = running, _draws(forest, running)
                excess = float(np.int64(running) - np.int64(count) * mean)
                key = _keyed(excess * excess * (inverse[count] + inverse[draws - count]), i)
                if tied:
                    rank = forest.rank[variable]
                    key *= rank[own[i]] != rank[own[trailing_zeros(rest)]]
                top = max(top, key)
            if top > best:
                best, chosen, cut, whole = top | PLACE, variable, _place(top), members
                left = sums[cut]
        if not whole:
            continue

        lower, own = whole & ((TWO << cut) - ONE), space.rows[chosen, origin:]
        at, high = _count(lower), own[trailing_zeros(whole ^ lower)]
        middle = _part_tests(space, node, chosen, _between(forest, chosen, own[cut], high), at)
        for start, end, first, last, part, members in (
            (node.start, node.start + at, node.first_test, middle, left, lower),
            (node.start + at, node.end, middle, node.last_test, total - left, whole ^ lower),
        ):
            # A child that is not wanted is written too, but where it does no harm.
            space.leaves[first if first < last else unsigned(len(space.waiting))] = part
            _set(space.small[queued], start, end, first, last, part, origin)
            space.small[queued].by, space.small[queued].members = chosen, members
            queued += unsigned((first < last) & (_draws(forest, part) > forest.smallest))


@kernel
def _add_steps(
    forest: Forest, space: Space, values: Floats, above: Any, kept: Floats, predicted: Floats
) -> None:
    """With one variable a tree is a step function, and one running total serves every node.

    `values` are the variable's, distinct and in order, and `above` places the test rows in them.
    """
    sums, leaves, nodes, kept_below = space.sums, space.leaves, space.large, space.spare
    order, rank = forest.order[0], forest.rank[0]
    for tree in range(forest.trees):
        _bootstrap(forest, tree, space.drawn)
        total, size = ZERO, ZERO
        for row in order:
            total += space.drawn[row]
            sums[rank[row] + ONE] = total
        for i in range(unsigned(len(values))):
            before, kept_below[i], leaves[i] = sums[size], size, 0
            sums[size + ONE], kept[size] = sums[i + ONE], values[i]
            size += unsigned(sums[i + ONE] > before)
        kept_below[len(values)], leaves[0], nodes[0].start, nodes[0].end = size, total, 0, size

        done, queued = ZERO, unsigned(_draws(forest, total) > forest.smallest)
        while done < queued:
            start, end = nodes[done].start, nodes[done].end
            done += ONE
            inner, total = sums[start + ONE :], sums[end] - sums[start]
            top = _best_cut(forest, inner, end - start - ONE, sums[start], total)
            if top > PLACE:
                cut = start + ONE + _place(top)
                for first, last in ((start, cut), (cut, end)):
                    leaves[first] = sums[last] - sums[first]
                    nodes[queued].start, nodes[queued].end = first, last
                    queued += unsigned(_draws(forest, leaves[first]) > forest.smallest)

        _fill(leaves, size)
        for i in range(len(predicted)):
            below = unsigned(kept_below[above[i]])
            low, high = max(below, ONE) - ONE, min(below, size - ONE)
            nearer = low if space.tests[0, i] <= _midpoint(kept[low], kept[high]) else high
            predicted[i] += _mean(forest, leaves[nearer])


@kernel
def _below(bound: Any, state: Any) -> tuple[Any, Any]:
    """A draw from 0 to `bound` − 1, and the next state: SplitMix64 (Steele, Lea and Flood 2014)."""
    state += unsigned(0x9E3779B97F4A7C15)
    z = (state ^ (state >> unsigned(30))) * unsigned(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> unsigned(27))) * unsigned(0x94D049BB133111EB)
    return ((z >> unsigned(32)) * unsigned(bound)) >> unsigned(32), state


@kernel
def _bootstrap(forest: Forest, tree: Any, drawn: Any) -> tuple[Any, Any]:
    """Each tree has its own stream, so every set of variables meets the same bootstraps."""
    state, total = (forest.seed << unsigned(32)) + tree, ZERO
    for row in range(len(drawn)):
        drawn[row] = 0
    for _ in range(len(drawn)):
        pick, state = _below(len(drawn), state)
        drawn[pick] += forest.y[pick]
        total += forest.y[pick]
    return total, state * unsigned(0xBF58476D1CE4E5B9)  # far from the next tree's


@kernel
def _pick(space: Space, node: Any, stream: Any) -> None:
    """Variables to try, by the node alone: so a tree is the same whichever branches are grown."""
    state = stream + (node.start << unsigned(32)) + node.end
    shuffled, picks = space.shuffled, space.picks
    if len(picks) == 1:
        picks[0] = _below(len(shuffled), state)[0]
        return
    for i in range(unsigned(len(picks))):
        pick, state = _below(unsigned(len(shuffled)) - i, state)
        picks[i], shuffled[i + pick] = shuffled[i + pick], shuffled[i]
    # A place that was written to has had its own number picked.
    for i in range(unsigned(len(picks))):
        shuffled[picks[i]] = picks[i]


@partial(kernel, fastmath={"contract"})
def _best_cut(forest: Forest, sums: Any, size: Any, before: Any, total: Any) -> Any:
    """The highest key of the cuts that leave these totals, less `before`, on the left."""
    draws = _real(_draws(forest, total))
    mean, top = _real(total >> forest.bits) / draws, 0
    for i in range(size):
        left = sums[i] - before
        count = _real(_draws(forest, left))
        excess = _real(left >> forest.bits) - count * mean
        # A total of 0, which stands for a cut between equal values, gains 0.
        top = max(top, _keyed(excess * excess / (count * (draws - count) + 1e-100), i))
    return top


@kernel
def _keyed(gain: float, place: Any) -> Any:
    """In the order of the gains, and above `PLACE` if there is one. Of equals the first wins."""
    return (np.float64(gain).view(np.int64) | PLACE) - np.int64(place)


@kernel
def _place(key: Any) -> Any:
    return unsigned(~key & PLACE)


@kernel
def _part_tests(space: Space, node: Any, variable: Any, midpoint: float, lower: Any) -> Any:
    """Returns where those that go right begin. `lower` training rows go left."""
    if len(space.splits):
        cut, before, after = node.start + lower, space.splits[node.start], space.splits[node.end]
        space.splits[cut].variable, space.splits[cut].midpoint = variable, midpoint
        # The first node to be split on either side of a cut is its child.
        before.right, after.left = before.right or cut, after.left or cut
        return cut
    waiting, middle = space.waiting, node.first_test
    for i in range(node.first_test, node.last_test):
        test = waiting[i]
        waiting[i], waiting[middle] = waiting[middle], test
        middle += unsigned(space.tests[variable, test] <= midpoint)
    return middle


@kernel
def _between(forest: Forest, variable: Any, low: Any, high: Any) -> float:
    return _midpoint(forest.x[variable, low], forest.x[variable, high])


@kernel
def _midpoint(low: float, high: float) -> float:
    midpoint = low / 2 + high / 2
    return midpoint if midpoint < high else low


@kernel
def _draws(forest: Forest, total: Any) -> Any:
    return total & ((ONE << forest.bits) - ONE)


@kernel
def _mean(forest: Forest, total: Any) -> Any:
    return _real(total >> forest.bits) / _real(_draws(forest, total))


@kernel
def _real(whole: Any) -> Any:
    """A number under 2⁵² as a float. Unlike a cast, this is done for several at once."""
    return unsigned(whole | unsigned(0x4330000000000000)).view(np.float64) - 2.0**52


@kernel
def _set(node: Any, start: Any, end: Any, first: Any, last: Any, total: Any, origin: Any) -> None:
    node.start, node.end, node.first_test, node.last_test = start, end, first, last
    node.total, node.origin = total, origin


@kernel
def _fill(leaves: Any, size: Any) -> None:
    """Carries each leaf's total over the rest of its places."""
    total = ZERO
    for i in range(size):
        total = leaves[i] = leaves[i] if leaves[i] else total


@kernel
def _copy(source: Any, target: Any, size: Any) -> None:
    for i in range(size):
        target[i] = source[i]


@kernel
def _count(members: Any) -> Any:
    count = ZERO
    while members:
        members, count = members & (members - ONE), count + ONE
    return count
