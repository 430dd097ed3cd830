"""Small studies: a plain one for tests to alter, and random ones full of hard features."""

import random

import numpy as np
import polars as pl
from support import analyse

CUE = {"cue": {"window": [0, 0.4]}}


def model(name="base", **keys):
    return {"name": name, "rationale": "A reason.", **(keys or {"kernels": CUE})}


def spec_of(*models, **keys):
    """The first model is the reference."""
    models = list(models) or [model()]
    return {"intent": "exploratory", "reference": models[0]["name"], "alternatives": models} | keys


def kernels(spec, samples, events, *options):
    return analyse("kernels", spec, *options, samples=samples, events=events)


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


def changed(table, where, **values):
    """The table with these values in the rows where an expression is true."""
    return table.with_columns(
        pl.when(where).then(value).otherwise(name).alias(name) for name, value in values.items()
    )


def hard_samples(rng, step):
    count = rng.integers(40, 110)
    jitter = rng.choice([0, 0, 0.05]) * rng.uniform(-1, 1, count)
    time = rng.choice([0, -3, 5000]) + (np.arange(count) + jitter) * step
    columns = {"time": time, "response": 50 + np.sin(time) + rng.normal(size=count)}
    columns |= {"speed": rng.normal(1000, 2, count), "pupil": rng.normal(size=count)}
    columns["dose"] = np.full(count, rng.choice([0.1, 0.1, 0.7]))
    for name in ("response", "speed"):
        lost = rng.random(count) < rng.choice([0, 0, 0.05, 0.3])
        columns[name][lost] = rng.choice([np.nan, np.inf, -np.inf])
    columns["pupil_valid"] = pl.Series(rng.random(count) > 0.1).scatter([3], None)
    kept = rng.random(count) >= rng.choice([0, 0.1])
    kept[20 : 20 + rng.choice([0, 7])] = False
    return pl.DataFrame(columns).filter(kept)


def hard_events(rng, time, step):
    """Trials that never overlap, licks that crowd and tie, and a rare event."""
    first, last = time.min(), time.max()
    edges = np.sort(rng.uniform(first - 6 * step, last + 6 * step, 12))
    licks = rng.uniform(first - 12 * step, last + 12 * step, 14)
    licks = np.r_[licks, licks[0] + 0.01 * step, (time[4] + time[5]) / 2, time[9], time[9]]
    licks = np.r_[licks, first - step / 2, last + step / 2][: rng.choice([17, 20])]
    parts = {
        "trial": {"time": edges[::2], "end": edges[1::2], "size": rng.normal(size=6)},
        "lick": {"time": licks, "end": licks + 3 * step, "size": rng.choice([-1.0, 1], len(licks))},
        "rare": {"time": rng.uniform(first, last, int(rng.random() < 0.4))},
    }
    frames = [pl.DataFrame(part).with_columns(event=pl.lit(kind)) for kind, part in parts.items()]
    return pl.concat(frames, how="diagonal").head(rng.choice([0, 6, *[99] * 8]))


def hard_kernel(rng, step):
    first, lags = rng.choice([-9, -3, -1, 0, 0, 2, 8]), rng.choice([1, 2, 4, 7, 12])
    window = [(first - rng.choice([0, 0.4])) * step, (first + lags - 1) * step]
    kernel = {"event": rng.choice(["trial", "trial", "lick", "lick", "rare"]), "window": window}
    if rng.random() < 0.4:
        kernel |= {"basis": "raised_cosine", "functions": rng.randint(1, lags)}
    if kernel["event"] != "rare" and rng.random() < 0.4:
        kernel |= {"value": rng.choice(["size", "duration"]), "fill": rng.choice([0, 0.5])}
        kernel["back"] = rng.choice([0, 1, 2, 7]) * (kernel["event"] == "trial")
    if kernel["event"] != "rare" and rng.random() < 0.25:
        kernel["at"] = "end"
    faults = [
        {"value": "absent"},
        {"window": [0.3 * step, 0.6 * step]},
        {"basis": "raised_cosine", "functions": 13},
        {"event": "absent"},
        {"event": "rare", "at": "end"},
        {"event": "lick", "value": "size", "back": 1},
        {"window": [0, 2000 * step]},
        {"window": [300 * step, 312 * step]},
    ]
    for fault in faults:
        kernel |= fault if rng.random() < 0.012 else {}
    return kernel


