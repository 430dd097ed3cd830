"""The columns, counts, fingerprints and defaults that a result records."""

import polars as pl
import pytest
from numpy.testing import assert_allclose
from support import read_artifact

from heldout.schemas.link.spec import FitSpec, PredictSpec, PrepareSpec, ScaleSpec

from .studies import E1, E2, E3, LAPLACE, METHODS, Chain, judgments, long_form, simulate

pytestmark = pytest.mark.slow
STUDY = simulate()
JUDGMENT = "observation_id a_set a_item b_set b_item y_a"
PLACES = "rank_lower rank_upper infit outfit"
PREPARED = {
    "summary": "estimator hub_set_id spoke_set_id n_hub n_spoke phase_a_hub phase_a_spoke cross "
    "source_hub source_spoke model_variant beta epsilon judge_source prior_mean prior_sd "
    "source_commit beta_sd epsilon_sd n_sets judge_estimated per_judge",
    "items": "position role set_id item_id global_item_id theta",
    "observations": f"block {JUDGMENT}",
    "sources": "set_id artifact_hash reference_hash evidence_hash n_observations trait orientation",
    "fingerprints": "name fingerprint",
}
FITTED = PREPARED | {
    "summary": f"{PREPARED['summary']} engine delta_mean delta_sd delta_lower delta_upper "
    "delta_mode identification uncertainty_scope fit_valid failure_code n_modes gradient_norm "
    "hub_rank spoke_rank hub_shape_sd spoke_shape_sd nu nu_sd",
    "items": f"{PREPARED['items']} theta_mean theta_sd theta_lower theta_upper rank {PLACES}",
    "offsets": "set_id reference delta_mean delta_sd delta_lower delta_upper n_cross",
    "sets": "set_id n_items n_within shape_sd joined",
}
SAMPLED = {"judge_draws": "draw judge beta epsilon nu", "gates": "gate value limit passed"}


def columns(result):
    return {name: " ".join(table.columns) for name, table in result.tables.items()}


@pytest.mark.parametrize("estimator", [E1, E2, E3])
def test_prepare_writes_its_tables_and_counts(estimator):
    prepared = STUDY.fit(estimator, command="prepare", spoke={"source": {"n_observations": 18}})
    centering = {"centering": "set_id draw removed_mean"}
    own = {E1: centering, E2: centering | {"draws": "set_id draw item_id theta"}, E3: {}}
    assert columns(prepared) == PREPARED | own[estimator]
    counts = (24, 18, 15, 24, 18) if estimator == E3 else (0, 0, 15, None, 18)
    assert prepared["summary"].row(0)[5:10] == counts
    blocks = ["hub"] * counts[0] + ["spoke"] * counts[1] + ["cross"] * 15
    assert prepared["observations"]["block"].to_list() == blocks
    assert prepared["items"]["theta"].null_count() == (0 if estimator == E1 else 7)


def test_each_draw_is_centred_and_keeps_its_number():
    long = long_form(STUDY["hub_draws"]).with_columns(pl.col("draw").cast(pl.Int64) * 10)
    prepared = STUDY.having(hub_draws=long).fit(E2, command="prepare")
    centering, draws = (prepared[name].filter(set_id="H") for name in ("centering", "draws"))
    assert centering["draw"].to_list() == list(range(10, 150, 10))
    assert_allclose(centering["removed_mean"], STUDY["hub_draws"].mean_horizontal())
    restored = draws.join(centering, on="draw").sort("item_id", "draw")
    assert_allclose(restored["theta"] + restored["removed_mean"], long["theta"])


@pytest.mark.parametrize(("estimator", "control"), METHODS)
def test_fit_and_predict_write_their_tables(estimator, control):
    fit, predicted = STUDY.predict(estimator, control)
    normal = {"covariance": "i j covariance", "modes": "delta objective selected"}
    own = normal if control else SAMPLED | {"draws": "chain draw position theta"}
    assert columns(fit) == FITTED | (
        {"posterior": "delta weight density"} if estimator == E1 else own
    )
    ranks, spreads = "hub_rank spoke_rank", "hub_shape_sd spoke_shape_sd"
    null = {E1: f"delta_mode gradient_norm {ranks} {spreads}", E2: spreads, E3: ranks}[estimator]
    if estimator != E1 and not control:
        null += " delta_mode n_modes gradient_norm"
    empty = {name for name, value in list(fit.summary.items())[19:] if value is None}
    assert empty == {"failure_code", "nu", "nu_sd", *null.split()}
    assert columns(predicted) == {
        "summary": "estimator n_pairs n_pairs_seen log_loss brier ids_given",
        "predictions": "observation_id a_set a_item b_set b_item p_a pair_seen y_a log_loss brier "
        "p_tie",
    }


