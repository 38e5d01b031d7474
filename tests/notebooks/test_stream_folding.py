import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipy_consolelog._notebooks.stream_folding import fold_piece_of_stream, fold_stream

TEXT = st.text("ab\r\b\n", max_size=30)


@pytest.mark.parametrize(
    ("sent", "shown"),
    [
        ("10%\r100%\n", "100%\n"),
        ("longer\rab", "abnger"),
        ("line\r\nnext\r", "line\nnext"),
        ("abc\b\bx", "ax"),
        ("a\n\bb", "a\nb"),
    ],
)
def test_a_stream_is_folded_as_a_page_does(sent, shown):
    assert fold_stream(sent) == shown


@given(st.lists(TEXT, min_size=1, max_size=4))
def test_folded_pieces_leave_a_page_as_the_raw_text_would(pieces):
    folded = [fold_piece_of_stream(each, continues=n > 0) for n, each in enumerate(pieces)]
    assert fold_stream("".join(folded)) == fold_stream("".join(pieces))
