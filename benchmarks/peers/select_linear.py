"""Peer for `heldout select` with the linear learner: scikit-learn's forward selector.

needs: scikit-learn
usage: python select_linear.py WORKLOAD_DIR ARTIFACT

Runs the whole sweep on the artifact's folds, by pooled error, until nothing improves. The selector
knows only columns, so a category's indicators enter one by one, which can add steps. Lacks the
blocks, the null model, the variogram and the output tables.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import sklearn
import yaml
from numpy.typing import NDArray
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_score


def score(model: LinearRegression, x: NDArray[np.float64], y: NDArray[np.float64]) -> float:
    """Minus the sum of squares, whose mean over folds ranks sets as the pooled RMSE does."""
    return -float(np.square(y - model.predict(x)).sum())


def design(columns: pl.DataFrame) -> pl.DataFrame:
    return columns.to_dummies(pl.selectors.string(), drop_first=True)


def log_likelihood(model: Any, x: NDArray[np.float64], y: NDArray[np.bool_]) -> float:
    return -float(np.logaddexp(0, np.where(y, -1, 1) * model.decision_function(x)).sum())


def main(folder: Path, artifact: Path, name: str = "linear") -> None:
    spec = yaml.safe_load((folder / f"{name}.yaml").read_text())
    points = pl.read_parquet(folder / spec["points"])
    x, y = design(points[spec["candidates"]]), points[spec["response"]].to_numpy()
    folds = list(PredefinedSplit(pl.read_parquet(artifact / "folds.parquet")["fold"]).split())

    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
    is_linear = name == "linear"
    model, scoring = (
        (LinearRegression(), score)
        if is_linear
        else (LogisticRegression(alpha=2.5**-2), log_likelihood)
    )
    selector = SequentialFeatureSelector(model, tol=1e-9, scoring=scoring, cv=folds)
    print("selected", *selector.fit(x.to_numpy(), y).get_feature_names_out(x.columns))
    seconds = round(time.process_time(), 2)

    ours = design(points[pl.read_parquet(artifact / "selected.parquet")["variable"].to_list()])
    mean = -cross_val_score(model, ours.to_numpy(), y, scoring=scoring, cv=folds).sum() / len(y)
    peer, own = f"scikit-learn {sklearn.__version__}", np.sqrt(mean) if is_linear else mean
    print(json.dumps({"peer": peer, "seconds": seconds, "scaled_from": None, "score": own}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