def test_a_scale_counts_comparisons_and_numbers_components_by_their_first_item():
    rows = judgments("j", [("h5", "h2", 1), ("h4", "h1", 0), ("h4", "h1", 1), ("h4", "h1", 0)])
    scale = simulate(sizes=(5, 1)).having(hub_observations=rows).scale()
    assert columns(scale) == SAMPLED | {
        "summary": "set_id trait model_variant engine n_items n_observations n_draws n_components "
        "beta beta_sd epsilon epsilon_sd shape_sd fit_valid failure_code "
        "nu nu_sd reliability per_judge",
        "points": "item_id global_item_id theta theta_sd theta_lower theta_upper rank "
        f"n_comparisons n_wins component n_ties {PLACES}",
        "draws": "draw item_id theta",
        "observations": JUDGMENT,
    }
    records = scale["points"]["n_comparisons", "n_wins", "component"].rows()
    assert records == [(3, 2, 1), (1, 0, 2), (0, 0, 3), (3, 1, 1), (1, 1, 2)]
    assert scale["summary"].row(0)[4:12] == (5, 4, 1000, 3, 0, None, 0, None)


def test_pair_id_and_step_id_stand_in_for_the_id_and_the_sets():
    text = "pair_id,step_id,a_item,b_item,y_a\n17,1,h1,h2,TRUE\n3,2,h2,h3,false\n"
    rows = STUDY.having(hub_observations=text).scale()["observations"].rows()
    assert rows == [("H:17", "H", "h1", "H", "h2", 1), ("H:3", "H", "h2", "H", "h3", 0)]


def test_a_header_alone_is_no_evidence_and_no_pairs():
    header = JUDGMENT.replace(" ", ",") + "\n"
    study = STUDY.having(cross=header, hub_observations=header)
    fit, predicted = study.predict(E3, pairs=header)
    assert (fit.summary["identification"], fit.warnings) == ("prior_only", ["prior_only"])
    assert predicted["summary"].row(0) == (E3, 0, 0, None, None, True)


def test_pairs_without_outcomes_may_be_the_fits_own_and_are_marked_as_seen():
    study = STUDY.having(cross=judgments("x", [("h1", "s1", 1)]))
    pairs = judgments("x", [("h1", "s1", 0), ("s1", "h1", 0), ("h1", "s2", 0)]).drop("y_a")
    predicted = study.predict(E1, pairs=pairs)[1]
    assert predicted["predictions"]["pair_seen"].to_list() == [True, True, False]
    assert predicted["predictions"]["y_a", "log_loss", "brier"].null_count().row(0) == (3, 3, 3)
    assert predicted["summary"].row(0) == (E1, 3, 2, None, None, True)


def test_the_evidence_of_a_score_is_its_held_out_rows_and_nothing_of_the_fit():
    def evidence(estimator, pairs):
        return STUDY.predict(estimator, pairs=pairs)[1].manifest["evidence"]

    flipped = STUDY.pairs.with_columns(y_a=1 - pl.col("y_a"))
    assert evidence(E3, STUDY.pairs.reverse()) == evidence(E1, STUDY.pairs) != evidence(E1, flipped)


