"""Every table of `heldout screen`, counted trial by trial in plain Python."""

from collections import Counter
from itertools import product
from math import ceil, sqrt

from scipy import optimize, stats

KEY = ("condition", "replicate", "target")
FAMILIES = {False: "any_unaffected_flagged", True: "any_affected_flagged"}
METRICS = {False: "false_flag_rate", True: "sensitivity"}


def share(count, total):
    return count / total if total else None


def rates(flags, level, wanted_mcse):
    planned, unknown, k = len(flags), flags.count(None), flags.count(True)
    n = planned - unknown
    mcse = lower = upper = needed = None
    if n:
        mcse = stats.tstd([1] * k + [0] * (n - k), ddof=0) / sqrt(n) if 0 < k < n else 0.0
        lower, upper = stats.binomtest(k, n).proportion_ci(level)
        q = sorted([lower, 0.5, upper])[1]
        needed = ceil((1 - 1e-12) * q * (1 - q) / wanted_mcse**2 * planned / n)
    return {
        "planned": planned,
        "available": n,
        "unavailable": unknown,
        "positive": k,
        "rate": share(k, n),
        "mcse": mcse,
        "mc_lower": lower,
        "mc_upper": upper,
        "all_trials_lower": share(k, planned),
        "all_trials_upper": share(k + unknown, planned),
        "replications_needed": needed,
    }


def tango(b, c, n, level):
    """The roots of the score statistic, whose nuisance share is found by maximum likelihood."""

    def excess(delta):
        def slope(r):
            cells = (b, r + delta, 1), (c, r, 1), (n - b - c, 1 - 2 * r - delta, -2)
            return sum(count * change / chance for count, chance, change in cells if count)

        low, high = max(0, -delta) + 1e-14, (1 - delta) / 2 - 1e-14
        if slope(low) * slope(high) < 0:
            r = optimize.brentq(slope, low, high, xtol=1e-15)
        else:
            r = low if slope(low) < 0 else high
        return abs(b - c - n * delta) - z * sqrt(n * (2 * r + delta * (1 - delta)))

    z, centre = stats.norm.ppf((1 + level) / 2), (b - c) / n
    return [
        end if centre == end else optimize.brentq(excess, centre + end * 1e-9, end * (1 - 1e-9))
        for end in (-1.0, 1.0)
    ]


def difference(pairs, level):
    known = [pair for pair in pairs if None not in pair]
    n, b, c = len(known), known.count((True, False)), known.count((False, True))
    mcse = lower = upper = p_value = None
    if n:
        mcse = sqrt(sum((x - y - (b - c) / n) ** 2 for x, y in known)) / n
        lower, upper = tango(b, c, n, level)
        p_value = stats.binomtest(b, b + c).pvalue if b + c else 1.0
    least = sum((x is True) - (y is not False) for x, y in pairs)
    greatest = sum((x is not False) - (y is True) for x, y in pairs)
    return {
        "planned": len(pairs),
        "available": n,
        "unavailable": len(pairs) - n,
        "both": known.count((True, True)),
        "condition_only": b,
        "baseline_only": c,
        "neither": known.count((False, False)),
        "difference": share(b - c, n),
        "mcse": mcse,
        "mc_lower": lower,
        "mc_upper": upper,
        "p_value": p_value,
        "all_trials_lower": share(least, len(pairs)),
        "all_trials_upper": share(greatest, len(pairs)),
    }


def event(flags):
    return True if True in flags else None if None in flags else False


def complete_rate(screens, level):
    events = [any(screen) for screen in screens if None not in screen]
    rated = rates(events, level, 1)
    names = {"positive": "positive", "rate": "rate", "lower": "mc_lower", "upper": "mc_upper"}
    return {f"complete_{name}": rated[source] for name, source in names.items()}


def complete_difference(screens, level):
    pairs = [(any(one), any(other)) for one, other in screens if None not in one + other]
    counted = difference(pairs, level)
    names = {"pairs": "available", "difference": "difference", "lower": "mc_lower"}
    names |= {"upper": "mc_upper", "p_value": "p_value"}
    return {f"complete_{name}": counted[source] for name, source in names.items()}


