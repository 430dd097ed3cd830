"""What is raced against what, and the targets. An analysis adds its rows here."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Peer:
    """A script in peers/. Its last line of output is JSON: `peer`, `seconds`, `scaled_from`."""

    script: str
    needs: tuple[str, ...]  # R packages or Python modules, as they are loaded
    install: str  # how to get them
    sizes: tuple[str, ...] = ("usual",)
    # It takes our artifact after the folder, and may add its own `score` for what we chose.
    rescores: bool = False
    variable: str | None = None  # of the environment, which it needs set


def scikit_learn(script: str, rescores: bool = False) -> Peer:
    install = ".venv/bin/pip install scikit-learn"
    return Peer(script, ("sklearn",), install, ("usual", "large"), rescores)


@dataclass(frozen=True)
class Row:
    """Commands are arguments of `heldout`, run in the workload's folder. Targets are optional."""

    name: str
    workload: str  # a script in workloads/
    command: str  # timed; the harness adds -o, --workers and --force
    setup: tuple[str, ...] = ()  # run before it, untimed
    peer: Peer | None = None
    sizes: tuple[str, ...] = ("usual", "large")
    min_ratio: dict[str, float] = field(default_factory=dict)  # by size: the peer's CPU over ours
    max_growth: float | None = None  # our CPU on `large` over `usual`
    against: tuple[str, float] | None = None  # another command, and the most times its CPU
    max_memory_gb: dict[str, float] = field(default_factory=dict)  # by size
    max_score_gap: float | None = None  # per cent, between our summary's `score` and the peer's
    min_speedup: dict[str, float] = field(default_factory=dict)  # by size: of two workers over one
    once: bool = False  # a single run on one worker, which keeps the many minor rows short
    as_given: bool = False  # the harness adds nothing to the command


def r_peer(script: str, package: str, rescores: bool = False) -> Peer:
    install = (
        "micromamba create -n peers -c conda-forge r-base r-fixest r-ranger r-nanoparquet r-yaml"
        " && micromamba activate peers"
    )
    return Peer(script, (package, "nanoparquet", "yaml"), install, rescores=rescores)


def select_regression(name: str, max_score_gap: float) -> Row:
    return Row(
        name=f"select-{name}",
        workload="selection.py",
        command=f"select {name}.yaml",
        peer=scikit_learn(f"select_{name}.py", rescores=True),
        min_ratio={"usual": 6, "large": 10},
        max_memory_gb={"usual": 0.3, "large": 0.5},
        max_score_gap=max_score_gap,
    )


def select_variant(name: str, arguments: str) -> Row:
    """An option that no peer has, timed where a rows-by-rows matrix would take 3.2 GB."""
    command = f"select {arguments}"
    return Row(
        name, "selection.py", command, sizes=("large",), max_memory_gb={"large": 1}, once=True
    )


def shapes(command: str, *names: str) -> Iterator[Row]:
    """A usual study, with one thing about it far from usual."""
    folder = command.split()[0]
    for name in names:
        whole = f"{command} {folder}/{name}.yaml"
        yield Row(f"shape-{folder}-{name}", "shapes.py", whole, sizes=("usual",), once=True)


def rules_shape(name: str, most: float) -> Row:
    """One that may take only so many times the usual study's CPU."""
    [row] = shapes("rules", name)
    return replace(row, against=("rules rules/usual.yaml", most), max_memory_gb={"usual": 0.6})


def afterwards(name: str, workload: str, command: str, *setup: str) -> Row:
    """A command on a large result that is already there."""
    return Row(
        f"after-{name}", workload, command, setup, None, ("large",), once=True, as_given=True
    )


def skipped(name: str, workload: str, command: str) -> Row:
    again = f"{command} -o timed --workers 1"
    return afterwards(f"skip-{name}", workload, again, again)


def reading(name: str, most: float) -> Row:
    """The same rows from another source than one tidy file."""
    plain, command = (f"kernels {spec}.yaml -o timed --dry-run" for spec in ("file", name))
    return Row(f"read-{name}", "folders.py", command, against=(plain, most), as_given=True)


