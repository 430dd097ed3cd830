"""Each kind's `evidence` follows from schemas/README.md and the example's files."""

import csv
import json
import struct

import pytest
from support import read_artifact, run

from ...engine.kernels.studies import kernels, plain, spec_of
from ...schemas.test_fingerprint import as_documented, sha

KINDS = {str: "text", bool: "logical", float: "number", int: "number"}
JUDGMENTS = ("observation_id", "a_set", "a_item", "b_set", "b_item", "y_a")


def digest(value):
    return sha(json.dumps(value, separators=(",", ":")).encode())


def table(names, rows):
    columns = zip(*sorted(rows))
    return as_documented({n: (KINDS[type(cells[0])], cells) for n, cells in zip(names, columns)})


@pytest.fixture
def example(tmp_path):
    def analysed(kind, *options):
        if not (tmp_path / "spec.yaml").exists():
            run("init", kind.split()[0], tmp_path).ok()
        arguments = options if options and options[0].endswith("yaml") else ("spec.yaml", *options)
        out = kind.split()[-1]
        run(*kind.split(), *arguments, "-o", out, cwd=tmp_path).ok()
        return read_artifact(tmp_path / out)

    return analysed


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_rules(example, tmp_path):
    result = example("rules", "--set", "extra=false")
    fold = dict(result["folds"]["group", "fold"].rows())
    rows = [
        (float(row["log_area"]), row["effort"], group, row["caught"] == "1", fold[group])
        for row in rows_of(tmp_path / "visits.csv")
        if (group := row["watershed"]) in fold
    ]
    names = ("covariate log_area", "factor effort", "group", "response", "fold")

    assert result.manifest["evidence"] == table(names, rows)


def test_select(example):
    result = example("select", "--set", "learner={kind: linear}", "--set", "outer=null")
    scored = result["predictions"].filter("scored").join(result["folds"].drop("fold"), "row")
    rows = table(("x", "y", "response", "fold"), scored["x", "y", "observed", "fold"].rows())
    policy = ["rmse", float(result.manifest["spec"]["buffer"])]

    assert result.manifest["evidence"] == digest([policy, {"inner": rows}])


def test_link(example):
    scale, fit = example("link scale", "last_year.yaml"), example("link fit")
    scores = example("link predict", "score.yaml", "--set", "fit=fit")
    parts = dict(fit["fingerprints"].rows())

    assert scale.manifest["evidence"] == table(JUDGMENTS, scale["observations"][JUDGMENTS].rows())
    wanted = [parts[name] for name in ("phase_a_hub", "phase_a_spoke", "cross")]
    assert fit.manifest["evidence"] == digest(wanted)
    pairs = table(JUDGMENTS, scores["predictions"][JUDGMENTS].rows())
    assert scores.manifest["evidence"] == digest([pairs, ["log_loss", "brier"]])


def test_screen(example):
    result = example("screen")
    trials = sorted(
        result["outcomes"]["condition", "replicate", "target", "affected", "flag"].rows()
    )
    tables = [
        table(("condition", "replicate"), {trial[:2] for trial in trials}),
        table(("condition", "target", "affected"), {(t[0], *t[2:4]) for t in trials}),
        as_documented({"available": ("logical", [trial[4] is not None for trial in trials])}),
    ]

    assert result.manifest["evidence"] == digest(tables)


def test_kernels():
    samples, events = plain()
    result, recordings = kernels(spec_of(), samples, events), []
    for key, own in sorted(samples.partition_by("subject", "session", as_dict=True).items()):
        values = own.sort("time")[result.manifest["spec"]["response"]]
        packed = struct.pack(f"<{len(values)}d", *values)
        recordings.append([*key, sha(b"\1" * len(values)), sha(packed)])

    as_made = result.manifest["spec"]["validation"] | {"folds": 4}
    assert result.manifest["evidence"] == digest([as_made, recordings])
