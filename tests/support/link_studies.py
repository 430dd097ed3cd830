"""Made-up judgments for the tests of link's summaries and reports."""

import numpy as np
import polars as pl
from scipy.special import expit

from support import run, write_job

ONE_TABLE = {"estimator": "joint_offset", "hub": {"set_id": "s0"}}
ONE_TABLE |= {"judge": {"model_variant": "btl"}}


def judgments(offsets, items=8, rows=900, ties=0.0, lapses=(0.0,), seed=1):
    """Set `sN` has the Nth offset, and `sN-0` is its best item. Judge `jN` has the Nth lapse."""
    rng = np.random.default_rng(seed)
    theta = np.add.outer(offsets, np.linspace(1.5, -1.5, items)).ravel()
    sets = np.repeat([f"s{number}" for number in range(len(offsets))], items)
    ids = np.array([f"{name}-{number % items}" for number, name in enumerate(sets)])
    a = rng.integers(len(ids), size=rows)
    b = (a + rng.integers(1, len(ids), size=rows)) % len(ids)
    judge = rng.integers(len(lapses), size=rows)
    lapse = np.array(lapses)[judge]
    won = rng.random(rows) < (1 - lapse) * expit(theta[a] - theta[b]) + lapse / 2
    return pl.DataFrame(
        {"a_set": sets[a], "a_item": ids[a], "b_set": sets[b], "b_item": ids[b]}
        | {"y_a": np.where(rng.random(rows) < ties, 0.5, won), "judge": [f"j{n}" for n in judge]}
    )


def made(folder, step, spec, **frames):
    """The artifact's path, and its summary on one line."""
    folder.mkdir(exist_ok=True)
    write_job(folder, spec, **frames)
    done = run("link", step, "spec.yaml", "-o", "out", "--workers", 1, cwd=folder).ok()
    return folder / "out", " ".join(done.text.split())


def scaled(folder, rows, **keys):
    rows = rows.drop("a_set", "b_set", strict=False)
    return made(folder, "scale", {"model_variant": "btl"} | keys, observations=rows)


def linked(folder, rows, step="fit", **keys):
    return made(folder, step, ONE_TABLE | keys, judgments=rows)
