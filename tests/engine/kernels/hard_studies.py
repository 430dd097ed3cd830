"""Random studies full of hard features."""

import random

import numpy as np
import polars as pl

from .studies import model, spec_of


def hard_samples(rng, step, length):
    count = length * rng.integers(40, 110)
    jitter = rng.choice([0, 0, 0.05]) * rng.uniform(-1, 1, count)
    time = rng.choice([0, -3, 5000]) + (np.arange(count) + jitter) * step
    columns = {"time": time, "response": 50 + np.sin(time) + rng.normal(size=count)}
    columns |= {"speed": rng.normal(1000, 2, count), "pupil": rng.normal(size=count)}
    columns["dose"] = np.full(count, rng.choice([0.1, 0.1, 0.7]))
    columns["response"] += rng.choice([0, 0, 30])
    for name in ("response", "speed"):
        lost = rng.random(count) < rng.choice([0, 0, 0.05, 0.3])
        columns[name][lost] = rng.choice([np.nan, np.inf, -np.inf])
    # One channel is valid where the response is, and one is not.
    columns["green"] = rng.normal(size=count) - 2 * columns["response"]
    columns["red"] = np.where(rng.random(count) < 0.1, np.nan, rng.normal(size=count))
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
    trial_sizes = rng.normal(3, 1, 6) if rng.random() < 0.8 else np.full(6, rng.choice([0, 2.0]))
    parts = {
        "trial": {"time": edges[::2], "end": edges[1::2], "size": trial_sizes},
        "lick": {"time": licks, "end": licks + 3 * step, "size": rng.choice([-1.0, 1], len(licks))},
        "rare": {"time": rng.uniform(first, last, int(rng.random() < 0.4))},
    }
    frames = [pl.DataFrame(part).with_columns(event=pl.lit(kind)) for kind, part in parts.items()]
    return pl.concat(frames, how="diagonal").head(rng.choice([0, 6, *[99] * 12]))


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
    if curves and "value" in curves["k0"] and rng.random() < 0.7:
        curves["plain"] = {
            k: v for k, v in curves["k0"].items() if k not in ("value", "back", "fill")
        }
    ramp = {"event": rng.choice(["trial"] * 9 + ["lick"]), "functions": rng.choice([1, 2, 5])}
    progress = {"ramp": ramp | {"points": 4}} if rng.random() < 0.3 else {}
    shares = {"speed": 0.3, "pupil": 0.3, "dose": 0.1, "absent": 0.02}
    covariates = [name for name, share in shares.items() if rng.random() < share]
    covariates = covariates if curves or progress or covariates else ["speed"]
    return model(name, kernels=curves, progress=progress, covariates=covariates, alphas=alphas)


def hard_spec(rng, step, groups):
    """`groups` counts those of each kind that the study could be cut into."""
    group_by = rng.choice([kind for kind, count in groups.items() if count > 1] or ["block"])
    validation = {
        "group_by": group_by,
        "folds": rng.choice([2, 3, 3, 4]),
        "alpha_selection": rng.choice(["nested", "nested", "same_folds"]),
        "average": rng.choice(["groups", "folds"]),
        "min_coverage": rng.choice([0.1, 0.1, 0.1, 0.5]),
        "rate_tolerance": 0.05,
        "baseline": rng.choice(["recording", "recording", "shared"]),
        "scale_values": rng.random() < 0.7,
    }
    grids = [[0], [2], [0, 5], [30, 0.1, 3]]
    folds = min(validation["folds"], groups.get(group_by, 99))
    if validation["alpha_selection"] == "nested" and folds < 3:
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
        uncertainty={"level": rng.choice([0.8, 0.95]), "unit": rng.choice(["subject", "group"])},
        curves=rng.choice(["unpenalised", "unpenalised", "ridge"]),
        response=rng.choice(
            ["response"] * 4 + [["red"], ["response", "green"], ["green", "red", "response"]]
        ),
        common_mask=rng.choice([False, True, ["pupil"]]),
        contributions=contributions,
    )


def hard_conditions(rng, samples):
    """A genotype for each subject and a drug for each recording, and the contrasts they allow."""
    rows = samples.select("subject", "session").unique(maintain_order=True).to_dicts()
    subjects = [*dict.fromkeys(row["subject"] for row in rows)]
    genotypes = dict(
        zip(subjects, ["ko", "wt", "ko", "wt", *rng.choices(["ko", "het", None], k=3)])
    )
    for row in rows:
        drugs = {"d1": "saline", "d2": "cno", "d3": rng.choice(["cno", "other", None])}
        row |= {"genotype": genotypes[row["subject"]], "drug": drugs[row["session"]]}
    contrasts = [{"factor": "genotype", "level": "ko", "baseline": "wt"}] * (len(subjects) > 3)
    if sum(row["session"] == "d2" for row in rows) > 1:
        contrasts.append({"factor": "drug", "level": "cno", "baseline": "saline"})
    return pl.DataFrame(rows), contrasts


def hard(seed):
    """A spec, then samples, events and conditions with their rows shuffled."""
    rng, samples, events = np.random.default_rng(seed), [], []
    step = float(rng.choice([0.05, 1 / 20.4992, 1.0]))
    subjects = ["a", "B", "a-1", "10", "9", "c"][: rng.choice([1, 1, 1, 2, 3, 4, 5, 6])]
    for subject in subjects:
        flat = rng.random() < 0.05
        sessions = ["d1", "d2", "d3"][
            : rng.choice([1, 1, 2, 3] if len(subjects) == 1 else [1, 2, 2, 3])
        ]
        for session in sessions:
            own = hard_samples(rng, step, length=3 if len(subjects) == 1 else 1)
            own = own.with_columns(response=pl.lit(50.1)) if flat else own
            key = {"subject": pl.lit(subject), "session": pl.lit(session)}
            samples.append(own.with_columns(**key))
            events.append(hard_events(rng, own["time"].to_numpy(), step).with_columns(**key))
    choices = random.Random(seed)
    spec = hard_spec(choices, step, {"subject": len(subjects), "session": len(samples)})
    samples, events = pl.concat(samples), pl.concat(events)
    conditions, spec["contrasts"] = hard_conditions(choices, samples)
    spec["traces"] = choices.choice([False, True, subjects[-1:]])
    if conditions.height == 1:
        samples, events = (
            table.drop(choices.sample(["subject", "session"], choices.randint(0, 2)))
            for table in (samples, events)
        )
        spec["traces"], conditions = bool(spec["traces"]), None
    tables = samples, events, conditions
    return spec, *(t if t is None else t.sample(fraction=1, shuffle=True, seed=1) for t in tables)
