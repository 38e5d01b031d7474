"""The shared-memory ring, with a real reader racing real writers."""

import os
import signal
import sys
import threading
import time

import pytest

from ipy_consolelog._session.recorder import lane


@pytest.fixture
def memory():
    fd = lane.create()
    yield fd
    os.close(fd)


def test_a_full_ring_refuses_until_it_is_read_and_a_successor_carries_on(memory):
    writer, frame = lane.LaneWriter(memory), b"x" * 999 + b"\xff"
    written = 0
    while writer.write(frame):
        written += 1
    assert not writer.write(b"\xff")
    assert lane.LaneReader(memory).read() == frame * written
    assert writer.write(b"next\xff")
    successor = lane.LaneReader(memory)
    assert not successor.fall_asleep()
    assert successor.read() == b"next\xff"
    assert successor.fall_asleep()


def test_half_a_frame_is_never_read(memory):
    lane.LaneWriter(memory).write(b"whole\xffhal")
    reader = lane.LaneReader(memory)
    assert (reader.read(), reader.fall_asleep()) == (b"whole\xff", True)


def test_threads_and_a_signal_handler_keep_their_frames_whole_and_in_order(memory):
    writer, reader = lane.LaneWriter(memory), lane.LaneReader(memory)
    chunks, interruptions, done = [], [], threading.Event()

    def send(name, n):
        while not writer.write(b"%d %d %b\xff" % (name, n, b"x" * (n % 900))):
            time.sleep(0.0001)

    def count(name):
        for n in range(10_000):
            send(name, n)

    def read():
        while not done.wait(0.0001):
            chunks.append(reader.read())

    def interrupt(*_):
        interruptions.append(1)
        send(9, 0)

    others = [threading.Thread(target=count, args=[name]) for name in (1, 2, 3)]
    reading = threading.Thread(target=read)
    interval, handler = sys.getswitchinterval(), signal.signal(signal.SIGPROF, interrupt)
    sys.setswitchinterval(1e-6)
    signal.setitimer(signal.ITIMER_PROF, 0.001, 0.001)
    try:
        for thread in (reading, *others):
            thread.start()
        count(0)
        for thread in others:
            thread.join()
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, signal.SIG_IGN if handler == signal.SIG_DFL else handler)
        sys.setswitchinterval(interval)
        done.set()
        reading.join()

    frames = [frame.split() for frame in b"".join([*chunks, reader.read()]).split(b"\xff")[:-1]]
    for name in (b"0", b"1", b"2", b"3"):
        assert [int(each[1]) for each in frames if each[0] == name] == list(range(10_000))
    assert len(frames) == 40_000 + len(interruptions)
