"""The ways to write a judgment, one table of any number of sets, and the guards on both."""

import polars as pl
import pytest
from support import analyse, assert_refused

from .studies import E1, E2, E3, LAPLACE, Chain, judgments, league, message, simulate

pytestmark = pytest.mark.slow

LEAGUE, DECIDED, STUDY = league(), league(nu=0), simulate()
Y_A = pl.col("y_a")


def with_winner(votes, a, b, tie="tie"):
    a, b, tie = (pl.lit(each) if isinstance(each, str) else each for each in (a, b, tie))
    winner = pl.when(Y_A == 1).then(a).when(Y_A == 0).then(b).otherwise(tie)
    return votes.with_columns(winner=winner).drop("y_a")


def winner_first(votes):
    won = Y_A == 1
    return votes.select(
        winner=pl.when(won).then("a_item").otherwise("b_item"),
        loser=pl.when(won).then("b_item").otherwise("a_item"),
    )


def sorted_by_winner(votes):
    return winner_first(votes).select(a_item="winner", b_item="loser", y_a=1)


def prepared(study, **keys):
    return study.fit(command="prepare", **keys)


@pytest.mark.parametrize(
    ("a", "b", "tie"),
    [
        (pl.col("a_item"), pl.col("b_item"), "tie"),
        ("a", "b", "draw"),
        ("A", "B", "Tied"),
        ("left", "model_b", "tie (both bad)"),
    ],
)
def test_a_winner_column_gives_what_y_a_gives(a, b, tie):
    columns = {"a_item": "left", "b_item": "model_b"}
    votes = with_winner(LEAGUE.votes, a, b, tie).rename(columns).write_csv()
    found = prepared(LEAGUE.having(votes), judgments={"path": "judgments.csv", "columns": columns})
    assert found.manifest["tables"] == prepared(LEAGUE).manifest["tables"]


def test_the_three_forms_give_one_scale():
    votes = DECIDED.votes.drop("judge")
    forms = votes, with_winner(votes, pl.col("a_item"), pl.col("b_item")), winner_first(votes)
    full, named, unordered = (DECIDED.having(each).scale("btl_e")["points"] for each in forms)
    assert named.equals(full)
    assert unordered["n_wins"].equals(full["n_wins"])
    assert ((unordered["theta"] - full["theta"]).abs() < 0.15 * full["theta_sd"]).all()


@pytest.mark.parametrize(
    ("rows", "y_a"),
    [
        ("b,a,a\nc,a,c\n", [0, 1]),  # ids, since c is no side
        ("b,a,a\nc,d,b\n", [1, 0]),  # sides, since b is not in the second row
        ("tiepolo,drawing,drawing\ntiepolo,drawing,tie\n", [0, 0.5]),
        ("7,10,10\n10,7,a\n", [0, 1]),
    ],
)
def test_items_named_like_a_side_or_a_tie_are_read_as_the_column_means_them(rows, y_a):
    scale = LEAGUE.having(f"a_item,b_item,winner\n{rows}").scale("btl")
    assert scale["observations"]["y_a"].to_list() == y_a


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a_item,b_item,winner\nx,y,x\nx,y,z\n", ["winner", '"z"', "line 3"]),
        ("a_item,b_item,winner\nx,drawing,x\nx,y,drawing\n", ["winner", "drawing", "line 3"]),
        ("a_item,b_item,winner\nx,y,x\nx,y,\n", ["winner", "line 3"]),
        ("a_item,b_item,y_a\nx,y,0.3\n", ["y_a", "0.3"]),
        ("a_item,b_item\nx,y\n", ["y_a", "winner"]),
        ("winner,loser\nx,x\n", ["loser", "another item than winner"]),
    ],
)
def test_an_outcome_that_cannot_be_read_is_refused(text, words):
    assert_refused("link scale", {"model_variant": "btl"}, words, observations=text)


def test_rows_without_ids_are_numbered_by_table_and_row():
    bare = {name: STUDY[name].drop("observation_id") for name in ("hub_observations", "cross")}
    ids = STUDY.having(**bare).fit(E3, command="prepare")["observations"]["observation_id"]
    assert ids.gather([0, 24, -1]).to_list() == ["hub.observations:1", "spoke1", "cross:15"]


@pytest.mark.parametrize(
    "counters", [{}, {"pair_id": pl.row_index() + 1, "step_id": pl.row_index() + 1}]
)
def test_unnamed_scales_link_though_their_rows_are_numbered_alike(counters, tmp_path):
    chain, spec = Chain(tmp_path), {"estimator": E3, "judge": {"model_variant": "btl"}}
    for role, name in ("hub", "H"), ("spoke", "S"):
        rows = STUDY[f"{role}_observations"].select("a_item", "b_item", "y_a", **counters)
        scale = chain.step("scale", {"model_variant": "btl"}, role, observations=rows)
        assert scale.summary["set_id"] is None
        spec[role] = {"set_id": name, "artifact": role}
    ids = chain.step("prepare", spec, "p", cross=STUDY["cross"])["observations"]["observation_id"]
    assert ids.n_unique() == len(ids) == 57


