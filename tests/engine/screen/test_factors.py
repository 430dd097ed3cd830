"""Studies stored as factors and scores, against the oracle."""

import random

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from support import analyse

from . import oracle

LEVELS = {"n": [40, 5], "effect": [0.1, 0.0], "method": ["t", "rank|x=1"], "robust": [True, False]}
THRESHOLDS = {"alpha": [0.5, 0.05, 1], "cut": [2, 0]}
REPLICATES = 7


def flag(row):
    """`p < alpha OR z > cut`, in which a known truth outweighs an unknown."""
    p, z = row["p"], row["z"]
    small = None if p is None or p != p else p < row.get("alpha", 0.5)
    return oracle.event([small, None if z is None else z > row.get("cut", 1)])


def affected(row):
    return row["effect"] != 0 and row.get("target") != "x"


def stored_study(seed):
    """A spec and its tables. The seed's bits choose the form, so a run of seeds has them all."""
    rng = random.Random(seed)
    has_target, has_replicate, has_thresholds = (bool(seed >> bit & 1) for bit in range(3))
    plan = ("roster", "replicates", "levels")[seed % 3]
    factors = ["effect", "method", *rng.sample(["n", "robust"], rng.randint(0, 2))]
    levels = {name: LEVELS[name] for name in rng.sample(factors, len(factors))}
    is_paired = has_replicate or rng.random() < 0.5
    loses = has_replicate or not is_paired
    roster, results = [], []
    for number, design in enumerate(oracle.crossed(levels)):
        targets = rng.sample("xyz", rng.randint(1, 3)) if has_target else [None]
        lost = rng.choice([0, 0.1, 0.5]) if loses else 0
        for replicate in range(1, REPLICATES + 1):
            for target in targets:
                row = design | ({"target": target} if has_target else {})
                row |= {"replicate": replicate} if has_replicate else {}
                roster.append(row)
                p = rng.choice([None, float("nan"), 0.05, 0.5, *(rng.random() for _ in range(9))])
                if rng.random() >= lost and not (loses and number == 1):
                    results.append(row | {"p": p, "z": rng.choice([None, *range(-5, 4)])})
    rng.shuffle(results)
    spec = {"factors": list(levels), "flag": "p < 0.5 OR z > 1", "affected": "effect <> 0"}
    spec["affected"] += " AND target <> 'x'" * has_target
    contrasts = [{"factor": "method", "level": "rank|x=1", "baseline": "t"}]
    contrasts += [{"factor": "effect", "level": 0.1, "baseline": 0}]
    if has_thresholds:
        spec |= {"flag": "p < alpha OR z > cut", "thresholds": THRESHOLDS}
        contrasts += [{"factor": "alpha", "level": 0.05, "baseline": 0.5}]
    spec |= {"contrasts": contrasts} if is_paired else {}
    if plan == "roster":
        return spec, {"roster": roster, "results": results}
    spec |= {"replicates": REPLICATES} | ({"levels": levels} if plan == "levels" else {})
    return spec, {"results": results}


def run_stored(spec, tables, as_csv=False):
    frames = {name: pl.DataFrame(rows, infer_schema_length=None) for name, rows in tables.items()}
    if as_csv:
        frames["results"] = frames["results"].write_csv(null_value="NA")
    return analyse("screen", spec, **frames)


def by_key(rows):
    names = "condition", "baseline", "metric", "target"
    return {tuple(map(row.get, names)): row for row in rows}


@pytest.mark.parametrize(
    "seed",
    [pytest.param(n, marks=[pytest.mark.slow] * (n not in (3, 4))) for n in range(24)],
)
def test_rates_and_contrasts_equal_the_oracle(seed):
    spec, tables = stored_study(seed)
    got = run_stored(spec, tables, as_csv=seed % 5 < 2)
    wanted = oracle.factor_tables(**spec | {"flag": flag, "affected": affected}, **tables)
    for name in ("by_target", "by_family", "contrasts"):
        ours, theirs = by_key(got[name].to_dicts()), by_key(wanted[name])
        assert (got[name].height, set(ours)) == (len(theirs), set(theirs))
        for key, row in theirs.items():
            found = {column: ours[key][column] for column in row}
            assert found == pytest.approx(row, abs=1e-10), (name, key)
    types = {"n": pl.Int64, "effect": pl.Float64, "method": pl.String, "robust": pl.Boolean}
    assert all(got["by_family"].schema[name] == types[name] for name in spec["factors"])


@pytest.mark.slow
@given(st.integers(0, 10**5), st.sampled_from(oracle.crossed(THRESHOLDS)))
def test_a_run_with_several_thresholds_equals_a_run_for_each(seed, setting):
    spec, tables = stored_study(seed | 4)
    spec["contrasts"] = spec.get("contrasts", [])[:2]
    every = run_stored(spec, tables)
    one = run_stored(spec | {"thresholds": {n: [own] for n, own in setting.items()}}, tables)
    for name in ("by_target", "by_family", "contrasts")[: 3 if spec["contrasts"] else 2]:
        assert_frame_equal(every[name].filter(**setting), one[name], check_dtypes=False)
    for name in ("outcomes", "family_outcomes", "results"):
        assert_frame_equal(every[name].select(one[name].columns), one[name])


@pytest.mark.slow
def test_row_tables_hold_each_trial_once_with_a_flag_for_each_setting():
    spec, tables = stored_study(7)
    got = run_stored(spec, tables)
    wanted = oracle.factor_tables(**spec | {"flag": flag, "affected": affected}, **tables)
    for name, key in (("outcomes", "target"), ("family_outcomes", "metric")):
        ours = {
            (f"{row['condition']}|{label}", row["replicate"], row[key]): row[f"flag|{label}"]
            for row in got[name].to_dicts()
            for label in map(oracle.label, oracle.crossed(THRESHOLDS))
        }
        assert len(ours) == 6 * got[name].height
        assert ours == {(r["condition"], r["replicate"], r[key]): r["flag"] for r in wanted[name]}
