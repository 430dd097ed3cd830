"""What every block of a spec's keys shares."""

from pydantic import BaseModel, ConfigDict, model_validator

from heldout.schemas.refusal import did_you_mean
from heldout.schemas.values import invalid


class Section(BaseModel):
    """A block of keys."""

    # Defaults are validated so that one written out is the same run: 1 and 1.0 differ in a digest.
    model_config = ConfigDict(
        strict=True, extra="forbid", frozen=True, validate_default=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: object) -> object:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                hint = did_you_mean(str(key), cls.model_fields)
                raise invalid(f"unknown key{hint}", "correct or remove it", str(key))
        return given
