"""`heldout schema`."""

from heldout.cli import registry, terminal
from heldout.cli.json_schema import schema_text
from heldout.schemas.refusal import Refusal, quoted


def schema(words: list[str]) -> None:
    if command := registry.COMMANDS.get(".".join(words).replace(" ", ".")):
        return terminal.emit(schema_text(command))
    commands = registry.COMMANDS.values()
    related = [each for each in commands if each.family == words[0]] or commands
    problem = f"{quoted(' '.join(words))} is not a command that takes a spec"
    raise Refusal(problem, f"name one of {', '.join(each.words for each in related)}")
