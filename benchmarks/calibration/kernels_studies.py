"""Animals whose responses differ in height and speed, under noise that is slow and white."""

from functools import partial

import numpy as np
import polars as pl
from scipy.signal import lfilter
from studies import Design, Trial, covers

from heldout.cli.notebook import Results, kernels

RATE, SLOTS, LAGS, NEW_SUBJECTS = 10, 3000, 21, 300
SHAPES = {"cue": (1.2, 0.3), "reward": (0.8, 0.6)}  # height, and seconds to the peak
CLAIMS = ("delta", "point of a kernel", "band", "band at band_critical")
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


def _curves(random: np.random.Generator, subjects: int) -> np.ndarray:
    """(subjects, events, lags)."""
    height, peak = np.array(list(SHAPES.values())).T[:, :, None]
    gain, pace = random.lognormal(0, [0.3, 0.15], (subjects, len(SHAPES), 1, 2)).transpose(
        3, 0, 1, 2
    )
    time = np.arange(LAGS) / RATE / (peak * pace)
    return gain * height * time * np.exp(1 - time)


POPULATION = _curves(np.random.default_rng(0), 100_000).mean(axis=0).ravel()


def _predicted(trains: np.ndarray, curves: np.ndarray) -> np.ndarray:
    return sum(np.convolve(train, curve)[:SLOTS] for train, curve in zip(trains, curves))


def _subject(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Its event trains, and its response."""
    cues = np.cumsum(random.integers(40, 110, SLOTS // 40))
    cues = cues[cues < SLOTS - 30]
    rewards = (cues + random.integers(5, 25, len(cues)))[random.random(len(cues)) < 0.6]
    trains = np.array([np.bincount(slots, minlength=SLOTS) for slots in (cues, rewards)])
    noise = lfilter([0.3], [1, -0.8], random.normal(size=SLOTS)) + random.normal(0, 0.25, SLOTS)
    return trains, _predicted(trains, _curves(random, 1)[0]) + noise + random.normal(0, 0.1)


def _r2_on(subjects: list, results: Results, name: str) -> float:
    """Of the model as it is reported, on other subjects."""
    curves = results["kernels"].filter(alternative=name)["estimate"].to_numpy().reshape(-1, LAGS)
    intercept = results["alternatives"].filter(alternative=name)["intercept"].item()
    errors = [np.mean((y - intercept - _predicted(x, curves)) ** 2) / y.var() for x, y in subjects]
    return 1 - float(np.mean(errors))


def study(random: np.random.Generator, subjects: int) -> Trial:
    samples, events = [], []
    for number in range(subjects):
        trains, response = _subject(random)
        ids, (kind, slot) = {"subject": f"m{number}", "session": "1"}, np.nonzero(trains)
        samples.append(pl.DataFrame(ids | {"time": np.arange(SLOTS) / RATE, "response": response}))
        events.append(pl.DataFrame(ids | {"event": np.take([*SHAPES], kind), "time": slot / RATE}))
    results = kernels(SPEC | {"samples": pl.concat(samples), "events": pl.concat(events)})
    if results.summary["failed"]:
        return Trial()
    others = [_subject(random) for _ in range(NEW_SUBJECTS)]
    less, both = (_r2_on(others, results, name) for name in ("cue", "both"))
    comparison = results["comparisons"].row(1, named=True)
    points = results["kernels"].filter(alternative="both").to_dicts()
    pointwise = [covers(row, truth) for row, truth in zip(points, POPULATION)]
    band = all(covers(row, truth, "band_") for row, truth in zip(points, POPULATION))
    largest = max(
        abs(row["jackknife"] - truth) / row["se"] for row, truth in zip(points, POPULATION)
    )
    unwidened = largest <= results["alternatives"]["band_critical"][1]
    flags = covers(comparison, both - less), bool(random.choice(pointwise)), band, unwidened
    measures = {
        "points covered, %": 100 * np.mean(pointwise),
        "nested R² less that on new subjects": comparison["r2"] - both,
    }
    return Trial(dict(zip(CLAIMS, flags)), measures)


DESIGNS = [
    Design("kernels", f"{count} subjects", 480, CLAIMS, partial(study, subjects=count))
    for count in (4, 12, 24)
]
