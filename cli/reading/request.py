"""All that a spec says about reading one table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from heldout.cli.reading.formats.shard import Shard, ShardReader
from heldout.schemas.inputs import TableInput
from heldout.schemas.refusal import Refusal
from heldout.schemas.spec import Reading
from heldout.schemas.table import TableSchema

if TYPE_CHECKING:
    from heldout.schemas.expression import Expression


@dataclass(frozen=True)
class TableRequest:
    schema: TableSchema
    reading: Reading
    from_path: str | None = None
    where: Expression | None = None
    sheet: str | None = None

    @staticmethod
    def of(key: str, item: TableInput, reading: Reading) -> TableRequest:
        block, where = item.block, None
        if block.where:
            from heldout.schemas.expression import parse

            where = parse(block.where, f"{key}.where")
        tested = tuple(where.columns if where else ())
        schema = replace(item.schema, key=key, renamed=block.columns, tested=tested)
        return TableRequest(schema, reading, block.from_path, where, block.sheet)

    def read(self, name: str, content: Callable[[], bytes]) -> Shard:
        try:
            return ShardReader(self.schema, self.reading, self.sheet).read(name, content)
        except Refusal as refusal:
            refusal.problem = self.schema.in_file_terms(refusal.problem)
            raise