def hard_model(rng, name, step, alphas):
    curves = {f"k{n}": hard_kernel(rng, step) for n in range(rng.choice([0, 1, 2, 2, 3]))}
    if curves and rng.random() < 0.15:
        curves["twin"] = dict(curves["k0"])
    ramp = {"event": rng.choice(["trial"] * 9 + ["lick"]), "functions": rng.choice([1, 2, 5])}
    progress = {"ramp": ramp | {"points": 4}} if rng.random() < 0.3 else {}
    shares = {"speed": 0.3, "pupil": 0.3, "dose": 0.1, "absent": 0.02}
    covariates = [name for name, share in shares.items() if rng.random() < share]
    covariates = covariates if curves or progress or covariates else ["speed"]
    return model(name, kernels=curves, progress=progress, covariates=covariates, alphas=alphas)


def hard_spec(rng, step, groups):
    group_by = rng.choice(["subject", "session"])
    validation = {
        "group_by": group_by,
        "folds": rng.choice([2, 3, 3, 4]),
        "alpha_selection": rng.choice(["nested", "nested", "same_folds"]),
        "average": rng.choice(["groups", "folds"]),
        "min_coverage": rng.choice([0.1, 0.1, 0.1, 0.5]),
        "rate_tolerance": 0.05,
    }
    grids = [[0], [2], [0, 5], [30, 0.1, 3]]
    if validation["alpha_selection"] == "nested" and min(validation["folds"], groups[group_by]) < 3:
        grids = grids[:2]
    drawn = [hard_model(rng, f"m{n}", step, rng.choice(grids)) for n in range(rng.randint(1, 3))]
    # Two alternatives may not be the same model.
    for number, each in enumerate(drawn):
        each["alphas"] = [alpha * (1 + number) for alpha in each["alphas"]]
    models = [*{str({**each, "name": ""}): each for each in drawn}.values()]
    full, contributions = models[-1], []
    if "k1" in full["kernels"] and full["alphas"] != [0]:
        models.append(full | {"name": "reduced", "kernels": {"k1": full["kernels"]["k1"]}})
        models[-1]["covariates"] = full["covariates"][1:]
        contributions.append({"family": "f", "full": full["name"], "reduced": "reduced"})
    return spec_of(
        *models,
        reference=rng.choice(models)["name"],
        validation=validation,
        uncertainty={"level": rng.choice([0.8, 0.95])},
        common_mask=rng.choice([False, True, ["pupil"]]),
        contributions=contributions,
    )


def hard(seed):
    """A spec, samples and events, with their rows shuffled."""
    rng, samples, events = np.random.default_rng(seed), [], []
    step = float(rng.choice([0.05, 1 / 20.4992, 1.0]))
    subjects = ["a", "B", "a-1", "10", "9"][: rng.integers(2, 6)]
    for subject in subjects:
        flat = rng.random() < 0.07
        for session in ["d1", "d2"][: rng.integers(1, 3)]:
            own = hard_samples(rng, step)
            own = own.with_columns(response=pl.lit(50.1)) if flat else own
            key = {"subject": pl.lit(subject), "session": pl.lit(session)}
            samples.append(own.with_columns(**key))
            events.append(hard_events(rng, own["time"].to_numpy(), step).with_columns(**key))
    spec = hard_spec(random.Random(seed), step, {"subject": len(subjects), "session": len(samples)})
    return spec, *(pl.concat(t).sample(fraction=1, shuffle=True, seed=1) for t in (samples, events))
