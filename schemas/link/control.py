"""The `control` block: which keys each estimator and engine takes, and their defaults."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from heldout.schemas.refusal import quoted
from heldout.schemas.section import Section
from heldout.schemas.values import Finite, Integer, Name, Positive, Seed, invalid

E1, E2, E3 = "fixed_shape_offset", "gaussian_posterior_bridge", "joint_offset"
SCALE = "link scale"
SAMPLERS = ("hmc", "mcmc")
WIDEST = 100  # logits, from which a sampler's exponentials could overflow
Count = Annotated[Integer, Field(ge=1, lt=2**31)]
# Past these, variances and precisions no longer share sixteen digits.
Deviation = Annotated[Positive, Field(ge=1e-12, le=1e12)]


@dataclass(frozen=True)
class Limits:
    """Of the search for a mode."""

    maxit: int = 2000
    gradient_tol: float = 1e-6
    rel_tol: float = 1e-10

    def least_gain(self, value: float) -> float:
        """Up to this, a change in the objective is too small to count."""
        return self.rel_tol * max(abs(value), 1.0)


@dataclass(frozen=True)
class Tolerances:
    """Of E1's integrals."""

    rel_tol: float = 1e-9
    abs_tol: float = 1e-11
    quantile_tol: float = 1e-8


_NEWTON, _QUADRATURE = asdict(Limits()), asdict(Tolerances())
_PREDICTION = {"prediction_rel_tol": 1e-9, "prediction_abs_tol": 1e-11}
_USUAL = _NEWTON | _QUADRATURE | _PREDICTION


def _limit(key: str, meaning: str) -> Any:
    return Field(None, description=f"{meaning}; by default {_USUAL[key]}.")


class DeltaPrior(Section):
    mean: Annotated[Finite, Field(ge=-1e6, le=1e6)] = Field(0.0, description="The prior's mean.")
    sd: Deviation = Field(5.0, description="The prior's standard deviation.")


class Mcmc(Section):
    chains: Integer = Field(4, ge=1, le=1000, description="Independent chains.")
    iter_warmup: Integer = Field(1000, ge=1, le=10**7, description="Tuning steps in each chain.")
    iter_sampling: Integer = Field(1000, ge=1, le=10**7, description="Draws kept from each chain.")
    adapt_delta: float = Field(0.9, gt=0, lt=1, description="The acceptance rate to tune for.")
    max_treedepth: Integer = Field(
        12, ge=1, le=20, description="The most doublings of a trajectory."
    )
    seed: Seed = Field(1, description="Governs the sampler and its starting points.")


def _not_removed(engine: object) -> object:
    if engine == "variational":
        problem = "the variational engine was removed, as its intervals could be far too narrow"
        raise invalid(problem, "remove this key: the default engine, hmc, is exact")
    return engine


def _number_or_estimate(given: object) -> object:
    if isinstance(given, str) and given != "estimate":
        raise invalid(f"must be a positive number or estimate, not {quoted(given)}", "correct it")
    return given


