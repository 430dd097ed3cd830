"""Each warning comes when its cause is there, and only then."""

import polars as pl
import pytest

from .surveys import INF, cuts, in_groups, relabel, score, survey

VISITS = survey()
BARREN = relabel(VISITS, ~pl.col("U") & (pl.col("shade") > 1), data_set="z")


def test_a_sound_run_warns_of_nothing():
    run = score(survey(groups=10), cuts(1, 2))
    assert (run.warnings, run.run.stderr) == ([], "")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"visits": survey(groups=9)}, {"few_groups": "9"}),
        (
            {"visits": BARREN, "prior_sd": INF},
            {"not_converged": "2 patterns and the null", "no_recommendation": "converged"},
        ),
        (
            {"visits": BARREN, "prior_sd": INF, "grid": cuts(9, 2)},
            {"not_converged": "finite prior_sd", "no_recommendation": "converged"},
        ),
        (
            {"visits": relabel(VISITS, pl.col("U") & (pl.col("width") < 1), width=3.0)},
            {"separated": "1 pattern"},
        ),
        (
            {"visits": relabel(VISITS, in_groups(0), era="new")},
            {"unseen_levels": "40 visits", "terms_dropped": "era=new"},
        ),
        ({"visits": VISITS.with_columns(log_area=1.0)}, {"terms_dropped": "log_area"}),
        (
            {"rule_in": "width >= cut AND era <> 'olden'"},
            {"unmatched_value": '"olden" as era'},
        ),
        (
            {"visits": relabel(VISITS, in_groups(0), width=None)},
            {"missing_rule_inputs": "width for 40"},
        ),
        (
            {"grid": cuts(9, 2), "direction": "negative"},
            {"no_better_than_null": "null", "wrong_direction": "r1"},
        ),
        ({"grid": cuts(2, exc_d=[199])}, {"no_recommendation": "d_floor"}),
    ],
)
def test_a_cause_gives_its_warnings_on_stderr_and_in_the_manifest(change, expected):
    run = score(**{"visits": VISITS, "grid": cuts(1, 2)} | change)
    messages = {warning["code"]: warning["message"] for warning in run.manifest["warnings"]}
    assert messages.keys() == expected.keys()
    for code, words in expected.items():
        assert words in messages[code]
        assert messages[code] in " ".join(run.run.stderr.split())
