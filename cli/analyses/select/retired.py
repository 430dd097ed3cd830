"""The selections of 0.1.0 that no spec gives today."""

from heldout.schemas.inputs import Inputs
from heldout.schemas.manifest import Manifest
from heldout.schemas.result import Warnings
from heldout.schemas.select.spec import AUTO_BANDWIDTHS, Forest, Gwr, SelectSpec


def retired(manifest: Manifest, inputs: Inputs) -> str | None:
    if manifest.version > 1:
        return None
    import numpy as np

    from heldout.engine.select.data.sample import build_sample

    spec = SelectSpec.parse(manifest.spec)
    warned = {notice.code: notice.message for notice in manifest.warnings}
    sample = build_sample(spec, inputs.tables["points"], Warnings())
    if isinstance(spec.learner, Forest):
        return "0.1.0 grew its forests in another way"
    if sample.projection.unproject:
        return "0.1.0 took the lengths of this distorted crs as true"
    if sample.projection.wide:
        return "0.1.0 did not measure so wide an extent along great circles"
    if spec.auto_range and "one block" in warned.get("outer_failed", ""):
        return "0.1.0 gave up an outer fold whose range left one block"
    if spec.learner == Gwr(kind="gwr"):  # `auto`, with weights that end at the bandwidth
        crowded = np.unique(sample.xy, axis=0, return_counts=True)[1].max() >= AUTO_BANDWIDTHS[0]
        if crowded or "rows_unscored" in warned:
            return "0.1.0 tried bandwidths that leave rows unpredicted"
    return None
