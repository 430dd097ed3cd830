"""The audit: against the default engine; its gates; and life without it."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import HELDOUT, ROOT, assert_refused, run, write_job

from heldout.engine.link.sampling import nuts
from heldout.schemas.link.spec import ScaleSpec

from . import oracle
from .studies import E3, Chain, draws_of, league, simulate

pytestmark = pytest.mark.slow
STUDY = simulate(sizes=(3, 2), within=3, cross=8)


def sampler(draws, chains=2, warmup=150, **control):
    settings = {"chains": chains, "iter_warmup": warmup, "iter_sampling": draws}
    return {"engine": "mcmc", "mcmc": settings} | control


def assert_same_moments(audit, default, table, mean, sd):
    """To about four standard errors, at effective sizes of 1,000."""
    (found, found_sd), (wanted, wanted_sd) = (each[table][mean, sd] for each in (default, audit))
    assert_allclose((found - wanted) / wanted_sd, 0, atol=0.18)
    assert_allclose(found_sd, wanted_sd, rtol=0.18)


def test_the_default_engine_agrees_with_it_on_sets_ties_and_judges():
    study = league(sizes=(12, 8, 5), votes=500, biases=(0.5, 0.0, -0.3))
    audit = study.fit(per_judge=True, control=sampler(1500, 2, 400, shape_sd="estimate"))
    default = study.fit(per_judge=True)

    assert_same_moments(audit, default, "items", "theta_mean", "theta_sd")
    assert_same_moments(audit, default, "offsets", "delta_mean", "delta_sd")
    assert_same_moments(audit, default, "summary", "nu", "nu_sd")
    for name in ("beta", "epsilon"):
        assert_same_moments(audit, default, "judges", name, f"{name}_sd")
    assert_allclose(default["sets"]["shape_sd"], audit["sets"]["shape_sd"], rtol=0.07)


def test_the_default_engine_agrees_with_it_on_a_sparse_scale():
    study = simulate(sizes=(60, 1), within=4, epsilon=0.2)
    audit, default = (
        study.scale("btl_e_b", control=sampler(1500, 2, 400)),
        study.scale("btl_e_b", n_draws=8000),
    )

    # The spread's tail is so long that either sampler's SDs vary by a tenth from seed to seed.
    found, wanted = default["points"], audit["points"]
    assert_allclose((found["theta"] - wanted["theta"]) / wanted["theta_sd"], 0, atol=0.18)
    widths = [each["theta_upper"] - each["theta_lower"] for each in (found, wanted)]
    assert (widths[0] / widths[1]).mean() == pytest.approx(1, abs=0.07)
    for name in ("beta", "epsilon"):
        assert_same_moments(audit, default, "summary", name, f"{name}_sd")
    assert default.summary["shape_sd"] == pytest.approx(audit.summary["shape_sd"], rel=0.07)
    assert_allclose(draws_of(audit).mean(axis=0), audit["points"]["theta"], atol=1e-12)
    assert ScaleSpec.parse(audit.manifest["spec"]).as_json() == audit.manifest["spec"]


def test_a_valid_sample_gives_the_priors_offset_exactly_and_predicts_by_its_draws():
    study = simulate(sizes=(2, 1), within=2, cross=0)
    fit, predicted = study.predict(E3, sampler(1200))
    assert fit["gates"]["passed"].all()
    assert fit["summary"]["delta_mean", "delta_sd", "delta_mode", "n_modes"].row(0) == (
        0,
        5,
        None,
        None,
    )
    assert fit["draws"].row(-1)[:3] == (2, 1200, 3)
    draws = fit["draws"]["theta"].to_numpy().reshape(-1, 3)
    assert_allclose(fit["items"]["theta_upper"], np.quantile(draws, 0.975, axis=0))
    x, _ = oracle.design(study.pairs, oracle.item_ids(study))
    p = oracle.probability(draws @ x.T + study.beta, study.epsilon).mean(axis=0)
    assert_allclose(predicted["predictions"]["p_a"], p, rtol=1e-12)


@pytest.mark.parametrize(("chains", "draws"), [(1, 1), (1, 5), (2, 3), (1, 41)])
def test_too_few_draws_fail_the_gates_and_keep_the_summaries(chains, draws, tmp_path):
    control, chain = sampler(draws, chains, warmup=chains * draws), Chain(tmp_path)
    spec, frames = STUDY.job(E3, control)
    fit, scale = chain.step("fit", spec, "fit", **frames), STUDY.scale("btl_e_b", control=control)

    for result in (fit, scale):
        assert not result.summary["fit_valid"]
        assert result.summary["failure_code"] == "mcmc_audit_gate_failed"
        assert not result["gates"].filter(gate="ess_bulk")["passed"].item()
        assert "ess_bulk" in result.run.stderr
        assert "iter_sampling" in result.run.stderr
        assert "nan" not in result.run.stderr
    assert fit.summary["identification"] == "cross_set"
    assert None not in (fit.summary["delta_mean"], scale.summary["epsilon"])
    chain.refused(["mcmc_audit_gate_failed"], "predict", {"fit": "fit"}, pairs=STUDY.pairs)


def test_a_seed_repeats_the_draws_and_another_changes_them():
    def draws(seed):
        return STUDY.scale(seed=seed, control=sampler(10, warmup=10))["draws"]

    first = draws(1)
    assert first.equals(draws(1))
    assert not first.equals(draws(2))


def spoil(gate, stats, values):
    if gate == "divergences":
        stats["diverging"][2, 7] = True
    elif gate == "share_at_depth_limit":
        stats["maxdepth_reached"][0, :41] = True
    elif gate == "e_bfmi":
        stats["energy"][3] = stats["energy"][3].cumsum()
    elif gate == "rhat":
        values[0, :, 1] *= 1.8
    elif gate:
        values[..., 0] = values[:, :50, 0].repeat(20, axis=1)


@pytest.mark.parametrize(
    "gate",
    [
        None,
        "divergences",
        "rhat",
        "ess_bulk",
        "ess_tail",
        "mcse_over_sd",
        "e_bfmi",
        "share_at_depth_limit",
    ],
)
def test_each_gate_catches_its_own_fault(gate):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(4, 1000, 3)) * [1, 1, 0]  # what does not vary is passed over
    stats = {name: np.zeros((4, 1000), bool) for name in ("diverging", "maxdepth_reached")}
    stats["energy"] = rng.normal(size=(4, 1000))
    spoil(gate, stats, values)

    gates = nuts.audit(stats, values)

    assert [each.limit for each in gates] == [0, 1.01, 1000, 500, 0.05, 0.3, 0.01]
    failed = [each.name for each in gates if not each.passed]
    assert gate in failed if gate else not failed


def test_a_sampler_that_cannot_start_is_a_kept_failure(monkeypatch):
    monkeypatch.setattr(nuts, "log_density", lambda posterior, x, _: (np.nan, x, None))
    fit = STUDY.fit(E3, sampler(10))
    assert fit.warnings == ["sampler_failure"]
    assert (fit.summary["identification"], fit.summary["delta_mean"]) == ("failed", None)


@pytest.mark.parametrize("library", ["nutpie", "arviz_stats"])
def test_without_the_extra_mcmc_gives_the_install_command(library, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    words = ["control.engine", "heldout[mcmc]", "pip install"]
    STUDY.refused(words, E3, sampler(10))
    spec, frames = STUDY.scale_job(control=sampler(10))
    assert_refused("link scale", spec, words, "--dry-run", **frames)


@pytest.mark.parametrize("command", ["fit", "scale"])
def test_a_dry_run_does_not_sample(command, monkeypatch, tmp_path):
    spec, frames = (
        STUDY.job(E3, sampler(10)) if command == "fit" else STUDY.scale_job(control=sampler(10))
    )
    write_job(tmp_path, spec, **frames)
    monkeypatch.setattr(nuts, "_run", lambda *_: pytest.fail("it sampled"))
    run("link", command, "spec.yaml", "-o", "out", "--dry-run", cwd=tmp_path).ok()


def test_a_broken_install_gives_the_install_command_too(monkeypatch, tmp_path):
    (tmp_path / "nutpie.py").write_text("import a_library_that_is_absent")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "nutpie", raising=False)
    STUDY.refused(["a_library_that_is_absent", "pip install"], E3, sampler(10))


def test_nothing_but_mcmc_needs_the_extra(request):
    script = """
import sys
sys.modules.update(dict.fromkeys(["nutpie", "arviz", "arviz_stats", "xarray"]))
from link.studies import METHODS, simulate
simulate().scale("btl_e_b")
for method in METHODS:
    simulate().predict(*method)
"""
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    command = [sys.executable, "-c", script]
    subprocess.run(command, cwd=request.path.parent.parent, env=environment, check=True)


def test_an_interrupt_during_sampling_exits_130_and_writes_nothing(tmp_path):
    spec, frames = STUDY.job(E3, sampler(10**6))
    write_job(tmp_path, spec, **frames)
    announce = """
import os
from heldout.engine.link.sampling import nuts
density = nuts.log_density
def announced(*arguments):
    os.write(1, b"sampling\\n")
    nuts.log_density = density
    return density(*arguments)
nuts.log_density = announced
"""
    command = [*HELDOUT[:2], announce + HELDOUT[2], "link", "fit", "spec.yaml", "-o", "out"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        try:
            assert process.stdout.readline() == "sampling\n"
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, errors) == (130, "")
    assert not list(tmp_path.glob("*out*"))
