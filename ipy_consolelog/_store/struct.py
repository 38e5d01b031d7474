"""A stand-in for `dataclass`, for the modules that a session's recorder imports. No I/O.

Importing `dataclasses`, and generating the methods of a dozen classes, would be a third of a
recorder's start, for which `run` and a kernel's first cell wait. Other modules use `dataclass`.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, ClassVar

    from typing_extensions import Self
    from typing_extensions import dataclass_transform as dataclass_transform
else:

    def dataclass_transform(**_):
        return lambda cls: cls


class _Factory:
    """A default that is made afresh for each instance."""

    def __init__(self, make: Callable[[], object]) -> None:
        self.make = make


def field(*, default_factory: Callable[[], object]) -> Any:
    """As `dataclasses.field`."""
    return _Factory(default_factory)


@dataclass_transform(field_specifiers=(field,))
class Struct:
    """A subclass's annotations are its fields, as in a dataclass, and mypy checks them as such.

    Copy one with its method `replace`: the functions of `dataclasses` refuse it, although mypy
    allows them. There is no repr, because some fields contain secrets.
    """

    _names: ClassVar[dict[str, None]]  # The keys are the fields' names, in order.
    _defaults: ClassVar[dict[str, object]]
    _factories: ClassVar[dict[str, _Factory]]

    def __init_subclass__(cls) -> None:
        cls._names = dict.fromkeys(cls.__annotations__)
        cls._defaults = {name: vars(cls)[name] for name in cls._names if name in vars(cls)}
        cls._factories = {
            name: each for name, each in cls._defaults.items() if isinstance(each, _Factory)
        }

    def __init__(self, *in_order: object, **by_name: object) -> None:
        given = dict(zip(self._names, in_order, strict=False), **by_name)
        made = {name: each.make() for name, each in self._factories.items() if name not in given}
        values = self._defaults | made | given
        if values.keys() != self._names.keys() or len(given) != len(in_order) + len(by_name):
            raise TypeError(f"{type(self).__name__} takes the fields {', '.join(self._names)}")
        vars(self).update(self._names | values)
        self.__post_init__()

    def __post_init__(self) -> None:
        """This is called once the fields are set."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def replace(self, **changes: object) -> Self:
        """A copy with some fields changed."""
        return type(self)(**{name: getattr(self, name) for name in self._names} | changes)
