"""docs/kernels.md by the slow route: loops over events, a dense design, and scikit-learn's Ridge.

It takes a spec whose models are written out, and gives each table as a list of rows.
"""

import hashlib
import math
from collections import defaultdict
from itertools import pairwise

import numpy as np
import sklearn
from scipy import stats
from sklearn.linear_model import Ridge

VALIDATION = {
    "group_by": "subject",
    "folds": 5,
    "alpha_selection": "nested",
    "average": "groups",
    "min_coverage": 0.5,
    "min_samples": 3,
}
ALPHAS = [0.1, 1, 10, 100, 1000, 10000]


class Failed(Exception):
    pass


def finite(value):
    return value is not None and math.isfinite(value)


def mean(values):
    return np.mean([value for value in values if value is not None])


class Recording:
    def __init__(self, samples, events):
        rows = samples.sort("time").to_dicts()
        self.key = {"subject": rows[0]["subject"], "session": rows[0]["session"]}
        self.events = events.filter(**self.key).sort("time").to_dicts()
        for event in self.events:
            event.setdefault("duration", event.get("end") and event["end"] - event["time"])
        steps = np.diff([row["time"] for row in rows])
        gap = 1.5 * np.median(steps)
        self.interval = steps[steps < gap].mean()
        self.jitter = np.abs(steps[steps < gap] - self.interval).max() / self.interval
        self.slots = rows[:1]
        for before, row in pairwise(rows):
            step = row["time"] - before["time"]
            count = 1 if step < gap else max(2, round(step / self.interval))
            self.slots += [{"time": before["time"] + step * i / count} for i in range(1, count)]
            self.slots.append(row)
        self.dropped = len(self.slots) - len(rows)

    def column(self, name):
        return np.array(
            [
                slot[name] if finite(slot.get(name)) and slot.get(f"{name}_valid", True) else np.nan
                for slot in self.slots
            ]
        )

    def snap(self, moment, delta):
        times = self.column("time")
        reach = np.arange(1, 2 + abs(moment - times[0]) // delta) * delta
        distance = np.abs(np.r_[times[0] - reach[::-1], times, times[-1] + reach] - moment)
        return int(np.argmax(distance <= distance.min() + 1e-6 * delta)) - len(reach)

    def of_type(self, kind):
        return [event for event in self.events if event["event"] == kind]


def lags(kernel, delta):
    start, stop = kernel["window"]
    return np.arange(math.ceil(start / delta - 0.01), math.floor(stop / delta + 0.01) + 1)


def basis(kernel, delta):
    k = lags(kernel, delta)
    if "functions" not in kernel:
        return np.eye(len(k))
    if kernel["functions"] == 1:
        return np.ones((len(k), 1))
    centres, h = np.linspace(k[0], k[-1], kernel["functions"], retstep=True)
    u = (k[:, None] - centres) / h
    return np.where(np.abs(u) < 1, (1 + np.cos(np.pi * u)) / 2, 0)


def tents(p, count):
    return [1 if count == 1 else max(0, 1 - abs(p * (count - 1) - j)) for j in range(count)]


def event_columns(recording, kernel, delta):
    shape, events = basis(kernel, delta), recording.of_type(kernel["event"])
    x = np.zeros((len(recording.slots), shape.shape[1]))
    for place, event in enumerate(events):
        weight, source = 1, place - kernel.get("back", 0)
        if "value" in kernel:
            weight = events[source][kernel["value"]] if source >= 0 else kernel.get("fill", 0)
        slot = recording.snap(event["end" if kernel.get("at") == "end" else "time"], delta)
        for lag, row in zip(lags(kernel, delta), shape):
            if 0 <= slot + lag < len(x):
                x[slot + lag] += weight * row
    return x


def progress_columns(recording, ramp):
    x = np.zeros((len(recording.slots), ramp["functions"]))
    for event in recording.of_type(ramp["event"]):
        for row, slot in zip(x, recording.slots):
            if event["time"] <= slot["time"] < event["end"]:
                p = (slot["time"] - event["time"]) / (event["end"] - event["time"])
                row[:] = tents(p, len(row))
    return x


def r_squared(y, errors):
    return None if y.min() == y.max() else 1 - np.sum(errors**2) / np.sum((y - y.mean()) ** 2)


def residual_figures(runs):
    e = np.concatenate(runs)
    later = np.concatenate([run[1:] - run.mean() for run in runs])
    earlier = np.concatenate([run[:-1] - run.mean() for run in runs])
    flat = all(np.ptp(run) < 1e-12 for run in runs)
    return {
        "rmse": np.sqrt(np.mean(e**2)),
        "mae": np.abs(e).mean(),
        "residual_mean": e.mean(),
        "residual_sd": e.std(),
        "lag1": None if flat else later @ earlier / np.sqrt(later @ later * (earlier @ earlier)),
        "durbin_watson": sum(np.sum(np.diff(run) ** 2) for run in runs) / (e @ e),
    }


class Study:
    def __init__(self, spec, samples, events):
        self.headers = samples.columns, [*events.columns, "duration"]
        self.policy = VALIDATION | spec.get("validation", {})
        self.level = spec.get("uncertainty", {}).get("level", 0.95)
        parts = samples.sort("subject", "session").partition_by("subject", "session")
        self.recordings = [Recording(part, events) for part in parts]
        self.delta = np.median([each.interval for each in self.recordings])
        by_subject = self.policy["group_by"] == "subject"
        self.labels = [
            each.key["subject"] if by_subject else "/".join(each.key.values())
            for each in self.recordings
        ]
        self.groups = sorted(set(self.labels))
        self.folds = min(self.policy["folds"], len(self.groups))


class Fit:
    """One model in one lane."""

    def __init__(self, study, model, required):
        self.study, self.name = study, model["name"]
        self.kernels = {n: {"event": n} | k for n, k in model.get("kernels", {}).items()}
        self.ramps = {
            name: {"event": name, "functions": 5, "points": 101} | ramp
            for name, ramp in model.get("progress", {}).items()
        }
        self.covariates = model.get("covariates", [])
        self.alphas = sorted(model.get("alphas", ALPHAS))
        needed = [name for name in [*required, *self.covariates] if name in study.headers[0]]
        self.masks = [
            np.all([np.isfinite(each.column(name)) for name in needed], axis=0)
            for each in study.recordings
        ]
        self.tables, self.r2, self.by_group = defaultdict(list), None, None
        self.tables["evidence"] = list(self.evidence())
        try:
            self.check_declaration()
            self.lay_out()
            self.check_rows()
        except Failed as failure:
            row = {"status": "failed", "failure": str(failure), "r2": None, "samples": None}
        else:
            row = {"status": "ok", "failure": None} | self.score() | self.refit()
        self.tables["alternatives"] = [row]

    def evidence(self):
        for each, mask in zip(self.study.recordings, self.masks):
            yield each.key | {
                "slots": len(mask),
                "retained": mask.sum(),
                "coverage": mask.mean(),
                "runs": np.sum(np.diff(np.r_[0, mask]) == 1),
                "fingerprint": hashlib.sha256(bytes(mask.tolist())).hexdigest(),
            }

    def check_declaration(self):
        study, kernels, ramps = self.study, self.kernels.values(), self.ramps.values()

        def rows(term):
            return [e for each in study.recordings for e in each.of_type(term["event"])]

        def neighbours(term):
            return [p for each in study.recordings for p in pairwise(each.of_type(term["event"]))]

        values = [(k, k["value"]) for k in kernels if "value" in k]
        ends = [(term, "end") for term in [*ramps, *(k for k in kernels if k.get("at") == "end")]]
        if {*self.covariates} - {*study.headers[0]} or {v for _, v in values} - {*study.headers[1]}:
            raise Failed("missing_column")
        if any(len(lags(k, study.delta)) == 0 for k in kernels):
            raise Failed("empty_window")
        if any(k.get("functions", 0) > len(lags(k, study.delta)) for k in kernels):
            raise Failed("bad_basis")
        if not all(map(rows, [*kernels, *ramps])):
            raise Failed("no_events")
        if not all(finite(e.get(name)) for term, name in values + ends for e in rows(term)):
            raise Failed("missing_value")
        if any(a["time"] == b["time"] for k in kernels if k.get("back") for a, b in neighbours(k)):
            raise Failed("tied_events")
        if any(b["time"] < a["end"] for ramp in ramps for a, b in neighbours(ramp)):
            raise Failed("overlapping_intervals")

    def lay_out(self):
        study, x, y, group, run = self.study, [], [], [], []
        for number, (each, mask) in enumerate(zip(study.recordings, self.masks)):
            blocks = {n: event_columns(each, k, study.delta) for n, k in self.kernels.items()}
            blocks |= {name: progress_columns(each, ramp) for name, ramp in self.ramps.items()}
            blocks |= {name: each.column(name)[:, None] for name in self.covariates}
            x.append(np.hstack([*blocks.values()])[mask])
            y.append(each.column("response")[mask])
            group += [study.labels[number]] * mask.sum()
            run.append(number * 10**6 + np.cumsum(~mask)[mask])
        self.x, self.y, self.run = map(np.concatenate, (x, y, run))
        self.group = np.array(group)
        self.owner = np.array([name for name, block in blocks.items() for _ in block.T])
        self.standardised = np.isin(self.owner, self.covariates)
        self.fold_of, filled = {}, [0] * study.folds
        for label in sorted(study.groups, key=lambda label: -group.count(label)):
            self.fold_of[label] = filled.index(min(filled))
            filled[self.fold_of[label]] += group.count(label)
        self.fold = np.array([self.fold_of[label] for label in group])

    def check_rows(self):
        policy, folds = self.study.policy, range(self.study.folds)
        self.nested = policy["alpha_selection"] == "nested" and len(self.alphas) > 1
        for mask in self.masks:
            if mask.mean() < policy["min_coverage"] or mask.sum() < policy["min_samples"]:
                raise Failed("low_coverage")
        if len(self.y) <= len(self.owner):
            raise Failed("too_few_samples")
        if not self.x[:, ~self.standardised].any(axis=0).all():
            raise Failed("unsupported_column")
        for f in folds:
            for g in folds if self.nested else [f]:
                training = self.x[(self.fold != f) & (self.fold != g)]
                if np.any(np.ptp(training, axis=0)[self.standardised] == 0):
                    raise Failed("constant_covariate")
        varying = {f for label, f in self.fold_of.items() if np.ptp(self.y[self.group == label])}
        if len(varying) < len(folds):
            raise Failed("constant_response")

    def fit(self, rows, alpha):
        """The weights, the intercept, and every row's error."""
        x, own = self.x.copy(), self.x[rows][:, self.standardised]
        x[:, self.standardised] = (x[:, self.standardised] - own.mean(axis=0)) / own.std(axis=0)
        if alpha:
            with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
                weights = Ridge(alpha, solver="svd").fit(x[rows], self.y[rows]).coef_
        else:  # a singular value of 1e-6 is an eigenvalue of 1e-12
            centred = x[rows] - x[rows].mean(axis=0), self.y[rows] - self.y[rows].mean()
            weights = np.linalg.lstsq(*centred, rcond=1e-6)[0]
        intercept = np.mean(self.y[rows] - x[rows] @ weights)
        return weights, intercept, self.y - intercept - x @ weights

    def held_out(self, fold, alpha, also_without=None):
        """The R² of the fold's groups, and every row's error."""
        errors = self.fit((self.fold != fold) & (self.fold != also_without), alpha)[2]
        own = {label: self.group == label for label, f in self.fold_of.items() if f == fold}
        return {label: r_squared(self.y[rows], errors[rows]) for label, rows in own.items()}, errors

    def average(self, by_fold):
        if self.study.policy["average"] == "folds":
            return mean(mean(scores.values()) for scores in by_fold)
        return mean(r2 for scores in by_fold for r2 in scores.values())

    def best(self, folds, also_without=None):
        scores = {a: [self.held_out(f, a, also_without)[0] for f in folds] for a in self.alphas}
        top = max(map(self.average, scores.values()))
        return min(a for a in scores if self.average(scores[a]) >= top - 1e-12), scores

    def score(self):
        study, folds = self.study, range(self.study.folds)
        self.alpha, outer = self.best(folds)
        self.tables["alpha_scores"] = [
            {"alpha": alpha, "fold": f + 1, "r2": mean(scores.values())}
            for alpha in outer
            for f, scores in enumerate(outer[alpha])
        ]
        chosen = [self.best({*folds} - {f}, f)[0] if self.nested else self.alpha for f in folds]
        scores, by_fold = zip(*(self.held_out(f, chosen[f]) for f in folds))
        errors = np.choose(self.fold, by_fold)
        self.r2 = self.average(scores)
        self.by_group = {label: scores[self.fold_of[label]][label] for label in study.groups}

        def figures(rows):
            runs = [errors[self.run == run] for run in np.unique(self.run[rows])]
            return {"samples": rows.sum()} | residual_figures(runs)

        self.tables["group_scores"] = [
            {
                "group": label,
                "fold": self.fold_of[label] + 1,
                "sessions": study.labels.count(label),
                "alpha": chosen[self.fold_of[label]],
                "r2": r2,
                **figures(self.group == label),
            }
            for label, r2 in self.by_group.items()
        ]
        return figures(self.fold >= 0) | {
            "columns": len(self.owner),
            "r2": self.r2,
            "r2_same_folds": self.average(outer[self.alpha]),
            "alpha": self.alpha,
            "pooled_r2": r_squared(self.y, errors),
        }

    def refit(self):
        study, count = self.study, len(self.study.groups)
        weights, intercept, _ = self.fit(self.fold >= 0, self.alpha)
        self.tables["coefficients"] = [
            {
                "predictor": name,
                "component": np.sum(self.owner[: at + 1] == name),
                "weight": weights[at],
                "mean": self.x[:, at].mean() if name in self.covariates else None,
                "sd": self.x[:, at].std() if name in self.covariates else None,
            }
            for at, name in enumerate(self.owner)
        ]
        without = np.array([self.fit(self.group != g, self.alpha)[0] for g in study.groups])
        curves = {
            name: ("event", lags(k, study.delta) * study.delta, basis(k, study.delta))
            for name, k in self.kernels.items()
        }
        for name, ramp in self.ramps.items():
            at = np.linspace(0, 1, ramp["points"])
            curves[name] = "progress", at, np.array([tents(p, ramp["functions"]) for p in at])
        for name, (kind, positions, shape) in curves.items():
            own = self.owner == name
            for point, (position, row) in enumerate(zip(positions, shape), start=1):
                estimate = row @ weights[own]
                pseudo = count * estimate - (count - 1) * without[:, own] @ row
                self.tables["kernels"].append(
                    {"kernel": name, "kind": kind, "point": point, "position": position}
                    | {"estimate": estimate, "jackknife": pseudo.mean()}
                    | t_interval(pseudo, study.level)
                )
        return {"intercept": intercept}


def t_interval(values, level):
    se = np.std(values, ddof=1) / np.sqrt(len(values))
    reach = stats.t.ppf((1 + level) / 2, len(values) - 1) * se
    return {"se": se, "lower": np.mean(values) - reach, "upper": np.mean(values) + reach}


def compare(other, baseline):
    """The comparison's row, and its differences by group."""
    row = dict.fromkeys(["delta", "group_delta", "se", "lower", "upper", "groups"])
    if other.r2 is None or baseline.r2 is None:
        return row | {"status": "failed"}, {}
    if other is baseline:
        return row | {"status": "reference", "delta": 0.0}, {}
    if not all(map(np.array_equal, other.masks, baseline.masks, strict=False)):
        return row | {"status": "descriptive_only"}, {}
    deltas = {g: r2 and r2 - baseline.by_group[g] for g, r2 in other.by_group.items()}
    known = [delta for delta in deltas.values() if delta is not None]
    row = {"status": "direct", "delta": other.r2 - baseline.r2, "group_delta": np.mean(known)}
    return row | {"groups": len(known)} | t_interval(known, other.study.level), deltas


def lane_tables(spec, lane, fits, tables):
    reference, pairs = fits[spec["reference"]], {}
    for name, fit in fits.items():
        leading = {"lane": lane, "alternative": name}
        for table, rows in fit.tables.items():
            tables[table] += [leading | row for row in rows]
        row, pairs[name, reference.name] = compare(fit, reference)
        tables["comparisons"].append(leading | row | {"r2": fit.r2, "reference_r2": reference.r2})
    for each in spec.get("contributions", []):
        full, reduced = fits[each["full"]], fits[each["reduced"]]
        row, pairs[full.name, reduced.name] = compare(full, reduced)
        whole, part = ({*fit.kernels, *fit.ramps, *fit.covariates} for fit in (full, reduced))
        row |= {"removed": ", ".join(sorted(whole - part)), "lane": lane}
        tables["contributions"].append(each | row | {"full_r2": full.r2, "reduced_r2": reduced.r2})
    tables["group_deltas"] += [
        {"lane": lane, "alternative": name, "baseline": baseline, "group": group, "delta": delta}
        for name in fits
        for (other, baseline), deltas in pairs.items()
        for group, delta in deltas.items()
        if other == name
    ]


def summary(spec, study, comparisons):
    own = [row for row in comparisons if row["lane"] == "own"]
    comparable = [row["r2"] for row in own if row["status"] in ("reference", "direct")]
    return {
        "intent": spec["intent"],
        "reference": spec["reference"],
        "reference_r2": own[0]["reference_r2"],
        "alternatives": len(own),
        "succeeded": sum(row["r2"] is not None for row in own),
        "failed": sum(row["r2"] is None for row in own),
        "comparable": len(comparable),
        "descriptive_only": sum(row["status"] == "descriptive_only" for row in own),
        "r2_min": min(comparable, default=None),
        "r2_max": max(comparable, default=None),
        "subjects": len({each.key["subject"] for each in study.recordings}),
        "recordings": len(study.recordings),
        "groups": len(study.groups),
        "folds": study.folds,
        "interval": study.delta,
    }


def expected_tables(spec, samples, events):
    study, tables, models = Study(spec, samples, events), defaultdict(list), spec["alternatives"]
    covariates = [name for model in models for name in model.get("covariates", [])]
    lanes = {"own": []}
    if listed := spec.get("common_mask"):
        lanes["common"] = covariates if listed is True else listed
    for lane, columns in lanes.items():
        fits = {model["name"]: Fit(study, model, ["response", *columns]) for model in models}
        lane_tables(spec, lane, fits, tables)
    tables["summary"] = [summary(spec, study, tables["comparisons"])]
    used = sorted({*covariates, *lanes.get("common", [])} & {*samples.columns})
    for each in study.recordings:
        slots = [each.snap(event["time"], study.delta) for event in each.events]
        outside = sum(not 0 <= slot < len(each.slots) for slot in slots)
        tables["recordings"].append(
            each.key
            | {"slots": len(each.slots), "dropped": each.dropped, "interval": each.interval}
            | {"jitter": each.jitter, "events": len(slots), "events_outside": outside}
        )
        tables["masks"] += [
            each.key | {"column": name, "invalid": np.isnan(each.column(name)).sum()}
            for name in ["response", *used]
        ]
    return tables
