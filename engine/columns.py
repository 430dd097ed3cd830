"""Parts of an output table's schema, to be joined with `|`."""

Schema = dict[str, type]


def texts(*names: str) -> Schema:
    return dict.fromkeys(names, str)


def integers(*names: str) -> Schema:
    return dict.fromkeys(names, int)


def floats(*names: str) -> Schema:
    return dict.fromkeys(names, float)
