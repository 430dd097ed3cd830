"""Small simulation studies as rows of (condition, replicate, target, logical), and their runs."""

import random
from itertools import permutations, product

import polars as pl
from hypothesis import strategies as st
from support import analyse, read_artifact, run, write_job

KEY = ["condition", "replicate", "target"]
SPEC = {"rule": "Infit above 1.5"}
PAIR = [{"condition": "a", "baseline": "b"}]
# Labels that a careless reader would merge, retype or take as missing.
LABELS = ["1", "01", "1.0", " 1", "10", "2", "Null", "None", "NaN", "N/A", "na", "é", 'x,"y"']


def frame(rows, logical):
    return pl.DataFrame(rows, dict.fromkeys(KEY, pl.String) | {logical: pl.Boolean}, orient="row")


def frames(roster, results):
    return {"roster": frame(roster, "affected"), "results": frame(results, "flag")}


def screen(roster, results, **spec):
    return analyse("screen", SPEC | spec, **frames(roster, results))


def grid(conditions="ab", replicates="12", targets="xy"):
    """A roster in which target y is affected."""
    return [(*key, key[2] == "y") for key in product(conditions, replicates, targets)]


def study(seed):
    """Shuffled conditions of unlike shapes, which all have the replicate `first`."""
    rng = random.Random(seed)
    roster, results = [], []
    for condition in ["a", "b", *rng.sample(LABELS, rng.randint(0, 1))]:
        truths = {
            target: rng.random() < 0.4 for target in rng.sample(LABELS[:5], rng.randint(1, 4))
        }
        positive, failing = rng.choice([0, 0.2, 0.5, 0.5, 1]), rng.choice([0, 0.1, 0.1, 0.4, 1])
        for replicate in ["first", *rng.sample(LABELS, rng.choice([0, 5, 10, len(LABELS)]))]:
            for target, truth in truths.items():
                roster.append((condition, replicate, target, truth))
                if rng.random() >= failing:
                    results.append((condition, replicate, target, rng.random() < positive))
                elif rng.random() < 0.5:
                    results.append((condition, replicate, target, None))
    return shuffled(roster, seed), shuffled(results, seed + 1)


STUDIES = st.integers(0, 10**6).map(study)


def shuffled(rows, seed=0):
    return random.Random(seed).sample(rows, len(rows))


def all_contrasts(roster):
    conditions = sorted({row[0] for row in roster})
    return [{"condition": a, "baseline": b} for a, b in permutations(conditions, 2)]


def run_shards(folder, roster, shards, **spec):
    """Run on a folder of results, given as frames by file name."""
    (folder / "shards").mkdir(exist_ok=True)
    for name, shard in shards.items():
        write = shard.write_csv if name.endswith(".csv") else shard.write_parquet
        write(folder / "shards" / name)
    write_job(folder, SPEC | spec | {"results": "shards"}, roster=frame(roster, "affected"))
    return run("screen", "spec.yaml", "-o", "out", cwd=folder)


def screen_shards(folder, roster, shards, **spec):
    return read_artifact(folder / "out", run_shards(folder, roster, shards, **spec).ok())
