"""What an analysis gives the shared commands."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import polars as pl

from heldout.cli.console.blocks import Block
from heldout.cli.registry import Command
from heldout.cli.store.artifact import Artifact
from heldout.engine.parallel.workers import Workers
from heldout.schemas.inputs import Inputs
from heldout.schemas.manifest import Manifest
from heldout.schemas.result import Result
from heldout.schemas.spec import Spec

type Scores = dict[str, float | None]


@dataclass(frozen=True)
class Headline:
    """The score by which artifacts of one kind are compared."""

    label: str
    score: float | Scores | None  # several are subtracted one by one, and get no interval
    note: str  # how to read a difference; with several scores, why there is no interval
    unit: str = ""  # what one score is paired over
    by_unit: Callable[[], pl.DataFrame] = pl.DataFrame  # columns that name a unit, and `score`

    @property
    def scores(self) -> Scores:
        return self.score if isinstance(self.score, dict) else {self.label: self.score}


@dataclass(frozen=True)
class Analysis:
    spec: type[Spec]
    # The module with its `prepare` and `compute`, by name, so that `show` need not import it.
    engine: str
    tables: tuple[str, ...]  # all that it may write
    warnings: tuple[str, ...]  # all the codes that it may give
    summarise: Callable[[Artifact], list[Block]]
    headline: Callable[[Artifact], Headline] | None = None  # if it scores anything
    report: str | None = None  # its `Reporter`, by name, so that only `report` imports Matplotlib
    # Other forms that its spec may take, each told by a key that only it has.
    spec_forms: Mapping[str, type[Spec]] = field(default_factory=dict)
    # The keys to change for a stored run's spec to be read today.
    respelled: Callable[[Manifest], Mapping[str, object]] = lambda manifest: {}
    # Why a stored run cannot be recomputed, if the way in which it was computed is gone.
    retired: Callable[[Manifest, Inputs], str | None] = lambda manifest, inputs: None

    @staticmethod
    def of(command: Command) -> Analysis:
        analysis: Analysis = pkgutil.resolve_name(command.analysis)
        return analysis

    def parse(self, given: Mapping[str, object]) -> Spec:
        forms = (form for key, form in self.spec_forms.items() if key in given)
        return next(forms, self.spec).parse(given)

    def prepare(self, spec: Spec, inputs: Inputs) -> object:
        """Make every refusal, and return the plan that `compute` carries out."""
        return pkgutil.resolve_name(f"{self.engine}:prepare")(spec, inputs)

    def compute(self, plan: object, workers: Workers) -> Result:
        result: Result = pkgutil.resolve_name(f"{self.engine}:compute")(plan, workers)
        assert {*result.tables, *result.streamed} <= set(self.tables)
        assert {warning.code for warning in result.warnings} <= set(self.warnings)
        return result
