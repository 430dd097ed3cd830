"""Each refusal names what is wrong, gives a fix, and writes nothing."""

import shutil

import polars as pl
import pytest
from support import assert_refused

from .studies import E1, E2, E3, LAPLACE, Chain, long_form, simulate

pytestmark = pytest.mark.slow
STUDY = simulate()
LONG = long_form(STUDY["hub_draws"])


def cell(frame, row, **values):
    """The frame with some cells of one row changed."""
    at = pl.int_range(pl.len()) == row
    return frame.with_columns(
        pl.when(at).then(pl.lit(value)).otherwise(name).alias(name)
        for name, value in values.items()
    )


@pytest.mark.parametrize(
    ("estimator", "control", "words"),
    [
        (E1, {"engine": "hmc"}, ["control.engine", E1]),
        (E3, {"engine": "variational"}, ["control.engine", "removed", "remove this key", "hmc"]),
        (E3, {"max_draws": 0}, ["control.max_draws"]),
        (E3, LAPLACE | {"max_draws": 500}, ["control.max_draws", "engine: hmc"]),
        (E3, {"shape_sd": 101}, ["control.shape_sd", "100"]),
        (E1, {"maxit": 5}, ["control.maxit"]),
        (E1, {"prediction_rel_tol": 1e-3}, ["control.prediction_rel_tol"]),
        (E1, {"quantile_tol": 0}, ["control.quantile_tol"]),
        (E1, {"subdivisions": 0}, ["control.subdivisions"]),
        (E1, {"delta_prior": {"sd": 0}}, ["control.delta_prior.sd"]),
        (E1, {"delta_prior": {"mean": float("inf")}}, ["control.delta_prior.mean"]),
        (E1, {"initial": {"delta": float("nan")}}, ["control.initial.delta"]),
        (E2, {"engine": "mcmc"}, ["control.engine", "mcmc"]),
        (E2, {"shape_sd": 1}, ["control.shape_sd"]),
        (E2, {"abs_tol": 1e-9}, ["control.abs_tol"]),
        (E2, {"gradient_tol": -1}, ["control.gradient_tol"]),
        (E3, {"maxit": 0}, ["control.maxit"]),
        (E3, {"shape_sd": 0}, ["control.shape_sd"]),
        (E3, {"shape_sd": "auto"}, ["control.shape_sd", "estimate"]),
        (E3, LAPLACE | {"shape_sd": "estimate"}, ["control.shape_sd", "map_laplace"]),
        (E3, {"mcmc": {"chains": 2}}, ["control.mcmc", "engine: mcmc"]),
        (E3, {"engine": "mcmc", "mcmc": {"adapt_delta": 1}}, ["control.mcmc.adapt_delta"]),
        (E3, {"engine": "mcmc", "mcmc": {"iter_sampling": 10**7}}, ["control.mcmc", "limit"]),
    ],
)
def test_a_bad_control_is_refused(estimator, control, words):
    STUDY.refused(words, estimator, control)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"hub": {"set_id": "S"}}, ["set_id", "both named S"]),
        ({"hub": {"set_id": ""}}, ["hub.set_id"]),
        ({"hub": {"points": "p.csv"}}, ["hub", "points and observations"]),
        ({"hub": {"artifact": "hub"}}, ["hub", "observations and artifact"]),
        ({"hub": {"source": {"n_observations": 25}}}, ["n_observations", "25", "24"]),
        ({"hub": {"source": {"orientation": "lower_is_better"}}}, ["higher_is_better"]),
        ({"hub": {"source": {"trait": "a"}}, "spoke": {"source": {"trait": "b"}}}, ["trait"]),
        ({"cross": None}, ["cross"]),
        ({"judge": {"model_variant": "btl_e"}}, ["judge.beta"]),
        ({"judge": {"model_variant": "btl_b"}}, ["judge.epsilon"]),
        ({"judge": {"beta": None}}, ["judge.beta"]),
        ({"judge": {"beta": float("inf")}}, ["judge.beta"]),
        ({"judge": {"epsilon": 1.01}}, ["judge.epsilon"]),
        ({"judge": {"epsilon": float("nan")}}, ["judge.epsilon"]),
        ({"judge": {"link": "probit"}}, ["judge.link", "logit"]),
        ({"judge": {"source": None}}, ["judge.source"]),
        ({"judge": {"artifact": "hub"}}, ["judge.model_variant", "artifact"]),
        ({"provenance": {"expected": {"counts": {"cross": 16}}}}, ["counts.cross", "16", "15"]),
        ({"provenance": {"expected": {"counts": {"crosss": 1}}}}, ["crosss", "cross"]),
        ({"provenance": {"expected": {"fingerprints": {"judge": "ab"}}}}, ["judge", "ab", "found"]),
    ],
)
def test_a_bad_spec_is_refused(keys, words):
    STUDY.refused(words, E3, **keys)


@pytest.mark.parametrize(
    ("estimator", "words"), [(None, ["estimator", E1]), (E1, ["hub", "points", "observations"])]
)
def test_no_estimator_or_the_wrong_payload_for_it_is_refused(estimator, words):
    spec, frames = STUDY.job(E3)
    assert_refused("link prepare", spec | {"estimator": estimator}, words, **frames)


