"""One model of one response in one lane: its failures, scores and curves."""

import hashlib
from collections import defaultdict
from itertools import pairwise

import numpy as np
import sklearn
from scipy import stats
from sklearn.linear_model import Ridge

from .design import basis, event_columns, event_weights, finite, lags, progress_columns, tents

ALPHAS = [0.1, 1, 10, 100, 1000, 10000]


class Failed(Exception):
    pass


def mean(values):
    return np.mean([value for value in values if value is not None])


def root_mean_square(values):
    return np.sqrt(np.mean(values**2, axis=0))


def r_squared(y, errors):
    return None if len({*y}) < 2 else 1 - np.sum(errors**2) / np.sum((y - y.mean()) ** 2)


def residual_figures(runs):
    e = np.concatenate(runs)
    later = np.concatenate([run[1:] - run.mean() for run in runs])
    earlier = np.concatenate([run[:-1] - run.mean() for run in runs])
    steps = sum(np.sum(np.diff(run) ** 2) for run in runs)
    flat = all(np.ptp(run) < 1e-12 for run in runs)
    return {
        "rmse": np.sqrt(np.mean(e**2)),
        "mae": np.abs(e).mean(),
        "residual_mean": e.mean(),
        "residual_sd": e.std(),
        "lag1": None if flat else later @ earlier / np.sqrt(later @ later * (earlier @ earlier)),
        "durbin_watson": steps / (e @ e) if e.any() else None,
    }


