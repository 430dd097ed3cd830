"""What `heldout link` prints, and the score that `compare` sets side by side."""

from math import log
from typing import Any

import polars as pl

from heldout.cli.analyses.link import views
from heldout.cli.analyses.link.judge_summary import about_judges
from heldout.cli.console.blocks import Block, Grid, figure, interval
from heldout.cli.run.analysis import Headline
from heldout.cli.store.artifact import Artifact
from heldout.schemas.link.control import E1, E2, E3
from heldout.schemas.link.tables import JUDGMENT_COLUMNS
from heldout.schemas.refusal import counted, listed

SCOPES = {
    E1: "It takes both sets' points as exact, so the interval leaves out their error.",
    E2: "The interval carries the uncertainty in both sets' draws.",
    E3: "It fits the items and the offsets together, so intervals carry the error of both.",
}
VARIATIONAL = (
    "Caution: this was fitted by a variational approximation. Where lapses are frequent and "
    "comparisons few, its intervals are far too narrow. Run it again for the exact posterior."
)
ENDS = 3  # items shown from the top and from the bottom
LOGITS = "z.2f"


def _named(estimator: str) -> str:
    short = views.ESTIMATORS.get(estimator)
    return f"{short} ({estimator})" if short else "The scale"


def _with_cautions(artifact: Artifact, answer: str, *rest: Block) -> list[Block]:
    summary = artifact.summary
    invalid = "" if summary["fit_valid"] else f"THIS FIT IS NOT VALID: {summary['failure_code']}."
    caution = VARIATIONAL if summary["engine"] == "variational" and summary["epsilon"] else ""
    return [block for block in (invalid, answer, caution, *rest) if block]


def _with_interval(row: dict[str, Any], value: str, ends: str) -> str:
    bounds = interval(row[f"{ends}_lower"], row[f"{ends}_upper"], LOGITS)
    return f"{row[value]:{LOGITS}} logits (95% interval {bounds})"


def summarise_scale(artifact: Artifact) -> list[Block]:
    summary, items = artifact.summary, views.ranked_items(artifact)
    name = f" of {summary['set_id']}" if summary["set_id"] else ""
    among = counted(summary["n_items"], "item") + name
    method = (
        f"Bradley–Terry ({summary['model_variant']}, {summary['engine']}) on "
        f"{counted(summary['n_observations'], 'judgment')}."
    )
    if items.is_empty():
        return _with_cautions(artifact, f"There is no estimate for the {among}.", method)
    if not summary["n_observations"]:
        return _with_cautions(artifact, f"There are no judgments, so nothing ranks the {among}.")
    method += f" The items' spread is {summary['shape_sd']:.3g} logits"
    reliability = summary.get("reliability")
    method += "." if reliability is None else f", and the reliability {reliability:.2f}."
    return _with_cautions(
        artifact, _leader(items, among), f"{method} {about_judges(artifact)}", _leaderboard(items)
    )


def _leader(items: pl.DataFrame, among: str) -> str:
    judged = items.filter(pl.col("n_comparisons") > 0)
    if (groups := judged["component"].n_unique()) > 1:
        return (
            f"The {among} have no one ranking: they form {groups:,} groups that were never "
            "compared. Compare items only within a group."
        )
    top = judged.row(0, named=True)
    found = _with_interval(top, "theta", "theta")
    answer = f"{top['item_id']} ranks highest of the {among}, at {found}."
    if top["rank_upper"] is None:
        return answer
    if top["rank_upper"] == 1:
        return f"{answer} It is first with at least 95% probability."
    return f"{answer} Its rank could be {rank_range(top)}."


def rank_range(item: dict[str, Any]) -> str:
    lower, upper = item["rank_lower"], item["rank_upper"]
    return figure(lower, ",") if lower == upper else interval(lower, upper, ",")


def _leaderboard(items: pl.DataFrame) -> Grid:
    is_cut = len(items) > 2 * ENDS + 1
    shown = pl.concat([items.head(ENDS), items.tail(ENDS)]) if is_cut else items
    rows = [
        {
            "item": row["item_id"],
            "theta": figure(row["theta"], LOGITS),
            "95% interval": interval(row["theta_lower"], row["theta_upper"], LOGITS),
            "rank": figure(row["rank"], ",.10g") if row["rank_lower"] is None else rank_range(row),
            "wins": f"{row['n_wins']:,} of {row['n_comparisons']:,}",
        }
        | ({"ties": f"{row['n_ties']:,}"} if "n_ties" in row and items["n_ties"].sum() else {})
        | ({"group": str(row["component"])} if items["component"].n_unique() > 1 else {})
        for row in shown.iter_rows(named=True)
    ]
    cells = [list(row.values()) for row in rows]
    if is_cut:
        cells.insert(ENDS, ["...", *[""] * (len(rows[0]) - 1)])
    return Grid(list(rows[0]), cells)


