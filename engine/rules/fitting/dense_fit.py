"""`fit: dense`, the check on our solver: statsmodels' GLM, with a column for each group."""

import numpy as np
from statsmodels.genmod.families import Binomial, links
from statsmodels.genmod.generalized_linear_model import GLM

from heldout.engine.numerics.arrays import Flags, Floats
from heldout.engine.rules.fitting import single_fit
from heldout.engine.rules.fitting.model import Model
from heldout.engine.rules.fitting.results import CONVERGED, ITERATIONS, RUNAWAY, SINGULAR
from heldout.engine.rules.fitting.single_fit import Solution, profile_intercepts


def fit_dense(model: Model, inside: Flags, start: Floats, free: Flags, train: Floats) -> Solution:
    """As `fit_singly`. A coefficient that is not free keeps its start, as an offset."""
    coef, reason = start.copy(), np.empty(start.shape[1], np.intp)
    intercept = profile_intercepts(model, inside, start)[0]
    rows = np.r_[model.misses.rows, model.detections.rows]
    group = np.r_[model.misses.group, model.detections.group]
    detected = np.arange(len(rows)) >= len(model.misses.rows)
    for fit, own in enumerate(free.T):
        groups, used = np.flatnonzero(train[:, fit]), train[group, fit] > 0
        terms = np.column_stack([model.design, inside[:, fit]])[rows[used]]
        design = np.column_stack([terms[:, own], group[used, None] == groups])
        offset = terms @ start[:, fit] + intercept[group[used], fit] + model.offset[rows[used]]
        glm = GLM(detected[used], design, Binomial(links.CLogLog()), offset, hasconst=True)
        coef[own, fit], reason[fit] = _maximise(glm, model.is_level[own])
    return Solution(coef, *profile_intercepts(model, inside, coef), reason)


def _maximise(glm: GLM, is_level: Flags) -> tuple[Floats, int]:
    """The leading coefficients, and why the search ended."""
    terms = len(is_level)

    def ran_away(params: Floats) -> bool:
        return bool((np.abs(params[:terms][is_level]) > single_fit.LARGEST_LEVEL).any())

    def fit(start: Floats, **options: object) -> Floats:
        bare = {"max_start_irls": 0, "skip_hessian": True, "warn_convergence": False}
        return np.asarray(glm.fit(start, **bare, **options).params)

    # IRLS never shortens a step, so it can diverge. A trust region cannot, but it stops once
    # rounding hides its gains, so plain Newton steps finish and show whether this is a maximum.
    search = {"method": "minimize", "min_method": "trust-exact", "gtol": 1e-8}
    found = fit(np.zeros(glm.exog.shape[1]), maxiter=single_fit.MOST_STEPS, **search)
    if ran_away(found):
        return found[:terms], RUNAWAY
    try:
        # The default ridge would swamp the slight curvature that a perfect rule leaves.
        polished = fit(found, method="newton", maxiter=8, ridge_factor=0)
        further = fit(polished, method="newton", maxiter=1, ridge_factor=0)
    except np.linalg.LinAlgError:
        return found[:terms], SINGULAR
    if np.allclose(further[:terms], polished[:terms], rtol=1e-7, atol=1e-7):
        return further[:terms], CONVERGED
    return found[:terms], ITERATIONS