DUCKDB = Peer(
    script="screen.py",
    needs=("duckdb",),
    install=".venv/bin/pip install duckdb",
    sizes=("usual", "large"),
)
LOGISTIC = scikit_learn("link.py")
LAPLACE = "--set control.engine=map_laplace"
STAN = Peer(
    script="link_exact.py",
    needs=("cmdstanpy",),
    install=".venv/bin/pip install cmdstanpy && micromamba create -n stan -c conda-forge cmdstan"
    " && micromamba activate stan",
    sizes=("usual", "large"),
    variable="CMDSTAN",
)


def link_races() -> Iterator[Row]:
    yield Row(
        name="link-e3",
        workload="link.py",
        command="link fit e3.yaml --set 'judge={model_variant: btl_e_b}'",
        peer=STAN,
        min_ratio={"usual": 15, "large": 40},
        max_memory_gb={"usual": 0.35, "large": 0.8},
    )
    yield Row(
        name="link-laplace",
        workload="link.py",
        command=f"link fit e3.yaml {LAPLACE}",
        peer=LOGISTIC,
        min_ratio={"usual": 2, "large": 1.3},
        max_memory_gb={"usual": 0.3, "large": 1},
    )


def link_tables() -> Iterator[Row]:
    yield Row(
        name="link-votes",
        workload="link_tables.py",
        command="link scale votes.yaml",
        peer=STAN,
        sizes=("usual",),
        min_ratio={"usual": 15},
    )
    fit = "link fit {}.yaml -o timed --workers 1 --force".format
    sets = Row(
        "link-sets", "link_tables.py", fit("sets"), sizes=("large",), once=True, as_given=True
    )
    limits = {"against": (fit("large"), 12), "max_memory_gb": {"large": 2}}
    yield from (replace(sets, name="link-items", command=fit("items"), **limits), sets)


def link_step(name: str, command: str, *setup: str) -> Row:
    """The peer has no such step, and serves as a yardstick: a step may take so many times it."""
    limits = {"usual": 1 / 2, "large": 1 / 5.5 if "e2" in name else 1 / 3.5}
    return Row(
        f"link-step-{name}", "link.py", command, setup, LOGISTIC, min_ratio=limits, once=True
    )


def link_steps() -> Iterator[Row]:
    scales = [f"link scale scale_{role}.yaml -o runs/{role}" for role in ("hub", "spoke")]
    fits = {name: f"{name}.yaml" for name in ("e1", "e2", "e3")}
    yield link_step("scale", "link scale scale_hub.yaml")
    for name, spec in fits.items():
        prepare = f"link prepare {spec}"
        yield link_step(f"prepare-{name}", prepare)
        yield link_step(f"prepared-{name}", "link fit prepared.yaml", f"{prepare} -o runs/prepared")
        yield link_step(f"scales-{name}", f"link fit {name}_scales.yaml", *scales)
    fits |= {f"{name}-laplace": f"{name}.yaml {LAPLACE}" for name in ("e2", "e3")}
    for name, spec in fits.items():
        fit = f"link fit {spec}"
        if not name.startswith("e3"):  # E3 has stricter targets, in rows of its own
            yield link_step(f"fit-{name}", fit)
        yield link_step(f"predict-{name}", "link predict predict.yaml", f"{fit} -o runs/fit")


def link_artifact_commands() -> Iterator[Row]:
    """The largest artifacts are link's, with a covariance of 12.5 million rows."""
    fit = f"link fit e3.yaml {LAPLACE}"
    first, second = f"{fit} -o runs/fit", f"{fit} --set judge.beta=0.2 -o runs/other"
    for name in ("show", "verify", "lineage"):
        yield afterwards(name, "link.py", f"{name} runs/fit", first)
    yield afterwards("compare", "link.py", "compare runs/fit runs/other", first, second)


