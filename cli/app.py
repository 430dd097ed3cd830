"""The command line's grammar. Each command imports its work when it runs."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from heldout.cli import registry
from heldout.cli.options import Artifacts, Json, OneArtifact, Quiet, TableFormat


def build() -> Typer:
    app = Typer(
        help="Compare analysis choices on evidence they were not fitted to.",
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    groups = {"": app}
    for command in registry.COMMANDS.values():
        group, _, name = command.kind.rpartition(".")
        example = _example(f"heldout {command.words} spec.yaml -o runs/first")
        if group not in groups:
            groups[group] = Typer(help=registry.GROUPS[group], epilog=example, no_args_is_help=True)
            app.add_typer(groups[group], name=group)
        groups[group].command(name, help=command.help, epilog=example)(_analysis(command))
    app.command(epilog=_example("heldout show runs/first rules > rules.csv"))(show)
    app.command(epilog=_example("heldout verify runs/*"))(verify)
    return app


def _example(line: str) -> str:
    return f"\b\nExample:\n  {line}"


def _analysis(command: registry.Command) -> Callable[..., None]:
    def analysis(
        spec: Annotated[str, Argument(metavar="SPEC", help="A YAML file, or - for stdin.")],
        out: Annotated[Path, Option("-o", "--out", metavar="OUT", help="The artifact to write.")],
        overrides: Annotated[
            list[str] | None,
            Option("--set", metavar="KEY=VALUE", help="Override a spec key; VALUE is YAML."),
        ] = None,
        workers: Annotated[
            int | None,
            Option(min=1, max=1024, metavar="N", help="Local workers; by default one a core."),
        ] = None,
        force: Annotated[bool, Option("--force", help="Recompute though unchanged.")] = False,
        as_json: Annotated[bool, Option("--json", help="Print the manifest instead.")] = False,
        quiet: Quiet = False,
        **code: str | None,
    ) -> None:
        from heldout.cli.commands.analyse import analyse

        named = {option: name for option, name in code.items() if name is not None}
        analyse(command, spec, out, overrides or [], workers, force, as_json, quiet, named)

    return _with_code_options(analysis, command.code_options)


def _with_code_options(
    function: Callable[..., None], options: Mapping[str, str]
) -> Callable[..., None]:
    """Typer reads a signature, so spell out there what `**code` stands for."""
    *fixed, _ = inspect.signature(function).parameters.values()
    own = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[str | None, Option(metavar="MODULE:NAME", help=text)],
        )
        for name, text in options.items()
    ]
    function.__dict__["__signature__"] = inspect.Signature([*fixed, *own])
    function.__annotations__ |= {parameter.name: parameter.annotation for parameter in own}
    return function


def show(
    artifact: OneArtifact,
    table: Annotated[str | None, Argument(metavar="[TABLE]", help="A table's name.")] = None,
    form: TableFormat = None,
) -> None:
    """Print an artifact's summary, or one of its tables."""
    from heldout.cli.commands.show import show

    show(artifact, table, form)


def verify(artifacts: Artifacts, as_json: Json = False, quiet: Quiet = False) -> None:
    """Check that artifacts are intact."""
    from heldout.cli.commands.verify import verify

    verify(artifacts, as_json, quiet)
