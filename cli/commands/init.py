"""`heldout init`, and the bundled examples: each a folder of specs and tables, with its steps."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from heldout.cli import registry
from heldout.cli.commands.schema import schema_text
from heldout.cli.console import terminal
from heldout.cli.reading import yaml_data
from heldout.cli.store.atomic_write import write_files
from heldout.cli.store.output_guard import check_free
from heldout.schemas.refusal import Refusal, nearest, quoted


def init(name: str, folder: Path) -> None:
    example = Example.named(name)
    files = example.files()
    check_free(folder, files)
    write_files({folder / file: content for file, content in files.items()}, overwrite=False)
    terminal.emit_blocks([f"Wrote in {folder}: {', '.join(sorted(files))}"])
    first, *rest = (f"  heldout {step}" for step in example.run)
    entering = [] if folder.samefile(".") else [f"  {entering_command(folder)}"]
    lines = ["", "The data are made up, and spec.yaml runs as it stands:", *entering, first]
    terminal.emit_lines([*lines, *(["", "Then, for the whole chain:", *rest] if rest else [])])


def entering_command(folder: Path) -> str:
    prefix = "./" if str(folder).startswith("-") else ""  # or it would be an option
    return f"cd {prefix}{shlex.quote(str(folder))}"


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
            problem = f"there is no analysis {quoted(name)}{nearest(name, names)}"
            raise Refusal(problem, f"name one of {', '.join(names)}")
        return cls(
            name,
            **yaml_data.load((ANALYSES / name / "example" / STEPS).read_text(encoding="utf-8")),
        )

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
