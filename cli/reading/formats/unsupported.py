"""Files that are not read, each refused by name with the way to export it."""

import json
import re
import shlex
from pathlib import PurePath
from typing import NamedTuple

from heldout.schemas.refusal import Refusal


class Unsupported(NamedTuple):
    what: str
    start: bytes  # a pattern for its first bytes
    fix: str
    suffixes: tuple[str, ...] = ()  # for binary files that no first bytes tell


def _in_r(table: str) -> str:
    return f'export it in R: `write.csv({table}, "table.csv", row.names = FALSE)`'


OGR = "export its points: `ogr2ogr -f CSV -lco GEOMETRY=AS_XY table.csv {shell}`"
UNPACK = "unpack it, and name the table or its folder"
UNSUPPORTED = (
    Unsupported(
        "an R data file (.rds)",
        rb"X\n\0\0\0|A\n[23]\n\d{6}\n\d{6}\n",
        _in_r("readRDS({file})"),
        (".rds",),
    ),
    Unsupported(
        "an R data file (.RData)",
        rb"RD[XAB][23]\n[XAB]\n",
        _in_r("get(load({file})[1])"),
        (".rdata", ".rda"),
    ),
    Unsupported("an SPSS file (.sav)", rb"\$FL[23]@", _in_r("haven::read_sav({file})"), (".sav",)),
    Unsupported(
        "a Stata file (.dta)", rb"<stata_dta>", _in_r("haven::read_dta({file})"), (".dta",)
    ),
    Unsupported(
        "a MATLAB file (.mat)",
        rb"MATLAB \d\.\d MAT-file",
        'export it in MATLAB, for a table named T: `writetable(load({file}).T, "table.csv")`',
        (".mat",),
    ),
    Unsupported("a shapefile", rb"\0\0\x27\x0a", OGR, (".shp", ".shx", ".dbf")),
    Unsupported("a GeoPackage", rb"SQLite format 3\0.{52}GP", OGR, (".gpkg",)),
    Unsupported(
        "an old Excel workbook (.xls), or one with a password",
        rb"\xd0\xcf\x11\xe0",
        "in Excel, save it as .xlsx with no password; or "
        + _in_r("readxl::read_excel({file})").replace("export it ", ""),
    ),
    Unsupported("a Feather file of version 1", rb"FEA1.*\0", _in_r("arrow::read_feather({file})")),
    Unsupported("an SQLite database", rb"SQLite format 3\0", "save the table as CSV or Parquet"),
    Unsupported("an HDF5 file", rb"\x89HDF", "save the table as CSV or Parquet"),
    Unsupported(
        "a TIFF",
        rb"II[*+]\0|MM\0[*+]",
        "give a table; only a `domain` or a map's `grid` may be a raster, whose name ends in .tif",
    ),
    Unsupported("a PDF", rb"%PDF", "save the table as CSV or Parquet"),
    Unsupported("a tar archive", rb".{257}ustar(\0| +\0)", UNPACK),
    Unsupported(
        "compressed by bzip2 or xz, or compressed twice",
        rb"BZh\d1AY&SY|\xfd7zXZ\0|\x1f\x8b|\x28\xb5\x2f\xfd",
        "decompress it; gzip and zstd are read as they are",
    ),
)
START = 512  # bytes


def check_supported(name: str, data: bytes) -> None:
    start = data[:START]
    is_binary = b"\0" in start or start.startswith(b"BZh")
    suffix = PurePath(name).suffix.lower() if is_binary else ""
    for each in UNSUPPORTED:
        if suffix in each.suffixes or re.match(each.start, start, re.DOTALL):
            file = json.dumps(name, ensure_ascii=False)
            fix = each.fix.format(file=file, shell=shlex.quote(name))
            raise Refusal(f"this is {each.what}, which heldout does not read", fix)
