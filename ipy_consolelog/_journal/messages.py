"""Typed values that cross from one of our processes to another, as JSON. No I/O.

To mypy a subclass is a frozen dataclass with keyword fields. It is not a real one, because making
each of those takes most of a millisecond, at every start of a session and of its recorder.
"""

from __future__ import annotations

import json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn, TypeVar

    from typing_extensions import dataclass_transform

    _M = TypeVar("_M", bound="Message")
else:

    def dataclass_transform(**_):
        return lambda cls: cls


_TYPE_KEY = "\0"  # No variable or option of a user's can have this name.
_types: dict[str, type[Message]] = {}


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Message:
    """Fields hold other messages, or what JSON can carry. There is no repr: some hold tokens."""

    def __init_subclass__(cls) -> None:
        _types[_name_of(cls)] = cls

    def __init__(self, **fields: object) -> None:
        vars(self).update(fields)


def encode(message: Message) -> bytes:
    """One line of ASCII, without its line end."""
    return _encoder.encode(message).encode()


def decode(data: bytes | str, expected: type[_M]) -> _M:
    """Raises ValueError for anything but a whole message of that type."""
    message = _decoder.decode(data if isinstance(data, str) else data.decode())
    if not isinstance(message, expected):
        raise ValueError(f"not a {expected.__name__}")
    return message


def replace(message: _M, **changes: object) -> _M:
    return type(message)(**vars(message) | changes)


def unhandled(message: NoReturn) -> NoReturn:
    """As the last case of a `match`, this makes mypy prove that every type has a case."""
    raise TypeError(f"no case for {type(message).__name__}")


def _name_of(cls: type) -> str:
    return f"{cls.__module__}.{cls.__name__}"


def _revive(fields: dict[str, object]) -> object:
    if _TYPE_KEY not in fields:
        return fields
    if (name := str(fields.pop(_TYPE_KEY))) not in _types:
        raise ValueError(f"there is no message {name}")
    return _types[name](**fields)


_encoder = json.JSONEncoder(default=lambda each: {_TYPE_KEY: _name_of(type(each)), **vars(each)})
_decoder = json.JSONDecoder(object_hook=_revive)
