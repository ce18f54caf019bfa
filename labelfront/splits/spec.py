"""What a user may say about the split."""

from typing import Self

from pydantic import BaseModel, Field, model_validator


class SplitSpec(BaseModel, extra="forbid", frozen=True):
    """The one column that governs every fold and hold-out. It is no feature."""

    group: str | None = Field(None, description="Rows with one value here stay together.")
    time: str | None = Field(None, description="Models are validated on later rows only.")
    fold: str | None = Field(None, description="Each value here is a fold.")

    @model_validator(mode="after")
    def _at_most_one(self) -> Self:
        if len(self.model_dump(exclude_none=True)) > 1:
            raise ValueError("give only one of group, time and fold")
        return self

    @property
    def column(self) -> str | None:
        """The column that governs the split, or None for a random split stratified by label."""
        return next((c for c in (self.group, self.time, self.fold) if c is not None), None)