ROW = {"a_set": "H", "a_item": "h1", "b_set": "S", "b_item": "s1"}


@pytest.mark.parametrize(
    ("table", "change", "words"),
    [
        ("cross", {"y_a": 2}, ["x3", "0.5 for a tie"]),
        ("cross", {"y_a": None}, ["x3", "unjudged"]),
        ("cross", {"observation_id": ""}, ["observation_id", "row 3"]),
        ("cross", {"observation_id": "x1"}, ["x1", "repeated"]),
        ("cross", {"observation_id": "spoke2"}, ["spoke2"]),
        ("cross", ROW | {"a_set": "T"}, ["x3", "T"]),
        ("cross", ROW | {"b_item": "h2"}, ["x3", "h2"]),
        ("cross", ROW | {"b_set": "H", "b_item": "h2"}, ["x3", "b_set"]),
        ("cross", {"a_item": None}, ["x3", "a_item"]),
        ("hub_observations", {"a_item": "h2", "b_item": "h2"}, ["hub3", "h2"]),
        ("hub_observations", {"a_item": "h9"}, ["hub3", "h9"]),
        ("hub_observations", ROW, ["hub3", "across sets"]),
        ("spoke_observations", {"observation_id": "hub1"}, ["hub1"]),
        ("hub_items", {"item_id": "h1"}, ["h1", "repeated"]),
        ("hub_items", {"item_id": None}, ["item_id", "row 3"]),
    ],
)
def test_a_bad_row_is_refused_by_its_id(table, change, words):
    STUDY.having(**{table: cell(STUDY[table], 2, **change)}).refused([table, *words], E3)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("pair_id,step_id,a_item,b_item,y_a\n0,1,h1,h2,1\n", ["pair_id", "positive"]),
        ("pair_id,step_id,a_item,b_item,y_a\n1.5,1,h1,h2,1\n", ["pair_id", "whole"]),
        ("pair_id,step_id,a_item,b_item,y_a\n1,4,h1,h2,1\n2,4,h1,h2,1\n", ["step_id", "repeated"]),
        ("pair_id,step_id,a_item,b_item,y_a\n17,4,h1,h1,1\n", ["17", "h1"]),
        ("observation_id,a_item,b_item,y_a\n", ["no items"]),
    ],
)
def test_bad_judgments_within_a_set_are_refused(text, words):
    assert_refused("link scale", {"set_id": "H", "model_variant": "btl"}, words, observations=text)


@pytest.mark.parametrize(
    ("estimator", "frame", "words"),
    [
        (E1, STUDY["hub_points"][1:], ["lacks", "h1"]),
        (E1, pl.concat([STUDY["hub_points"], STUDY["spoke_points"][:1]]), ["adds", "s1"]),
        (E1, cell(STUDY["hub_points"], 1, item_id="h1"), ["h1", "repeated"]),
        (E1, cell(STUDY["hub_points"], 1, theta=float("inf")), ["h2", "finite"]),
        (E1, cell(STUDY["hub_points"], 1, theta=1e20), ["limit"]),
        (E2, STUDY["hub_draws"][:1], ["two draws"]),
        (E2, STUDY["hub_draws"].clear(), ["two draws"]),
        (E2, LONG.clear(), ["two draws"]),
        (E2, STUDY["hub_draws"].drop("h2"), ["lacks", "h2"]),
        (E2, STUDY["hub_draws"].rename({"h2": "H2"}), ["h2"]),
        (E2, STUDY["hub_draws"].with_columns(h9=0.0), ["adds", "h9"]),
        (E2, cell(STUDY["hub_draws"], 1, h3=float("nan")), ["h3", "finite"]),
        (E2, LONG[:-1], ["draw 14", "0 values", "h4"]),
        (E2, pl.concat([LONG, LONG[1:2]]), ["draw 2", "2 values", "h1"]),
        (E2, cell(LONG, 0, theta=None), ["h1", "finite"]),
        (E2, cell(STUDY["hub_draws"], 1, h3=1e4), ["logits", "limit"]),
        (E2, LONG.with_columns(chain=1), ["exactly the columns"]),
    ],
)
def test_bad_points_or_draws_are_refused(estimator, frame, words):
    table = "hub_points" if estimator == E1 else "hub_draws"
    STUDY.having(**{table: frame}).refused([table, *words], estimator)


@pytest.mark.parametrize(
    ("name", "first", "draws"), [("draw", 1, 3), (".draw", 1, 14), ("Unnamed: 0", 0, 14)]
)
def test_a_column_that_numbers_wide_draws_is_not_taken_for_an_item(name, first, draws):
    numbered = STUDY["hub_draws"][:draws].with_row_index(name, first)
    STUDY.having(hub_items=None, hub_draws=numbered).refused([name, "numbers the rows"], E2)
    listed = STUDY.having(hub_items=pl.DataFrame({"item_id": numbered.columns}), hub_draws=numbered)
    assert listed.fit(E2, command="prepare").summary["n_hub"] == 5


