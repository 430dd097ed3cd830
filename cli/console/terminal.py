"""All printing. Results go to stdout and the rest to stderr, and users' text stays text."""

import json
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence

from heldout.cli.console.blocks import Block, Grid

# Control codes, and the marks that reverse the direction of text.
CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
STDOUT_CLOSED = 141


def plain(text: str, keep: str = "") -> str:
    return CONTROL.sub(lambda code: code[0] if code[0] in keep else ascii(code[0])[1:-1], text)


def emit(data: str | bytes) -> None:
    content = data.encode(errors="backslashreplace") if isinstance(data, str) else data
    try:
        # An unbuffered stdout may take only part of a write.
        view = memoryview(content)
        while view:
            view = view[sys.stdout.buffer.write(view) :]
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise SystemExit(STDOUT_CLOSED) from None


def tell(*lines: str) -> None:
    """A terminal gets whole words. A log keeps each message on one line, for grep."""
    width = os.get_terminal_size(sys.stderr.fileno()).columns if sys.stderr.isatty() else 0
    texts = [_paragraph(line, width, hanging=2) if width else plain(line) for line in lines]
    print(*texts, sep="\n", file=sys.stderr, flush=True)


def emit_lines(lines: Iterable[str]) -> None:
    emit("".join(plain(line) + "\n" for line in lines))


def emit_json(value: object) -> None:
    emit(json.dumps(value, indent=2) + "\n")


def emit_blocks(blocks: Sequence[Block]) -> None:
    emit(blocks_text(blocks) + "\n")


def blocks_text(blocks: Sequence[Block]) -> str:
    width = min(shutil.get_terminal_size().columns, 120)
    texts = [
        _grid_text(block, width) if isinstance(block, Grid) else _paragraph(block, width)
        for block in blocks
    ]
    return "\n\n".join(texts)


def _paragraph(text: str, width: int, hanging: int = 0) -> str:
    # Names stay whole, so that they can be copied.
    return textwrap.fill(
        plain(text),
        width,
        subsequent_indent=" " * hanging,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _grid_text(grid: Grid, width: int) -> str:
    """Aligned columns. If a row will not fit, its names go on a line above its figures."""
    from rich.cells import cell_len

    rows = [[plain(cell) for cell in row] for row in [grid.header, *grid.rows]]
    widths = [max(cell_len(cell) for cell in column) for column in zip(*rows)]

    def padded(row: list[str], column: int) -> str:
        padding = " " * (widths[column] - cell_len(row[column]))
        return row[column] + padding if column < grid.labels else padding + row[column]

    def fits(last: int) -> bool:
        return sum(widths[:-1]) + 2 * len(widths) - 2 + last <= width

    # With no figures the last column is prose, which can wrap between its words.
    prose = grid.labels == len(widths)
    longest_word = max((cell_len(word) for row in rows for word in row[-1].split()), default=0)
    names = grid.labels - 1 if prose else grid.labels
    stacked = names > 0 and not fits(longest_word if prose else widths[-1])
    lines = []
    for row in rows:
        cells = [padded(row, column) for column in range(len(widths))]
        if stacked:
            lines.append(_paragraph("  ".join(row[:names]), width))
            cells = ["", *cells[names:]]
        line = "  ".join(cells)
        lines.append(_paragraph(line, width, cell_len(line) - widths[-1]) if prose else line)
    return "\n".join(line.rstrip() for line in lines if line.strip())