def tables(roster, results, rule, level=0.95, wanted_mcse=0.01, contrasts=()):
    """Each table as a list of rows, from rows of (condition, replicate, target, logical)."""
    reported = {row[:3]: row[3] for row in results}
    replicates, truths = {}, {}
    for condition, replicate, target, affected in roster:
        replicates.setdefault(condition, {})[replicate] = None
        truths.setdefault(condition, {})[target] = affected

    def family(condition, affected):
        return [target for target, truth in truths[condition].items() if truth == affected]

    def flags(condition, replicate, targets):
        return [reported.get((condition, replicate, target)) for target in targets]

    out = {name: [] for name in ("by_target", "by_family", "family_outcomes", "contrasts")}
    for condition, own in replicates.items():
        for target, affected in truths[condition].items():
            row = {"condition": condition, "target": target, "affected": affected}
            rated = rates([reported.get((condition, r, target)) for r in own], level, wanted_mcse)
            out["by_target"].append(row | {"metric": METRICS[affected]} | rated)
        for affected, metric in FAMILIES.items():
            members = family(condition, affected)
            screens = {r: flags(condition, r, members) for r in own if members}
            out["family_outcomes"] += [
                {"condition": condition, "replicate": replicate, "metric": metric}
                | {"flag": event(screen), "complete": None not in screen}
                for replicate, screen in screens.items()
            ]
            out["by_family"].append(
                {"condition": condition, "metric": metric, "targets": len(members)}
                | {"complete_screens": sum(None not in screen for screen in screens.values())}
                | rates([event(screen) for screen in screens.values()], level, wanted_mcse)
                | complete_rate(screens.values(), level)
            )
    for contrast in contrasts:
        one, other = contrast["condition"], contrast["baseline"]
        shared = [replicate for replicate in replicates[one] if replicate in replicates[other]]
        compared = [(FAMILIES[a], None, family(one, a), family(other, a)) for a in FAMILIES] + [
            (METRICS[affected], target, [target], [target])
            for target, affected in truths[one].items()
            if truths[other].get(target) == affected
        ]
        for metric, target, ours, theirs in compared:
            screens = [
                (flags(one, r, ours), flags(other, r, theirs)) for r in shared if ours and theirs
            ]
            counted = difference([(event(a), event(b)) for a, b in screens], level)
            complete = complete_difference(screens, level)
            counted |= complete if target is None else dict.fromkeys(complete)
            out["contrasts"].append(contrast | {"metric": metric, "target": target} | counted)

    keys = [dict(zip(KEY, row)) for row in roster]
    out["roster"] = [key | {"affected": row[3]} for key, row in zip(keys, roster)]
    out["results"] = [
        key | {"flag": reported[row[:3]]} for key, row in zip(keys, roster) if row[:3] in reported
    ]
    out["outcomes"] = [
        key | {"affected": row[3], "flag": reported.get(row[:3]), "reported": row[:3] in reported}
        for key, row in zip(keys, roster)
    ]
    available = sum(flag is not None for flag in reported.values())
    out["summary"] = [
        {"rule": rule, "level": level, "wanted_mcse": wanted_mcse}
        | {"uncertainty_unit": "replication", "conditions": len(truths), "planned": len(roster)}
        | {"reported": len(results), "available": available, "unavailable": len(roster) - available}
    ]
    return out


def label(levels):
    """A condition's name, from its level of each factor."""

    def text(level):
        if isinstance(level, bool):
            return str(level).lower()
        return str(int(level)) if isinstance(level, float) and level.is_integer() else str(level)

    return "|".join(f"{name}={text(level)}" for name, level in levels.items())


def crossed(levels):
    return [dict(zip(levels, each)) for each in product(*levels.values())]


def keyed(rows, factors):
    """Rows by (levels, replicate, target), with the defaults for absent columns."""
    seen, found = Counter(), {}
    for row in rows:
        levels, target = tuple(row[name] for name in factors), row.get("target", "all")
        seen[levels, target] += 1
        found[levels, str(row.get("replicate", seen[levels, target])), target] = row
    return found


def planned(returned, factors, replicates, levels):
    """A roster of `replicates`; each trial holds any row of its condition and target."""
    cells = {(own, target): row for (own, _, target), row in returned.items()}
    targets = {target for _, target in cells} or {"all"}
    for wanted in crossed({name: levels[name] for name in factors}) if levels else []:
        own = tuple(wanted.values())
        if not any(other == own for other, _ in cells):
            cells |= {(own, target): wanted | {"target": target} for target in targets}
    return {
        (own, str(replicate), target): row
        for (own, target), row in cells.items()
        for replicate in range(1, replicates + 1)
    }


def factor_tables(results, factors, flag, affected, roster=None, **spec):
    """The rate tables of a study stored with factors and scores, each threshold a copy of it.

    Tables are lists of dicts; `flag` and `affected` are functions of a trial's columns.
    """
    returned = keyed(results, factors)
    if roster is None:
        plan = planned(returned, factors, spec["replicates"], spec.get("levels"))
    else:
        plan = keyed(roster, factors)
    conditions, trials, flags = {}, [], []
    for setting in crossed(spec.get("thresholds", {})):
        for key, row in plan.items():
            levels = dict(zip(factors, key[0])) | setting
            conditions[label(levels)] = levels
            trials.append((label(levels), *key[1:], affected(row)))
            if key in returned:
                flags.append((label(levels), *key[1:], flag(row | returned[key] | setting)))
    pairs = [
        {"condition": name, "baseline": baseline}
        for contrast in spec.get("contrasts", [])
        for name, levels in conditions.items()
        if levels[contrast["factor"]] == contrast["level"]
        if (baseline := label(levels | {contrast["factor"]: contrast["baseline"]})) in conditions
    ]
    out = tables(trials, flags, "", contrasts=pairs)
    for row in out["by_target"] + out["by_family"]:
        row |= conditions[row["condition"]]
    for row in out["contrasts"]:
        one, other = conditions[row["condition"]], conditions[row["baseline"]]
        row |= {name: level for name, level in one.items() if other[name] == level}
    return out
