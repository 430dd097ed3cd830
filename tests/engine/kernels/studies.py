"""A small, plain study for tests to alter."""

import numpy as np
import polars as pl
from support import analyse

CUE = {"cue": {"window": [0, 0.4]}}
SIZED = {"sized": CUE["cue"] | {"event": "cue", "value": "size"}}
GENOTYPE = {"factor": "genotype", "level": "ko", "baseline": "wt"}
DRUG = {"factor": "drug", "level": "cno", "baseline": "saline"}


def model(name="base", **keys):
    return {"name": name, "rationale": "A reason.", **(keys or {"kernels": CUE})}


def spec_of(*models, **keys):
    """The first model is the reference."""
    models = list(models) or [model()]
    return {"intent": "exploratory", "reference": models[0]["name"], "alternatives": models} | keys


def kernels(spec, samples, events, conditions=None):
    labels = {} if conditions is None else {"conditions": conditions}
    return analyse("kernels", spec, samples=samples, events=events, **labels)


def named(columns, subject, session="d1"):
    return pl.DataFrame({"subject": subject, "session": session, **columns})


def plain(seed=0, subjects="abcd", noise=0.3):
    """10 s at 10 Hz. The cue's kernel is 1, 3, 2, 1, 0.5; `tone` and `speed` do nothing."""
    rng, samples, events = np.random.default_rng(seed), [], []
    for subject in subjects:
        cues = np.arange(5, 90, 12) + rng.integers(0, 5, 8)
        signal = np.convolve(np.bincount(cues, minlength=100), [1, 3, 2, 1, 0.5])[:100]
        columns = {"response": signal + rng.normal(0, noise, 100), "speed": rng.normal(size=100)}
        samples.append(named({"time": np.arange(100) / 10, **columns}, subject))
        times = np.r_[cues, rng.choice(90, 4, replace=False)] / 10
        columns = {"time": times, "end": times + 0.55, "size": rng.normal(size=12)}
        events.append(named({"event": ["cue"] * 8 + ["tone"] * 4, **columns}, subject))
    return pl.concat(samples), pl.concat(events)


def treated(seed=0, subjects="abcd"):
    """Two sessions each. Every other subject is ko, and cno, in d2, doubles the signal."""
    first, second = plain(seed, subjects), plain(seed + 1, subjects)
    second = second[0].with_columns(pl.col("response") * 2), second[1]
    samples, events = (
        pl.concat([one, other.with_columns(session=pl.lit("d2"))]).sort(
            "subject", "session", "time"
        )
        for one, other in zip(first, second)
    )
    conditions = [
        {"subject": subject, "session": session, "genotype": ["ko", "wt"][n % 2], "drug": drug}
        for n, subject in enumerate(subjects)
        for session, drug in (("d1", "saline"), ("d2", "cno"))
    ]
    return samples, events, pl.DataFrame(conditions)


def changed(table, where, **values):
    """The table with these values in the rows where an expression is true."""
    return table.with_columns(
        pl.when(where).then(value).otherwise(name).alias(name) for name, value in values.items()
    )
