"""How `--help` looks."""

from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup

from heldout.cli import registry


def example(*lines: str) -> str:
    """An epilog of command lines. The backspace stops them from being rewrapped."""
    return "\n  heldout ".join(["\b\nExample:", *lines])


class AnalysesFirst(TyperGroup):
    """Typer would list `link` last, for having commands of its own."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(dict.fromkeys([*registry.families(), *self.commands]))


class PlainUsage(TyperCommand):
    """Arguments as the manual spells them, without Typer's braces and Python's type names."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        needed = [
            p.metavar if isinstance(p, TyperArgument) else f"{p.opts[0]} {p.metavar}"
            for p in self.params
            if p.required or isinstance(p, TyperArgument)
        ]
        return [*map(str, needed), "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        arguments, options = [], []
        for parameter in self.get_params(ctx):
            if isinstance(parameter, TyperArgument):
                arguments.append((parameter.metavar, parameter.help))
            elif record := parameter.get_help_record(ctx):
                options.append(record)
        for title, records in (("Arguments", arguments), ("Options", options)):
            with formatter.section(title):
                formatter.write_dl(records)
