"""Write studies for `heldout link` whose judgments are in one table.

`usual` is a crowd's votes, with ties and many judges. `large` is the large workload of link.py, the
same with 20,000 items a set, and ten sets with a million judgments.
"""

from dataclasses import replace

import link
import numpy as np
import polars as pl
import yaml
from command_line import arguments
from scipy.special import expit

VARIANT = {"model_variant": "btl_e_b"}


def votes(rng: np.random.Generator, items: int = 60, judges: int = 120) -> pl.DataFrame:
    rows, share = 9000, rng.dirichlet(np.ones(judges))
    left, judge = rng.integers(items, size=rows), rng.choice(judges, rows, p=share)
    right, theta = (left + rng.integers(1, items, size=rows)) % items, rng.normal(size=items)
    t, lapse = theta[left] - theta[right], rng.beta(2, 20, judges)[judge]
    t += rng.normal(0, 0.3, judges)[judge]
    winner = np.where(rng.random(rows) < (1 - lapse) * expit(t) + lapse / 2, "left", "right")
    winner[rng.random(rows) < 1.5 / (1.5 + 2 * np.cosh(t / 2))] = "tie"
    return pl.DataFrame({"left": left, "right": right, "worker": judge, "winner": winner})


def linked(rng: np.random.Generator, sets: int, items: int, cross: int) -> pl.DataFrame:
    """Twenty comparisons an item within its set, and `cross` between each set and the next."""
    shapes, size = rng.normal(size=(sets, items)), link.SIZES["large"]
    theta = shapes - shapes.mean(axis=1, keepdims=True) + link.OFFSET * np.arange(sets)[:, None]
    truth = pl.DataFrame({"theta": theta.ravel()}).with_row_index("item_id")
    truth = truth.with_columns(set_id=pl.format("set{}", pl.col("item_id") // items))
    pairs = []
    for number in range(sets):
        own = link.within_pairs(rng, replace(size, items=items, within=10 * items))
        pairs.append(np.add(own, number * items))
        if number:
            pairs.append(np.add(link.cross_pairs(rng, items, cross), (number - 1) * items))
    return link.judged(rng, truth, *np.hstack(pairs), "row")


def main() -> None:
    given = arguments(("usual", "large"), __doc__)
    rng = np.random.default_rng(given.seed)

    def write(name: str, rows: pl.DataFrame, spec: dict[str, object]) -> None:
        rows.write_csv(given.folder / f"{name}.csv")
        (given.folder / f"{name}.yaml").write_text(yaml.safe_dump(spec))

    if given.size == "usual":
        columns = {"a_item": "left", "b_item": "right", "judge": "worker"}
        source = {"path": "votes.csv", "columns": columns}
        write("votes", votes(rng), {"observations": source, "per_judge": True} | VARIANT)
        return
    studies = {"large": (2, 2500, 5000), "items": (2, 20_000, 40_000), "sets": (10, 8200, 20_000)}
    for name, shape in studies.items():
        spec = {"estimator": "joint_offset", "hub": {"set_id": "set0"}, "judge": VARIANT}
        write(name, linked(rng, *shape), spec | {"judgments": f"{name}.csv"})


if __name__ == "__main__":
    main()
