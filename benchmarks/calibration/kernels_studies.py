"""Animals that differ in their responses, noise and baseline, and conditions that do not."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import polars as pl
from scipy.linalg import toeplitz
from scipy.signal import lfilter
from studies import Design, Trial, covers

from heldout.cli.notebook import Results, kernels

RATE, SLOTS, LAGS, SESSIONS = 10, 1500, 21, ("a", "b")
SHAPES = {"cue": (1.2, 0.3), "reward": (0.8, 0.6)}  # height, and seconds to the peak
NEW_SUBJECTS = 2000
FACTORS = {"genotype": "between subjects", "drug": "within subjects", "fibre": "noisiest third"}
CLAIMS = ("delta", "interval at the peak", "band", "band at band_critical")
SPEC = {
    "intent": "confirmatory",
    "reference": "cue",
    "uncertainty": {"simultaneous": True},
    "alternatives": [
        {"name": "cue", "rationale": "Less.", "kernels": {"cue": {"window": [0, 2]}}},
        {
            "name": "both",
            "rationale": "True.",
            "extends": "cue",
            "kernels": {"reward": {"window": [0, 2]}},
        },
    ],
}


@dataclass(frozen=True)
class Subject:
    curves: np.ndarray  # (events, lags)
    noise: float
    trains: np.ndarray  # (sessions, events, slots)
    responses: np.ndarray  # (sessions, slots)
    gram: np.ndarray  # of the response and the lagged events, less each session's means


def _lognormal(random: np.random.Generator, sd: float, size: tuple[int, ...] = ()) -> np.ndarray:
    """With a mean of 1."""
    return random.lognormal(-(sd**2) / 2, sd, size)


def _shapes(random: np.random.Generator, subjects: int) -> np.ndarray:
    """At a gain of 1, (subjects, events, lags)."""
    height, peak = np.array(list(SHAPES.values())).T[:, :, None]
    time = np.arange(LAGS) / RATE / peak / _lognormal(random, 0.15, (subjects, len(SHAPES), 1))
    return height * time * np.exp(1 - time)


POPULATION = _shapes(np.random.default_rng(0), 100_000).mean(axis=0)
GAINS = {
    "alike": lambda random: _lognormal(random, 0.3, (len(SHAPES), 1)),
    "gamma": lambda random: random.gamma(2, 1 / 2, (len(SHAPES), 1)),
    "lognormal": lambda random: _lognormal(random, 0.8, (len(SHAPES), 1)),
}


def _trains(random: np.random.Generator) -> np.ndarray:
    cues = np.cumsum(random.integers(40, 110, SLOTS // 40))
    cues = cues[cues < SLOTS - 30]
    rewards = (cues + random.integers(5, 25, len(cues)))[random.random(len(cues)) < 0.6]
    return np.array([np.bincount(slots, minlength=SLOTS) for slots in (cues, rewards)], float)


def _subject(random: np.random.Generator, gains: str) -> Subject:
    curves = GAINS[gains](random) * _shapes(random, 1)[0]
    noise, offset = (1.0, 0.1) if gains == "alike" else (float(_lognormal(random, 0.5)), 2.0)
    trains, sessions = np.array([_trains(random) for _ in SESSIONS]), []
    for own in trains:
        design = np.hstack([toeplitz(train, np.zeros(LAGS)) for train in own])
        slow = lfilter([0.3], [1, -0.8], random.normal(size=SLOTS))
        response = _lognormal(random, 0.2) * design @ curves.ravel() + random.normal(0, offset)
        response += noise * (slow + random.normal(0, 0.25, SLOTS))
        sessions.append(np.column_stack([response, design]))
    centred = np.vstack([rows - rows.mean(axis=0) for rows in sessions])
    responses = np.array([rows[:, 0] for rows in sessions])
    return Subject(curves, noise, trains, responses, centred.T @ centred)


def _new_subjects(random: np.random.Generator, gains: str, count: int) -> np.ndarray:
    """A quadratic form that gives 1 less their mean R²."""
    grams = (_subject(random, gains).gram for _ in range(count))
    return sum(gram / gram[0, 0] for gram in grams) / count


@cache
def _population(gains: str) -> np.ndarray:
    return _new_subjects(np.random.default_rng(0), gains, NEW_SUBJECTS)


def _r2_on(others: np.ndarray, subjects: list[Subject], model: dict) -> float:
    """Of the model fitted to these subjects at its chosen penalty."""
    gram, end = sum(each.gram for each in subjects), 1 + model["columns"]
    penalised = gram[1:end, 1:end] + model["alpha"] * np.eye(model["columns"])
    residual = np.append(1, -np.linalg.solve(penalised, gram[1:end, 0]))
    return 1 - float(residual @ others[:end, :end] @ residual)


def _run(subjects: list[Subject], contrasted: bool) -> Results:
    noisiest = np.argsort([-each.noise for each in subjects])[: len(subjects) // 3]
    conditions = pl.DataFrame(
        [
            (f"m{number}", session, "ab"[number % 2], session, "ab"[number in noisiest])
            for number in range(len(subjects))
            for session in SESSIONS
        ],
        ["subject", "session", *FACTORS],
        orient="row",
    )
    ids, responses = conditions["subject", "session"], np.vstack([s.responses for s in subjects])
    recording, slot = np.indices(responses.shape).reshape(2, -1)
    samples = ids[recording].with_columns(time=slot / RATE, response=responses.ravel())
    recording, kind, slot = np.nonzero(np.vstack([each.trains for each in subjects]))
    events = ids[recording].with_columns(event=np.take([*SHAPES], kind), time=slot / RATE)
    contrasts = [{"factor": name, "level": "b", "baseline": "a"} for name in FACTORS if contrasted]
    tables = {"samples": samples, "events": events, "conditions": conditions}
    return kernels(SPEC | tables | {"contrasts": contrasts})


def study(random: np.random.Generator, count: int, gains: str) -> Trial:
    subjects = [_subject(random, gains) for _ in range(count)]
    results = _run(subjects, contrasted=count > 4)  # two against two can show nothing
    if results.summary["failed"]:
        return Trial()
    models = results["alternatives"].to_dicts()
    less, both = (_r2_on(_population(gains), subjects, model) for model in models)
    table = results["kernels"].filter(alternative="both")
    points = list(zip(table.to_dicts(), POPULATION.ravel()))
    pointwise = [covers(row, truth) for row, truth in points]
    largest = max(abs(row["estimate"] - truth) / row["se"] for row, truth in points)
    flags = (
        covers(results["comparisons"].row(1, named=True), both - less),
        pointwise[POPULATION[0].argmax()],
        all(covers(row, truth, "band_") for row, truth in points),
        largest <= models[1]["band_critical"],
    )
    # Against these subjects' own mean, which takes the luck of the draw out of the bias.
    excess = table["estimate"][:LAGS].max() - np.mean([s.curves[0] for s in subjects], axis=0).max()
    # Fresh subjects, or the population's own error would pass for a bias.
    fresh = _r2_on(_new_subjects(random, gains, 4), subjects, models[1])
    measures = {
        "points covered, %": 100 * np.mean(pointwise),
        "peak's bias, %": 100 * excess / POPULATION[0].max(),
        "R² less that on new subjects": models[1]["r2"] - fresh,
    }
    tests = results["curve_contrasts"].filter(alternative="both")
    for (factor,), own in tests.group_by("factor", maintain_order=True):
        least = own.group_by("kernel").agg(pl.min("p_adjusted"))["p_adjusted"]
        measures[f"false positives, {FACTORS[factor]}, %"] = 100 * (least < 0.05).mean()
    return Trial(dict(zip(CLAIMS, flags)), measures)


DESIGNS = [
    Design(
        "kernels", f"{count}, {gains}", studies, CLAIMS, partial(study, count=count, gains=gains)
    )
    for count, gains, studies in (
        (4, "alike", 400),
        (12, "alike", 320),
        (12, "gamma", 800),
        (12, "lognormal", 400),
    )
]
