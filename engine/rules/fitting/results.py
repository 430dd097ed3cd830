"""What the fits leave. It is apart from them so that Numba is imported only to fit."""

from dataclasses import dataclass

from heldout.engine.numerics.arrays import Flags, Floats, Ints

REASONS = (None, "runaway", "singular", "iterations")
CONVERGED, RUNAWAY, SINGULAR, ITERATIONS = range(len(REASONS))


@dataclass(frozen=True)
class Fits:
    deviance: Floats  # (patterns, held-out groups of each set in turn)
    coef: Floats  # (patterns, sets, terms), NaN where dropped
    reason: Ints  # (patterns, sets): an index into REASONS
    separated: Flags  # (patterns, sets): by the rule
    separating: Flags  # (patterns, nuisance terms): fixed in some set, as it separates the outcomes
