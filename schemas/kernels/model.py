"""One declared model, and the validation policy that all models share."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from heldout.schemas.cell_checks import LARGEST_VALUE
from heldout.schemas.fingerprint import json_digest
from heldout.schemas.refusal import did_you_mean, listed
from heldout.schemas.section import Section
from heldout.schemas.table import folded
from heldout.schemas.values import Finite, Integer, Name, invalid

Number = Annotated[Finite, AfterValidator(lambda value: value + 0.0)]  # −0 is 0 in an id
Functions = Annotated[Integer, Field(ge=1, le=5000)]
ALPHAS = [0.1, 1.0, 10.0, 100.0, 1000.0, 10000.0]


class Validation(Section):
    group_by: Literal["subject", "session", "block"] | None = Field(
        None,
        description="What is held out whole; by default subjects, or blocks of a single recording.",
    )
    folds: Integer = Field(
        5, ge=2, le=100_000, description="With fewer groups than this, each group is a fold."
    )
    alpha_selection: Literal["nested", "same_folds"] = Field(
        "nested", description="`same_folds` lets the scored groups choose the penalty."
    )
    average: Literal["groups", "folds"] = Field(
        "groups", description="The score is the mean over groups, or of the folds' means."
    )
    baseline: Literal["recording", "shared"] = Field(
        "recording", description="Each recording has its own baseline, or one intercept serves all."
    )
    scale_values: bool = Field(
        True, description="Standardise a kernel's `value`, so that its unit changes no score."
    )
    sampling_tolerance: float = Field(
        0.25,
        gt=0,
        le=1,
        description="How far a step may be from its recording's interval, as a share of it.",
    )
    rate_tolerance: float = Field(
        0.01,
        gt=0,
        le=0.1,
        description="How far a recording's interval may be from the median, as a share of it.",
    )
    min_coverage: float = Field(
        0.5,
        gt=0,
        le=1,
        description="The least share of slots that a model must retain in each recording.",
    )
    min_samples: Integer = Field(
        3, ge=1, description="The fewest slots that it must retain in each."
    )

    def fingerprinted(self) -> dict[str, Any]:
        """Without the settings that format 1 implied, so that stored ids and evidence match."""
        implied = ("baseline", "shared"), ("scale_values", False)
        return dict(item for item in self.model_dump().items() if item not in implied)


class Kernel(Section):
    window: list[Annotated[Number, Field(ge=-1e12, le=1e12)]] = Field(
        min_length=2, max_length=2, description="`[from, to]`, in seconds from the event."
    )
    event: Name | None = Field(None, description="The event type; by default the kernel's name.")
    at: Literal["start", "end"] = Field("start", description="Which end of the event is lag 0.")
    basis: Literal["fir", "raised_cosine"] = Field(
        "fir", description="One weight per lag, or a few smooth bumps."
    )
    functions: Functions | None = Field(None, description="How many raised cosines.")
    value: Name | None = Field(
        None,
        description="A column of `events` that weights each event.",
    )
    back: Integer = Field(
        0,
        ge=0,
        lt=2**31,
        description="Take `value` from so many events of that type earlier in the recording.",
    )
    fill: Annotated[Number, Field(ge=-LARGEST_VALUE, le=LARGEST_VALUE)] = Field(
        0.0, description="The weight where there is no such earlier event."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.window[0] > self.window[1]:
            problem = f"from ({self.window[0]:g}) is after to ({self.window[1]:g})"
            raise invalid(problem, "write [from, to] with the earlier time first", "window")
        if (self.basis == "raised_cosine") != (self.functions is not None):
            problem = "`functions` and `basis: raised_cosine` go together"
            raise invalid(problem, "give both or neither", "functions")
        for key in ("back", "fill"):
            if getattr(self, key) and self.value is None:
                raise invalid("this applies only with `value`", "add `value`, or remove it", key)
        return self


class ProgressKernel(Section):
    event: Name | None = Field(None, description="The event type; by default the kernel's name.")
    functions: Functions = Field(5, description="Linear pieces from the event's start to its end.")
    points: Integer = Field(101, ge=2, le=10_001, description="Where the curve is reported.")


def first_repeated(values: Iterable[Hashable]) -> Hashable | None:
    return next((value for value, count in Counter(values).items() if count > 1), None)


class Alternative(Section):
    name: Name = Field(description="Unique among the alternatives.")
    rationale: Name = Field(description="Why this model is worth trying. It is not inherited.")
    extends: Name | None = Field(
        None,
        exclude=True,
        description="An earlier alternative to add predictors to. A kernel of the same name is "
        "replaced whole, as is `alphas`.",
    )
    drop: list[Name] = Field([], exclude=True, description="Its predictors to leave out.")
    kernels: dict[Name, Kernel] = Field({}, description="Event kernels, by name.")
    progress: dict[Name, ProgressKernel] = Field(
        {}, description="Curves from an event's start to its end, by name."
    )
    covariates: list[Name] = Field([], description="Columns of `samples`.")
    alphas: list[Annotated[Number, Field(ge=0)]] = Field(
        ALPHAS,
        min_length=1,
        max_length=1000,
        description="Distinct ridge penalties to choose among, each 0 or more.",
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_own_validation(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        for key, value in given.items():
            if key == "validation" or key in Validation.model_fields:
                inner = f" ({listed(value)})" if isinstance(value, dict) else ""
                raise invalid(
                    f"alternative {given.get('name')} may not set {key}{inner} for itself",
                    "put it in the shared `validation` block, which defines what all predict",
                    key,
                )
        return given

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key, values in ("alphas", self.alphas), ("covariates", map(folded, self.covariates)):
            if (repeated := first_repeated(values)) is not None:
                raise invalid(f"{repeated} is repeated", "list it once", key)
        return self

    @property
    def predictors(self) -> dict[str, Any]:
        """Each one's definition, by name. A column's name may be in any letter case."""
        curves = {name: each.model_dump() for name, each in (self.kernels | self.progress).items()}
        for name, kernel in self.kernels.items():
            curves[name]["value"] = kernel.value and folded(kernel.value)
        return curves | {folded(name): "covariate" for name in self.covariates}

    @property
    def model(self) -> str:
        """Equal for equal models, however they were written."""
        return json_digest([sorted(self.predictors.items()), sorted(self.alphas)])

    def identifier(self, validation: Validation) -> str:
        return json_digest([self.name, self.model, validation.fingerprinted()])[:16]

    def completed(self, base: Alternative | None, key: str) -> Alternative:
        """With `extends` and `drop` applied, and every event named. `key` is its place."""
        inherited = [*base.kernels, *base.progress, *base.covariates] if base else []
        for name in self.drop:
            if name not in inherited:
                problem = f"{self.name} inherits no predictor {name}{did_you_mean(name, inherited)}"
                raise invalid(problem, "drop only predictors of the one it extends", f"{key}.drop")
        update: dict[str, Any] = {"extends": None, "drop": []}
        for block in ("kernels", "progress"):
            kept = {n: k for n, k in getattr(base, block, {}).items() if n not in self.drop}
            update[block] = kept | {
                name: kernel.model_copy(update={"event": kernel.event or name})
                for name, kernel in getattr(self, block).items()
            }
        covariates = [name for name in getattr(base, "covariates", []) if name not in self.drop]
        update["covariates"] = [*{folded(n): n for n in covariates + self.covariates}.values()]
        if base and "alphas" not in self.model_fields_set:
            update["alphas"] = base.alphas
        return self.model_copy(update=update)._checked(key)

    def _checked(self, key: str) -> Self:
        names = [*self.kernels, *self.progress, *map(folded, self.covariates)]
        if not names:
            fix = "give it a kernel, a progress kernel or a covariate"
            raise invalid(f"{self.name} has no predictor", fix, key)
        spelled = [*self.kernels, *self.progress, *self.covariates]
        for listing in (spelled, names):
            if (repeated := first_repeated(listing)) is not None:
                problem = f"{self.name} has two predictors named {repeated}"
                raise invalid(problem, "rename a kernel, and name its type with `event`", key)
        return self
