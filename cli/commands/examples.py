"""The bundled examples: each a folder of specs and tables, with the steps that run it."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from heldout.cli import registry
from heldout.cli.commands.schema import schema_text
from heldout.cli.reading import yaml_data
from heldout.schemas.refusal import Refusal, did_you_mean, quoted

ANALYSES = Path(__file__).parents[1] / "analyses"
STEPS = "steps.yaml"


@dataclass(frozen=True)
class Example:
    name: str
    run: list[str]  # heldout's arguments, in order and in the example's folder
    report: list[str]  # the artifacts that the demo's report shows

    @classmethod
    def named(cls, name: str) -> Example:
        names = registry.families()
        if name not in names:
            problem = f"there is no analysis {quoted(name)}{did_you_mean(name, names)}"
            raise Refusal(problem, f"name one of {', '.join(names)}")
        steps = (ANALYSES / name / "example" / STEPS).read_text(encoding="utf-8")
        return cls(name, **yaml_data.load(steps))

    def specs(self) -> dict[str, registry.Command]:
        """Each spec file, and the command that reads it."""
        return {
            shlex.split(step.removeprefix(command.words))[0]: command
            for step in self.run
            for command in registry.COMMANDS.values()
            if step.startswith(f"{command.words} ")
        }

    def files(self) -> dict[str, bytes]:
        """What a user gets. Each spec's first line points editors at a schema beside it."""
        files = {
            path.name: path.read_bytes()
            for path in sorted((ANALYSES / self.name / "example").iterdir())
            if path.is_file() and path.name != STEPS and not path.name.startswith(".")
        }
        for spec, command in self.specs().items():
            schema = f"{command.kind}.schema.json"
            files[schema] = schema_text(command).encode()
            files[spec] = f"# yaml-language-server: $schema=./{schema}\n".encode() + files[spec]
        return files


def entering_command(folder: Path) -> str:
    prefix = "./" if str(folder).startswith("-") else ""  # or it would be an option
    return f"cd {prefix}{shlex.quote(str(folder))}"
