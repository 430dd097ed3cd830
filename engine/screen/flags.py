"""`flag` and `affected`, as columns or as expressions over the results and the roster."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from heldout.engine.numerics.arrays import Flags
from heldout.engine.screen import refusals
from heldout.engine.screen.keys import KeyedTable
from heldout.engine.screen.matching import Matching
from heldout.schemas.labels import levels
from heldout.schemas.refusal import Refusal
from heldout.schemas.result import Warnings
from heldout.schemas.screen.spec import ScreenSpec
from heldout.schemas.table import column_named, folded


def flags(
    spec: ScreenSpec, matching: Matching, settings: dict[str, pl.Series], warnings: Warnings
) -> Iterator[pl.Series]:
    """Each result's, at each setting of the thresholds."""
    if spec.flag is None:
        return iter([matching.results.given["flag"]])
    tables = [matching.results, matching.roster]
    for name in settings:
        if any(_columns(tables, name)):
            problem = f"{name} is also a column of the data, so `flag` could mean either"
            raise Refusal(problem, "rename the threshold", key=f"thresholds.{name}")
    return _evaluated(spec.flag, "flag", matching, tables, settings, warnings)


def truths(spec: ScreenSpec, matching: Matching, warnings: Warnings) -> Flags:
    """Of each of the layout's targets. Trials that do not tell take the value of the others."""
    roster, results, layout = matching.roster, matching.results, matching.layout
    needed = spec.columns_read("affected") if spec.affected else ["affected"]
    on_roster = all(_column(roster, name) is not None for name in needed)
    if spec.affected:
        tables = [roster] if on_roster else [roster, results]
        (values,) = _evaluated(spec.affected, "affected", matching, tables, {}, warnings)
    else:
        values = next(_columns([roster, results], "affected"))[1]
    source, places = (roster, matching.planned) if on_roster else (results, matching.reported)
    truth = np.full(len(matching.planned), -1, np.int8)
    truth[places] = values.cast(pl.Int8).fill_null(-1).to_numpy()
    blocks = layout.blocks(truth)
    greatest = np.concatenate([block.max(axis=0) for block in blocks])
    # Unsigned, the −1 of no value is the greatest.
    least = np.concatenate([block.view(np.uint8).min(axis=0) for block in blocks])
    if (greatest > least).any():
        name = source.name if spec.roster is not None or not on_roster else None
        raise refusals.changing_truth(source.keys.with_columns(affected=values), name)
    if greatest.min() < 0:
        raise refusals.unknown_truth(layout, int(greatest.argmin()))
    affected: Flags = greatest == 1
    return affected


def _column(table: KeyedTable, name: str) -> pl.Series | None:
    if folded(name) in map(folded, table.given.columns):
        return column_named(table.given, name)
    for factor, own in table.designs.factors.items():  # which a generated roster does not hold
        if folded(factor) == folded(name):
            condition = table.keys["condition"]
            by_code = own.gather(table.designs.places(levels(condition)))
            return by_code.gather(condition.to_physical()).alias(name)
    return None


def _columns(tables: list[KeyedTable], name: str) -> Iterator[tuple[KeyedTable, pl.Series]]:
    return ((table, own) for table in tables if (own := _column(table, name)) is not None)


def _evaluated(
    text: str,
    key: str,
    matching: Matching,
    tables: list[KeyedTable],
    settings: dict[str, pl.Series],
    warnings: Warnings,
) -> Iterator[pl.Series]:
    """On the results' rows, if those are among `tables`. The first with a column gives it."""
    from heldout.engine.numerics.expressions.translator import Translator, alias
    from heldout.schemas.expression import parse

    expression, columns, rows = parse(text, key), {}, {}
    tested = matching.results if len(tables) > 1 else tables[0]
    for name in (name for name in expression.columns if folded(name) not in map(folded, settings)):
        if (first := next(_columns(tables, name), None)) is None:
            header = [*dict.fromkeys(column for table in tables for column in table.given.columns)]
            raise expression.no_column(name, header)
        table, values = first
        columns[name] = table.name, values
        rows[alias(name)] = values if table is tested else values.gather(matching.roster_row)
    columns |= {name: ("thresholds", own.alias(name)) for name, own in settings.items()}
    translator = Translator(expression, columns, tested.name)
    # The key gives the frame its rows, even if the expression reads no column.
    test, frame = translator.test(), tested.keys.lazy().with_columns(**rows)
    for sentence in translator.unmatched:
        warnings.add("unmatched_value", f"{key}: {sentence}")
    for setting in zip(*settings.values()) if settings else [()]:
        fixed = {alias(name): pl.lit(level) for name, level in zip(settings, setting)}
        yield frame.with_columns(**fixed).with_columns(test=test).select("test").collect()["test"]
