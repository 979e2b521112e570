"""Field types and the base model that all sections of a study file share."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictInt


def to_list(value: object) -> list[object]:
    """Return the items of a sequence, or a list that holds a scalar `value`."""
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _to_text(value: object) -> object:
    return str(value) if isinstance(value, int | float) else value


def _to_column_key(value: object) -> int | str:
    if not isinstance(value, str | int | float):
        raise ValueError(f"Expected the name or index of a column, got {value!r}")
    return value if type(value) is int else str(value)


AsList = BeforeValidator(to_list)
Text = Annotated[str, BeforeValidator(_to_text)]
Name = Annotated[Text, Field(min_length=1)]
Url = Annotated[str, Field(pattern=r"^https?://")]
ColumnKey = Annotated[StrictInt | str, BeforeValidator(_to_column_key)]
ColumnKeys = Annotated[list[ColumnKey], AsList]
GridValues = dict[str, Annotated[list[Any], AsList, Field(min_length=1)]]


class BaseSpec(BaseModel):
    """An immutable mapping in a study file. Unknown keys are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True)