@pytest.mark.parametrize("spoke", [["g", None, None], [None, "k", "k"]])
def test_a_repeated_global_id_is_refused(spoke):
    study = STUDY.having(
        hub_items=STUDY["hub_items"].with_columns(global_item_id=pl.Series(["g", None, None, "i"])),
        spoke_items=STUDY["spoke_items"].with_columns(global_item_id=pl.Series(spoke)),
    )
    study.refused(["global_item_id", '"g"' if spoke[0] else '"k"'], E1)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"n_draws": 1}, ["n_draws"]),
        ({"control": {"engine": "variational"}}, ["control.engine", "removed"]),
        ({"n_draws": 10**9}, ["n_draws", "limit"]),
        ({"n_draws": 50, "control": {"engine": "mcmc"}}, ["n_draws", "iter_sampling"]),
        ({"control": LAPLACE}, ["control.engine"]),
        ({"control": {"delta_prior": {"sd": 1}}}, ["control.delta_prior"]),
        ({"model_variant": "rasch"}, ["model_variant", "btl_e_b"]),
    ],
)
def test_a_bad_scale_spec_is_refused(keys, words):
    spec, frames = STUDY.scale_job(**keys)
    assert_refused("link scale", spec, words, **frames)


GLOBAL = STUDY["hub_items"].with_columns(global_item_id="g" + pl.col("item_id"))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    chain = Chain(tmp_path_factory.mktemp("chain"))
    spec = chain.scales(STUDY.having(hub_items=GLOBAL), trait="style") | {"estimator": E3}
    chain.step("prepare", spec, "prepared", cross=STUDY["cross"])
    chain.step("fit", {"prepared": "prepared"}, "fit")
    return chain.folder, spec | {"cross": "cross.parquet"}


@pytest.fixture
def chain(built, tmp_path):
    return Chain(shutil.copytree(built[0], tmp_path / "chain"))


@pytest.mark.parametrize(
    ("hub", "words"),
    [
        ({"artifact": "fit"}, ["hub.artifact", "link scale"]),
        ({"artifact": "spoke"}, ["set_id", '"S"', '"H"']),
        ({"artifact": "nowhere"}, ["nowhere"]),
        ({"source": {"n_observations": 7}}, ["source.n_observations", "7", "24"]),
        ({"source": {"artifact_hash": "abc"}}, ["source.artifact_hash", "abc"]),
        ({"source": {"evidence_hash": "abc"}}, ["source.evidence_hash", "abc"]),
        ({"source": {"trait": "grammar"}}, ["source.trait", "grammar", "style"]),
    ],
)
def test_an_artifact_that_disagrees_with_the_spec_is_refused(built, chain, hub, words):
    spec = built[1]
    chain.refused(words, "prepare", spec | {"hub": spec["hub"] | hub})


@pytest.mark.parametrize(
    ("items", "words"), [(GLOBAL[1:], ["h1"]), (cell(GLOBAL, 1, global_item_id="x"), ["h2", "gh2"])]
)
def test_an_artifact_that_disagrees_with_the_items_is_refused(built, chain, items, words):
    spec = built[1] | {"hub": built[1]["hub"] | {"items": "listed.parquet"}}
    chain.refused(words, "prepare", spec, listed=items)


def test_a_scale_under_another_variant_than_the_judges_is_refused(built, chain):
    spec = built[1] | {"judge": {"model_variant": "btl", "source": "pilot"}}
    chain.refused(["model_variant", "btl_e_b"], "prepare", spec)


def test_a_damaged_scale_is_refused_even_in_a_table_that_is_not_needed(built, chain):
    (chain.folder / "hub" / "draws.parquet").write_bytes(b"")
    chain.refused(["draws.parquet"], "prepare", built[1])


def test_two_scales_that_share_a_judgments_id_are_refused_for_e3(built, chain):
    rows = cell(STUDY["spoke_observations"], 0, observation_id="hub5")
    spec, frames = STUDY.having(spoke_observations=rows).scale_job("btl_e_b", "spoke")
    chain.step("scale", spec, "spoke", **frames)
    chain.refused(["hub5", "spoke"], "prepare", built[1])


def test_controls_cannot_change_after_preparing(chain):
    chain.refused(["control", "link prepare"], "fit", {"prepared": "prepared", "control": LAPLACE})


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"observation_id": "x4"}, ["x4", "held out"]),
        ({"observation_id": "hub4"}, ["hub4", "held out"]),
        ({"observation_id": "p1"}, ["p1", "repeated"]),
        ({"y_a": None}, ["p3", "unjudged"]),
        (ROW | {"b_item": "s9"}, ["p3", "s9"]),
        (ROW | {"b_set": "H", "b_item": "h2"}, ["p3", "b_set"]),
    ],
)
def test_bad_pairs_are_refused(chain, change, words):
    chain.refused(words, "predict", {"fit": "fit"}, pairs=cell(STUDY.pairs, 2, **change))


def test_predict_takes_only_a_fit_or_a_scale(chain):
    chain.refused(["link fit"], "predict", {"fit": "prepared"}, pairs=STUDY.pairs)
