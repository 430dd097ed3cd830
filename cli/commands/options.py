"""Arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    ndjson = "ndjson"
    parquet = "parquet"
    geotiff = "geotiff"


OneArtifact = Annotated[Path, Argument(metavar="ARTIFACT", help="A folder that -o wrote.")]
Artifacts = Annotated[list[Path], Argument(metavar="ARTIFACT...", help="Folders that -o wrote.")]
TableFormat = Annotated[
    Format | None,
    Option(
        "--format",
        metavar="FORMAT",
        help=f"{', '.join(Format)}. By default a table on a terminal, and csv otherwise.",
    ),
]
WorkerCount = Annotated[
    int | None,
    Option("--workers", min=1, max=1024, metavar="N", help="By default one for each core."),
]
Json = Annotated[bool, Option("--json", help="Print JSON instead of text.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only warnings and errors.")]