ROWS = [
    Row(
        name="rules",
        workload="rules.py",
        command="rules spec.yaml",
        peer=r_peer("rules.R", "fixest"),
        min_ratio={"usual": 200},
        max_growth=8,
        max_memory_gb={"usual": 0.3, "large": 0.5},
        min_speedup={"large": 1.6},
    ),
    select_regression("linear", max_score_gap=0.01),
    select_regression("binomial", max_score_gap=1),  # the peer's penalty is on unscaled columns
    Row(
        name="select-gwr",
        workload="selection.py",
        command="select gwr.yaml",
        peer=Peer("select_gwr.py", ("mgwr",), ".venv/bin/pip install mgwr", rescores=True),
        min_ratio={"usual": 80},
        max_growth=6,
        max_memory_gb={"usual": 0.3, "large": 1},
        max_score_gap=0.01,
    ),
    Row(
        name="select-forest",
        workload="selection.py",
        command="select forest.yaml",
        peer=r_peer("select_forest.R", "ranger", rescores=True),
        min_ratio={"usual": 20},
        max_growth=14,
        max_memory_gb={"usual": 0.4, "large": 1},
        max_score_gap=2,
        min_speedup={"usual": 1.6},
    ),
    select_variant("select-with-auto", "gwr.yaml --set learner.bandwidth=auto"),
    select_variant("select-with-gaussian", "gwr.yaml --set learner.kernel=gaussian"),
    select_variant("select-with-buffer", "gwr.yaml --set buffer=2000"),
    select_variant("select-with-outer", "gwr.yaml --set outer.k=5 --set max_fits=10000"),
    select_variant("select-with-knndm", "knndm.yaml"),
    select_variant("select-with-sites", "sites.yaml"),
    Row(
        name="map-forest",
        workload="mapping.py",
        command="map map.yaml",
        setup=("select select.yaml -o selected",),
        peer=scikit_learn("map_forest.py", rescores=True),
        min_ratio={"usual": 2, "large": 2},
        max_growth=11,
        max_memory_gb={"large": 1},
    ),
    *link_races(),
    *link_steps(),
    *link_artifact_commands(),
    *link_tables(),
    Row(
        name="kernels",
        workload="kernels.py",
        command="kernels spec.yaml",
        peer=scikit_learn("kernels.py"),
        min_ratio={"usual": 25, "large": 60},
        max_memory_gb={"usual": 0.5, "large": 1.5},
    ),
    skipped("kernels", "kernels.py", "kernels spec.yaml"),
    Row(
        name="screen",
        workload="screen.py",
        command="screen spec.yaml",
        peer=DUCKDB,
        min_ratio={"usual": 2, "large": 3},
        max_memory_gb={"usual": 0.35, "large": 1},
    ),
    Row(name="screen-csv", workload="screen_csv.py", command="screen spec.yaml", peer=DUCKDB),
    skipped("screen-csv", "screen_csv.py", "screen spec.yaml"),
    *(
        Row(
            name=name,
            workload=workload,
            command="screen twenty.yaml",
            against=("screen one.yaml", 4),
            max_memory_gb={"usual": 0.5, "large": 1.6},
            once=True,
        )
        for name, workload in (
            ("screen-thresholds", "screen.py"),
            ("screen-thresholds-factors", "screen_factors.py"),
        )
    ),
    reading("folder", 2),
    reading("block", 1.1),
    *shapes("rules", "extra", "covariates", "common"),
    rules_shape("levels", 3),
    rules_shape("grid", 9),
    *shapes("select", "linear-candidates", "linear-levels", "linear-widest"),
    *shapes("select", "gwr-candidates", "gwr-levels"),
    *shapes("link fit", "lopsided", "long", "long-csv", "few-draws"),
    *shapes("kernels", "khz", "alternatives", "lanes", "sessions"),
    *shapes("kernels", "contrasts", "traces", "single"),
    *(
        replace(row, against=("kernels kernels/spec.yaml", 3))
        for row in shapes("kernels", "channels", "unlike-channels")
    ),
]