def _sets(artifact: Artifact, offsets: pl.DataFrame | None = None) -> Grid:
    """The hub comes first. E1 and E2 see no judgment within a set, but may know their number."""
    sets = views.sets(artifact)
    within = sets["n_within"]
    if artifact.summary["estimator"] != E3:
        within = artifact.table("sources")["n_observations"]
    columns = {"set": sets["set_id"].to_list()}
    if offsets is not None and offsets["delta_mean"].count():
        found = offsets.to_dict()
        ends = zip(found["delta_lower"], found["delta_upper"])
        columns["offset"] = ["0", *(figure(each, LOGITS) for each in found["delta_mean"])]
        columns["95% interval"] = ["", *(interval(*each, LOGITS) for each in ends)]
        columns["SD"] = ["", *(figure(each, ".2f") for each in found["delta_sd"])]
    counts = {"items": sets["n_items"], "judged within": within, "across": sets["n_cross"]}
    columns |= {name: [figure(count, ",") for count in each] for name, each in counts.items()}
    return Grid(list(columns), list(zip(*columns.values())))


def summarise_prepared(artifact: Artifact) -> list[Block]:
    summary, fingerprints = artifact.summary, dict(artifact.table("fingerprints").rows())
    return [
        f"The inputs are checked, and ready for {_named(summary['estimator'])}.",
        _sets(artifact),
        about_judges(artifact),
        f"Input fingerprint: {fingerprints['input']}",
    ]


def summarise_fit(artifact: Artifact) -> list[Block]:
    summary, offsets = artifact.summary, views.offsets(artifact)
    method = f"{_named(summary['estimator'])} by {summary['engine']}"
    if summary["identification"] == "failed":
        return _with_cautions(artifact, f"{method} gave no estimate.", _sets(artifact))
    scope = f" {SCOPES[summary['estimator']]}" if offsets["delta_mean"].count() else ""
    return _with_cautions(
        artifact,
        _offsets_in_words(offsets, summary),
        _sets(artifact, offsets),
        f"{method}.{scope} {about_judges(artifact)}",
    )


def _offsets_in_words(offsets: pl.DataFrame, summary: dict[str, Any]) -> str:
    hub, known = summary["hub_set_id"], offsets.drop_nulls("delta_mean")
    if offsets.is_empty():
        return f"Every item is in {hub}, so there is no offset to estimate."
    if summary["identification"] == "unidentified":
        return f"The judge always answers at random, so no offset from {hub} is known."
    sentences, known = [], known.sort(pl.col("delta_mean").abs(), descending=True)
    above, below = pl.col("delta_lower") > 0, pl.col("delta_upper") < 0
    for which, one, several in (
        (above, "lies above", "lie above"),
        (below, "lies below", "lie below"),
        (~above & ~below, "is not shown to differ from", "are not shown to differ from"),
    ):
        if len(sets := known.filter(which)):
            first = sets.row(0, named=True)
            verb, whose = (one, "its") if len(sets) == 1 else (several, f"{first['set_id']}'s")
            found = f"{whose} offset is {_with_interval(first, 'delta_mean', 'delta')}"
            sentences.append(f"{listed(sets['set_id'])} {verb} {hub}: {found}.")
    if len(unjoined := views.unjoined_sets(offsets)):
        whose = "its offset is" if len(unjoined) == 1 else "their offsets are"
        sentences.append(f"No judgments join {listed(unjoined)} to {hub}, so {whose} unknown.")
    return " ".join(sentences)


def summarise_predictions(artifact: Artifact) -> list[Block]:
    summary = artifact.summary
    predicted = (
        f"{_named(summary['estimator'])} predicted {counted(summary['n_pairs'], 'pair')}, of which "
        f"{summary['n_pairs_seen']:,} had met in the fit's own judgments."
    )
    if summary["log_loss"] is None:
        return [predicted, "There are no outcomes, so nothing was scored."]
    ties = views.tie_share(artifact.table("predictions", ["y_a"]))
    coin = f"a coin that ties as often as these judgments ({ties:.1%})" if ties else "a coin"
    each_side = (1 - ties) / 2
    entropy = sum(-share * log(share) for share in (ties, each_side, each_side) if share)
    verdict = " By log loss, the fit does no better." if summary["log_loss"] >= entropy else ""
    return [
        f"Held-out log loss {summary['log_loss']:.4f} and Brier score {summary['brier']:.4f}. "
        f"Lower is better; {coin} scores {entropy:z.4f} and {(1 - ties) / 4:.4f}.{verdict}",
        predicted,
    ]


def headline(artifact: Artifact) -> Headline:
    def by_judgment() -> pl.DataFrame:
        predictions = artifact.table("predictions")
        if artifact.summary.get("ids_given", True):
            return predictions.select("observation_id", score="log_loss")
        judgment = JUDGMENT_COLUMNS[1:]
        repeat = pl.int_range(pl.len()).over(judgment)
        return predictions.select(*judgment, repeat=repeat, score="log_loss")

    score = artifact.summary["log_loss"]
    return Headline("held-out log loss", score, "Lower is better.", "judgment", by_judgment)
