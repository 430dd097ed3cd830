"""Where the checks end and a fit begins, which is also where a dry run stops."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from heldout.engine.link.mcmc import require_sampler
from heldout.engine.parallel.workers import Workers
from heldout.schemas.link.control import Control


@contextmanager
def fitting(control: Control, workers: Workers) -> Iterator[None]:
    if control.mcmc:
        require_sampler()
    workers.progress.advance("Fitting", 0, 1)
    with np.errstate(all="ignore"):  # whatever overflows ends as a failure
        yield
    workers.progress.advance("Fitting", 1, 1)