@pytest.mark.parametrize("variant", ["btl_b", "btl_e_b"])
def test_winner_and_loser_are_refused_for_a_variant_with_bias(variant):
    rows, words = winner_first(DECIDED.votes), ["winner and loser", variant.removesuffix("_b")]
    assert_refused("link scale", {"model_variant": variant}, words, observations=rows)
    DECIDED.having(rows).refused(words, variant=variant)
    STUDY.having(cross=winner_first(STUDY["cross"])).refused(["cross", "winner and loser"], E1)


@pytest.mark.parametrize("y_a", [0, 1])
def test_ten_judgments_with_one_outcome_are_refused_only_if_the_bias_is_estimated(y_a):
    study = DECIDED.having(DECIDED.votes[:10].with_columns(y_a=y_a))
    words = [f"y_a is {y_a} in all 10", "btl_e"]
    study.refused(words)
    assert_refused("link scale", {"model_variant": "btl_e_b"}, words, observations=study.votes)
    prepared(study.having(study.votes[:9]))
    prepared(study, variant="btl_e")
    prepared(study, judge={"model_variant": "btl_b", "beta": 0.1, "source": "a pilot"})


ESTIMATED = dict.fromkeys(["beta", "epsilon", "source"])


@pytest.mark.parametrize("table", ["hub_observations", "cross"])
def test_one_table_sorted_by_winner_among_others_is_refused(table):
    study = simulate(within=10, cross=40, delta=0.0)
    sorted_ = study.having(**{table: sorted_by_winner(study[table])})
    sorted_.refused([table, "sorted by who won"], E3, judge=ESTIMATED)


@pytest.mark.parametrize(("first", "warns"), [(40, True), (39, True), (38, False), (1, True)])
def test_one_set_first_in_over_95_percent_of_the_cross_rows_warns(first, warns):
    cross = judgments("x", [("h1", "s1", 1)] * first + [("s1", "h1", 1)] * (40 - first))
    found = STUDY.having(cross=cross).fit(E3, command="prepare", judge=ESTIMATED)
    assert found.warnings == ["order_unbalanced"] * warns


def test_rows_with_no_order_are_not_unbalanced():
    rows = pl.DataFrame({"winner": ["h1"] * 30, "loser": "s1"})
    assert prepared(league(sizes=(1, 1)).having(rows), variant="btl").warnings == []


@pytest.mark.parametrize(
    ("estimator", "control"), [(E1, {}), (E2, {}), (E2, LAPLACE), (E3, LAPLACE)]
)
def test_only_a_sampled_e3_takes_ties(estimator, control):
    tied = pl.when(pl.col("observation_id") == "x3").then(0.5).otherwise(Y_A)
    STUDY.having(cross=STUDY["cross"].with_columns(y_a=tied)).refused(
        ["x3", "ties", "E3"], estimator, control
    )


def test_the_tie_term_is_present_exactly_when_the_judgments_hold_a_tie():
    for result in DECIDED.fit(), DECIDED.scale():
        assert result["summary"]["nu", "nu_sd"].row(0) == (None, None)
    for result in LEAGUE.fit(), LEAGUE.scale():
        assert result.summary["nu"] == pytest.approx(0.5, abs=3 * result.summary["nu_sd"])


@pytest.mark.parametrize("control", [{}, LAPLACE])
@pytest.mark.parametrize("names_sets", [False, True])
def test_the_two_set_spec_is_the_one_table_spec(control, names_sets):
    rows = pl.concat(STUDY[name] for name in ("cross", "spoke_observations", "hub_observations"))
    two, judge = STUDY.fit(E3, control), STUDY.job(E3)[0]["judge"]
    frames = {"judgments": rows}
    if not names_sets:
        items = two["items"]["item_id", "set_id"].reverse()
        frames = {"judgments": rows.drop("a_set", "b_set"), "items": items}
    spec = {"estimator": E3, "hub": {"set_id": "H"}, "judge": judge, "control": control}

    one = analyse("link fit", spec, **frames)

    assert one.manifest["evidence"] == two.manifest["evidence"]
    assert all(one[name].equals(two[name]) for name in two.tables.keys() - {"observations"})


def test_offsets_has_each_pair_of_sets_and_the_summary_has_none():
    fit = LEAGUE.fit()
    means = dict(fit["items"].group_by("set_id").agg(pl.col("theta_mean").mean()).rows())
    met = [{a[0].upper(), b[0].upper()} for a, b in LEAGUE.votes["a_item", "b_item"].rows()]

    assert fit["offsets"]["set_id", "reference"].rows() == [("C", "H"), ("S", "H"), ("S", "C")]
    assert means["H"] == pytest.approx(0, abs=1e-12)
    for name, reference, mean, _, lower, upper, count in fit["offsets"].rows():
        assert mean == pytest.approx(means[name] - means[reference])
        assert lower < mean < upper
        assert count == met.count({name, reference})
    two_set = [name for name in fit.summary if "spoke" in name or name.startswith("delta")]
    assert {fit.summary[name] for name in (*two_set, "hub_shape_sd")} == {None}


