"""Each subject's curves, and contrasts between conditions."""

from itertools import combinations, product

import numpy as np
from scipy import linalg, stats


def own_curves(fit, design, recordings):
    """Least squares on these recordings, in the user's coding. A curve left free is None."""
    rows = np.isin(fit.recording, recordings)
    x, y = design[rows], fit.y[rows]
    if not fit.own_baselines:
        x, y = x - x[0], y - y.mean()
        x = x - x.mean(axis=0)
    norms = np.linalg.norm(x, axis=0)
    norms[norms < 1e-9] = np.inf
    weights = np.linalg.lstsq(x / norms, y, rcond=1e-6)[0] / norms
    free = linalg.null_space(x / norms, rcond=1e-6)
    return {
        name: None if np.abs(free[own]).max(initial=0) > 1e-6 else shape @ weights[own]
        for name, _, _, shape in fit.curves()
        for own in [fit.owner == name]
    }


def curves_by_subject(fit, keep=lambda recording: True):
    design, own = fit.centred(fit.design({})[0]), {}
    for number, each in enumerate(fit.study.recordings):
        if keep(each):
            own.setdefault(each.key["subject"], []).append(number)
    return {subject: own_curves(fit, design, numbers) for subject, numbers in own.items()}


def points(name, positions):
    return [{"kernel": name, "point": n, "position": at} for n, at in enumerate(positions, start=1)]


def subject_curves(fit):
    for subject, curves in curves_by_subject(fit).items():
        for name, _, positions, _ in fit.curves():
            for at, point in enumerate(points(name, positions)):
                estimate = None if curves[name] is None else curves[name][at]
                yield point | {"subject": subject, "estimate": estimate}


def label_of(study, factor, recording):
    key = {name: label for name, label in recording.key.items() if name in study.conditions}
    return study.conditions.filter(**key)[factor].item()


def curves_at(fit, factor, label):
    return curves_by_subject(fit, lambda each: label_of(fit.study, factor, each) == label)


def varies_within_a_subject(study, factor):
    pairs = {(each.key["subject"], label_of(study, factor, each)) for each in study.recordings}
    subjects = [subject for subject, label in pairs if label is not None]
    return len(subjects) > len(set(subjects))


def welch(level, baseline):
    """SciPy's test, and its t under every relabelling."""
    both = np.r_[level, baseline]
    chosen = [*combinations(range(len(both)), len(level))]
    others = [[n for n in range(len(both)) if n not in each] for each in chosen]
    null = stats.ttest_ind(both[chosen, :], both[others, :], axis=1, equal_var=False)
    return stats.ttest_ind(level, baseline, equal_var=False), null.statistic


def paired(level, baseline):
    signs = np.array([*product([1, -1], repeat=len(level))])
    null = stats.ttest_1samp(signs[:, :, None] * (level - baseline), 0, axis=1)
    return stats.ttest_rel(level, baseline), null.statistic


def sides_of(fit, contrast):
    """For each kernel, the curves of the subjects that count on each side."""
    factor = contrast["factor"]
    within = varies_within_a_subject(fit.study, factor)
    sides = [curves_at(fit, factor, contrast[side]) for side in ("level", "baseline")]
    for name, _, positions, _ in fit.curves():
        known = [{s: c[name] for s, c in side.items() if c[name] is not None} for side in sides]
        counted = [[s for s in side if not within or all(s in k for k in known)] for side in known]
        arrays = [np.array([side[s] for s in subjects]) for side, subjects in zip(known, counted)]
        yield points(name, positions), arrays, paired if within else welch


def condition_curves(fit):
    for contrast in fit.study.spec.get("contrasts", []):
        for rows, sides, _ in sides_of(fit, contrast):
            for side, curves in zip(("level", "baseline"), sides):
                for row, values in zip(rows, curves.T) if min(map(len, sides)) > 1 else ():
                    figures = {"estimate": values.mean(), "se": stats.sem(values)}
                    yield contrast | row | {"condition": contrast[side]} | figures


def curve_contrasts(fit):
    for contrast in fit.study.spec.get("contrasts", []):
        for rows, (level, baseline), test in sides_of(fit, contrast):
            counts = {"n_level": len(level), "n_baseline": len(baseline)}
            counts["paired"] = test is paired
            if min(len(level), len(baseline)) < 2:
                nulls = dict.fromkeys(["se", "lower", "upper", "p_adjusted"])
                yield from (contrast | row | counts | nulls for row in rows)
                continue
            result, null = test(level, baseline)
            difference = level.mean(axis=0) - baseline.mean(axis=0)
            lower, upper = result.confidence_interval(fit.study.level)
            greatest = np.abs(null).max(axis=1)
            for at, row in enumerate(rows):
                t = result.statistic[at]
                figures = {"difference": difference[at], "se": difference[at] / t}
                figures |= {"lower": lower[at], "upper": upper[at]}
                figures["p_adjusted"] = np.mean(greatest >= abs(t) - 1e-9)
                yield contrast | row | counts | figures
