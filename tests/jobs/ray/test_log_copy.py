"""The arithmetic that makes overlapping reads of a remote log yield each byte once."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipy_consolelog._jobs.ray import log_copy
from ipy_consolelog._jobs.ray.log_copy import DifferentLog, LogCopy


@given(st.binary(max_size=60), st.lists(st.tuples(st.integers(0, 60), st.integers(1, 9))))
def test_reads_that_break_off_and_start_again_yield_each_byte_once(log, reads):
    place, copied = LogCopy(), b""
    for end, step in [*reads, (len(log), 7)]:
        for offset in range(0, min(end, len(log)), step):
            copied += place.accept(offset, log[offset : offset + step])
    assert copied == log


def test_another_log_is_not_spliced_on():
    place = LogCopy()
    place.accept(0, b"the first job\n")
    with pytest.raises(DifferentLog):
        place.accept(0, b"<html>Please log in</html>")


@given(st.text("ab\n", min_size=30, max_size=80), st.text("ab\n", max_size=30), st.integers(0, 40))
def test_a_landmark_that_is_proved_finds_the_true_place(seen, unseen, repeated):
    """Shrunk to a few bytes and three letters, so that logs repeat themselves all the time."""
    have = f"#{seen}".encode()
    rest = unseen.encode() + seen.encode()[-repeated:]
    lines = (have + rest).splitlines(keepends=True)
    sizes = {"HEAD_BYTES": 3, "ANCHOR_BYTES": 4, "RECENT_BYTES": 30, "CHEAP_BYTES": 30}
    with pytest.MonkeyPatch.context() as patch:
        for name, size in sizes.items():
            patch.setattr(log_copy, f"_{name}", size)
        place = LogCopy()
        place.accept(0, have)
        counts = (None, *range(place.newlines, len(lines) + 1))  # It may grow while it is counted.
        marks = [place.landmark(counted) for counted in counts]
    for mark in filter(None, marks):
        if b"".join(lines[-mark.max_lines :]).startswith(place.head):
            assert b"".join(lines[-mark.window_lines :]).partition(mark.anchor)[2] == rest
    assert not place.can_resume or marks[-1].max_lines >= len(lines)


@pytest.mark.parametrize(("line", "is_provable"), [(b"%d\n", True), (b"%.0a alike\n", False)])
def test_only_a_log_that_does_not_repeat_itself_gets_a_landmark(line, is_provable):
    place = LogCopy()
    place.accept(0, b"".join(line % number for number in range(500_000)))
    assert (place.landmark() is not None) == is_provable