def without(study, *pairs):
    letters = pl.concat_list(pl.col("a_item", "b_item").str.head(1)).list.sort().list.join("")
    return study.having(study.votes.filter(~letters.is_in(pairs)))


def test_a_set_is_joined_to_the_hub_by_any_chain_of_judgments():
    assert without(LEAGUE, "ch").fit().warnings == []
    apart = without(LEAGUE, "ch", "cs").fit()
    assert "joins C to H" in message(apart, "prior_only")
    assert apart["offsets"].row(0)[2:] == pytest.approx((0, 5, -9.79982, 9.79982, 0))
    assert apart["offsets"]["delta_sd"][1] < 2


def test_with_no_cross_judgments_every_pair_of_sets_has_its_prior_exactly():
    study, prior = without(LEAGUE, "ch", "cs", "hs"), {"mean": 1, "sd": 2}
    offsets = study.fit(control={"delta_prior": prior})["offsets"]
    assert offsets["delta_mean", "delta_sd"].rows() == [(1, 2), (1, 2), (0, 2 * 2**0.5)]


def test_one_set_in_one_table_is_its_scale():
    study = league(sizes=(5,))
    fit, scale = study.fit(), study.scale()
    assert fit["items"]["theta_mean"].equals(scale["points"]["theta"])
    assert (fit["offsets"].height, fit.summary["delta_mean"], fit.warnings) == (0, None, [])


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"estimator": E2}, ["judgments", E3]),
        ({"hub": {"set_id": "HH"}}, ["hub.set_id", "HH"]),
        ({"hub": {"set_id": "H", "artifact": "hub"}}, ["hub.artifact"]),
        ({"hub": {"set_id": "H", "source": {"n_observations": 3}}}, ["hub.source.n_observations"]),
        ({"spoke": {"set_id": "S"}}, ["spoke", "judgments"]),
        ({"cross": "cross.csv"}, ["cross", "judgments"]),
        ({"items": None}, ["which set", "link scale"]),
        ({"variant": "btl", "control": LAPLACE}, ["map_laplace", "two sets"]),
        ({"variant": "btl", "control": LAPLACE, "per_judge": True}, ["per_judge"]),
        (
            {"judge": {"model_variant": "btl_b", "beta": 0, "source": "x"}, "per_judge": True},
            ["per_judge", "numbers"],
        ),
    ],
)
def test_a_bad_spec_for_one_table_is_refused(keys, words):
    DECIDED.refused(words, **keys)


@pytest.mark.parametrize(
    ("items", "words"),
    [
        (LEAGUE.items[1:], ["h1", "known item"]),
        (pl.concat([LEAGUE.items, LEAGUE.items[:1]]), ["h1", "repeated"]),
        (LEAGUE.items.vstack(pl.DataFrame({"item_id": "h1", "set_id": "S"})), ["h1", "a_set"]),
    ],
)
def test_items_that_do_not_place_each_judgment_are_refused(items, words):
    assert_refused("link fit", LEAGUE.job()[0], words, judgments=LEAGUE.votes, items=items)


def test_per_judge_needs_every_rows_judge():
    unnamed = pl.when(pl.row_index() != 4).then("judge")
    LEAGUE.having(LEAGUE.votes.drop("judge")).refused(["column judge"], per_judge=True)
    gappy = LEAGUE.having(LEAGUE.votes.with_columns(unnamed))
    gappy.refused(["judge", "row 5"], per_judge=True)
    assert gappy.fit()["judges"]["n_judgments"].sum() == 89


def test_who_judged_what_is_fingerprinted_where_it_matters():
    def judge_part(study, **keys):
        return dict(prepared(study, **keys)["fingerprints"].rows())["judge"]

    other = LEAGUE.having(LEAGUE.votes.with_columns(pl.col("judge").reverse()))
    assert judge_part(LEAGUE) == judge_part(other)
    assert judge_part(LEAGUE, per_judge=True) != judge_part(other, per_judge=True)


@pytest.mark.parametrize(
    ("column", "count", "words"),
    [("a_item", 200_000, ["items", "200,000"]), ("judge", 5001, ["judges", "5,000"])],
)
def test_a_scale_past_a_limit_is_refused(column, count, words):
    rows = pl.DataFrame(
        {"a_item": "x", "b_item": "y", "y_a": 1, "judge": "j"} | {column: range(count)}
    )
    assert_refused(
        "link scale", {"model_variant": "btl", "per_judge": True}, words, observations=rows
    )
