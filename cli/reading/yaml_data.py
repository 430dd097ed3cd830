"""YAML as plain data: no surprises from `no` or `007`, no repeated keys, no tags, bounded."""

import re
from typing import Any

import yaml

from heldout.schemas.refusal import Refusal, check_limit

MOST_LEVELS = 64
MOST_VALUES = 1_000_000
TAG = "tag:yaml.org,2002:"
PLAIN_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]{0,99})",
    "float": r"[-+]?(((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?|\.(inf|Inf|INF))"
    r"|\.(nan|NaN|NAN)",
    "merge": r"<<",
}


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers = {  # noqa: RUF012 (PyYAML's own table)
        None: [(TAG + tag, re.compile(rf"(?:{form})\Z")) for tag, form in PLAIN_SCALARS.items()]
    }


def load(text: str) -> Any:
    try:
        _check_events(text)
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        fix = "check the indentation and brackets, and quote text that holds : # or ,"
        if mark and "\t" in "".join(re.split(r"\r\n?|\n", text)[mark.line : mark.line + 1]):
            problem, fix = "it holds a tab", "indent with spaces; YAML does not allow tabs"
        at = f"line {mark.line + 1} is" if mark else "this is"
        raise Refusal(f"{at} not valid YAML: {problem}", fix) from None


class _Open:
    """A block or list whose end has not been reached."""

    def __init__(self, anchor: str | None, is_block: bool) -> None:
        self.anchor, self.is_block = anchor, is_block
        self.children, self.values, self.levels = 0, 1, 1
        self.key_lines: dict[str, int] = {}


def _check_events(text: str) -> None:
    """Walk the text before anything is built, since aliases can multiply it without bound."""
    stack = [_Open(None, is_block=False)]
    anchors: dict[str | None, tuple[int, int]] = {}
    for event in yaml.parse(text, _Loader):
        line = event.start_mark.line + 1 if event.start_mark else 0
        if (tag := getattr(event, "tag", None)) not in (None, TAG + "str"):
            raise Refusal(f"line {line} has the tag {tag}", "remove it; a spec is plain data")
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append(_Open(event.anchor, isinstance(event, yaml.MappingStartEvent)))
            check_limit(len(stack) - 1, MOST_LEVELS, "levels of nesting", "flatten the spec")
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            closed = stack.pop()
            size = anchors[closed.anchor] = (closed.values, closed.levels)
        elif isinstance(event, yaml.ScalarEvent):
            size = anchors[event.anchor] = (1, 0)
            _check_key(stack[-1], event.value, line)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                problem = f"line {line} uses *{event.anchor} before that anchor is complete"
                raise Refusal(problem, "define the anchor above its use, and outside it")
            size = anchors[event.anchor]
        else:
            continue
        parent = stack[-1]
        parent.children += 1
        parent.values += size[0]
        parent.levels = max(parent.levels, size[1] + 1)
        check_limit(parent.levels - 1, MOST_LEVELS, "levels of nesting", "flatten the spec")
        check_limit(parent.values, MOST_VALUES, "values", "move long lists into tables")


def _check_key(parent: _Open, scalar: str, line: int) -> None:
    if not parent.is_block or parent.children % 2:
        return
    if scalar in parent.key_lines:
        problem = f"the key {scalar} is repeated, on lines {parent.key_lines[scalar]} and {line}"
        raise Refusal(problem, "keep one of them")
    parent.key_lines[scalar] = line
