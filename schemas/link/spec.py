"""The specs of `link scale`, `prepare`, `fit` and `predict`."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from heldout.schemas.inputs import ArtifactInput, Input, Inputs, Parent, TableInput
from heldout.schemas.link import tables
from heldout.schemas.link.control import E1, E2, E3, SAMPLERS, SCALE, Control
from heldout.schemas.refusal import Refusal, did_you_mean
from heldout.schemas.section import Section
from heldout.schemas.source import TableSource
from heldout.schemas.spec import Spec
from heldout.schemas.values import Finite, Integer, Name, Seed, invalid

Variant = Literal["btl", "btl_b", "btl_e", "btl_e_b"]
Estimator = Literal["fixed_shape_offset", "gaussian_posterior_bridge", "joint_offset"]
Whole = Annotated[Integer, Field(ge=0, lt=2**63)]
ROLES = ("hub", "spoke")
PAYLOADS = {E1: "points", E2: "draws", E3: "observations"}
SCHEMAS = {
    "items": tables.ITEMS,
    "points": tables.POINTS,
    "draws": tables.DRAWS,
    "observations": tables.JUDGMENTS,
}
COUNTS = ("phase_a_hub", "phase_a_spoke", "cross", "source_hub", "source_spoke")
FINGERPRINTS = ("phase_a_hub", "phase_a_spoke", "cross", "judge", "config", "input")
VARIANT_HELP = "To `btl`, `btl_b` adds position bias, `btl_e` lapses, and `btl_e_b` both."
ITEMS_HELP = "A table of the set's items; by default those in the data."
PER_JUDGE_HELP = "Give each name in the column `judge` a position bias and a lapse rate of its own."
MOST_STORED_VALUES = 25_000_000  # of draws, by default


def stored_draws(items: int, wanted: int = 1000) -> int:
    return max(200, min(wanted, MOST_STORED_VALUES // max(items, 1)))


def has_bias(variant: str) -> bool:
    return variant.endswith("_b")


def has_lapses(variant: str) -> bool:
    return "_e" in variant


class ScaleSpec(Spec):
    set_id: Name | None = Field(None, description="The set's name, which a link then checks.")
    observations: TableSource = Field(description="The table of judgments within the set.")
    items: TableSource | None = Field(None, description=ITEMS_HELP)
    model_variant: Variant = Field(description=VARIANT_HELP)
    per_judge: bool = Field(False, description=PER_JUDGE_HELP)
    trait: Name | None = Field(None, description="What was judged; linked sets must agree.")
    n_draws: Integer | None = Field(
        None,
        ge=2,
        description="How many draws are stored. Not with `mcmc`, which stores all. By default "
        "twice the items or 1,000, but at most 2.5 × 10⁷/items and at least 200.",
    )
    seed: Seed = Field(
        1, description="Governs the draws, and is the default of `control.mcmc.seed`."
    )
    control: Control = Field(default_factory=Control, description="The engine and its limits.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        control = self.control.filled(SCALE, self.seed)
        if control.mcmc and self.n_draws:
            fix = "remove it, and set `control.mcmc.iter_sampling`"
            raise invalid("under mcmc the draws are the sampler's", fix, "n_draws")
        return self.model_copy(update={"control": control})

    def inputs(self) -> dict[str, Input]:
        paths = {"observations": self.observations, "items": self.items}
        return {key: TableInput(path, SCHEMAS[key]) for key, path in paths.items() if path}

    def settled(self, inputs: Inputs) -> Self:
        if self.n_draws or self.control.mcmc:
            return self
        judged = inputs.tables["observations"]
        sides = ("winner", "loser") if "loser" in judged.columns else ("a_item", "b_item")
        items = {item for side in sides for item in judged[side].unique()}
        count = inputs.tables["items"].height if self.items else len(items)
        return self.model_copy(update={"n_draws": self.draws_for(count)})

    def draws_for(self, items: int) -> int:
        return self.n_draws or stored_draws(items, max(1000, 2 * items))


class Source(Section):
    artifact_hash: Name | None = Field(None, description="What the payload was taken from.")
    reference_hash: Name | None = Field(None, description="The frozen reference that it is.")
    evidence_hash: Name | None = Field(None, description="The judgments behind it.")
    n_observations: Whole | None = Field(None, description="How many judgments lie behind it.")
    trait: Name | None = Field(None, description="What was judged; the sets must agree.")
    orientation: Literal["higher_is_better"] | None = Field(None, description="Which way is up.")


class ItemSet(Section):
    set_id: Name = Field(description="The set's name.")
    items: TableSource | None = Field(None, description=ITEMS_HELP)
    points: TableSource | None = Field(None, description="E1: a table of `item_id` and `theta`.")
    draws: TableSource | None = Field(
        None, description="E2: a column per item, or the columns `draw`, `item_id` and `theta`."
    )
    observations: TableSource | None = Field(None, description="E3: the judgments within the set.")
    artifact: Name | None = Field(None, description="Any estimator: a result of `link scale`.")
    source: Source = Field(
        default_factory=Source,
        description="What you assert of the payload. A scale fills in its `run`, `evidence`, "
        "count and trait.",
    )


class Judge(Section):
    artifact: Name | None = Field(
        None, description="A scale, which supplies the variant and what is known of the judge."
    )
    model_variant: Variant | None = Field(None, description=VARIANT_HELP)
    beta: Annotated[Finite, Field(ge=-1e6, le=1e6)] | None = Field(
        None, description="The advantage of being shown first, in logits."
    )
    epsilon: float | None = Field(None, ge=0, le=1, description="The share of random judgments.")
    link: Literal["logit"] = Field("logit", description="The link function.")
    source: Name | None = Field(None, description="Where `beta` and `epsilon` came from.")

    @property
    def is_unknown(self) -> bool:
        """A variant with terms is given alone."""
        given = self.artifact, self.beta, self.epsilon, self.source
        return self.model_variant != "btl" and all(each is None for each in given)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.artifact:
            for key in ("model_variant", "beta", "epsilon", "source"):
                if getattr(self, key) is not None:
                    raise invalid("the artifact supplies this", "remove it, or `artifact`", key)
            return self
        if self.model_variant is None:
            raise invalid(
                "this key is required", "add it, or give `artifact` alone", "model_variant"
            )
        if self.is_unknown:
            return self
        variant, absent = str(self.model_variant), dict[str, float]()
        if self.source is None and variant != "btl":
            raise invalid("this key is required", "say where the numbers came from", "source")
        for key, has_term in (("beta", has_bias(variant)), ("epsilon", has_lapses(variant))):
            if has_term and getattr(self, key) is None:
                raise invalid(f"{variant} needs this key", "give the judge's value", key)
            if not has_term and getattr(self, key):
                fix = "remove it, or choose a model_variant that has it"
                raise invalid(f"{variant} has no {key}, so it must be 0", fix, key)
            if not has_term:
                absent[key] = 0.0
        return self.model_copy(update=absent)


class Expected(Section):
    counts: dict[Name, Whole | None] = Field({}, description=f"Any of `{'`, `'.join(COUNTS)}`.")
    fingerprints: dict[Name, Name] = Field({}, description=f"Any of `{'`, `'.join(FINGERPRINTS)}`.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        for block, known in (("counts", COUNTS), ("fingerprints", FINGERPRINTS)):
            for key in getattr(self, block):
                if key not in known:
                    problem = f"unknown key{did_you_mean(key, known)}"
                    raise invalid(problem, "correct or remove it", f"{block}.{key}")
        return self


class Provenance(Section):
    source_commit: Name | None = Field(None, description="Free text, copied to the summary.")
    expected: Expected | None = Field(None, description="Values that the evidence must match.")


class PrepareSpec(Spec):
    estimator: Estimator = Field(
        description="Known as E1, E2 and E3. With both sets' judgments, start from E3."
    )
    hub: ItemSet = Field(
        description="The set that fixes the ruler's zero. It has one payload: the estimator's "
        "table, or `artifact`. With `judgments`, it has only its `set_id`."
    )
    spoke: ItemSet | None = Field(
        None, description="The set to place against the hub, given in the same way."
    )
    cross: TableSource | None = Field(
        None, description="The judgments across those two; a header alone means none."
    )
    judgments: TableSource | None = Field(
        None,
        description="E3: every judgment, within and across any number of sets, in place of "
        "payloads, `spoke` and `cross`.",
    )
    items: TableSource | None = Field(
        None,
        description="With `judgments`: a table of `item_id` and `set_id`, unless the judgments "
        "have `a_set` and `b_set`.",
    )
    judge: Judge = Field(
        description="A `model_variant` alone, to estimate the judge (E3); a scale's `artifact`; "
        "or the variant with its `beta`, `epsilon` and `source`, to freeze it."
    )
    per_judge: bool = Field(
        False, description=f"E3: {PER_JUDGE_HELP[0].lower()}{PER_JUDGE_HELP[1:]}"
    )
    seed: Seed = Field(
        1, description="Governs the draws, and is the default of `control.mcmc.seed`."
    )
    control: Control = Field(default_factory=Control, description="The prior, engine and limits.")
    provenance: Provenance | None = Field(None, description="A note, and checks on the evidence.")

    @model_validator(mode="before")
    @classmethod
    def _need_estimator(cls, given: object) -> object:
        if isinstance(given, dict) and not given.keys() - cls.model_fields.keys():
            fix = f"choose one of {', '.join(get_args(Estimator))}"
            if given.get("estimator") is None:
                raise invalid("this key is required, and has no default", fix, "estimator")
        return given

    @model_validator(mode="after")
    def _check(self) -> Self:
        control = self.control.filled(self.estimator, self.seed)
        if self.judgments:
            self._check_one_table()
        else:
            self._check_two_sets()
        is_joint = self.estimator == E3 and control.engine in SAMPLERS
        joint = f"use {E3} with its default engine"
        if self.judge.is_unknown and not is_joint:
            method = control.engine if self.estimator == E3 else self.estimator
            fix = f"give its beta, epsilon and source, or a scale's artifact; or {joint}"
            raise invalid(f"{method} cannot estimate the judge", fix, "judge")
        if self.per_judge and not is_joint:
            raise invalid("only a joint fit can tell judges apart", joint, "per_judge")
        if self.per_judge and (self.judge.beta or self.judge.epsilon or self.judge.source):
            fix = "give `judge` its model_variant alone"
            raise invalid("judges cannot differ if their numbers are given", fix, "per_judge")
        return self.model_copy(update={"control": control})

    def _check_one_table(self) -> None:
        if self.estimator != E3:
            raise invalid(f"only {E3} (E3) takes one table", f"choose {E3}", "judgments")
        own = (f"hub.{key}" for key in (*SCHEMAS, "artifact") if getattr(self.hub, key))
        for key in (*own, *(key for key in ("spoke", "cross") if getattr(self, key))):
            raise invalid("`judgments` and `items` take its place", "remove it, or those", key)

    def _check_two_sets(self) -> None:
        for key in ("spoke", "cross"):
            if getattr(self, key) is None:
                fix = "add it, or give every judgment in one table, as `judgments`"
                raise invalid("this key is required", fix, key)
        if self.items:
            raise invalid("this goes with `judgments`", "use hub.items and spoke.items", "items")
        if self.spoke and self.hub.set_id == self.spoke.set_id:
            problem = f"the hub and the spoke are both named {self.hub.set_id}"
            raise invalid(problem, "give each set its own name", "spoke.set_id")
        wanted = PAYLOADS[self.estimator]
        for role, side in self.sides.items():
            given = [key for key in (*PAYLOADS.values(), "artifact") if getattr(side, key)]
            if given not in ([wanted], ["artifact"]):
                problem = f"{self.estimator} takes exactly one payload, {wanted} or artifact"
                found = " and ".join(given) or "neither"
                fix = f"give only `{wanted}` or only `artifact`, or choose another estimator"
                raise invalid(f"{problem}, but this set has {found}", fix, role)

    @property
    def sides(self) -> dict[str, ItemSet]:
        return dict(zip(ROLES, (self.hub, self.spoke))) if self.spoke else {}

    def inputs(self) -> dict[str, Input]:
        wanted: dict[str, Input] = {}
        for role, side in self.sides.items():
            for key, schema in SCHEMAS.items():
                if path := getattr(side, key):
                    wanted[f"{role}.{key}"] = TableInput(path, schema)
            if side.artifact:
                wanted[f"{role}.artifact"] = ArtifactInput(side.artifact, "link.scale")
        if self.judge.artifact:
            wanted["judge.artifact"] = ArtifactInput(self.judge.artifact, "link.scale")
        for key in ("cross", "judgments", "items"):
            if source := getattr(self, key):
                schema = tables.ITEMS_IN_SETS if key == "items" else tables.JUDGMENTS
                wanted[key] = TableInput(source, schema)
        return wanted


class FitSpec(Spec):
    """`link fit` takes this, or the spec of `link prepare` as it stands."""

    prepared: Name = Field(description="A result of `link prepare`.")
    control: Control | None = Field(None, description="Recorded from `prepared`; set it there.")
    seed: Seed | None = Field(None, description="Governs `hmc`; by default that of `prepared`.")

    def inputs(self) -> dict[str, Input]:
        return {"prepared": ArtifactInput(self.prepared, "link.prepare")}

    def settled(self, inputs: Inputs) -> Self:
        control = recorded_control(inputs.parents["prepared"])
        if self.control not in (None, control):
            fix = "set it in the spec of `link prepare`, or give that spec to `link fit`"
            raise Refusal("controls were fixed when the evidence was prepared", fix, key="control")
        seed = inputs.parents["prepared"].manifest.spec["seed"] if self.seed is None else self.seed
        return self.model_copy(update={"control": control, "seed": seed})


def recorded_control(prepared: Parent) -> Control:
    try:
        spec = prepared.manifest.spec
        control = spec["control"]
        if control["engine"] == "variational":  # from 0.1.0
            control = control | {"engine": "hmc"}
        return Control.model_validate(control).filled(spec["estimator"], spec["seed"])
    except KeyError, TypeError, ValueError:
        problem = "the artifact is damaged: its manifest has no valid controls"
        raise Refusal(problem, "run `link prepare` again", key="prepared") from None


class PredictSpec(Spec):
    fit: Name = Field(description="A result of `link fit` or `link scale`.")
    pairs: TableSource = Field(
        description="Pairs of its items, with outcomes if they are to be scored. "
        "For a hub and a spoke, each must have one item from each."
    )

    def inputs(self) -> dict[str, Input]:
        fit = ArtifactInput(self.fit, "link.fit", ("link.scale",))
        return {"fit": fit, "pairs": TableInput(self.pairs, tables.PAIRS)}
