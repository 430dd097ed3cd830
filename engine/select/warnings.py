"""What a user should know before trusting a selection."""

import numpy as np

from heldout.engine.select.search.cross_validation import Context
from heldout.engine.select.search.forward import Sweep
from heldout.engine.select.search.nested import HeldOutRows
from heldout.engine.select.spatial_cv.variogram import Variogram
from heldout.schemas.refusal import counted


def warn_of_selection(
    context: Context, main: Sweep, variogram: Variogram, stages: dict[str, HeldOutRows]
) -> None:
    spec, warnings, blocks = context.spec, context.warnings, main.partition.blocks
    if spec.method == "random_kfold" and spec.folds is None:
        warnings.add(
            "random_folds",
            "RANDOM FOLDS LEAK: a variable can win merely by marking where a point lies, and an "
            "outer score will hide that choice; use `method: block_kfold`",
        )
    if blocks and variogram.range:
        extent = np.ptp(main.sample.xy, axis=0)
        sides = [side / n for side, n in zip(extent, blocks.shape) if n > 1 and side]
        if max(min(sides), spec.buffer) < variogram.range:
            warnings.add(
                "blocks_below_range",
                f"blocks are {min(sides):.4g} m across, under the residuals' range of "
                f"{variogram.range:.4g} m, so folds leak; set auto_range, block_size or buffer",
            )
    if not main.n_selected:
        warnings.add("nothing_selected", f"no variable was selected ({main.stop_reason})")
    for stage, tested in stages.items():
        if unscored := int((~tested.scored).sum()):
            rows = counted(unscored, f"{stage} row")
            warnings.add("rows_unscored", f"not scored, as the null model cannot predict: {rows}")


def warn_of_no_skill(context: Context, main: Sweep, validated: dict[str, float]) -> None:
    for stage in ("holdout", "outer"):
        own, null = validated[f"score_{stage}"], validated[f"null_score_{stage}"]
        if main.scorer.sign * (own - null) <= np.nan_to_num(main.scorer.tie, posinf=0):
            message = f"the honest {context.spec.metric} of {own:.4g} is no better than the null"
            context.warnings.add("no_skill", f"{message} model's {null:.4g}")
