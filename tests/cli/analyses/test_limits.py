"""Each limit is on its page, and a job just past it is refused under caps on memory and time."""

import json
import multiprocessing
import re
import resource
import signal
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from importlib import import_module
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from support import ROOT, run, write_job
from support.small_jobs import JOBS

from heldout.engine.screen import roster

pytestmark = pytest.mark.slow

MEMORY = 2 << 30  # bytes, of which the libraries reserve some
SECONDS = 60
SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")


def noise(rows):
    return np.random.default_rng(rows).random(rows)


def rules(axes=(2,), visits=40, groups=10, levels=2, **keys):
    row = np.arange(visits)
    table = {"g": row // 2 % groups, "y": row % 2, "f": row % levels, "x": noise(visits)}
    names = [f"a{axis}" for axis in range(len(axes))]
    grid = {"axes": {name: [{name: list(range(size))}] for name, size in zip(names, axes)}}
    spec = {"group": "g", "response": "y", "covariates": [], "factors": ["f"], "folds": 2}
    spec |= {
        "rule_in": f"x > {' + '.join(names)}",
        "grid": grid | {"default": dict.fromkeys(names, 0)},
    }
    return "rules", spec | keys, {"visits": pl.DataFrame(table)}


def select(rows=100, levels=2, folds=2, size=1.0, **keys):
    row, values = np.arange(rows), noise(rows)
    table = {"x": values, "y": row, "z": values * size, "c": row % levels, "fold": row % folds}
    spec = {"response": "z", "candidates": ["c"], "categorical": ["c"], "folds": {"column": "fold"}}
    spec |= {"coordinates": {"x": "x", "y": "y", "crs": "planar"}}
    return "select", spec | keys, {"points": pl.DataFrame(table)}


def kernels(slots=20, groups=3, events=1, size=1.0, model=(), **keys):
    def table(times):
        subject = np.arange(groups).repeat(len(times))
        return pl.DataFrame({"subject": subject, "session": 1, "time": np.tile(times, groups)})

    samples = table(np.arange(slots)).with_columns(response=noise(slots * groups) * size)
    cues = table(np.arange(events)).with_columns(event=pl.lit("cue"), end=pl.col("time") + 1)
    first = {"name": "a", "rationale": "r", **kernel(2), **dict(model)}
    spec = {"intent": "exploratory", "reference": "a", "alternatives": [first]}
    return "kernels", spec | keys, {"samples": samples, "events": cues}


def traced(rows):
    """A thousand models."""
    models = [{"name": f"m{n}", "rationale": "r", "alphas": [n], **kernel(2)} for n in range(1000)]
    return kernels(rows // 3, traces=True, reference="m0", alternatives=models)


def kernel(lags, **keys):
    return {"kernels": {"cue": {"window": [0, lags - 1], **keys}}}


def ramp(**keys):
    return {"progress": {"ramp": {"event": "cue", **keys}}}


def scale(items=4, **keys):
    row = np.arange(items)
    table = {"observation_id": row, "a_item": row, "b_item": (row + 1) % items, "y_a": row % 2}
    spec = {"set_id": "s", "model_variant": "btl"}
    return "link scale", spec | keys, {"observations": pl.DataFrame(table | {"judge": row})}


def one_table(items, sets, **control):
    rows = scale(items)[2]["observations"]
    rows = rows.with_columns(a_set=pl.col("a_item") % sets, b_set=pl.col("b_item") % sets)
    spec = {"estimator": "joint_offset", "hub": {"set_id": "0"}, "judge": {"model_variant": "btl"}}
    return "link fit", spec | {"control": control}, {"judgments": rows}


def mcmc(**keys):
    return scale(control={"engine": "mcmc", "mcmc": keys})


def link(theta):
    spec = {side: {"set_id": side, "points": "points.parquet"} for side in ("hub", "spoke")}
    spec |= {"estimator": "fixed_shape_offset"}
    spec |= {"judge": {"model_variant": "btl", "beta": 0, "epsilon": 0, "source": "s"}}
    cross = "observation_id,a_set,a_item,b_set,b_item,y_a\n1,hub,a,spoke,b,1\n"
    return (
        "link fit",
        spec,
        {"points": pl.DataFrame({"item_id": ["a", "b"], "theta": [0.0, theta]}), "cross": cross},
    )


def screen(title="", **keys):
    tables = {"roster": title + "condition,replicate,target,affected\n", "results": ""}
    return "screen", {"rule": "r"} | keys, tables


def sweep(cuts=1000, conditions=1, **keys):
    results = pl.DataFrame({"a": np.arange(conditions), "b": 0, "p": 0.5})
    spec = {"factors": ["a", "b"], "replicates": 1, "affected": False, "flag": "p < cut"}
    return "screen", spec | {"thresholds": {"cut": [*range(cuts)]}} | keys, {"results": results}


def many_pairs():
    pairs = permutations([f"a={a}|b=0" for a in range(33)], 2)
    return sweep(conditions=33, contrasts=[{"condition": a, "baseline": b} for a, b in pairs])


def spec_of(text):
    return "screen", text, {}


CROSS = {"a": [*range(1001)], "b": [*range(100)]}
GENOTYPE = {"factor": "genotype", "level": "ko", "baseline": "wt"}
SMOOTH = {"basis": "raised_cosine", "functions": 2}
ALIASES = f"a: &a {[1] * 1000}\nb: [{'*a, ' * 1000}]"
CONTRAST = {"condition": "a", "baseline": "b"}

# The page, words in the row of its table, the limit, a job past it, and the refusal's words.
LIMITS = [
    ("inputs", "a spec", 10, lambda: spec_of("#" * (10**7 + 1)), "MB"),
    ("inputs", "a spec", 64, lambda: spec_of("[" * 65 + "]" * 65), "levels"),
    ("inputs", "a spec", 10**6, lambda: spec_of(ALIASES), "values"),
    ("inputs", "header", 100, lambda: screen("title\n" * 100), "lines"),
    ("rules", "| rules |", 10**6, lambda: rules([1000] * 4), "rules is past"),
    ("rules", "modelled visits", 2 * 10**10, lambda: rules([500, 200], 200_002), "visits"),
    ("rules", "deviances", 2 * 10**8, lambda: rules([500, 200], 4000, 2000), "deviances"),
    ("rules", "nuisance", 200, lambda: rules(visits=10**5, levels=50_000), "nuisance"),
    ("rules", "characters", 20_000, lambda: rules(rule_in="x > a0".ljust(20_001)), "characters"),
    ("rules", "n_boot", 10**5, lambda: rules(n_boot=10**5 + 1), "n_boot"),
    (
        "rules",
        "n_boot",
        2 * 10**8,
        lambda: rules([2], 4002, 2001, n_boot=10**5, extra=True, folds=3),
        "n_boot",
    ),
    ("rules", "seeds_more", 1000, lambda: rules(seeds_more=list(range(1001))), "seeds_more"),
    ("rules", "dense", 10**8, lambda: rules([2], 20_000, 5000, fit="dense"), "cells"),
    ("select", "and levels", 2000, lambda: select(4002, 2001), "levels"),
    ("select", "rows × columns", 2 * 10**8, lambda: select(100_001, 2000), "rows times columns"),
    ("select", "folds;", 10**5, lambda: select(k=10**5 + 1), "k"),
    (
        "select",
        "folds × rows",
        2 * 10**8,
        lambda: select(15_000, folds=15_000, max_fits=10**6),
        "folds times",
    ),
    ("select", "linear", 25 * 10**7, lambda: select(3000, 301, 2800), "Gram"),
    ("select", "rows, under", 500_000, lambda: select(500_001, learner={"kind": "gwr"}), "gwr"),
    (
        "select",
        "bandwidths",
        10**9,
        lambda: select(100_000, 201, learner={"kind": "gwr"}),
        "moments",
    ),
    ("select", "levels³", 10**12, lambda: select(4002, 1001, learner={"kind": "gwr"}), "levels³"),
    ("select", "trees", 10**5, lambda: select(learner={"kind": "forest", "trees": 10**6}), "trees"),
    ("kernels", "alphas", 1000, lambda: kernels(model={"alphas": list(range(1001))}), "alphas"),
    ("kernels", "model's columns |", 5000, lambda: kernels(6000, model=kernel(5001)), "columns"),
    ("kernels", "columns²", 4 * 10**8, lambda: kernels(6000, 17, model=kernel(5000)), "squared"),
    (
        "kernels",
        "lags × (",
        2 * 10**7,
        lambda: kernels(model=kernel(10**9, **SMOOTH)),
        "lags times",
    ),
    (
        "kernels",
        "events × lags",
        2 * 10**8,
        lambda: kernels(20_000, 3, 15_000, model=kernel(15_000, **SMOOTH)),
        "events times",
    ),
    (
        "kernels",
        "slots ×",
        2 * 10**8,
        lambda: kernels(50_001, model=ramp(functions=4000)),
        "slots times",
    ),
    (
        "kernels",
        "training sets",
        10**6,
        lambda: kernels(groups=600, validation={"folds": 600}),
        "fits",
    ),
    ("kernels", "channels", 1000, lambda: kernels(response=[*map(str, range(1001))]), "response"),
    ("kernels", "traces", 5 * 10**7, lambda: traced(50_001), "rows of traces"),
    ("kernels", "contrasts", 100, lambda: kernels(contrasts=[GENOTYPE] * 101), "contrasts"),
    ("kernels", "points", 10_001, lambda: kernels(model=ramp(points=10_002)), "points"),
    ("kernels", "draws", 10**6, lambda: kernels(uncertainty={"draws": 10**6 + 1}), "draws"),
    ("kernels", "magnitude", 10**100, lambda: kernels(size=1e101), "response"),
    ("link", "items", 200_000, lambda: scale(200_001), "items"),
    (
        "link",
        "map_laplace",
        12_000,
        lambda: one_table(12_001, 2, engine="map_laplace"),
        "covariance",
    ),
    ("link", "sets", 100, lambda: one_table(202, 101), "sets"),
    ("link", "judges", 5000, lambda: scale(5001, per_judge=True), "judges"),
    ("link", "shape_sd", 100, lambda: scale(control={"shape_sd": 101}), "a sampler"),
    ("link", "max_draws", 10**7, lambda: scale(control={"max_draws": 10**7 + 1}), "max_draws"),
    ("link", "draws × items", 2 * 10**8, lambda: scale(n_draws=5 * 10**7 + 1), "draws times"),
    ("link", "size of a point", 10**6, lambda: link(2e6), "logits"),
    ("link", "shape_sd", 10**12, lambda: scale(control={"shape_sd": 2e12}), "shape_sd"),
    ("link", "chains", 1000, lambda: mcmc(chains=1001), "chains"),
    ("link", "iter_warmup", 10**7, lambda: mcmc(iter_warmup=10**7 + 1), "iter_warmup"),
    ("link", "max_treedepth", 20, lambda: mcmc(max_treedepth=21), "max_treedepth"),
    ("screen", "contrasts", 10_000, lambda: screen(contrasts=[CONTRAST] * 10_001), "contrasts"),
    ("screen", "pairs", 10**6, many_pairs, "list fewer"),
    ("screen", "factors", 100, lambda: sweep(factors=[f"f{n}" for n in range(101)]), "factors"),
    ("screen", "planned trials", 10**8, lambda: sweep(replicates=10**8 + 1), "replicates"),
    (
        "screen",
        "crossed",
        10**5,
        lambda: sweep(levels=CROSS),
        "levels",
    ),
    ("screen", "combinations", 1000, lambda: sweep(1001), "combinations"),
    ("screen", "times", 2 * 10**9, lambda: sweep(1000, 2001, replicates=1000), "trials times"),
    ("screen", "by_target", 2 * 10**7, lambda: sweep(conditions=20_001), "rates"),
]


def stated(page, words):
    """The figures in the one row of the page's table of limits that has these words."""
    section = (ROOT / "docs" / f"{page}.md").read_text().partition("## Limits")[2]
    rows = [line for line in section.splitlines() if line.startswith("|") and words in line]
    text = re.sub(r"10([⁰¹²³⁴⁵⁶⁷⁸⁹]+)", r"1e\1", " ".join(row.split("|")[2] for row in rows))
    return figures(text.translate(SUPERSCRIPTS).replace(" × 1e", "e"))


def figures(text):
    found = re.findall(r"\d+(?:\.\d+)?(?:e\+?\d+)?", text.replace(",", ""))
    return set(map(float, found))


class Capped:
    """One process for all the jobs, which saves the imports. It is renewed if a job kills it."""

    pool = None

    def run(self, *arguments, cwd):
        self.pool = self.pool or ProcessPoolExecutor(
            1,
            multiprocessing.get_context("spawn"),
            resource.setrlimit,
            (resource.RLIMIT_DATA, (MEMORY, MEMORY)),
        )
        try:
            self.pool.submit(signal.alarm, SECONDS).result()
            return self.pool.submit(run, *arguments, "--workers", 1, cwd=cwd).result()
        except BrokenExecutor:
            self.pool = None
            raise


@pytest.fixture(scope="module")
def capped():
    process = Capped()
    yield process
    if process.pool:
        process.pool.shutdown()


@pytest.mark.parametrize(
    ("page", "row", "limit", "job", "words"), LIMITS, ids=[f"{a[0]}: {a[4]}" for a in LIMITS]
)
def test_a_job_past_a_stated_limit_is_refused_by_name(
    capped, tmp_path, page, row, limit, job, words
):
    command, spec, tables = job()
    write_job(tmp_path, {}, **tables)
    if isinstance(spec, dict):
        paths = {file.stem: file.name for file in tmp_path.glob("*.*") if file.stem in tables}
        spec = json.dumps(spec | {k: path for k, path in paths.items() if path not in str(spec)})
    (tmp_path / "spec.yaml").write_text(spec)

    done = capped.run(*command.split(), "spec.yaml", "-o", "out", cwd=tmp_path)

    assert float(limit) in figures(done.refused(words).stderr)
    assert float(limit) in stated(page, row)


def test_a_roster_past_the_stated_limit_is_refused(monkeypatch, tmp_path):
    """One of that size would not fit under the cap."""
    assert roster.MOST_TRIALS in stated("screen", "planned trials")
    monkeypatch.setattr(roster, "MOST_TRIALS", 7)
    JOBS["screen"].run(JOBS["screen"].copy(tmp_path)).refused("8 trials is past the limit of 7")


def test_every_limit_that_the_code_checks_is_listed():
    listed = {(page, limit) for page, _, limit, _, _ in LIMITS} | {("screen", roster.MOST_TRIALS)}
    checked = set()
    for file in (ROOT / "engine").glob("*/**/*.py"):
        parts = file.relative_to(ROOT).with_suffix("").parts
        for name in re.findall(r"check_limit\(.*?, (MOST_\w+)", file.read_text(), re.DOTALL):
            checked.add((parts[1], getattr(import_module(".".join(["heldout", *parts])), name)))
    assert len(checked) > 15
    assert checked <= listed
