"""The base class of the models that are stored in checkpoints and run directories."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict


class FrozenModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def replace_fields(self, **changes: Any) -> Self:
        """Return a copy with `changes` applied, without validation."""
        return self.model_copy(update=changes)
