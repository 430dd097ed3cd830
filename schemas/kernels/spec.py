"""The whole spec: its alternatives completed, and checked against each other."""

from dataclasses import replace
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from heldout.schemas.inputs import Input, Inputs, TableInput
from heldout.schemas.kernels.model import Alternative, Validation, first_repeated
from heldout.schemas.labels import levels
from heldout.schemas.refusal import did_you_mean, listed
from heldout.schemas.section import Section
from heldout.schemas.source import TableSource
from heldout.schemas.spec import Spec
from heldout.schemas.table import Column, TableSchema, folded
from heldout.schemas.values import Integer, Name, Seed, invalid

RECORDING = (Column("subject", "label", optional=True), Column("session", "label", optional=True))
TIME = Column("time", "number")
MOST_RESPONSES = 1000


class Uncertainty(Section):
    level: float = Field(0.95, gt=0, lt=1, description="The coverage of every interval.")
    unit: Literal["subject", "group"] = Field(
        "subject", description="What the intervals count as independent."
    )
    simultaneous: bool = Field(False, description="Add a band for all of a model's curves at once.")
    draws: Integer = Field(2000, ge=100, le=1_000_000, description="Random draws for that band.")
    seed: Seed = Field(0, description="Of the band's draws and a contrast's relabellings.")


class Contribution(Section):
    family: Name = Field(description="A unique label for what is removed.")
    full: Name = Field(description="An alternative.")
    reduced: Name = Field(description="The same, with predictors removed and nothing else changed.")


