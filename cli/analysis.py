"""What an analysis gives the shared commands."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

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
    # Other forms that its spec may take, each told by a key that only it has.
    spec_forms: Mapping[str, type[Spec]] = field(default_factory=dict)

    def parse(self, given: Mapping[str, object]) -> Spec:
        forms = (form for key, form in self.spec_forms.items() if key in given)
        return next(forms, self.spec).parse(given)

    def compute(self, spec: Spec, inputs: Inputs, workers: Workers) -> Result:
        result: Result = pkgutil.resolve_name(self.engine)(spec, inputs, workers)
        assert set(result.tables) <= set(self.tables)
        assert {warning.code for warning in result.warnings} <= set(self.warnings)
        return result
