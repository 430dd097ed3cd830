"""What an analysis gives the shared commands."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

from heldout.cli.artifact import Artifact
from heldout.cli.blocks import Block
from heldout.engine.workers import Workers
from heldout.schemas.inputs import Inputs
from heldout.schemas.result import Result
from heldout.schemas.spec import Spec


@dataclass(frozen=True)
class Analysis:
    spec: type[Spec]
    engine: str  # its function, by name, so that `show` and a skipped run never import it
    tables: tuple[str, ...]  # all that it may write
    warnings: tuple[str, ...]  # all the codes that it may give
    summarise: Callable[[Artifact], list[Block]]

    def compute(self, spec: Spec, inputs: Inputs, workers: Workers) -> Result:
        result: Result = pkgutil.resolve_name(self.engine)(spec, inputs, workers)
        assert set(result.tables) <= set(self.tables)
        assert {warning.code for warning in result.warnings} <= set(self.warnings)
        return result
