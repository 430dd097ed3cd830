"""What is raced against what, and the targets. An analysis adds its rows here."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Peer:
    """A script in peers/. Its last line of output is JSON: `peer`, `seconds`, `scaled_from`."""

    script: str
    needs: tuple[str, ...]  # R packages or Python modules, as they are loaded
    install: str  # how to get them
    sizes: tuple[str, ...] = ("usual",)
    # A (table, column) of our artifact, whose highest value the script takes after the folder.
    argument: tuple[str, str] | None = None


@dataclass(frozen=True)
class Row:
    """Commands are arguments of `heldout`, run in the workload's folder. Targets are optional."""

    name: str
    workload: str  # a script in workloads/
    command: str  # timed; the harness adds -o and --workers
    setup: tuple[str, ...] = ()  # run before it, untimed
    peer: Peer | None = None
    sizes: tuple[str, ...] = ("usual", "large")
    min_ratio: dict[str, float] = field(default_factory=dict)  # by size: the peer's CPU over ours
    max_growth: float | None = None  # our CPU on `large` over `usual`
    max_memory_gb: dict[str, float] = field(default_factory=dict)  # by size


DUCKDB = Peer(
    script="screen.py",
    needs=("duckdb",),
    install=".venv/bin/pip install duckdb",
    sizes=("usual", "large"),
)

ROWS = [
    Row(
        name="rules",
        workload="rules.py",
        command="rules spec.yaml",
        peer=Peer(
            script="rules.R",
            needs=("fixest", "nanoparquet", "yaml"),
            install="micromamba create -n peers -c conda-forge r-base r-fixest r-nanoparquet r-yaml"
            " && micromamba activate peers",
        ),
        min_ratio={"usual": 60},
        max_growth=12,
        max_memory_gb={"usual": 0.5, "large": 2},
    ),
    Row(
        name="screen",
        workload="screen.py",
        command="screen spec.yaml",
        peer=DUCKDB,
        min_ratio={"usual": 1.2, "large": 2},
        max_memory_gb={"usual": 0.35, "large": 1.6},
    ),
    Row(name="screen-csv", workload="screen_csv.py", command="screen spec.yaml", peer=DUCKDB),
]
