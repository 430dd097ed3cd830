"""Dates and timestamps, which tables hold as ISO text in every format."""

import polars as pl

ISO = (
    r"^\s*(?<day>\d{4}-\d\d?-\d\d?)"
    r"(?:[T ](?<hour>[01]?\d|2[0-3]):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:\.\d+)?))?"
    r" ?(?<zone>Z|UTC|(?<zone_hour>[-+]\d\d):?(?<zone_minute>\d\d)?)?)?\s*$"
)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# Dates and times whose alphabetical order is not their order in time.
OTHER_SPELLING = (
    r"(?i)^\s*(\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?/\d{4}|\d:\d\d"
    rf"|\d\d?[-/. ]*{_MONTH}[-/., ]*\d*|{_MONTH}[-/. ]+\d+)(\b|T)"
)


def parse_dates(text: pl.Series) -> pl.DataFrame:
    """`local` is the time as written, or null; `utc` is null too where no zone is given."""
    parts = text.str.extract_groups(ISO).struct.unnest()

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    def seconds(count: pl.Expr) -> pl.Expr:
        return (count * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))

    day = pl.col("day").str.to_date("%Y-%m-%d", strict=False).cast(pl.Datetime("us"))
    local = day + seconds(3600 * number("hour") + 60 * number("minute") + number("second"))
    sign = pl.when(pl.col("zone").str.starts_with("-")).then(-1).otherwise(1)
    ahead = seconds(3600 * number("zone_hour") + 60 * sign * number("zone_minute"))
    return parts.select(local=local, utc=pl.when(pl.col("zone").is_not_null()).then(local - ahead))
