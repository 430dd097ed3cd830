"""The command line's grammar. Each command imports its work when it runs."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option, Typer

from heldout.cli import __version__, registry
from heldout.cli.commands.options import (
    Artifacts,
    Json,
    OneArtifact,
    Quiet,
    TableFormat,
    WorkerCount,
)
from heldout.cli.commands.usage import AnalysesFirst, PlainUsage, example


def build() -> Typer:
    app = Typer(
        help="Compare analysis choices on evidence they were not fitted to.",
        epilog=example("demo tour", "init rules study", "rules study/spec.yaml -o runs/first"),
        cls=AnalysesFirst,
        callback=_program_options,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )

    def add(function: Callable[..., None], *examples: str) -> None:
        app.command(cls=PlainUsage, epilog=example(*examples))(function)

    _add_analyses(app)
    add(show, "show runs/first", "show runs/first rules > rules.csv")
    add(stack, "stack summary runs/* > summaries.csv")
    code = {name: text for c in registry.COMMANDS.values() for name, text in c.code_options.items()}
    add(_verify(code), "verify --inputs runs/*")
    add(compare, "compare runs/first runs/second")
    add(lineage, "lineage runs/first")
    add(report, "report runs/first runs/second -o report.html")
    add(demo, "demo tour")
    add(init, "init rules study")
    add(schema, "schema rules", "schema link fit > link.fit.schema.json")
    return app


def _add_analyses(app: Typer) -> None:
    groups = {"": app}
    for command in registry.COMMANDS.values():
        group, _, name = command.words.rpartition(" ")
        epilog = example(f"init {command.family} .", f"{command.words} {command.example}")
        if group not in groups:
            groups[group] = Typer(help=registry.GROUPS[group], epilog=epilog, no_args_is_help=True)
            app.add_typer(groups[group], name=group)
        text = f"{command.help}\n\n`heldout schema {command.words}` describes the keys of SPEC."
        groups[group].command(name, cls=PlainUsage, help=text, epilog=epilog)(_analysis(command))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"heldout {__version__}")
        raise Exit


def _program_options(
    version: Annotated[
        bool,
        Option("--version", callback=_print_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    pass


def _analysis(command: registry.Command) -> Callable[..., None]:
    def analysis(
        spec: Annotated[str, Argument(metavar="SPEC", help="A YAML file, or - for stdin.")],
        out: Annotated[Path, Option("-o", "--out", metavar="OUT", help="The artifact to write.")],
        overrides: Annotated[
            list[str] | None,
            Option("--set", metavar="KEY=VALUE", help="Override a spec key; VALUE is YAML."),
        ] = None,
        workers: WorkerCount = None,
        scheduler: Annotated[
            str | None, Option(metavar="ADDRESS", help="Work on this Dask cluster instead.")
        ] = None,
        force: Annotated[bool, Option("--force", help="Recompute though unchanged.")] = False,
        dry_run: Annotated[
            bool, Option("--dry-run", help="Check, and say whether it would run; write nothing.")
        ] = False,
        depfile: Annotated[
            Path | None, Option(metavar="PATH", help="Write the inputs as Make prerequisites.")
        ] = None,
        fail_on: Annotated[
            list[str] | None,
            Option(
                metavar="CODE",
                help="Exit 1 if the artifact holds this warning.",
                autocompletion=lambda: _warning_codes(command),
            ),
        ] = None,
        as_json: Annotated[bool, Option("--json", help="Print the manifest instead.")] = False,
        quiet: Quiet = False,
        **code: str | None,
    ) -> None:
        from heldout.cli.commands.analyse import Options, analyse

        options = Options(
            workers, scheduler, force, dry_run, depfile, fail_on or [], as_json, quiet
        )
        analyse(command, spec, overrides or [], _named(code), out, options)

    return _with_code_options(analysis, command.code_options)


def _warning_codes(command: registry.Command) -> list[str]:
    from heldout.cli.run.analysis import Analysis

    return list(Analysis.of(command).warnings)


def _named(code: Mapping[str, str | None]) -> dict[str, str]:
    return {option: name for option, name in code.items() if name is not None}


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


def _table_names(ctx: Context) -> list[str]:
    return sorted(file.stem for file in Path(ctx.params["artifact"]).expanduser().glob("*.parquet"))


def show(
    artifact: OneArtifact,
    table: Annotated[
        str | None, Argument(metavar="[TABLE]", help="A table's name.", autocompletion=_table_names)
    ] = None,
    form: TableFormat = None,
) -> None:
    """Print an artifact's summary, or one of its tables."""
    from heldout.cli.commands.show import show

    show(artifact, table, form)