class Fit:
    def __init__(self, study, model, response, required):
        self.study, self.name, self.response = study, model["name"], response
        self.own_baselines = study.policy["baseline"] == "recording"
        self.kernels = {n: {"event": n} | k for n, k in model.get("kernels", {}).items()}
        self.ramps = {
            name: {"event": name, "functions": 5, "points": 101} | ramp
            for name, ramp in model.get("progress", {}).items()
        }
        self.covariates = model.get("covariates", [])
        self.alphas = sorted(model.get("alphas", ALPHAS))
        needed = [
            name for name in [response, *required, *self.covariates] if name in study.headers[0]
        ]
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

    def coding(self, name):
        """A kernel's unweighted partner, and the centre and scale of its weights."""
        kernel, study = self.kernels[name], self.study
        if "value" not in kernel or not study.policy["scale_values"]:
            return None, 0, 1

        def layout(k):
            return k["event"], k.get("at", "start"), k["window"], k.get("functions")

        plain = (n for n, k in self.kernels.items() if "value" not in k)
        partner = next((n for n in plain if layout(self.kernels[n]) == layout(kernel)), None)
        weights = np.concatenate([event_weights(each, kernel) for each in study.recordings])
        if partner and np.allclose(weights, weights[0], rtol=1e-9, atol=0):
            return partner, 0, np.inf
        centre = weights.mean() if partner else 0
        return partner, centre, root_mean_square(weights - centre) or 1

    def design(self, codings):
        """The retained rows, and each column's predictor."""
        study, x = self.study, []
        for each, mask in zip(study.recordings, self.masks):
            blocks = {
                name: event_columns(each, kernel, study.delta, *codings.get(name, ())[1:])
                for name, kernel in self.kernels.items()
            }
            blocks |= {name: progress_columns(each, ramp) for name, ramp in self.ramps.items()}
            blocks |= {name: each.column(name)[:, None] for name in self.covariates}
            x.append(np.hstack([*blocks.values()])[mask])
        return np.vstack(x), np.array([name for name, block in blocks.items() for _ in block.T])

    def retained(self, by_recording):
        return np.concatenate([each[mask] for each, mask in zip(by_recording, self.masks)])

    def centred(self, values):
        """Less each recording's own baseline, if it has one."""
        values = values.copy()
        for number in np.unique(self.recording) if self.own_baselines else []:
            own = self.recording == number
            values[own] -= values[own][0]  # so that a constant becomes exactly 0
            values[own] -= values[own].mean(axis=0)
        return values

    def lay_out(self):
        study = self.study
        self.codings = {name: self.coding(name) for name in self.kernels}
        self.raw_x, self.owner = self.design(self.codings)
        self.raw_y = self.retained(each.column(self.response) for each in study.recordings)
        self.slot = self.retained(np.arange(len(mask)) for mask in self.masks)
        self.recording = self.retained(np.full(len(m), n) for n, m in enumerate(self.masks))
        self.run = self.recording * 10**6 + self.retained(np.cumsum(~m) for m in self.masks)
        self.group = self.retained(study.labels)
        self.run += np.cumsum(self.group != np.roll(self.group, 1))  # a block's edge ends a run
        self.x, self.y = self.centred(self.raw_x), self.centred(self.raw_y)
        self.standardised = np.isin(self.owner, self.covariates)
        self.fold_of, filled = {}, [0] * study.folds
        counts = {label: np.sum(self.group == label) for label in study.groups}
        for label in study.groups if study.blocked else sorted(counts, key=lambda g: -counts[g]):
            self.fold_of[label] = len(self.fold_of) if study.blocked else filled.index(min(filled))
            filled[self.fold_of[label]] += counts[label]
        self.fold = np.array([self.fold_of[label] for label in self.group])

    def without(self, groups):
        """The rows that train when these groups are held out."""
        study, rows = self.study, ~np.isin(self.group, groups)
        if study.blocked:
            spans = [k["window"][1] - k["window"][0] for k in self.kernels.values()]
            held = np.flatnonzero(np.isin(study.labels[0], groups))
            distance = np.abs(self.slot[:, None] - held).min(axis=1)
            rows &= distance > max(spans, default=0) / study.delta + 0.01
        return rows

    def training(self, *folds):
        return self.without([label for label, f in self.fold_of.items() if f in folds])

    def check_rows(self):
        policy, folds = self.study.policy, range(self.study.folds)
        self.nested = policy["alpha_selection"] == "nested" and len(self.alphas) > 1
        for mask in self.masks:
            if mask.mean() < policy["min_coverage"] or mask.sum() < policy["min_samples"]:
                raise Failed("low_coverage")
        if len(self.y) <= len(self.owner):
            raise Failed("too_few_samples")
        if not self.raw_x[:, ~self.standardised].any(axis=0).all():
            raise Failed("unsupported_column")
        for f in folds:
            for g in folds if self.nested else [f]:
                training = self.x[self.training(f, g)]
                if self.study.blocked and self.kernels and len(training) <= len(self.owner):
                    raise Failed("too_few_samples")
                if np.any(np.ptp(training, axis=0)[self.standardised] == 0):
                    raise Failed("constant_covariate")
        varying = {
            f for label, f in self.fold_of.items() if len({*self.y[self.group == label]}) > 1
        }
        if len(varying) < len(folds):
            raise Failed("constant_response")

    def fit(self, rows, alpha):
        """The weights, the intercept, and every row's error."""
        x, y = self.x.copy(), self.y
        if not self.own_baselines:
            x, y = x - x[rows].mean(axis=0), y - y[rows].mean()
        own = x[rows][:, self.standardised]
        x[:, self.standardised] /= np.where(np.ptp(own, axis=0) > 0, root_mean_square(own), np.inf)
        if alpha:
            with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
                ridge = Ridge(alpha, solver="svd", fit_intercept=False)
                weights = ridge.fit(x[rows], y[rows]).coef_
        else:  # a singular value of 1e-6 is an eigenvalue of 1e-12
            weights = np.linalg.lstsq(x[rows], y[rows], rcond=1e-6)[0]
        level = self.x[rows].mean(axis=0) * ~self.standardised
        intercept = None if self.own_baselines else self.y[rows].mean() - level @ weights
        return self.in_user_coding(weights), intercept, y - x @ weights

    def in_user_coding(self, weights):
        weights = weights.copy()
        for name, (partner, centre, scale) in self.codings.items():
            weights[self.owner == name] /= scale
            if partner:
                weights[self.owner == partner] -= centre * weights[self.owner == name]
        return weights

    def held_out(self, fold, alpha, also_without=None):
        """The R² of the fold's groups, and every row's error."""
        errors = self.fit(self.training(fold, also_without), alpha)[2]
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
        errors = self.errors = np.choose(self.fold, by_fold)
        self.r2 = self.average(scores)
        self.by_group = {label: scores[self.fold_of[label]][label] for label in study.groups}

        def figures(rows):
            runs = [errors[self.run == run] for run in np.unique(self.run[rows])]
            return {"samples": rows.sum()} | residual_figures(runs)

        self.tables["group_scores"] = [
            {
                "group": label,
                "fold": self.fold_of[label] + 1,
                "sessions": sum(label in labels for labels in study.labels),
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

    def curves(self):
        """Each curve's kind, positions and basis."""
        delta = self.study.delta
        for name, kernel in self.kernels.items():
            yield name, "event", lags(kernel, delta) * delta, basis(kernel, delta)
        for name, ramp in self.ramps.items():
            at = np.linspace(0, 1, ramp["points"])
            yield name, "progress", at, np.array([tents(p, ramp["functions"]) for p in at])

    def refit(self):
        study = self.study
        alpha = self.alpha if study.spec.get("curves") == "ridge" else 0
        weights, intercept, _ = self.fit(self.fold >= 0, alpha)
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
        units = [
            [g for g in study.groups if study.unit_of[g] == u] for u in {*study.unit_of.values()}
        ]
        without, count = (
            np.array([self.fit(~np.isin(self.group, u), alpha)[0] for u in units]),
            len(units),
        )
        for name, kind, positions, shape in self.curves():
            own = self.owner == name
            for point, (position, row) in enumerate(zip(positions, shape), start=1):
                estimate = row @ weights[own]
                pseudo = count * estimate - (count - 1) * without[:, own] @ row
                centre = pseudo.mean() if study.spec.get("curves") == "ridge" else estimate
                self.tables["kernels"].append(
                    {"kernel": name, "kind": kind, "point": point, "position": position}
                    | {"estimate": estimate, "jackknife": pseudo.mean()}
                    | t_interval(centre, pseudo, study.level)
                )
        return {"intercept": intercept}


def t_interval(centre, values, level):
    if len(values) < 2:
        return dict.fromkeys(["se", "lower", "upper"])
    se = np.std(values, ddof=1) / np.sqrt(len(values))
    reach = stats.t.ppf((1 + level) / 2, len(values) - 1) * se
    return {"se": se, "lower": centre - reach, "upper": centre + reach}
