"""Declares each parameter once, for its validation, its ROS descriptor and its documentation."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from robot_core.errors import UserError, suggest_name

ParameterValue = bool | int | float | str


def define_parameter(
    default: ParameterValue, description: str, *, unit: str = "", live: bool = False, **bounds: Any
) -> Any:
    """Return a Config field. A `live` one may change at run time; `bounds` are `ge` and `le`."""
    extra: dict[str, Any] = {"unit": unit, "live": live}
    return Field(default, description=description, json_schema_extra=extra, **bounds)


@dataclass(frozen=True)
class ParameterDeclaration:
    """One parameter, under its dotted ROS name."""

    name: str
    default: ParameterValue
    description: str
    unit: str
    live: bool
    limits: str


class Config(BaseModel):
    """A frozen group of scalar parameters. A nested group gives dotted names."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    # Dotted names of inherited parameters that this node alone may change at run time.
    OWNED_LIVE_PARAMETERS: ClassVar[tuple[str, ...]] = ()

    @classmethod
    @functools.cache
    def get_declarations(cls) -> tuple[ParameterDeclaration, ...]:
        return tuple(cls._get_declarations("", cls.OWNED_LIVE_PARAMETERS))

    @classmethod
    def _get_declarations(
        cls, prefix: str, live_names: tuple[str, ...]
    ) -> list[ParameterDeclaration]:
        declarations = []
        for field_name, field in cls.model_fields.items():
            name = prefix + field_name
            if isinstance(field.default, Config):
                declarations += field.default._get_declarations(f"{name}.", live_names)
                continue
            extra: Any = field.json_schema_extra
            if get_origin(field.annotation) is Literal:
                limits = " or ".join(map(str, get_args(field.annotation)))
            else:
                limits = ", ".join(
                    f"{label} {getattr(bound, key):g}"
                    for key, label in (("ge", "at least"), ("le", "at most"))
                    for bound in field.metadata
                    if hasattr(bound, key)
                )
            is_live = extra["live"] or name in live_names
            declarations.append(
                ParameterDeclaration(
                    name, field.default, field.description or "", extra["unit"], is_live, limits
                )
            )
        return declarations

    @classmethod
    def from_flat_dict(cls, values: Mapping[str, Any]) -> Self:
        """Validate values given by dotted name. The other parameters keep their defaults."""
        defaults = {declaration.name: declaration.default for declaration in cls.get_declarations()}
        for name, value in values.items():
            if name not in defaults:
                raise UserError(f"there is no parameter '{name}'; {suggest_name(name, defaults)}")
            if isinstance(value, bool) and not isinstance(defaults[name], bool):
                raise UserError(
                    f"'{name}' is not a boolean; give a value such as {defaults[name]!r}."
                )
        try:
            return cls.model_validate(nest_dict(values))
        except ValidationError as error:
            first = error.errors()[0]
            name = ".".join(map(str, first["loc"]))
            cause = first["msg"].removeprefix("Value error, ").replace("Input should", "it must")
            subject = f"'{name}' is {first['input']!r}, but " if name in values else ""
            raise UserError(f"{subject}{cause.rstrip('.')}.") from None

    def to_flat_dict(self) -> dict[str, ParameterValue]:
        """Return every value by its dotted name."""
        return flatten_dict(self.model_dump())

    def with_overrides(self, values: Mapping[str, Any]) -> Self:
        """Return a validated copy in which `values`, given by dotted name, are replaced."""
        return self.from_flat_dict({**self.to_flat_dict(), **values})


def nest_dict(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Return values with dotted keys as nested dicts."""
    nested: dict[str, Any] = {}
    for name, value in flat.items():
        *groups, leaf = name.split(".")
        group = nested
        for key in groups:
            group = group.setdefault(key, {})
        group[leaf] = value
    return nested


def flatten_dict(nested: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Return nested mappings as one dict with dotted keys. A duplicate key is a UserError."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        name = f"{prefix}{key}"
        entries = flatten_dict(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
        if duplicates := sorted(entries.keys() & flat.keys()):
            raise UserError(f"'{duplicates[0]}' is given twice; delete one.")
        flat |= entries
    return flat
