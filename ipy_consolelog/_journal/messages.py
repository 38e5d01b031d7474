"""Typed messages that pass from one of our processes to another, as JSON. No I/O.

To mypy, a subclass of `Message` is a frozen dataclass with keyword fields. It is not a real
dataclass, because defining each of those takes most of a millisecond, at every start of a session
and of its recorder.
"""

from __future__ import annotations

import json

from .._store.struct import dataclass_transform

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn, TypeVar

    _M = TypeVar("_M", bound="Message")

# This JSON key names a message's class. No variable or option of a user's can have this name.
_TYPE_KEY = "\0"
_types: dict[str, type[Message]] = {}


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Message:
    """The base of every message. Its fields are other messages, or values that JSON can carry.

    A message is identified by its module and class name, so renaming either changes the wire
    format. There is no repr, because some messages contain tokens.
    """

    def __init_subclass__(cls) -> None:
        _types[_name_of(cls)] = cls

    def __init__(self, **fields: object) -> None:
        vars(self).update(fields)


def encode(message: Message) -> bytes:
    """The message as one line of ASCII JSON, without a line ending."""
    return _encoder.encode(message).encode()


def decode(data: bytes | str, expected: type[_M]) -> _M:
    """Parse a message. Raises ValueError for anything but a whole message of the expected type."""
    message = _decoder.decode(data if isinstance(data, str) else data.decode())
    if not isinstance(message, expected):
        raise ValueError(f"not a {expected.__name__}")
    return message


def replace(message: _M, **changes: object) -> _M:
    """A copy of the message with some fields changed."""
    return type(message)(**vars(message) | changes)


def unhandled(message: NoReturn) -> NoReturn:
    """As the last case of a `match`, this makes mypy prove that every type has a case."""
    raise TypeError(f"no case for {type(message).__name__}")


def _name_of(cls: type) -> str:
    return f"{cls.__module__}.{cls.__name__}"


def _message_from_json(fields: dict[str, object]) -> object:
    if _TYPE_KEY not in fields:
        return fields
    if (name := str(fields.pop(_TYPE_KEY))) not in _types:
        raise ValueError(f"there is no message {name}")
    return _types[name](**fields)


_encoder = json.JSONEncoder(default=lambda each: {_TYPE_KEY: _name_of(type(each)), **vars(each)})
_decoder = json.JSONDecoder(object_hook=_message_from_json)
