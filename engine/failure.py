"""A fit that fails is a result: it is kept, with its reason."""


class Failure(Exception):
    def __init__(self, code: str, reason: str) -> None:
        super().__init__(code, reason)
        self.code, self.reason = code, reason
