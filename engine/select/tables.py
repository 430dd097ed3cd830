"""The output tables of `heldout select`, and the fingerprint of what they were scored on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from heldout.engine.numerics.arrays import Floats
from heldout.engine.select.data.sample import Sample
from heldout.engine.select.search.forward import Sweep
from heldout.engine.select.search.nested import HeldOutRows, Holdout
from heldout.schemas.fingerprint import fingerprint, json_digest
from heldout.schemas.result import floats, integers, texts
from heldout.schemas.select.map import TRAINING_COLUMNS
from heldout.schemas.select.spec import SelectSpec
from heldout.schemas.table import clear_of, column_named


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

    def of_sweep(self, sweep: Sweep, gaps: list[Floats]) -> dict[str, pl.DataFrame]:
        sample, partition = sweep.sample, sweep.partition
        winners = {(trial.step, trial.variable) for trial in sweep.path[1:]}
        history = pl.DataFrame(
            [vars(t) | {"chosen": (t.step, t.variable) in winners} for t in sweep.history],
            schema_overrides={"failure": pl.String},
            infer_schema_length=None,
        ).select(pl.exclude("failure"), "failure")
        no_blocks = pl.Series(dtype=pl.Int64).clear(len(sample))
        block = partition.blocks.block if partition.blocks else no_blocks
        medians = [np.median(own) for own in gaps]
        gains = "gain", "fold_gain", "fold_gain_se"
        clear = pl.col("fold_gain").fill_nan(None) > pl.col("fold_gain_se").fill_nan(None)
        sizes = {
            "fold": np.arange(len(partition.folds)) + 1,
            "n_train": [len(fold.train) for fold in partition.folds],
            "n_test": [len(fold.test) for fold in partition.folds],
            "median_gap": np.where(np.isfinite(medians), medians, np.nan),
        }
        return {
            "selected": history.filter("chosen").select(
                "step", "variable", "score", *gains, clear=clear
            ),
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
                "n_train": tested.n_train,
            }
            rows = self._by_row(tested.sample, columns, placed=False)
            frames.append(rows.select(pl.lit(stage).alias("stage"), pl.all()))
        return pl.concat(frames)

    def of_split(self, sample: Sample, holdout: Holdout, main: Sweep) -> dict[str, pl.DataFrame]:
        half = np.full(len(sample), "buffer", "U10")
        half[holdout.fold.train], half[holdout.fold.test] = "selection", "estimation"
        estimation = holdout.tested.sample
        names = self.spec.response, *estimation.only(main.variables).names
        columns = {name: column_named(self.points, name).gather(estimation.rows) for name in names}
        taken = ["row", "x", "y"] if self.ids is None else ["row", "id", "x", "y"]
        return {
            "split": self._by_row(sample, {"half": half}),
            "estimation": self._by_row(estimation, _renamed(columns, taken)),
        }

    def training(self, sample: Sample, main: Sweep) -> pl.DataFrame:
        """Every complete row as the learner saw it, for `heldout map`."""
        fold = pl.Series(dtype=pl.Int64).clear(self.points.height)
        fold.scatter(main.sample.rows, main.partition.number + 1)
        own = {"x_given": sample.given[:, 0], "y_given": sample.given[:, 1]}
        columns = {self.spec.response: pl.Series(sample.response)}
        used = sample.only(main.variables)
        for name, levels, values in zip(used.names, used.levels, used.values.T):
            labels = None if levels is None else pl.Series(levels).gather(values.astype(np.intp))
            columns[name] = pl.Series(values) if labels is None else labels
        renamed = _renamed(columns, TRAINING_COLUMNS)
        return self._by_row(sample, {**own, "fold": fold.gather(sample.rows), **renamed})

    def of_outer(self, holdouts: list[Holdout]) -> dict[str, pl.DataFrame]:
        rows, chosen = [], []
        for number, holdout in enumerate(holdouts, start=1):
            sweep, fold = holdout.sweep, holdout.fold
            inner = (sweep.n_selected, sweep.score) if sweep else (None, None)
            scores = holdout.tested.scores(self.spec.criterion)[:2]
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


def _renamed(columns: dict[str, pl.Series], taken: Sequence[str]) -> dict[str, object]:
    """The user's columns, clear of our own names."""
    renamed: dict[str, object] = {}
    for name, values in columns.items():
        renamed[clear_of(name, [*taken, *renamed])] = values
    return renamed


def distances(gaps: list[Floats], to_domain: Floats) -> pl.DataFrame:
    """The two distributions that `match_distance` compares."""
    held_out = np.sort(np.concatenate(gaps))
    kinds = np.repeat(["held_out", "domain"], [len(held_out), len(to_domain)])
    values = np.append(held_out, np.sort(to_domain))
    return pl.DataFrame({"kind": kinds, "distance": np.where(np.isinf(values), np.nan, values)})


def inner_stage(sweep: Sweep) -> HeldOutRows:
    scorer, unused = sweep.scorer, sweep.predicted * np.nan
    return HeldOutRows(
        sample=sweep.sample,
        fold=sweep.partition.number + 1,
        predicted=sweep.predicted,
        null=unused,
        with_all=unused,
        baseline=scorer.baseline,
        n_train=scorer.n_train,
        scored=scorer.scored,
    )


def evidence(spec: SelectSpec, stages: dict[str, HeldOutRows]) -> str:
    def scored_rows(tested: HeldOutRows) -> str:
        x, y = tested.sample.xy.T
        rows = pl.DataFrame(
            {"x": x, "y": y, "response": tested.sample.response, "fold": tested.fold}
        )
        return fingerprint(rows.filter(tested.scored).sort(pl.all()))

    policy = [spec.metric, float(spec.buffer)]
    return json_digest([policy, {stage: scored_rows(tested) for stage, tested in stages.items()}])
