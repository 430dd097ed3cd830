"""The output tables of `heldout select`, and the fingerprint of what they were scored on."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from heldout.engine.select.data.distances import nearest_distance
from heldout.engine.select.data.sample import Sample
from heldout.engine.select.search.forward import Sweep
from heldout.engine.select.search.nested import HeldOutRows, Holdout
from heldout.schemas.fingerprint import fingerprint, json_digest
from heldout.schemas.result import floats, integers, texts
from heldout.schemas.select.spec import SelectSpec
from heldout.schemas.table import column_named, folded


@dataclass(frozen=True)
class TableBuilder:
    spec: SelectSpec
    points: pl.DataFrame
    ids: pl.Series | None

    def _by_row(
        self, sample: Sample, columns: dict[str, object], placed: bool = True
    ) -> pl.DataFrame:
        labels: dict[str, object] = {"row": sample.rows + 1}
        if self.ids is not None:
            labels["id"] = self.ids.gather(sample.rows)
        if placed:
            labels |= {"x": sample.xy[:, 0], "y": sample.xy[:, 1]}
        return pl.DataFrame(labels | columns)[np.argsort(sample.rows)]

    def of_sweep(self, sweep: Sweep) -> dict[str, pl.DataFrame]:
        sample, partition = sweep.sample, sweep.partition
        winners = {(trial.step, trial.variable) for trial in sweep.path[1:]}
        history = pl.DataFrame(
            [vars(t) | {"chosen": (t.step, t.variable) in winners} for t in sweep.history],
            schema_overrides={"failure": pl.String},
            infer_schema_length=None,
        ).select(pl.exclude("failure"), "failure")
        no_blocks = pl.Series(dtype=pl.Int64).clear(len(sample))
        block = partition.blocks.block if partition.blocks else no_blocks
        gaps = [
            np.median(nearest_distance(sample.xy[f.test], sample.xy[f.train]))
            for f in partition.folds
        ]
        sizes = {
            "fold": np.arange(len(partition.folds)) + 1,
            "n_train": [len(fold.train) for fold in partition.folds],
            "n_test": [len(fold.test) for fold in partition.folds],
            "median_gap": np.where(np.isfinite(gaps), gaps, np.nan),
        }
        return {
            "selected": history.filter("chosen").select("step", "variable", "score", "gain"),
            "history": history,
            "folds": self._by_row(sample, {"fold": partition.number + 1, "block": block}),
            "fold_sizes": pl.DataFrame(sizes),
        }

    def predictions(self, stages: dict[str, HeldOutRows]) -> pl.DataFrame:
        frames = []
        for stage, tested in stages.items():
            columns: dict[str, object] = {
                "fold": tested.fold,
                "observed": tested.sample.response,
                "predicted": tested.predicted,
                "baseline": tested.baseline,
                "scored": tested.scored,
            }
            rows = self._by_row(tested.sample, columns, placed=False)
            frames.append(rows.select(pl.lit(stage).alias("stage"), pl.all()))
        return pl.concat(frames)

    def of_split(self, sample: Sample, holdout: Holdout, main: Sweep) -> dict[str, pl.DataFrame]:
        half = np.full(len(sample), "buffer", "U10")
        half[holdout.fold.train], half[holdout.fold.test] = "selection", "estimation"
        estimation = holdout.tested.sample
        taken = ["row", "x", "y"] if self.ids is None else ["row", "id", "x", "y"]
        columns: dict[str, object] = {}
        for name in (self.spec.response, *(trial.variable for trial in main.path[1:])):
            values = column_named(self.points, name).gather(estimation.rows)
            columns[f"{name}_input" if folded(name) in taken else name] = values
        return {
            "split": self._by_row(sample, {"half": half}),
            "estimation": self._by_row(estimation, columns),
        }

    def of_outer(self, holdouts: list[Holdout]) -> dict[str, pl.DataFrame]:
        rows, chosen = [], []
        for number, holdout in enumerate(holdouts, start=1):
            sweep, fold = holdout.sweep, holdout.fold
            inner = (len(sweep.selected), sweep.score) if sweep else (None, None)
            scores = holdout.tested.scores(self.spec.metric)
            rows.append((number, len(fold.train), len(fold.test), *inner, *scores, holdout.failure))
            chosen += [(number, t.step, t.variable) for t in (sweep.path[1:] if sweep else [])]
        schema = integers("outer_fold", "n_train", "n_test", "n_selected")
        schema |= floats("inner_score", "score", "null_score") | texts("failure")
        steps = integers("outer_fold", "step") | texts("variable")
        counts = np.array([sum(v == name for _, _, v in chosen) for name in self.spec.candidates])
        frequency = {
            "variable": self.spec.candidates,
            "n_folds": counts,
            "share": counts / len(rows),
        }
        return {
            "outer": pl.DataFrame(rows, schema, orient="row"),
            "outer_selected": pl.DataFrame(chosen, steps, orient="row"),
            "frequency": pl.DataFrame(frequency),
        }


def inner_stage(sweep: Sweep) -> HeldOutRows:
    scorer, unused = sweep.scorer, sweep.predicted * np.nan
    fold = sweep.partition.number + 1
    return HeldOutRows(sweep.sample, fold, sweep.predicted, unused, scorer.baseline, scorer.scored)


def evidence(spec: SelectSpec, stages: dict[str, HeldOutRows]) -> str:
    def scored_rows(tested: HeldOutRows) -> str:
        x, y = tested.sample.xy.T
        rows = pl.DataFrame(
            {"x": x, "y": y, "response": tested.sample.response, "fold": tested.fold}
        )
        return fingerprint(rows.filter(tested.scored).sort(pl.all()))

    policy = [spec.metric, float(spec.buffer)]
    return json_digest([policy, {stage: scored_rows(tested) for stage, tested in stages.items()}])
