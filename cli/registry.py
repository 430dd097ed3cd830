"""The analyses. Listing them imports none, so that `--help` and each run load only their own."""

import pkgutil
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from heldout.cli.analysis import Analysis


@dataclass(frozen=True)
class Command:
    kind: str  # "link.fit" is the command `heldout link fit`
    analysis: str  # where its `Analysis` is defined
    help: str
    # Options that name Python code, with their help. A spec is data, and never does.
    code_options: dict[str, str] = field(default_factory=dict)
    version: int = 1  # of its artifacts' format

    @property
    def schema(self) -> str:
        return f"heldout.{self.kind}/{self.version}"

    def load(self) -> "Analysis":
        analysis: Analysis = pkgutil.resolve_name(self.analysis)
        return analysis


COMMANDS: dict[str, Command] = {}


def register(command: Command) -> None:
    COMMANDS[command.kind] = command


register(Command("rules", "heldout.cli.rules:RULES", "Score threshold rules on held-out groups."))
register(Command("screen", "heldout.cli.screen:SCREEN", "Rate a screening rule against a roster."))
register(
    Command(
        "select",
        "heldout.cli.select:SELECT",
        "Select variables on spatially blocked folds.",
        code_options={"learner": "The estimator for `learner: {kind: external}`."},
    )
)