@pytest.mark.parametrize(
    ("study", "keys", "changed"),
    [
        (STUDY.having(hub_points=STUDY["hub_points"].with_columns(theta=1.0)), {}, "phase_a_hub"),
        (STUDY.having(spoke_points=simulate(1)["spoke_points"]), {}, "phase_a_spoke"),
        (STUDY.having(cross=STUDY["cross"][1:]), {}, "cross"),
        (STUDY, {"judge": {"beta": 0.3}}, "judge"),
        (STUDY, {"control": {"delta_prior": {"sd": 4}}}, "config"),
    ],
)
def test_each_fingerprint_follows_its_own_part_and_input_follows_all(study, keys, changed):
    before = dict(STUDY.fit(E1, command="prepare")["fingerprints"].rows())
    after = dict(study.fit(E1, command="prepare", **keys)["fingerprints"].rows())
    assert [name for name in before if before[name] != after[name]] == [changed, "input"]


def test_expected_values_that_match_are_accepted():
    known = dict(STUDY.fit(E1)["fingerprints"].rows())
    expected = {"counts": {"cross": 15, "source_hub": None}, "fingerprints": known}
    fit = STUDY.fit(E1, provenance={"source_commit": "4f2a9c1", "expected": expected})
    assert fit.summary["source_commit"] == "4f2a9c1"


def test_a_scale_fills_the_source_and_the_judge(tmp_path):
    chain = Chain(tmp_path)
    spec = chain.scales(STUDY, trait="style") | {"estimator": E1}
    prepared, hub = (
        chain.step("prepare", spec, "p", cross=STUDY["cross"]),
        read_artifact(tmp_path / "hub"),
    )
    source = ("H", hub.manifest["run"], None, hub.manifest["evidence"], 24, "style", None)
    assert prepared["sources"].row(0) == source
    for name in ("model_variant", "beta", "epsilon"):
        assert prepared.summary[name] == hub.summary[name]


SOLVER = {"maxit": 2000, "gradient_tol": 1e-6, "rel_tol": 1e-10, "subdivisions": 1000}
PRIOR = {"delta_prior": {"mean": 0, "sd": 5}}
JOINT = PRIOR | SOLVER | {"prediction_rel_tol": 1e-9, "prediction_abs_tol": 1e-11}
QUADRATURE = {"rel_tol": 1e-9, "abs_tol": 1e-11, "quantile_tol": 1e-8, "subdivisions": 1000}
HMC = {"engine": "hmc", "max_draws": 100_000}
SAMPLER = {"chains": 4, "iter_warmup": 1000, "iter_sampling": 1000, "adapt_delta": 0.9}
SAMPLER |= {"max_treedepth": 12, "seed": 1}


def effective(result):
    return {k: v for k, v in result.manifest["spec"]["control"].items() if v is not None}


def assert_parses_to_itself(form, result):
    assert form.parse(result.manifest["spec"]).as_json() == result.manifest["spec"]


@pytest.mark.parametrize(
    ("estimator", "given", "defaults"),
    [
        (E1, {}, PRIOR | QUADRATURE),
        (E2, {}, JOINT | HMC),
        (E3, {}, JOINT | HMC | {"shape_sd": "estimate"}),
        (E3, LAPLACE, JOINT | {"shape_sd": 1}),
        (E3, {"engine": "mcmc"}, JOINT | {"shape_sd": 1, "mcmc": SAMPLER}),
    ],
)
def test_the_manifest_records_every_effective_control(estimator, given, defaults):
    prepared = STUDY.fit(estimator, given, command="prepare")
    assert effective(prepared) == defaults | given
    assert_parses_to_itself(PrepareSpec, prepared)


def test_each_resolved_spec_of_a_chain_parses_to_itself(tmp_path):
    chain = Chain(tmp_path)
    spec = chain.scales(STUDY) | {"estimator": E2}
    scale = read_artifact(tmp_path / "hub")
    assert effective(scale) == SOLVER | HMC | {"shape_sd": "estimate"}
    assert_parses_to_itself(ScaleSpec, scale)
    assert_parses_to_itself(PrepareSpec, chain.step("prepare", spec, "p", cross=STUDY["cross"]))
    fit = chain.step("fit", {"prepared": "p"}, "fit")
    assert_parses_to_itself(FitSpec, fit)
    assert_parses_to_itself(
        PredictSpec, chain.step("predict", {"fit": "fit"}, "s", pairs=STUDY.pairs)
    )
    again = chain.step("fit", fit.manifest["spec"] | {"prepared": "p"}, "again")
    assert again.manifest["run"] == fit.manifest["run"]
