"""Each warning is given once, however often a run meets it."""

from heldout.schemas.manifest import Notice
from heldout.schemas.refusal import listed


class Warnings:
    def __init__(self) -> None:
        self.messages: dict[str, dict[str, None]] = {}

    def add(self, code: str, message: str) -> None:
        self.messages.setdefault(code, {})[message] = None

    def notices(self) -> list[Notice]:
        return [
            Notice(code=code, message=listed(messages, separator="; "))
            for code, messages in self.messages.items()
        ]
