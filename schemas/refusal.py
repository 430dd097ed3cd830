"""The one way to say no to bad usage, a bad spec or bad data, and the wording it shares."""

from collections.abc import Iterable, Mapping, Sequence

SHOWN = 3  # rows, in a refusal
LONGEST_QUOTE = 80


class Refusal(Exception):
    """What is wrong and how to mend it.

    Code that knows no paths names the spec `key`, or the input `table` and its `rows` (position
    from 0 to what was found there). The runner turns those into `where` and `found`.
    """

    def __init__(
        self,
        problem: str,
        fix: str,
        *,
        key: str | None = None,
        table: str | None = None,
        rows: Mapping[int, str] | None = None,
        where: str | None = None,
        found: Sequence[str] = (),
    ) -> None:
        super().__init__(problem, fix)
        self.problem, self.fix = problem, fix
        self.key, self.table, self.rows = key, table, dict(rows or {})
        self.where = where or table
        self.found = list(found) or [f"row {row + 1}: {text}" for row, text in self.rows.items()]

    def lines(self) -> list[str]:
        headline = ": ".join(part for part in (self.where, self.key, self.problem) if part)
        together = "    ".join(self.found)
        found = [together] if 0 < len(together) <= 96 else self.found
        return [headline, *(f"  {text}" for text in found), f"fix: {self.fix}"]

    def __str__(self) -> str:
        return "\n".join(self.lines())


def quoted(value: object) -> str:
    """A user's value as a message shows it."""
    if value is None or value == "":
        return "empty"
    if isinstance(value, bool):
        return str(value).lower()
    text = shortened(f"{value:.12g}" if isinstance(value, float) else str(value))
    return f'"{text}"' if isinstance(value, str) else text


def shortened(text: str) -> str:
    return text if len(text) <= LONGEST_QUOTE else text[:LONGEST_QUOTE] + "..."


def listed(items: Iterable[object], most: int = 5, separator: str = ", ") -> str:
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return separator.join(texts[:most]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def closest(name: str, choices: Iterable[str]) -> str | None:
    """The choice that `name` probably meant."""
    from difflib import get_close_matches

    by_lower = {choice.lower(): choice for choice in choices}
    close = get_close_matches(name.lower()[:200], by_lower, n=1, cutoff=0.5)
    return by_lower[close[0]] if close else None


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """A clause to append to a message: the choice that `name` probably meant, or all of them."""
    distinct = list(dict.fromkeys(choices))
    if close := closest(name, distinct):
        return f" (did you mean {close}?)"
    return f" (choose from {listed(distinct, 12)})" if distinct else ""


def check_limit(size: float, limit: float, what: str, fix: str, **place: str) -> None:
    """Refuse work past a documented limit. `place` is the refusal's `key` or `table`."""
    if size > limit:
        problem = f"{int(size):,} {what} is past the limit of {int(limit):,}"
        raise Refusal(problem, fix, key=place.get("key"), table=place.get("table"))
