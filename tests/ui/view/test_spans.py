import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipy_consolelog._store.terminal.colors import strip_color
from ipy_consolelog._ui.view.spans import spans


@pytest.mark.parametrize(
    ("codes", "style"),
    [
        ("1;31", {"bold": True, "color": 1}),
        ("92;104", {"color": 10, "background": 12}),
        ("38;5;9", {"color": 9}),
        ("01;38;05;009", {"bold": True, "color": 9}),
        ("38;5;208;4", {"color": "#ff8700", "underline": True}),
        ("48;5;244", {"background": "#808080"}),
        ("38;2;1;2;3", {"color": "#010203"}),
        ("38:2::1:2:3", {"color": "#010203"}),
        ("58;2;1;3;4", {}),
        ("38;2;999;0;0", {}),
        ("1;2;22;31;39", {}),
        ("4;4:0", {}),
        ("7;;3", {"italic": True}),
    ],
)
def test_codes_become_styles(codes, style):
    assert spans(f"\x1b[{codes}mtext", 100) == [("text", style)]


def test_a_style_lasts_until_it_is_changed():
    found = spans("a\x1b[1mb\x1b[31mc\x1b[md", 100)
    assert found == [("a", {}), ("b", {"bold": True}), ("c", {"bold": True, "color": 1}), ("d", {})]


codes = st.text("0123458;:", max_size=14).map("\x1b[{}m".format)


@given(st.lists(codes | st.text("ab<é")).map("".join), st.integers(0, 30))
def test_the_spans_hold_exactly_the_visible_text(text, max_chars):
    assert "".join(piece for piece, _ in spans(text, max_chars)) == strip_color(text)[:max_chars]
