"""The spec of `heldout screen`, and the tables that it reads."""

import math
import re
from dataclasses import replace
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from heldout.schemas.inputs import Input, TableInput
from heldout.schemas.refusal import did_you_mean
from heldout.schemas.section import Section
from heldout.schemas.source import TableSource
from heldout.schemas.spec import Spec
from heldout.schemas.table import Column, TableSchema, carried, folded, inferred
from heldout.schemas.values import Integer, Name, as_name, invalid

KEY = ("condition", "replicate", "target")
# By whether a target is affected.
TARGET_METRICS = ("false_flag_rate", "sensitivity")
FAMILY_METRICS = ("any_unaffected_flagged", "any_affected_flagged")
# The rate tables' own columns, and any name that could be made from one of them.
RESERVED = re.compile(
    r"(condition|baseline|factor|metric|targets|affected|planned|(un)?available|positive|rate|mcse"
    r"|both|neither|(condition|baseline)_only|difference|p_value|replications_needed"
    r"|(mc|all_trials|complete)_\w+)(_factor)*"
)
MOST_SETTINGS = 1000  # combinations of thresholds

_TRUTH_FIX = "write true where the simulation gave the target the departure, and false elsewhere"
_FLAG_FIX = "write true or false, and leave the cell empty where the screen could not be computed"


def _level(given: object) -> object:
    if not (isinstance(given, str | int) or (isinstance(given, float) and math.isfinite(given))):
        raise invalid("must be text, a finite number, true or false", 'quote text such as "Null"')
    return given


Level = Annotated[bool | int | float | str, BeforeValidator(_level)]
Levels = Annotated[list[Level], Field(min_length=1, max_length=100_000)]
# YAML reads `affected: false` as a logical, which is as good a test as any.
Test = Annotated[Name, BeforeValidator(lambda v: level_text(v) if isinstance(v, bool) else v)]


def factor_column(name: str) -> str:
    """What the rate tables call a factor."""
    return f"{name}_factor" if RESERVED.fullmatch(folded(name)) else name


def level_text(level: object) -> str:
    """As in a condition's label."""
    if isinstance(level, float) and level.is_integer():
        return str(int(level))
    return str(level).lower() if isinstance(level, bool) else str(level)


