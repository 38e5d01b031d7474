import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from support.handmade import HandMadeLog, texts

from ipy_consolelog import Status, open_log
from ipy_consolelog._store import paths
from ipy_consolelog._store.logs.reader import Reader
from ipy_consolelog._store.queries.follow import Follower


def test_following_a_rotating_log_misses_and_repeats_nothing():
    made = HandMadeLog(max_bytes=4000)
    lines = [f"line {number}" for number in range(3000)]
    with ThreadPoolExecutor() as pool:
        followed = pool.submit(texts, made.log.follow())
        for line in lines:
            made.write(line)
        made.finish()
        assert followed.result() == lines


def test_what_is_written_between_a_read_and_the_end_is_not_missed(monkeypatch):
    made, read_after = HandMadeLog(), Reader.read_after

    def read_and_then_finish(*arguments, **options):
        page = read_after(*arguments, **options)
        if not made.record.finished:
            made.write("last words")
            made.finish()
        return page

    monkeypatch.setattr(Reader, "read_after", read_and_then_finish)
    assert texts(made.log.follow()) == ["last words"]


def test_a_cursor_resumes_after_its_line_even_where_all_are_alike():
    made = HandMadeLog()
    made.write("\n".join(["same"] * 50))
    made.finish()
    lines = list(made.log.follow())
    assert list(made.log.follow(cursor=lines[19].cursor)) == lines[20:]


def test_resuming_after_an_unfinished_line_gives_its_finished_form():
    made = HandMadeLog()
    made.write("one")
    made.show_live("50%")
    cursor = made.log.tail(1)[0].cursor
    made.write("100%", "err")
    made.finish()
    assert texts(made.log.follow(cursor=cursor)) == ["100%"]


def test_a_lost_recorder_ends_the_follower_which_says_so():
    made = HandMadeLog(type="job")
    made.write("one")
    lines = made.log.follow()
    assert next(lines).text == "one"
    made.show_live("50%")
    made.lose_recorder()
    bar, lost = lines
    assert (bar.text, lost.kind, "lost" in lost.text) == ("50%", "log", True)
    assert made.log.status() is Status.LOST


def test_a_record_deleted_under_a_follower_is_not_a_success():
    made = HandMadeLog()
    follower = Follower(made.log)
    assert not follower.poll().done
    os.unlink(paths.record_path("abc"))
    update = follower.poll()
    assert (update.done, update.record.status) == (True, Status.LOST)


def test_each_change_of_message_is_told_once():
    made = HandMadeLog(status=Status.PENDING)
    follower, notices = Follower(made.log), []
    for message in "No GPU.", "No GPU.", "", "Link lost.", "", "Link lost.":
        made.update(message=message)
        notices.append(follower.poll().notice)
    assert notices == ["No GPU.", None, None, "Link lost.", None, "Link lost."]


def test_the_api_tells_what_it_waits_for_through_logging(caplog):
    made = HandMadeLog(message="No GPU.")
    made.write("x")
    assert next(made.log.follow()).text == "x"
    assert caplog.messages == ["consolelog: No GPU."]


def test_a_deleted_log_is_followed_into_its_replacement():
    made = HandMadeLog()
    made.write("before")
    lines = made.log.follow()
    assert next(lines).text == "before"
    made.path.unlink()
    made.write("after, and longer than before")
    made.finish()
    gap, after = lines
    assert (gap.kind, after.text) == ("log", "after, and longer than before")


def test_the_loop_runs_on_while_afollow_waits_for_a_stalled_disk(monkeypatch):
    made, read_after = HandMadeLog(), Reader.read_after
    made.write("one\ntwo")
    made.finish()
    stalled, released = threading.Event(), threading.Event()

    def stall(*arguments, **options):
        stalled.set()
        assert released.wait(60)
        return read_after(*arguments, **options)

    async def release():
        while not stalled.is_set():
            await asyncio.sleep(0.001)
        released.set()

    async def main():
        releasing = asyncio.create_task(release())
        lines = [line async for line in made.log.afollow()]
        await releasing
        return lines

    monkeypatch.setattr(Reader, "read_after", stall)
    assert texts(asyncio.run(main())) == ["one", "two"]


def test_cancelling_afollow_leaves_no_task_thread_or_file():
    Path("job.out").write_text("x\n" * 500)

    async def consume(started):
        async for _ in open_log("job.out").afollow():
            started.set()

    async def main():
        for _ in range(20):
            task = asyncio.create_task(consume(started := asyncio.Event()))
            await started.wait()
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
        assert asyncio.all_tasks() == {asyncio.current_task()}

    threads, descriptors = set(threading.enumerate()), psutil.Process().num_fds()
    asyncio.run(main())
    assert set(threading.enumerate()) <= threads
    assert psutil.Process().num_fds() <= descriptors
