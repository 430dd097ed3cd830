"""A run of `select`, held against the oracle."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from . import oracle
from .surveys import SPEC, select, stage, variables

# Normal equations square the condition number, which is up to 1e4 in the smallest local fits.
RTOL = 1e-7
FIGURES = ["score", "gain", "fold_gain", "fold_gain_se", "n_pred", "bandwidth"]


def assert_agrees(points, estimator=None, distance=cdist, **spec):
    """The main sweep, and any honest score. Only the main sweep's folds are taken on trust."""
    options = ["--learner", f"{estimator.__module__}:{estimator.__name__}"] if estimator else []
    result = select(points, *options, **spec)
    spec = SPEC | spec | {"estimator": estimator, "distance": distance}
    swept = np.isin(np.arange(points.height) + 1, result["folds"]["row"])
    history, null, final, every = oracle.sweep(
        points.filter(swept), result["folds"]["fold"].to_numpy(), spec
    )

    assert result["history"].select("step", "variable").rows() == [row[:2] for row in history]
    expected = np.array([row[2:] for row in history], float)
    assert_allclose(result["history"].select(FIGURES).to_numpy(), expected, RTOL, atol=1e-9)
    assert variables(result) == final.names
    assert result["history"].filter("chosen")["variable"].to_list() == final.names
    gains = {row[:2]: row[4:6] for row in history}
    for step, name, mean, error, clear in (
        result["selected"].select("step", "variable", "fold_gain", "fold_gain_se", "clear").rows()
    ):
        assert_allclose(np.array([mean, error], float), gains[step, name], RTOL, atol=1e-9)
        assert clear == (None if error is None else mean > error)
    assert_allclose(stage(result, "inner")["predicted"], final.predicted, RTOL, atol=1e-9)
    _assert_summary(result, null_score=null.score, score_all=every.score)
    assert result.summary["bandwidth"] == final.bandwidth
    if spec.get("select_on") == "split":
        _assert_split(result, points, swept, null, final, spec)
    if "outer" in spec:
        _assert_outer(result, points, spec)
    return result


def _assert_summary(result, **expected):
    for name, value in expected.items():
        wanted = None if np.isnan(value) else pytest.approx(value, RTOL, abs=1e-9)
        assert result.summary[name] == wanted, name


def _blocks(points, k, spec, **options):
    presence = points["z"].to_numpy() if spec.get("family") == "binomial" else None
    return oracle.blocks(oracle.places(points), k, presence=presence, **options)[1]


def _split(points, test, spec):
    xy = oracle.places(points)
    return oracle.training(xy, test, spec.get("buffer", 0), spec["distance"]), test


def _assert_split(result, points, swept, null, final, spec):
    train, test = _split(points, _blocks(points, 2, spec, target=6) == 2, spec)
    (own, predicted), (of_null, _) = (
        oracle.assess_held_out(points, [(train, test)], [each], spec) for each in (final, null)
    )

    assert (swept == train).all()
    halves = np.select([train, test], ["selection", "estimation"], "buffer")
    assert result["split"]["half"].to_list() == halves.tolist()
    assert_allclose(stage(result, "holdout")["predicted"], predicted, RTOL, atol=1e-9)
    _assert_summary(
        result, score_holdout=own if final.names else np.nan, null_score_holdout=of_null
    )


def _assert_outer(result, points, spec):
    column = spec["outer"].get("column")
    outer = points[column].to_numpy() if column else _blocks(points, spec["outer"]["k"], spec)
    splits, sweeps = [_split(points, outer == each, spec) for each in np.unique(outer)], []
    for rows in (points.filter(train) for train, _ in splits):
        inner = spec.get("folds") and rows[spec["folds"]["column"]].to_numpy()
        inner = _blocks(rows, spec.get("k", 5), spec) if inner is None else inner
        sweeps.append(oracle.sweep(rows, inner, spec)[1:])
    (null, _), (own, predicted), (every, _) = (
        oracle.assess_held_out(points, splits, sets, spec) for sets in zip(*sweeps)
    )

    assert stage(result, "outer")["fold"].to_list() == outer.tolist()
    finals = [final for _, final, _ in sweeps]
    steps = [(k, *each) for k, final in enumerate(finals, 1) for each in enumerate(final.names, 1)]
    assert result["outer_selected"].rows() == steps
    assert_allclose(stage(result, "outer")["predicted"], predicted, RTOL, atol=1e-9)
    _assert_summary(result, score_outer=own, null_score_outer=null, score_outer_all=every)
    for row, split, (own_null, final, _) in zip(
        result["outer"].drop("failure").rows(), splits, sweeps
    ):
        scores = [oracle.assess_held_out(points, [split], [s], spec)[0] for s in (final, own_null)]
        inner = final.score if final.names else np.nan
        expected = [*map(np.sum, split), len(final.names), inner, *scores]
        assert_allclose(np.array(row[1:], float), expected, RTOL, atol=1e-9)