def stack(
    table: Annotated[str, Argument(metavar="TABLE", help="A table's name.")],
    artifacts: Artifacts,
    form: TableFormat = None,
) -> None:
    """Print one table of several artifacts as one."""
    from heldout.cli.commands.stack import stack

    stack(table, artifacts, form)


def _verify(code_options: Mapping[str, str]) -> Callable[..., None]:
    def verify(
        artifacts: Artifacts,
        inputs: Annotated[bool, Option("--inputs", help="Check the inputs too.")] = False,
        recompute: Annotated[
            bool, Option("--recompute", help="Also run it again, and compare the tables.")
        ] = False,
        moved: Annotated[
            list[str] | None,
            Option("--input", metavar="NAME=PATH", help="Where a moved input is now."),
        ] = None,
        workers: WorkerCount = None,
        as_json: Json = False,
        quiet: Quiet = False,
        **code: str | None,
    ) -> None:
        """Check that artifacts are intact, current and reproducible."""
        from heldout.cli.commands.verify import Checks, moved_inputs, verify

        inputs = inputs or recompute or bool(moved)
        paths = moved_inputs(moved or [])
        verify(artifacts, Checks(inputs, recompute, paths, _named(code), workers, quiet), as_json)

    return _with_code_options(verify, code_options)


def compare(
    reference: Annotated[Path, Argument(metavar="REFERENCE", help="The artifact to start from.")],
    others: Annotated[list[Path], Argument(metavar="OTHER...", help="Those to set against it.")],
    exit_code: Annotated[bool, Option("--exit-code", help="Exit 1 if a table differs.")] = False,
    as_json: Json = False,
) -> None:
    """Say what differs between artifacts, and compare their scores."""
    from heldout.cli.commands.compare import compare_all

    compare_all(reference, others, as_json, exit_code)


def lineage(artifact: OneArtifact, as_json: Json = False) -> None:
    """Print the artifacts and files behind an artifact."""
    from heldout.cli.commands.lineage import lineage

    lineage(artifact, as_json)


def report(
    artifacts: Artifacts,
    out: Annotated[Path, Option("-o", "--out", metavar="FILE", help="The HTML page to write.")],
    figures: Annotated[
        Path | None, Option(metavar="DIR", help="Also write each plot there, as SVG.")
    ] = None,
    detail: Annotated[
        bool, Option("--detail", help="Draw more panels, and those for single targets.")
    ] = False,
    quiet: Quiet = False,
) -> None:
    """Write one self-contained page about artifacts, with plots."""
    from heldout.cli.commands.report import report

    report(artifacts, out, figures, quiet, detail)


def init(
    analysis: Annotated[
        str,
        Argument(
            metavar="ANALYSIS",
            help=f"One of {', '.join(registry.families())}.",
            autocompletion=registry.families,
        ),
    ],
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to; nothing is overwritten.")],
) -> None:
    """Write a commented spec, with made-up data that it runs on."""
    from heldout.cli.commands.init import init

    init(analysis, folder)


def demo(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to; your edits there are kept.")],
) -> None:
    """Run every analysis on its example, and write a report."""
    from heldout.cli.commands.demo import demo

    demo(folder, build())


def _next_words(ctx: Context) -> list[str]:
    given = "".join(f"{word}." for word in ctx.params.get("words") or ctx.args)
    rests = [kind.removeprefix(given) for kind in registry.COMMANDS if kind.startswith(given)]
    return list(dict.fromkeys(rest.partition(".")[0] for rest in rests))


def schema(
    words: Annotated[
        list[str],
        Argument(
            metavar="ANALYSIS...",
            help="A command that takes a spec, such as `rules` or `link fit`.",
            autocompletion=_next_words,
        ),
    ],
) -> None:
    """Print the JSON Schema of an analysis's spec."""
    from heldout.cli.commands.schema import schema

    schema(words)