class Control(Section):
    # Once `filled`, a key is null only where it does not apply.
    delta_prior: DeltaPrior | None = Field(
        None, description="E1, E2, E3: the Normal prior on the offset; by default as below."
    )
    engine: Annotated[
        Literal["hmc", "map_laplace", "mcmc"] | None, BeforeValidator(_not_removed)
    ] = Field(None, description="All but E1: how the posterior is found; by default `hmc`.")
    max_draws: Integer | None = Field(
        None,
        ge=100,
        le=10**7,
        description="`hmc`: the most draws, over all chains; by default 100,000.",
    )
    shape_sd: Annotated[
        Deviation | Literal["estimate"] | None, BeforeValidator(_number_or_estimate)
    ] = Field(
        None,
        description="E3 and scale: the prior spread of a set's items, in logits. Give one number "
        "for all sets, or `estimate` for one each; no artifact supplies it. By default "
        "`estimate`, but 1 for E3 under `map_laplace` or `mcmc`.",
    )
    maxit: Count | None = _limit(
        "maxit", "All but E1: the most steps in the search for a mode, where `hmc` starts"
    )
    gradient_tol: Positive | None = _limit(
        "gradient_tol", "All but E1: the whitened gradient's norm at convergence"
    )
    rel_tol: Positive | None = Field(
        None,
        description="E1: the relative accuracy of the integrals. Otherwise the least relative gain "
        f"that counts as progress. By default {_NEWTON['rel_tol']}, but {_QUADRATURE['rel_tol']} "
        "for E1.",
    )
    abs_tol: Positive | None = _limit("abs_tol", "E1: the absolute accuracy of the integrals")
    quantile_tol: Positive | None = _limit(
        "quantile_tol", "E1: the accuracy of the interval's ends"
    )
    prediction_rel_tol: Positive | None = _limit(
        "prediction_rel_tol", "`map_laplace`: the relative accuracy of a probability"
    )
    prediction_abs_tol: Positive | None = _limit(
        "prediction_abs_tol", "`map_laplace`: the absolute accuracy of a probability"
    )
    subdivisions: Count = Field(
        1000, description="The most adaptive splits of an integral, and root iterations."
    )
    mcmc: Mcmc | None = Field(
        None, description="The sampler's settings, with `engine: mcmc`; by default as below."
    )
    initial: dict[Name, Finite] | None = Field(
        None, description="Names and numbers, recorded and never used."
    )

    @property
    def limits(self) -> Limits:
        return Limits(**self.model_dump(include=set(_NEWTON), exclude_none=True))

    @property
    def tolerances(self) -> Tolerances:
        return Tolerances(**self.model_dump(include=set(_QUADRATURE), exclude_none=True))

    def filled(self, method: str, seed: int) -> Self:
        """This block with the defaults of an estimator, or of `SCALE`."""
        engine = self.engine or "hmc"
        if method != E1 and engine not in _ENGINES[method]:
            fix = f"choose {' or '.join(_ENGINES[method])}"
            raise invalid(f"{engine} is not an engine of {method}", fix, "control.engine")
        defaults = _defaults(method, engine)
        for key, value in self:
            if value is not None and key not in (*defaults, "subdivisions", "initial"):
                other = {"mcmc": "mcmc", "max_draws": "hmc"}.get(key)
                is_offered = other in _ENGINES.get(method, ())
                owner = f"the {engine} engine" if is_offered else method
                fix = f"remove it, or set `control.engine: {other}`" if is_offered else "remove it"
                raise invalid(f"this is not a control of {owner}", fix, f"control.{key}")
        if self.shape_sd == "estimate" and engine == "map_laplace":
            fix = "give a number, or use the default engine"
            raise invalid("map_laplace cannot estimate a spread", fix, "control.shape_sd")
        if engine in SAMPLERS and isinstance(self.shape_sd, float | int) and self.shape_sd > WIDEST:
            problem = f"a sampler takes a spread of at most {WIDEST} logits"
            raise invalid(problem, "give less, or `estimate`", "control.shape_sd")
        absent = {key: value for key, value in defaults.items() if getattr(self, key) is None}
        mcmc = self.mcmc or Mcmc()
        if engine == "mcmc" and "seed" not in mcmc.model_fields_set:
            absent["mcmc"] = mcmc.model_copy(update={"seed": seed})
        return self.model_copy(update=absent)


_ENGINES = {
    E2: ("hmc", "map_laplace"),
    E3: ("hmc", "map_laplace", "mcmc"),
    SCALE: ("hmc", "mcmc"),
}


def _defaults(method: str, engine: str) -> dict[str, Any]:
    defaults: dict[str, Any] = {} if method == SCALE else {"delta_prior": DeltaPrior()}
    if method == E1:
        return defaults | _QUADRATURE
    defaults |= {"engine": engine, **_NEWTON}
    if method != SCALE:
        defaults |= _PREDICTION
    if method != E2:
        defaults["shape_sd"] = "estimate" if method == SCALE or engine == "hmc" else 1.0
    if engine == "hmc":
        defaults["max_draws"] = 100_000
    return defaults | ({"mcmc": Mcmc()} if engine == "mcmc" else {})
