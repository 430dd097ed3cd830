"""Small jobs that between them read every kind of table of every analysis."""

import csv
import io
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from support import CASES, read_artifact, run

NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?")


def as_csv(rows, separator=",", end="\n", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end, **options).writerows(rows)
    return text.getvalue()


def read_rows(path):
    return list(csv.reader(path.read_text().splitlines()))


def _supply_folds(folder):
    """Move the points' fold labels to a table of their own."""
    header, *rows = read_rows(folder / "points.csv")
    named = [[f"P{number}", *row] for number, row in enumerate(rows)]
    (folder / "points.csv").write_text(as_csv([["plot", *header], *named]))
    (folder / "folds.csv").write_text(as_csv([["id", "fold"], *([r[0], r[-1]] for r in named)]))
    spec = (folder / "spec.yaml").read_text().replace("column: strip", "table: folds.csv")
    (folder / "spec.yaml").write_text(spec + "id: plot\nmax_vars: 2\n")


def _lengthen_spoke(folder):
    items, *draws = read_rows(folder / "spoke.csv")
    rows = [[n, *pair] for n, draw in enumerate(draws, 1) for pair in zip(items, draw)]
    (folder / "spoke.csv").write_text(as_csv([["draw", "item_id", "theta"], *rows]))


def _scale_quickly(folder):
    with (folder / "spec.yaml").open("a") as spec:
        spec.write("n_draws: 20\ncontrol: {shape_sd: 1}\n")


def _fit(folder):
    run("link", "fit", "spec.yaml", "-o", "fit", cwd=folder).ok()
    (folder / "predict.yaml").replace(folder / "spec.yaml")


@dataclass(frozen=True)
class Job:
    command: str
    case: str
    tables: dict[str, list[str]]  # each file's name, and the columns that are read as numbers
    prepare: object = None

    def copy(self, folder):
        folder.mkdir(exist_ok=True)
        for file in (CASES / self.case).glob("*.*"):
            shutil.copyfile(file, folder / file.name)
        if self.prepare:
            self.prepare(folder)
        return folder

    def files(self, folder) -> list[Path]:
        return [folder / f"{name}.csv" for name in self.tables]

    def run(self, folder, *options):
        arguments = [*self.command.split(), "spec.yaml", "-o", "out", "--workers", 1]
        return run(*arguments, *options, cwd=folder)

    def result(self, folder, *options):
        return read_artifact(folder / "out", self.run(folder, *options).ok())


JOBS = {
    "rules": Job(
        "rules",
        "rules/worked_example",
        {
            "visits": ["log_area", "size", "U"],
            "grid": ["size_min", "departures"],
            "folds": ["fold"],
        },
    ),
    "select": Job(
        "select",
        "select/missing_and_levels",
        {"points": ["x", "ph", "wetness"], "folds": []},
        _supply_folds,
    ),
    "screen": Job("screen", "screen/four-replications", {"roster": [], "results": []}),
    "kernels": Job(
        "kernels",
        "kernels/history-progress",
        {"samples": ["time", "response", "speed"], "events": ["time", "end", "size"]},
    ),
    "scale": Job(
        "link scale", "link/scale_variants", {"judgments": ["y_a"], "items": []}, _scale_quickly
    ),
    "points": Job(
        "link fit",
        "link/e1_bias_lapse",
        {"hub": ["theta"], "spoke": [], "hub_items": [], "cross": ["y_a"]},
    ),
    "draws": Job(
        "link prepare",
        "link/e2_bridge",
        {"hub": ["h04"], "spoke": ["draw", "theta"], "cross": []},
        _lengthen_spoke,
    ),
    "judgments": Job(
        "link prepare", "link/e3_joint", {"hub": ["pair_id"], "spoke": [], "cross": []}
    ),
    "predict": Job("link predict", "link/e1_bias_lapse", {"pairs": ["y_a"]}, _fit),
}