class ScreenContrast(Section):
    condition: Name | None = Field(
        None, description='The condition of interest. Quote a label such as `"Null"` or `"0.10"`.'
    )
    factor: Name | None = Field(
        None, description="Or a factor, for one contrast at each combination of the others."
    )
    level: Level | None = Field(None, description="That factor's level of interest.")
    baseline: Level = Field(description="The condition or level whose rates are subtracted.")

    @model_validator(mode="before")
    @classmethod
    def _conditions_are_text(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        if given.get("factor") is not None:
            if given.get("level", "") is None:
                raise invalid("YAML read this as null", 'quote text such as "Null"', "level")
            return given
        names = {key: as_name(given[key], key) for key in ("condition", "baseline") if key in given}
        return given | names

    @model_validator(mode="after")
    def _check(self) -> Self:
        by_factor = self.factor is not None
        if (self.condition is None) != by_factor or (self.level is not None) != by_factor:
            fix = "give `condition` and `baseline`, or `factor`, `level` and `baseline`"
            raise invalid("mixes two forms of a contrast, or lacks a key", fix)
        if self.sides[0] == self.sides[1]:
            raise invalid(f"sets {self.sides[0]} against itself", "name two different conditions")
        return self

    @property
    def sides(self) -> tuple[str, str]:
        return self.condition or level_text(self.level), level_text(self.baseline)


class ScreenSpec(Spec):
    roster: TableSource | None = Field(
        None, description="The table of every planned trial, failed runs included."
    )
    results: TableSource = Field(description="The table, or folder of shards, that came back.")
    factors: list[Name] = Field(
        [], max_length=100, description="Columns whose combinations replace `condition`."
    )
    replicates: Integer | None = Field(
        None, ge=1, description="In place of a roster, the replicates planned for each condition."
    )
    levels: dict[Name, Levels] = Field(
        {}, description="With `replicates`, the factors' levels, whose full cross was planned."
    )
    affected: Test | None = Field(
        None, description="A test of which targets have the departure; by default that column."
    )
    flag: Name | None = Field(
        None, description="A test of which results are flagged; by default that column."
    )
    thresholds: dict[Name, Levels] = Field(
        {}, description="Further factors, whose levels `flag` reads by their names."
    )
    rule: Name | None = Field(
        None,
        description="The rule in words, with any selection or refit. It is recorded and never "
        "parsed; by default `flag`.",
    )
    level: float = Field(0.95, gt=0, lt=1, description="The level of the Monte Carlo intervals.")
    wanted_mcse: float = Field(
        0.01,
        ge=0.0001,
        le=0.5,
        description="The Monte Carlo standard error that `replications_needed` aims for.",
    )
    contrasts: list[ScreenContrast] = Field(
        [],
        max_length=10_000,
        description="Pairs of conditions whose like-named replicates share their random draws.",
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.roster is None) == (self.replicates is None):
            fix = "give either `roster`, or the number of `replicates` planned for each condition"
            raise invalid("the planned trials must be given in one way", fix, "roster")
        if self.rule is None and self.flag is None:
            raise invalid("this key is required", "describe the rule, or give `flag`", "rule")
        self._check_factors()
        self._check_thresholds()
        seen = set()
        for number, contrast in enumerate(self.contrasts, start=1):
            key, factor = f"contrasts.{number}", contrast.factor
            if factor is not None:
                _look_up(factor, [*self.design_factors, *self.thresholds], f"{key}.factor")
            if (entry := (factor and folded(factor), contrast.sides)) in seen:
                problem = f"{' against '.join(contrast.sides)} is repeated"
                raise invalid(problem, "list it once", key)
            seen.add(entry)
        return self

    def _check_factors(self) -> None:
        seen = {"replicate", "target"} | ({"condition"} if not self.factors else set())
        if self.flag is None and "flag" in map(folded, self.factors):
            raise invalid("flag is the outcome, so it cannot be a factor", "remove it", "factors")
        for key in ("factors", "thresholds"):
            for name in getattr(self, key):
                if folded(name) in seen:
                    problem = f"{name} is already a factor, or part of a trial's key"
                    raise invalid(problem, "remove or rename it", key)
                seen.add(folded(name))
        if self.levels and self.roster is not None:
            raise invalid("the roster already plans the conditions", "remove one of them", "levels")
        for name in self.levels:
            _look_up(name, self.design_factors, f"levels.{name}")
        for key in ("levels", "thresholds"):
            for name, levels in getattr(self, key).items():
                if len(set(map(level_text, levels))) < len(levels):
                    raise invalid("a level is repeated", "list each once", f"{key}.{name}")

    def _check_thresholds(self) -> None:
        read = set(map(folded, self.columns_read("flag")))
        for name, levels in self.thresholds.items():
            key = f"thresholds.{name}"
            if folded(name) not in read:
                fix = f"use it there, as in `flag: p_value < {name}`, or remove it"
                raise invalid("`flag` does not read this, so it would change nothing", fix, key)
            if folded(name) in map(folded, self.columns_read("affected")):
                problem = "the truth cannot depend on a threshold"
                raise invalid(problem, f"take {name} out of it", "affected")
            if len({float if type(level) is int else type(level) for level in levels}) > 1:
                raise invalid("the levels mix numbers, text or logicals", "use one kind", key)
        if (settings := math.prod(map(len, self.thresholds.values()))) > MOST_SETTINGS:
            problem = f"{settings:,} combinations are past the limit of {MOST_SETTINGS:,}"
            raise invalid(problem, "use fewer levels", "thresholds")

    @property
    def design_factors(self) -> list[str]:
        """The columns that tell the conditions apart, thresholds aside."""
        return self.factors or ["condition"]

    def columns_read(self, key: str) -> list[str]:
        """By the expression `flag` or `affected`."""
        if (text := getattr(self, key)) is None:
            return []
        from heldout.schemas.expression import parse

        return parse(text, key).columns

    def inputs(self) -> dict[str, Input]:
        keys = [Column(name, "label", optional=name != "condition", strict=True) for name in KEY]
        if self.factors:
            keys[:1] = [Column(name, "inferred") for name in self.factors]
        read = [inferred(name) for key in ("flag", "affected") for name in self.columns_read(key)]
        truth = [] if self.affected else [Column("affected", "logical", fix=_TRUTH_FIX)]
        flag = [] if self.flag else [Column("flag", "logical", nullable=True, fix=_FLAG_FIX)]
        if "affected" in map(folded, self.factors) and truth:  # one column in both roles
            keys = [truth[0] if folded(each.name) == "affected" else each for each in keys]
        if self.roster is None:
            columns = [*keys, *flag, *(replace(each, nullable=True) for each in truth), *read]
            return {"results": TableInput(self.results, _schema(columns))}
        planned = [replace(column, declares=True) for column in keys]
        return {
            "roster": TableInput(self.roster, _schema([*planned, *truth, *read])),
            "results": TableInput(self.results, _schema([*keys, *flag, *read])),
        }


def _schema(columns: list[Column]) -> TableSchema:
    fix = "list the `factors`, and give `flag` or `affected` as a test of other columns"
    return TableSchema.of(columns, others=carried, if_absent=fix)


def _look_up(name: str, factors: list[str], key: str) -> None:
    if folded(name) not in map(folded, factors):
        problem = f"there is no factor {name}{did_you_mean(name, factors)}"
        raise invalid(problem, f"name one of {', '.join(factors)}", key)
