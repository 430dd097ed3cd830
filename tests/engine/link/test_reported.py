"""Fit statistics, ranks, reliability and predictions, against direct computations."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import rankdata

from .oracle import chances, probability
from .studies import E3, LAPLACE, Chain, draws_of, league, simulate

pytestmark = pytest.mark.slow
LEAGUE = league(sizes=(6, 3, 3), votes=300, biases=(0.8, -0.5, 0.0))
HELD_OUT = league(1, sizes=(6, 3, 3), votes=40, biases=(0, 0, 0, 0)).votes  # a judge is new


def fitted(chain, command, per_judge=False, study=LEAGUE):
    """The result, and its items with their means as `theta`."""
    if command == "scale":
        spec = {"model_variant": "btl_e_b", "per_judge": per_judge}
        result = chain.step("scale", spec, "fit", observations=study.votes)
        return result, result["points"]
    spec, frames = study.job(per_judge=per_judge)
    result = chain.step("fit", spec, "fit", **frames)
    return result, result["items"].with_columns(theta="theta_mean")


def mean_squares(rows):
    residuals, variances = (rows["y_a"] - rows["p"]) ** 2, rows["p"] * (1 - rows["p"])
    return residuals.sum() / variances.sum(), (residuals / variances).mean()


both_commands = pytest.mark.parametrize("command", ["scale", "fit"])


@both_commands
@pytest.mark.parametrize("per_judge", [False, True])
def test_infit_and_outfit_are_mean_squares_of_the_decided_judgments(command, per_judge, tmp_path):
    result, items = fitted(Chain(tmp_path), command, per_judge)
    theta, decided = (
        dict(items["item_id", "theta"].rows()),
        LEAGUE.votes.filter(pl.col("y_a") != 0.5),
    )
    judges = {row["judge"]: row for row in result["judges"].iter_rows(named=True)}
    own = judges if per_judge else dict.fromkeys(judges, result.summary)
    p = [
        probability(theta[a] - theta[b] + own[judge]["beta"], own[judge]["epsilon"])
        for a, b, _, judge in decided.rows()
    ]
    rows = decided.with_columns(p=pl.Series(p))

    for item, *found in items["item_id", "infit", "outfit"].rows():
        met = (pl.col("a_item") == item) | (pl.col("b_item") == item)
        assert_allclose(found, mean_squares(rows.filter(met)))
    assert judges.keys() == {"9", "10", "11"}
    for name, row in judges.items():
        assert_allclose([row["infit"], row["outfit"]], mean_squares(rows.filter(judge=name)))
        assert row["n_judgments"] == LEAGUE.votes.filter(judge=name).height
        assert (row["beta_sd"] is not None) == per_judge


def test_a_judge_who_answers_at_random_misfits_and_lapses_most():
    votes = league(sizes=(12,), votes=1500, biases=(0, 0, 0, 0), nu=0).votes
    random = pl.when(judge="10").then(pl.row_index() % 2).otherwise("y_a")
    judges = LEAGUE.having(votes.with_columns(y_a=random)).scale()["judges"]
    assert judges.filter(pl.col("infit") > 1.1)["judge"].to_list() == ["10"]
    judges = LEAGUE.having(votes.with_columns(y_a=random)).scale(per_judge=True)["judges"]
    assert judges.filter(pl.col("epsilon") > 0.25)["judge"].to_list() == ["10"]


def test_what_has_no_decided_judgment_has_no_fit_statistics():
    scale = LEAGUE.having("a_item,b_item,y_a,judge\nx,y,1,ann\nx,z,0.5,bo\n").scale("btl")
    for table, wanted in ("points", [False, False, True]), ("judges", [False, True]):
        assert scale[table]["infit"].is_null().to_list() == wanted
        assert scale[table]["outfit"].is_null().to_list() == wanted


def test_map_laplace_has_fit_statistics_at_its_frozen_judge():
    study = simulate()
    fit = study.fit(E3, LAPLACE)
    theta = dict(fit["items"]["item_id", "theta_mean"].rows())
    rows = fit["observations"].filter((pl.col("a_item") == "h1") | (pl.col("b_item") == "h1"))
    p = [probability(theta[a] - theta[b] + 0.2, 0.1) for a, b in rows["a_item", "b_item"].rows()]
    wanted = mean_squares(rows.with_columns(p=pl.Series(p)))
    assert_allclose(fit["items"]["infit", "outfit"].row(0), wanted)


@both_commands
def test_intervals_of_items_and_of_their_ranks_are_those_of_the_draws(command, tmp_path):
    result, items = fitted(Chain(tmp_path), command)
    draws = draws_of(result)
    ranks = rankdata(-draws, axis=1)
    lower, upper = items["rank_lower", "rank_upper"].to_numpy().T

    for outside in ranks < lower, ranks > upper:
        assert outside.mean(axis=0).max() <= 0.025
    for reached in ranks <= lower, ranks >= upper:
        assert reached.mean(axis=0).min() >= 0.025
    assert_allclose(items["rank"], rankdata(-items["theta"].to_numpy()))
    # The estimates use every draw, and not only the thousand that are stored.
    wanted = [draws.mean(axis=0), draws.std(axis=0), *np.quantile(draws, [0.025, 0.975], axis=0)]
    found = items["theta", "theta_sd", "theta_lower", "theta_upper"].to_numpy().T
    assert_allclose((found - wanted) / found[1], 0, atol=0.35)


def test_storing_few_draws_changes_no_estimate_or_rank_interval():
    assert LEAGUE.scale(n_draws=2)["points"].equals(LEAGUE.scale()["points"])


def test_reliability_is_the_share_of_variance_that_is_not_error():
    scale = LEAGUE.scale()
    theta, sd = scale["points"]["theta", "theta_sd"].to_numpy().T
    wanted = theta.var(ddof=1) / (theta.var(ddof=1) + np.mean(sd**2))
    assert scale.summary["reliability"] == pytest.approx(wanted)
    assert simulate(sizes=(1, 1)).scale().summary["reliability"] is None


@both_commands
@pytest.mark.parametrize("per_judge", [False, True])
def test_predictions_average_three_outcomes_over_the_draws(command, per_judge, tmp_path):
    chain = Chain(tmp_path)
    result, items = fitted(chain, command, per_judge)
    theta, stored = dict(zip(items["item_id"], draws_of(result).T)), result["judge_draws"]
    wanted = []
    for a, b, _, judge in HELD_OUT.rows():
        is_known = per_judge and judge != "12"
        own = stored.filter(pl.col("judge") == judge if is_known else pl.col("judge").is_null())
        beta, epsilon, nu = own["beta", "epsilon", "nu"].to_numpy().T
        wanted.append(np.mean(chances(theta[a] - theta[b] + beta, epsilon, nu), axis=1))
    (won, lost, tied), y_a = np.transpose(wanted), HELD_OUT["y_a"].to_numpy()
    losses = -np.log(np.select([y_a == 1, y_a == 0], [won, lost], tied))

    predicted = chain.step("predict", {"fit": "fit"}, "out", pairs=HELD_OUT)

    found = predicted["predictions"]["p_a", "p_tie", "log_loss", "brier"].to_numpy().T
    assert_allclose(found, [won, tied, losses, (won + tied / 2 - y_a) ** 2], rtol=1e-10)
    assert predicted.summary["log_loss"] == pytest.approx(losses.mean())


@both_commands
def test_without_ids_only_the_fits_own_table_is_refused(command, tmp_path):
    chain = Chain(tmp_path)
    fitted(chain, command)
    chain.refused(["held out"], "predict", {"fit": "fit"}, pairs=LEAGUE.votes.reverse())
    for pairs in LEAGUE.votes[1:], LEAGUE.votes.drop("y_a"):
        predicted = chain.step("predict", {"fit": "fit"}, "out", pairs=pairs)
        assert predicted.summary["n_pairs_seen"] == len(pairs)


def test_without_ids_a_two_set_fit_refuses_its_cross_table(tmp_path):
    study, chain = simulate(), Chain(tmp_path)
    cross = study["cross"].drop("observation_id")
    spec, frames = study.having(cross=cross).job(E3, LAPLACE)
    chain.step("fit", spec, "fit", **frames)
    chain.refused(["cross", "held out"], "predict", {"fit": "fit"}, pairs=cross.reverse())
    chain.step("predict", {"fit": "fit"}, "out", pairs=study.pairs.drop("observation_id"))


def test_a_scale_refuses_pairs_that_it_cannot_score(tmp_path):
    chain = Chain(tmp_path)
    fitted(chain, "scale", study=league(nu=0))
    for pairs, words in (
        ("a_item,b_item\nh1,h9\n", ["h9", "known item"]),
        ("a_item,b_item,y_a\nh1,h2,0.5\n", ["no tie"]),
        ("winner,loser\nh1,h2\n", ["no order"]),
    ):
        chain.refused(words, "predict", {"fit": "fit"}, pairs=pairs)
    plain = chain.step("predict", {"fit": "fit"}, "out", pairs="a_item,b_item\nh1,h2\n")
    assert plain["predictions"]["p_tie", "log_loss"].row(0) == (0, None)
