"""Users' text in a page or a plot: harmless, and no wider than its room."""

import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache
from itertools import accumulate

from matplotlib.axis import Axis, XAxis
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from heldout.cli.console.terminal import plain
from heldout.cli.report.style import FONT_SIZE, LINE

NOT_IN_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")
LONGEST_LABEL = 400  # characters; more never fit


def legible(text: str) -> str:
    """Line breaks become spaces, and other control codes are spelt out."""
    return NOT_IN_XML.sub("\ufffd", plain(re.sub(r"[\t\r\n]+", " ", text)))


@cache
def _advance(character: str) -> float:
    font = FontProperties(family="DejaVu Sans", size=FONT_SIZE)
    # Between bars, since a width is that of the ink.
    framed, frame = (
        text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
        for text in (f"|{character}|", "||")
    )
    return float(max(framed - frame, 0))


def width(text: str) -> float:
    return max(sum(map(_advance, line)) for line in text.split("\n"))


def _fitting(text: str, room: float) -> int:
    return bisect_right(list(accumulate(map(_advance, text[:LONGEST_LABEL]))), room)


def fitted(text: str, room: float, lines: int = 1) -> str:
    """Wrapped; what still does not fit is cut from the middle, as names often differ at the end."""
    text = legible(text)
    count = _fitting(text, room)
    if count == len(text):
        return text
    if lines > 1:
        gap = max(text.rfind(mark, count // 2, count) for mark in " |") + 1 or count
        return f"{text[:gap].rstrip()}\n{fitted(text[gap:], room, lines - 1)}"
    half = (room - width("…")) / 2
    return f"{text[: _fitting(text, half)]}…{text[len(text) - _fitting(text[::-1], half) :]}"


def name_ticks(axis: Axis, names: Sequence[str], length: float, turned: bool = False) -> None:
    """Name positions 0, 1, ... along an axis: as many of them as its `length` has room for."""
    names = [fitted(name, 84) for name in names]
    across = isinstance(axis, XAxis) and not turned
    each = max(map(width, names)) + 5 if across else LINE
    step = math.ceil(len(names) * each / length)
    axis.set_ticks(range(0, len(names), step), names[::step], rotation=90 if turned else 0)