class CurveContrast(Section):
    factor: Name = Field(description="A column of `conditions`.")
    level: Name = Field(description="One of its labels.")
    baseline: Name = Field(description="Another, whose curves are subtracted.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.level == self.baseline:
            raise invalid("this is the same as `level`", "name two different labels", "baseline")
        return self


class KernelsSpec(Spec):
    samples: TableSource = Field(
        description="A table of `time` and the signals; with several recordings, `subject` and "
        "`session` too."
    )
    events: TableSource = Field(description="A table of `event` and `time`, likewise.")
    response: Name | list[Name] = Field(
        "response", description="The column of `samples` to explain, or a list of channels."
    )
    intent: Literal["confirmatory", "exploratory", "descriptive"] = Field(
        description="Recorded and shown; it changes no figure."
    )
    reference: Name = Field(description="The alternative that the others are set against.")
    validation: Validation = Field(default_factory=Validation, description="What is predicted.")
    curves: Literal["unpenalised", "ridge"] = Field(
        "unpenalised", description="`ridge` shrinks the curves by the penalty that predicts best."
    )
    uncertainty: Uncertainty = Field(default_factory=Uncertainty, description="The intervals.")
    common_mask: bool | list[Name] = Field(
        False,
        description="Add lane `common`: every model again, where every covariate (or each of "
        "these columns of `samples`) is valid.",
    )
    alternatives: list[Alternative] = Field(
        min_length=1, max_length=1000, description="The models, every one of which is reported."
    )
    contributions: list[Contribution] = Field([], description="What a family of predictors adds.")
    conditions: TableSource | None = Field(
        None, description="A table of `subject`, optionally `session`, and columns of labels."
    )
    contrasts: list[CurveContrast] = Field(
        [], max_length=100, description="Differences between the curves of two conditions."
    )
    traces: bool | list[Name] = Field(
        False, description="Write the held-out predictions, of all subjects or of these."
    )

    @field_validator("common_mask", "traces", mode="before")
    @classmethod
    def _refuse_bare_name(cls, given: object) -> object:
        if isinstance(given, str):
            raise invalid("must be true, false or a list", f"write one name as [{given}]")
        return given

    @field_validator("response")
    @classmethod
    def _check_channels(cls, given: str | list[str]) -> str | list[str]:
        if isinstance(given, list):
            if not 1 <= len(given) <= MOST_RESPONSES:
                problem = f"must name from 1 to {MOST_RESPONSES:,} columns, not {len(given):,}"
                raise invalid(problem, "list the channels, in several runs if need be")
            if (repeated := first_repeated(map(folded, given))) is not None:
                raise invalid(f"{repeated} is repeated", "list it once")
        return given

    @model_validator(mode="after")
    def _complete(self) -> Self:
        models = _completed(self.alternatives)
        _look_up(self.reference, models, "reference")
        families = set()
        for number, each in enumerate(self.contributions, start=1):
            key = f"contributions.{number}"
            if each.family in families:
                raise invalid(f"{each.family} is repeated", "label each once", f"{key}.family")
            families.add(each.family)
            full = _look_up(each.full, models, f"{key}.full")
            _check_removal(full, _look_up(each.reduced, models, f"{key}.reduced"), key)
        if self.contrasts and self.conditions is None:
            fix = "add `conditions`, a table with `subject` and a column for each factor"
            raise invalid("there are no conditions to contrast", fix, "contrasts")
        if isinstance(repeated := first_repeated(self.contrasts), CurveContrast):
            problem = f"{repeated.level} less {repeated.baseline} is repeated"
            raise invalid(problem, "list it once", "contrasts")
        complete = self.model_copy(update={"alternatives": list(models.values())})
        complete._check_columns()
        return complete

    def _check_columns(self) -> None:
        signals = [("response", name) for name in self.responses]
        signals += [("common_mask", name) for name in self.mask_columns]
        for number, model in enumerate(self.alternatives, start=1):
            key = f"alternatives.{number}"
            signals += [(f"{key}.covariates", name) for name in model.covariates]
            for name in self.responses:
                if folded(name) in map(folded, model.covariates):
                    problem = f"{name} is the response, so it cannot be a covariate"
                    raise invalid(problem, "remove it", f"{key}.covariates")
            for name, kernel in model.kernels.items():
                if folded(kernel.value or "") in ("subject", "session", "event"):
                    raise _not_numeric(str(kernel.value), f"{key}.kernels.{name}.value")
        for key, name in signals:
            if folded(name) in ("subject", "session"):
                raise _not_numeric(name, key)

    @property
    def responses(self) -> list[str]:
        return [self.response] if isinstance(self.response, str) else self.response

    @property
    def mask_columns(self) -> list[str]:
        return [] if isinstance(self.common_mask, bool) else self.common_mask

    @property
    def covariates(self) -> list[str]:
        return [name for model in self.alternatives for name in model.covariates]

    def inputs(self) -> dict[str, Input]:
        required = [*self.responses, *self.mask_columns]
        samples = [
            *(Column(name, "number", nullable=True, valid=_valid(name)) for name in required),
            *(replace(_optional_number(name), valid=_valid(name)) for name in self.covariates),
            *(
                Column(_valid(name), "logical", optional=True, nullable=True)
                for name in required + self.covariates
            ),
        ]
        values = [k.value for model in self.alternatives for k in model.kernels.values() if k.value]
        events = [Column("event", "label"), *map(_optional_number, ["end", *values])]
        tables: dict[str, Input] = {
            "samples": TableInput(self.samples, TableSchema.of([*RECORDING, TIME, *samples])),
            "events": TableInput(self.events, TableSchema.of([*RECORDING, TIME, *events])),
        }
        if self.conditions is not None:
            factors = [Column(each.factor, "label", nullable=True) for each in self.contrasts]
            by_session = any(folded(each.name) == "session" for each in factors)
            session = Column("session", "label", optional=not by_session)
            columns = [Column("subject", "label"), session, *factors]
            tables["conditions"] = TableInput(self.conditions, TableSchema.of(columns))
        return tables

    def settled(self, inputs: Inputs) -> Self:
        if self.validation.group_by:
            return self
        samples = inputs.tables["samples"]
        labels = (samples[each.name] for each in RECORDING if each.name in samples.columns)
        group_by = "subject" if any(len(levels(each)) > 1 for each in labels) else "block"
        validation = self.validation.model_copy(update={"group_by": group_by})
        return self.model_copy(update={"validation": validation})


def _valid(name: str) -> str:
    return f"{name.strip()}_valid"


def _optional_number(name: str) -> Column:
    return Column(name, "number", optional=True, nullable=True)


def _not_numeric(name: str, key: str) -> Exception:
    return invalid(f"{name} is an identifier, not a numeric column", "name a numeric one", key)


def _completed(alternatives: list[Alternative]) -> dict[str, Alternative]:
    models: dict[str, Alternative] = {}
    seen: dict[str, str] = {}
    for number, given in enumerate(alternatives, start=1):
        key = f"alternatives.{number}"
        if given.name in models:
            raise invalid(f"{given.name} is repeated", "give each its own name", f"{key}.name")
        base = given.extends and _look_up(given.extends, models, f"{key}.extends", "earlier ")
        model = models[given.name] = given.completed(base or None, key)
        if (twin := seen.setdefault(model.model, model.name)) != model.name:
            raise invalid(f"{model.name} is the same model as {twin}", "remove one of them", key)
    return models


def _look_up(name: str, models: dict[str, Alternative], key: str, which: str = "") -> Alternative:
    if name not in models:
        problem = f"there is no {which}alternative {name}{did_you_mean(name, models)}"
        raise invalid(problem, f"name one of the {which}alternatives", key)
    return models[name]


def _check_removal(full: Alternative, reduced: Alternative, key: str) -> None:
    whole = full.predictors
    changed = [name for name, given in reduced.predictors.items() if whole.get(name) != given]
    if sorted(full.alphas) != sorted(reduced.alphas):
        changed.append("alphas")
    if changed or full is reduced:
        found = f"it adds or changes {listed(changed)}" if changed else "it is the same alternative"
        problem = f"{reduced.name} must be {full.name} with predictors removed, but {found}"
        raise invalid(problem, f"write it as `extends: {full.name}` with only `drop`", key)
