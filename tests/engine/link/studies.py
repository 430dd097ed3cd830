"""Small paired-comparison studies, and the specs that link them."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit
from support import analyse, assert_refused, read_artifact, run, write_job

E1, E2, E3 = "fixed_shape_offset", "gaussian_posterior_bridge", "joint_offset"
PAYLOADS = {E1: "points", E2: "draws", E3: "observations"}
ROLES = {"hub": "H", "spoke": "S"}
LAPLACE = {"engine": "map_laplace"}
# Each estimator under each engine but the audit.
DETERMINISTIC = [(E1, {}), (E2, LAPLACE), (E3, LAPLACE)]
METHODS = [*DETERMINISTIC, (E2, {}), (E3, {})]
COLUMNS = dict.fromkeys(["observation_id", "a_set", "a_item", "b_set", "b_item"], pl.String)


def judgments(prefix, rows):
    """From (A, B, y_a) rows. An item's first letter names its set: h1 is in H."""
    rows = [
        (f"{prefix}{n}", a[0].upper(), a, b[0].upper(), b, int(y))
        for n, (a, b, y) in enumerate(rows, 1)
    ]
    return pl.DataFrame(rows, COLUMNS | {"y_a": pl.Int64}, orient="row")


@dataclass(frozen=True)
class Study:
    """`frames` has `cross` and, for each role, `ROLE_items` and the three payloads."""

    frames: dict
    pairs: pl.DataFrame
    beta: float
    epsilon: float

    def __getitem__(self, name):
        return self.frames[name]

    def having(self, **frames):
        return replace(self, frames=self.frames | frames)

    def job(self, estimator, control=None, **keys):
        """The spec and its frames. A block in `keys` is merged into the spec's."""
        payload = PAYLOADS[estimator]
        spec = {"estimator": estimator, "control": control or {}, "cross": "cross.parquet"}
        frames = {"cross": self["cross"]}
        for role, set_id in ROLES.items():
            spec[role] = {"set_id": set_id}
            for key in ("items", payload):
                if (frame := self[f"{role}_{key}"]) is not None:
                    suffix = "csv" if isinstance(frame, str) else "parquet"
                    spec[role][key], frames[f"{role}_{key}"] = f"{role}_{key}.{suffix}", frame
        if isinstance(self["cross"], str):
            spec["cross"] = "cross.csv"
        judge = {"model_variant": "btl_e_b", "beta": self.beta, "epsilon": self.epsilon}
        spec["judge"] = judge | {"source": "simulation"}
        for key, value in keys.items():
            spec[key] = spec.get(key, {}) | value if isinstance(value, dict) else value
        return spec, frames

    def fit(self, estimator, control=None, command="fit", **keys):
        spec, frames = self.job(estimator, control, **keys)
        return analyse(f"link {command}", spec, **frames)

    def predict(self, estimator, control=None, pairs=None):
        """The fit, and its predictions."""
        spec, frames = self.job(estimator, control)
        with tempfile.TemporaryDirectory() as scratch:
            chain = Chain(Path(scratch))
            fit = chain.step("fit", spec, "fit", **frames)
            pairs = self.pairs if pairs is None else pairs
            return fit, chain.step("predict", {"fit": "fit"}, "out", pairs=pairs)

    def refused(self, words, estimator, control=None, **keys):
        spec, frames = self.job(estimator, control, **keys)
        return assert_refused("link fit", spec, words, **frames)

    def scale_job(self, variant="btl", role="hub", **keys):
        frames = {key: self[f"{role}_{key}"] for key in ("observations", "items")}
        spec = {"set_id": ROLES[role], "model_variant": variant} | keys
        return spec, {key: frame for key, frame in frames.items() if frame is not None}

    def scale(self, variant="btl", role="hub", **keys):
        spec, frames = self.scale_job(variant, role, **keys)
        return analyse("link scale", spec, **frames)


def simulate(seed=0, sizes=(4, 3), within=6, cross=15, delta=0.8, beta=0.2, epsilon=0.1):
    """`within` is the number of judgments for each item."""
    rng, theta, frames, ids = np.random.default_rng(seed), {}, {}, {}

    def judged(prefix, pairs):
        margins = np.array([theta[a] - theta[b] + beta for a, b in pairs])
        won = rng.random(len(pairs)) < (1 - epsilon) * expit(margins) + epsilon / 2
        return judgments(prefix, [(*pair, y) for pair, y in zip(pairs, won)])

    for role, size, shift in zip(ROLES, sizes, (0, delta)):
        names = ids[role] = sorted(f"{role[0]}{n}" for n in range(1, size + 1))
        shape = rng.normal(size=size)
        theta |= dict(zip(names, shape - shape.mean() + shift))
        pairs = [rng.choice(names, 2, replace=False) for _ in range(within * size * (size > 1))]
        noise = rng.normal(size=(3 * size + 2, size)) @ rng.normal(size=(size, size))
        frames |= {
            f"{role}_items": pl.DataFrame({"item_id": names}),
            f"{role}_points": pl.DataFrame({"item_id": names, "theta": shape}),
            f"{role}_draws": pl.DataFrame(shape + 0.4 * noise / size**0.5, names, orient="row"),
            f"{role}_observations": judged(role, pairs),
        }

    def across(prefix, count):
        pairs = [[rng.choice(names) for names in ids.values()] for _ in range(count)]
        return judged(prefix, [rng.permutation(pair) for pair in pairs])

    return Study(frames | {"cross": across("x", cross)}, across("p", 8), beta, epsilon)


