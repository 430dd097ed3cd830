"""The engine `hmc`: four chains, tuned together, and run until their gates are passed."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from heldout.engine.link.model import Model
from heldout.engine.link.sampling.convergence import MOST_RHAT, ess_and_rhat
from heldout.engine.link.sampling.kernel import Stretch, Tuning, advance
from heldout.engine.link.sampling.sample import Gate, Parameters, Sample
from heldout.engine.link.sampling.target import Target
from heldout.engine.link.sampling.tuning import first_tuning, retuned
from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.parallel.workers import Workers
from heldout.schemas.link.control import Control

CHAINS = 4
WARM_UP = (10, 15, 25, 50, 20)  # iterations; the mass is learnt anew after all but the last
OFFSET_ESS, OTHER_ESS = 1000, 400
WATCHED_ITEMS = 25  # evenly taken; their median stands for all
MOST_HELD = 50_000_000  # values of the items' draws, and of the parameters'


@dataclass
class _Chains:
    target: Target
    watch: Ints
    places: list[Floats]
    generators: list[np.random.Generator]
    workers: Workers

    def run(self, tuning: Tuning, iterations: int, thinning: int = 0) -> tuple[Stretch, Tuning]:
        """With no thinning, this is warm-up. What is returned has the chains on its first axis."""
        posterior, warming = self.target.posterior, not thinning
        kept = 0 if warming else iterations // thinning
        out = Stretch(
            np.empty((CHAINS, iterations, self.target.parameters)),
            np.empty((CHAINS, iterations, len(self.watch))),
            np.empty((CHAINS, kept, posterior.set_starts[-1]), np.float32),
            np.empty((CHAINS, iterations * warming, 2, len(tuning.sd)), np.float32),
        )

        def one(out: Stretch, chain: int) -> float:
            own, rng = Stretch(*(each[chain] for each in out)), self.generators[chain]
            self.places[chain], step = advance(
                posterior, tuning, self.places[chain], self.watch, own, rng
            )
            return step

        steps = list(
            self.workers.map("Warming up" if warming else "Sampling", one, out, range(CHAINS))
        )
        return out, tuning._replace(step=float(np.median(steps)))


def sample(
    model: Model, target: Target, control: Control, seed: int, wanted: int, workers: Workers
) -> Sample:
    """At least `wanted` draws of the shapes are kept, if `control.max_draws` allows."""
    items, generators = len(model.set_of), np.random.default_rng(seed).spawn(CHAINS)
    mode = target.mode(control.limits)
    places = [mode + target.sd * rng.standard_normal(len(mode)) for rng in generators]
    watch = np.unique(np.linspace(0, items - 1, WATCHED_ITEMS).astype(int))
    # The chains share memory, and wait for each other too often for a cluster.
    chains = _Chains(target, watch, places, generators, replace(workers, cluster=None))
    tuning = first_tuning(target, mode)
    for iterations in WARM_UP[:-1]:
        warm, tuning = chains.run(tuning, iterations)
        tuning = retuned(tuning, warm.path.reshape(-1, 2, len(mode)), target.parameters)
    tuning = chains.run(tuning, WARM_UP[-1])[1]

    most = min(control.max_draws or wanted, max(wanted, MOST_HELD // target.parameters)) // CHAINS
    room = ceil(2 * max(wanted, np.clip(MOST_HELD // items, 1000, 4000)) / CHAINS)
    cheap = int(np.clip(2e6 // (len(target.posterior.a) + 3 * items), 250, 1000))
    length, thinning = max(ceil(wanted / CHAINS), cheap), 1
    drawn = chains.run(tuning, 0, 1)[0]
    while True:
        length, done = min(length, most), drawn.parameters.shape[1]
        while length > room * thinning and done % (2 * thinning) == 0:
            drawn, thinning = drawn._replace(shapes=drawn.shapes[:, ::2]), 2 * thinning
        unit = 4 * thinning
        added = min(ceil((length - done) / unit), (most - done) // unit) * unit
        more = chains.run(tuning, added, thinning)[0]
        drawn = _joined(drawn, more) if done else more
        parameters = Parameters.of(drawn.parameters, model, seed)
        gates = _gates(model, target, drawn, parameters, watch)
        done += added
        if all(gate.passed for gate in gates) or most - done < 2 * unit:
            fix = "raise `control.max_draws`, or try `control.engine: mcmc`"
            return Sample(parameters, drawn.shapes, gates, "hmc_gate_failed", fix)
        length = ceil(done * np.clip(1.1 * max(map(_shortfall, gates)), 1.2, 2))


def _joined(*stretches: Stretch) -> Stretch:
    return Stretch._make(np.hstack(parts) for parts in zip(*stretches))


def _gates(
    model: Model, target: Target, drawn: Stretch, parameters: Parameters, watch: Ints
) -> list[Gate]:
    sets, free = len(model.set_sizes), target.sd[-target.parameters :] > 0
    items = drawn.watched + parameters.offsets[..., model.set_of[watch]]
    varying = np.ptp(items, axis=(0, 1)) > 0
    others = drawn.parameters[..., sets:]
    quantities = {
        "offset": parameters.offsets[..., 1:],
        "spread": others[..., :sets][..., free[sets : 2 * sets]],
        "judge": others[..., sets:][..., free[2 * sets :]],
        # If the chains could move and did not, the items' figures are undefined, and fail.
        "median_item": items[..., varying] if varying.any() or max(model.set_sizes) == 1 else items,
    }
    found = {name: ess_and_rhat(each) for name, each in quantities.items() if each.shape[2]}
    if "median_item" in found:
        found["median_item"] = np.median(found["median_item"], axis=1, keepdims=True)
    rhat = np.max([each[1].max() for each in found.values()], initial=1.0)
    least = {name: OFFSET_ESS if name == "offset" else OTHER_ESS for name in found}
    return [
        Gate("rhat", rhat, MOST_RHAT, is_least=False),
        *(
            Gate(f"ess_bulk_{name}", each[0].min(), least[name], True)
            for name, each in found.items()
        ),
    ]


def _shortfall(gate: Gate) -> float:
    """About how many times as many draws would pass it."""
    ratio = gate.limit / gate.value if gate.is_least else (gate.value - 1) / (gate.limit - 1)
    return float(np.nan_to_num(ratio, nan=2))
