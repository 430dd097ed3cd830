"""The analyses. Listing them imports none, so that `--help` and each run load only their own."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Command:
    kind: str  # "link.fit" is the command `heldout link fit`
    analysis: str  # where its `Analysis` is defined
    help: str
    # Options that name Python code, with their help. A spec is data, and never does.
    code_options: dict[str, str] = field(default_factory=dict)
    # For each earlier format, from 1: the spec keys that the next one added or gave a new default,
    # with the values that mean what it did.
    earlier_formats: tuple[dict[str, object], ...] = ()
    example: str = "spec.yaml -o runs/first"  # its arguments, in a folder from `heldout init`
    name: str = ""  # its command, if that is not its kind

    @property
    def version(self) -> int:
        """Of the artifacts that it writes."""
        return len(self.earlier_formats) + 1

    @property
    def schema(self) -> str:
        return f"heldout.{self.kind}/{self.version}"

    @property
    def words(self) -> str:
        return self.name or self.kind.replace(".", " ")

    @property
    def family(self) -> str:
        """The analysis that it belongs to: `link` for `link fit`."""
        return self.kind.partition(".")[0]


COMMANDS: dict[str, Command] = {}
GROUPS = {"link": "Rank and link items from paired comparisons (Bradley–Terry)."}


def register(command: Command) -> None:
    COMMANDS[command.kind] = command


def families() -> list[str]:
    return list(dict.fromkeys(command.family for command in COMMANDS.values()))


register(
    Command(
        "rules",
        "heldout.cli.analyses.rules:RULES",
        "Score threshold rules on held-out groups.",
        earlier_formats=({"direction": "either"},),
    )
)
register(
    Command(
        "screen",
        "heldout.cli.analyses.screen:SCREEN",
        "Rate a test or screening rule on simulated data.",
        earlier_formats=({},),
    )
)
register(
    Command(
        "select",
        "heldout.cli.analyses.select:SELECT",
        "Select variables on spatially blocked folds.",
        code_options={"learner": "The estimator for `learner: {kind: external}`."},
        earlier_formats=({"family": "gaussian", "unseen_levels": "fail"},),
    )
)
register(
    Command(
        "select.map",
        "heldout.cli.analyses.select:MAP",
        "Map a selection's predictions, and where they apply.",
        code_options={"learner": "The estimator for `learner: {kind: external}`."},
        example="map.yaml -o runs/map",
        name="map",
    )
)
register(
    Command(
        "link.scale",
        "heldout.cli.analyses.link:SCALE",
        "Rank one set's items from paired comparisons (Bradley–Terry).",
        earlier_formats=({"per_judge": False},),
        example="last_year.yaml -o runs/last_year",
    )
)
register(
    Command(
        "link.prepare",
        "heldout.cli.analyses.link:PREPARE",
        "Check and fingerprint a fit's inputs.",
        earlier_formats=({"seed": 1, "per_judge": False},),
    )
)
register(
    Command(
        "link.fit",
        "heldout.cli.analyses.link:FIT",
        "Put sets of items on one Bradley–Terry scale.",
        earlier_formats=({"seed": 1},),
        example="spec.yaml -o runs/link",
    )
)
register(
    Command(
        "link.predict",
        "heldout.cli.analyses.link:PREDICT",
        "Predict and score held-out pairs.",
        earlier_formats=({},),
        example="score.yaml -o runs/score",
    )
)
register(
    Command(
        "kernels",
        "heldout.cli.analyses.kernels:KERNELS",
        "Estimate responses to events, and compare models of them.",
        earlier_formats=(
            {
                "curves": "ridge",
                "validation.baseline": "shared",
                "validation.scale_values": False,
                "uncertainty.unit": "group",
            },
        ),
    )
)
