"""The pairs of conditions that the spec's contrasts ask for."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl

from heldout.engine.numerics.arrays import Ints
from heldout.engine.screen.layout import Members
from heldout.engine.screen.matching import Matching
from heldout.engine.screen.trials import Trials
from heldout.schemas.cells import spelt_as, to_text
from heldout.schemas.refusal import Refusal, check_limit, did_you_mean, listed, quoted
from heldout.schemas.screen.spec import ScreenContrast, ScreenSpec
from heldout.schemas.table import folded

MOST_PAIRS = 1_000_000


@dataclass(frozen=True)
class Pairing:
    """Two designs. Each field but the first holds the condition's, and then the baseline's."""

    factor: str | None
    designs: tuple[int, int]
    settings: Ints  # (2, pairs of conditions)
    rows: tuple[Ints, Ints]  # places of the shared replicates


def pair_replicates(spec: ScreenSpec, trials: Trials, matching: Matching) -> list[Pairing]:
    pairings, count, total = [], len(trials.suffixes), 0
    known = {name: [place] for place, name in enumerate(trials.conditions)}
    for place, name in enumerate(trials.designs.labels):
        known.setdefault(name, list(range(place * count, (place + 1) * count)))
    lost = _lost_rows(matching) if spec.contrasts else np.zeros(0)
    for number, contrast in enumerate(spec.contrasts, start=1):
        key, by_designs = f"contrasts.{number}", defaultdict(list)
        pairs = (
            _by_factor(contrast, trials, key) if contrast.factor else _named(contrast, known, key)
        )
        total += len(pairs)
        check_limit(total, MOST_PAIRS, "contrasts", "list fewer", key=key)
        for one, other in pairs:
            by_designs[one // count, other // count].append((one % count, other % count))
        for designs, settings in by_designs.items():
            names = [quoted(trials.designs.labels[design]) for design in designs]
            rows = shared_members(trials.layout.replicates, *designs)
            if not len(rows[0]):
                problem = f"{names[0]} and {names[1]} have no shared replicate"
                raise Refusal(problem, "give paired replicates the same name in both", key=key)
            for name, design in zip(names, designs):
                if matching.results.is_numbered and lost[design]:
                    problem = (
                        f"{name} lacks {lost[design]:,} of its planned rows, and without a column "
                        "replicate the others cannot be paired"
                    )
                    raise Refusal(problem, "add that column, or remove the contrast", key=key)
            pairings.append(Pairing(contrast.factor, designs, np.transpose(settings), rows))
    return pairings


def _lost_rows(matching: Matching) -> Ints:
    """Of each design."""
    offsets = matching.layout.offsets
    if not matching.results.is_numbered:
        return np.zeros(len(offsets) - 1, np.intp)
    return np.diff(offsets) - np.histogram(matching.reported, offsets)[0]


def _named(
    contrast: ScreenContrast, known: dict[str, list[int]], key: str
) -> list[tuple[int, int]]:
    """A design's name stands for it at every setting."""
    for role, name in zip(("condition", "baseline"), contrast.sides):
        if name not in known:
            problem = f"there is no condition {quoted(name)}{did_you_mean(name, known)}"
            raise Refusal(problem, "name it as the roster or the results do", key=f"{key}.{role}")
    one, other = np.broadcast_arrays(*(known[name] for name in contrast.sides))
    return [pair for pair in zip(one.tolist(), other.tolist()) if pair[0] != pair[1]]


def _by_factor(contrast: ScreenContrast, trials: Trials, key: str) -> list[tuple[int, int]]:
    factors = trials.factors(np.arange(len(trials.conditions)))
    varied = next(name for name in factors if folded(name) == folded(str(contrast.factor)))
    texts = to_text(factors.pop(varied).alias(""))
    others = list(zip(*factors.values())) if factors else [()] * len(texts)
    sides = []
    for role, name in zip(("level", "baseline"), spelt_as(pl.Series(contrast.sides), texts)):
        if not (matches := texts == name).any():
            found = texts.unique(maintain_order=True)
            problem = f"{contrast.factor} has no level {quoted(name)}{did_you_mean(name, found)}"
            raise Refusal(problem, f"name one of {listed(map(quoted, found))}", key=f"{key}.{role}")
        sides.append({others[place]: place for place in matches.arg_true()})
    own, baseline = sides
    pairs = [(at, baseline[rest]) for rest, at in own.items() if baseline.get(rest, at) != at]
    if not pairs:
        problem = f"no two conditions differ only in {' against '.join(contrast.sides)}"
        raise Refusal(problem, "leave out of `factors` any that changes along with it", key=key)
    return pairs


def shared_members(members: Members, one: int, other: int) -> tuple[Ints, Ints]:
    """The positions in each design of the members that both have, in the first's order."""
    own = members.codes[members.of(one)], members.codes[members.of(other)]
    if np.array_equal(*own):
        every = np.arange(len(own[0]))
        return every, every
    _, first, second = np.intersect1d(*own, assume_unique=True, return_indices=True)
    order = np.argsort(first)
    return first[order], second[order]
