"""Grids built from axes."""

from .surveys import score, survey

AXES = {
    "size": [{"on": "width", "least": [1, 2.5]}, {"on": "depth", "least": 1 / 3}],
    "exception": [{"q": None, "exc_d": None}, {"q": [3, 10], "exc_d": [100, 1e3]}],
}
DEFAULT = {"on": "width", "least": 2.5, "q": None, "exc_d": None}


def test_axes_give_every_combination_with_its_name_and_departures():
    starts = {"flow": {"on": "depth", "least": 1 / 3, "q": 3, "exc_d": 1000}}
    grid = {"axes": AXES, "default": DEFAULT, "starts": starts}
    rule_in = """CASE "on" WHEN 'width' THEN width ELSE depth END >= least OR shade * q > exc_d"""
    rules = score(survey(), grid, rule_in=rule_in)["rules"]

    sizes = ["on=width|least=1", "on=width|least=2.5", "on=depth|least=0.333333333333"]
    exceptions = ["", "|q=3|exc_d=100", "|q=3|exc_d=1000", "|q=10|exc_d=100", "|q=10|exc_d=1000"]
    assert rules["rule", "departures", "departures_flow", "is_default"].rows() == [
        (size + exception, (i != 1) + (j != 0), (i != 2) + (j != 2), (i, j) == (1, 0))
        for i, size in enumerate(sizes)
        for j, exception in enumerate(exceptions)
    ]
    assert rules["exc_d"].to_list() == [None, 100, 1000, 100, 1000] * 3
