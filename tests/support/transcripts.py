"""What a command prints, against what the docs show."""

import re

import pytest

NUMBER = re.compile(r"[-+]?\d+\.\d+")


def assert_as_shown(command, printed, shown):
    # Run digests change with the source.
    printed, shown = (re.sub(r"run [0-9a-f]{12}", "run", text).strip() for text in (printed, shown))
    if not command.startswith("heldout link"):
        assert printed == shown, command
        return
    # Another processor rounds otherwise, and the sampler's draws then differ as by another seed.
    assert NUMBER.sub("#", printed).split() == NUMBER.sub("#", shown).split(), command
    got, wanted = (list(map(float, NUMBER.findall(text))) for text in (printed, shown))
    assert got == pytest.approx(wanted, abs=0.06), command
