"""What crosses the channel arrives whole, and as the type that was sent."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipy_consolelog._journal import messages
from ipy_consolelog._session.events import Envelope, Redraw, Reply, WidgetChanged
from ipy_consolelog._session.framing import (
    FrameReader,
    event_frames,
    header,
    text_frames,
    widget_frame,
)


def redraw(text):
    return Envelope(pid=7, thread=1, event=Redraw(key="k", text=text))


@given(st.text(st.characters(codec="utf-8")), st.integers(1, 5000), st.integers(1, 9000))
def test_frames_arrive_whole_however_they_are_read(text, repeats, read_size):
    text = (text * repeats)[:20_000]
    data = b"".join([*text_frames(header("out", 7, 1), text), *event_frames(1, redraw(text))])
    reader = FrameReader()
    chunks = (data[start : start + read_size] for start in range(0, len(data), read_size))
    *printed, last = (envelope for chunk in chunks for envelope in reader.feed(chunk))
    assert "".join(each.event.data.decode() for each in printed) == text
    assert (last.pid, type(last.event), last.event.text, last.event.final) == (
        7,
        Redraw,
        text,
        False,
    )


def test_the_rest_of_an_event_that_an_earlier_recorder_began_is_skipped():
    frames = [*event_frames(1, redraw("x" * 10_000)), *event_frames(2, redraw("next"))]
    assert [each.event.text for each in FrameReader().feed(b"".join(frames[1:]))] == ["next"]


def test_only_a_small_change_of_a_plainly_named_widget_takes_the_short_frame():
    changes = [WidgetChanged(widget=id_, state=f'{{"n": {n}}}') for n, id_ in enumerate("aab")]
    envelopes = FrameReader().feed(b"".join(widget_frame(7, each) for each in changes))
    received = [(each.event.widget, each.event.state) for each in envelopes]
    assert received == [("a", '{"n": 0},{"n": 1}'), ("b", '{"n": 2}')]
    for widget, state in (("a b", "{}"), ("w", None), ("w", "x" * 5000)):
        assert widget_frame(7, WidgetChanged(widget=widget, state=state)) is None


@pytest.mark.parametrize("data", [b'{"\\u0000": "Misspelt"}', b"{}", messages.encode(redraw(""))])
def test_a_message_of_another_type_is_refused(data):
    with pytest.raises(ValueError, match=r"no message|not a Reply"):
        messages.decode(data, Reply)
