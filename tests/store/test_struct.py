"""`Struct` does what the recorder's classes need of a dataclass."""

import pytest

from ipy_consolelog._store.struct import Struct, field


class Run(Struct):
    id: str
    lines: list[str] = field(default_factory=list)
    code: int = 0


def test_fields_come_in_order_or_by_name_and_keep_their_order():
    assert list(vars(Run(code=1, id="a")).items()) == [("id", "a"), ("lines", []), ("code", 1)]
    assert Run("a", ["x"], 1) == Run(id="a", lines=["x"], code=1) != Run("a")


def test_instances_do_not_share_a_default_list():
    assert Run("a").lines is not Run("b").lines


def test_replace_leaves_the_original_as_it_was():
    run = Run("a")
    assert (run.replace(code=1), run) == (Run("a", code=1), Run("a"))


@pytest.mark.parametrize(
    ("in_order", "by_name"),
    [((), {}), (("a",), {"cod": 1}), (("a",), {"id": "b"}), (("a", [], 0, 0), {})],
    ids=["missing", "unknown", "twice", "too many"],
)
def test_wrong_fields_are_refused(in_order, by_name):
    with pytest.raises(TypeError, match="Run takes the fields id, lines, code"):
        Run(*in_order, **by_name)