@dataclass(frozen=True)
class League:
    """One table of votes on any number of sets. An item's first letter names its set."""

    votes: pl.DataFrame
    items: pl.DataFrame

    def having(self, votes):
        return replace(self, votes=votes)

    def job(self, variant="btl_e_b", **keys):
        spec = {"estimator": E3, "hub": {"set_id": "H"}, "judge": {"model_variant": variant}}
        return spec | keys, {"judgments": self.votes, "items": self.items}

    def fit(self, *options, command="fit", **keys):
        spec, frames = self.job(**keys)
        return analyse(f"link {command}", spec, *options, **frames)

    def refused(self, words, **keys):
        spec, frames = self.job(**keys)
        return assert_refused("link fit", spec, words, **frames)

    def scale(self, variant="btl_e_b", **keys):
        """Of all the items, as one set."""
        return analyse("link scale", {"model_variant": variant} | keys, observations=self.votes)


def league(seed=0, sizes=(3, 2, 2), votes=90, biases=(0.4, -0.2), nu=0.5):
    """There is a judge for each bias. The sets are H, S and then C, which sorts before both."""
    rng = np.random.default_rng(seed)
    ids = np.array([f"{name}{n + 1}" for name, size in zip("hsc", sizes) for n in range(size)])
    theta = rng.normal(size=len(ids)) + 0.5 * np.repeat(np.arange(len(sizes)), sizes)
    a, judge = rng.integers(len(ids), size=votes), rng.integers(len(biases), size=votes)
    b = (a + rng.integers(1, len(ids), size=votes)) % len(ids)
    t = theta[a] - theta[b] + np.take(biases, judge)
    y_a = 1.0 * (rng.random(votes) < 0.9 * expit(t) + 0.05)
    y_a[rng.random(votes) < nu / (nu + 2 * np.cosh(t / 2))] = 0.5
    # As text, judge 10 sorts before judge 9.
    rows = {"a_item": ids[a], "b_item": ids[b], "y_a": y_a, "judge": (9 + judge).astype(str)}
    items = {"item_id": ids, "set_id": [item[0].upper() for item in ids]}
    return League(pl.DataFrame(rows), pl.DataFrame(items))


def message(result, code):
    (found,) = (each["message"] for each in result.manifest["warnings"] if each["code"] == code)
    return found


def draws_of(result):
    """(draws, items)."""
    items = result["items" if "items" in result.tables else "points"].height
    return result["draws"]["theta"].to_numpy().reshape(-1, items)


def two_camps(far=12, near=12, epsilon=0.2):
    """Cross rows that put the one spoke item level with the top hub item, or with the bottom."""
    points = np.array([4.0, -4.0])
    noise = np.array([[0.1], [0.0], [-0.1]]) * [1, -1]
    camps = [("h1", far), ("h2", near)]
    cross = [("s1", item, y) for item, count in camps for y in (0, 1) for _ in range(count)]
    return simulate(sizes=(2, 1), beta=0.0, epsilon=epsilon).having(
        hub_points=pl.DataFrame({"item_id": ["h1", "h2"], "theta": points}),
        hub_draws=pl.DataFrame(points + noise, ["h1", "h2"], orient="row"),
        cross=judgments("x", cross),
    )


def one_sided(count=30, **options):
    """The spoke wins every cross row."""
    study = simulate(cross=count, **options)
    return study.having(cross=study["cross"].with_columns(y_a=pl.col("a_set") == "S"))


def long_form(draws):
    return draws.with_row_index("draw", 1).unpivot(
        index="draw", variable_name="item_id", value_name="theta"
    )


@dataclass(frozen=True)
class Chain:
    """Commands run in one folder, so that each can name the results before it."""

    folder: Path

    def attempt(self, command, spec, out, **frames):
        write_job(self.folder, spec, **frames)
        return run("link", command, "spec.yaml", "-o", out, cwd=self.folder)

    def step(self, command, spec, out, **frames):
        done = self.attempt(command, spec, out, **frames).ok()
        return read_artifact(self.folder / out, done)

    def refused(self, words, command, spec, **frames):
        self.attempt(command, spec, "refused", **frames).refused("fix:", *words)
        assert not (self.folder / "refused").exists()

    def scales(self, study, variant="btl_e_b", **keys):
        """Both sets' scales, and a spec that links them but for its estimator."""
        spec = {"judge": {"artifact": "hub"}}
        for role, set_id in ROLES.items():
            scale, frames = study.scale_job(variant, role, **keys)
            self.step("scale", scale, role, **frames)
            spec[role] = {"set_id": set_id, "artifact": role}
        return spec
