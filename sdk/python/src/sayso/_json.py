"""Arguments as JSON text and back, with every digit kept."""

import dataclasses
import json
from collections.abc import Iterator, Mapping, Set
from decimal import Decimal, InvalidOperation
from enum import Enum
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from sayso._errors import NothingHappened, invalid

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
_NUMBER = (int, float, Decimal)
_EXPONENT_MAX = 100
"""Past this a decimal keeps its exponent, so that it does not become a page of zeros."""


def dumps(value: Any) -> str:
    try:
        return _encode(value)
    except (TypeError, ValueError, RecursionError):
        pass
    try:
        return _write(value, "$")
    except RecursionError:
        raise invalid("the arguments are nested too deeply, or hold themselves") from None


def loads(text: str) -> Any:
    """A number with a point or an exponent becomes a `Decimal`."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) != len(pairs):
            raise ValueError("a key is there twice")
        return members

    return json.loads(text, parse_float=Decimal, object_pairs_hook=unique)


def _write(value: Any, path: str) -> str:
    try:
        value = _open(value)
        if isinstance(value, Decimal):
            if not value.is_finite():
                raise ValueError(f"{value} is not a number")
            return f"{value:f}" if abs(value.adjusted()) < _EXPONENT_MAX else str(value)
        if isinstance(value, dict):
            members = (f"{_encode(key)}:{_write(item, f'{path}.{key}')}" for key, item in value.items())
            return "{" + ",".join(members) + "}"
        if isinstance(value, list):
            return "[" + ",".join(_write(item, f"{path}[{at}]") for at, item in enumerate(value)) + "]"
        return _encode(value)
    except (TypeError, ValueError) as error:
        raise invalid(f"the argument {path} cannot be sent as JSON: {error}") from None


def _open(value: Any) -> Any:
    """A value's top level as a dict, a list or a JSON scalar."""
    if isinstance(value, Enum):
        return _open(value.value)
    if value is None or isinstance(value, (str, *_NUMBER)):
        return value
    if isinstance(value, BaseModel):
        return _open(value.__dict__["root"]) if value.__pydantic_root_model__ else dict(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        members = {_key(key): item for key, item in value.items()}
        if len(members) != len(value):
            raise ValueError("a key is there twice")
        return members
    if isinstance(value, Set):
        # In one order in every process, or a resumed call would be another call.
        return sorted(value, key=dumps)
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, Iterator):
        raise TypeError("reading an iterator would use it up")
    return to_jsonable_python(value)


def _key(key: Any) -> str:
    key = _open(key)
    return key if isinstance(key, str) else dumps(key)


def _number(value: Any) -> Decimal | None:
    try:
        return Decimal(str(value)) if isinstance(value, (str, *_NUMBER)) else None
    except InvalidOperation:
        return None


def map_numbers(value: Any, convert: Any) -> Any:
    """Parsed JSON, with each number passed through `convert`."""
    if isinstance(value, dict):
        return {key: map_numbers(item, convert) for key, item in value.items()}
    if isinstance(value, list):
        return [map_numbers(item, convert) for item in value]
    return convert(value) if isinstance(value, _NUMBER) and not isinstance(value, bool) else value


def fits_float(number: int | float | Decimal) -> bool:
    exact = Decimal(str(number))
    return Decimal(repr(float(exact))) == exact


def merge(sent: Any, edit: Any) -> Any:
    """The parsed `edit`, with the caller's own objects wherever it left them as they were."""
    top = _open(sent)
    if isinstance(top, dict) and isinstance(edit, dict):
        members = {key: merge(top.get(key), item) for key, item in edit.items()}
        is_same = members.keys() == top.keys() and all(members[key] is top[key] for key in top)
        return sent if is_same else members
    if isinstance(top, list) and isinstance(edit, list):
        items = [merge(top[at] if at < len(top) else None, item) for at, item in enumerate(edit)]
        is_same = len(items) == len(top) and all(new is old for new, old in zip(items, top, strict=True))
        return sent if is_same else items
    if isinstance(top, bool) == isinstance(edit, bool) and loads(dumps(top)) == edit:
        return sent
    if isinstance(top, Decimal) and type(edit) in (int, Decimal):
        return Decimal(edit)
    return map_numbers(edit, lambda n: float(n) if isinstance(n, Decimal) and fits_float(n) else n)


def misfit(cause: str) -> NothingHappened:
    return NothingHappened(f"Not run, because the approver's edit does not fit the tool: {cause}.")


def confirm(typed: Any, approved: Any, path: str = "$") -> None:
    """Raises unless the conversion of edited arguments to the tool's types left their values alone."""
    if typed is approved:
        return
    top, edit = _open(typed), _open(approved)
    if isinstance(top, dict) and isinstance(edit, dict):
        for key in top.keys() | edit.keys():
            if key not in top:
                raise misfit(f"it takes no {path}.{key}")
            if key in edit:
                confirm(top[key], edit[key], f"{path}.{key}")
            elif _open(top[key]) not in (None, "", [], {}):
                raise misfit(f"without {path}.{key} it would run with a default that nobody approved")
    elif isinstance(top, list) and isinstance(edit, list) and len(top) == len(edit):
        if isinstance(typed, Set):
            edit = sorted(edit, key=dumps)
        for at, (item, edited) in enumerate(zip(top, edit, strict=True)):
            confirm(item, edited, f"{path}[{at}]")
    elif isinstance(top, _NUMBER) and not isinstance(top, bool):
        if _number(top) != _number(edit):
            raise misfit(f"{path} would run as another number")
    # A time or a path has several spellings.
    elif top != edit and not (isinstance(top, str) and not isinstance(typed, str)):
        raise misfit(f"{path} would run as another value")
