"""Connections that break, kernels that die, and cells that wait for input."""

import os
import signal

import pytest
from playwright.sync_api import expect
from support import wait_until
from support.browser import Lab, Notebook, wait_for_requests_to_stop
from support.jupyter import Server
from support.long_run import expect_halfway, expect_the_end, expected, start
from support.outputs import executions
from support.restoring import SETUP, Run, results

import ipy_consolelog as cl
from ipy_consolelog._store.queries import listing
from ipy_consolelog._store.runs import liveness

pytestmark = [pytest.mark.browser, pytest.mark.slow]

DYING = {
    "done": "print('finished')",
    "dying": """
print("seen"); gate("away")
display(HTML("<i>a display</i>"))
print("last words")
os.kill(os.getpid(), 9)
""",
    "queued": "print('never')",
}


def expect_the_death(run):
    expect(run.output("dying")).to_contain_text("SIGKILL")
    expect(run.remark("dying")).to_have_count(0)
    expect(run.remark("queued")).to_contain_text("Never ran")
    expect(run.prompt("dying")).to_have_text("[3]:")  # The cause may be shown before the outputs.
    run.wait_until_nothing_runs()
    saved = results(run.save())
    assert [count for count, _ in saved.values()] == [2, 3, None]
    assert [each["output_type"] for each in saved["dying"][1]] == [
        "stream",
        "display_data",
        "stream",
        "error",
    ]
    assert run.text("dying") == "seen\nlast words\n"
    assert run.text("done") == "finished\n"


def wait_until_logged(text):
    wait_until(lambda: any(text in log.read() for log in cl.list_logs()), what=text)


def test_after_clean_cuts_nothing_is_missing_or_doubled_by_the_servers_replay(lab):
    whole = expected(lab)
    run = start(lab)
    lab.network.cut()
    run.release("away")
    run.wait_at("back")
    lab.network.mend()
    run.notebook.reconnect()
    expect_halfway(run)

    # As Jupyter leaves it after two minutes of trying.
    lab.network.cut()
    given_up = lab.page.evaluate(f"""() => {{
        const kernel = {Notebook.KERNEL};
        kernel._reconnectLimit = 0;
        kernel.reconnect().catch(() => {{}});
        kernel._reconnectLimit = 7;
        return kernel.connectionStatus;
    }}""")
    assert given_up == "disconnected"
    run.release("back")
    wait_until_logged("ZeroDivisionError")
    lab.network.mend()
    lab.page.wait_for_function(f"{Notebook.KERNEL}.connectionStatus == 'connected'")
    run.wait_for_run_all()
    expect_the_end(run)
    assert results(run.save()) == whole


def test_after_silent_drops_the_page_notices_by_itself_and_catches_up(lab):
    whole = expected(lab)
    run = start(lab)
    lab.network.drop()
    lab.skip_time(600)
    run.release("away")
    run.wait_at("back")
    lab.network.mend()
    expect_halfway(run)
    lab.page.wait_for_function(f"{Notebook.KERNEL}.connectionStatus == 'connected'")

    dropped = lab.page.evaluate_handle(f"{Notebook.KERNEL}._ws")
    lab.network.drop()  # This time the cells end meanwhile, and their replies are lost.
    lab.skip_time(600)
    run.release("back")
    wait_until_logged("ZeroDivisionError")
    lab.network.mend()
    lab.page.wait_for_function(f"(dropped) => {Notebook.KERNEL}._ws !== dropped", arg=dropped)
    run.wait_for_run_all()
    expect_the_end(run)
    assert results(run.save()) == whole

    run.notebook.run(run.index("silent"))  # So the socket works again.
    expect(run.prompt("silent")).to_have_text("[7]:")
    wait_for_requests_to_stop(lab.page, "/consolelog/")


def test_a_message_that_waited_out_a_sleep_does_not_vouch_for_the_socket(lab):
    source = "print(1); gate('sleep'); print(2); gate('away'); print(3); gate('back')"
    run = Run(lab, {"long": source})
    run.run_all()
    expect(run.output("long")).to_have_text("1")
    queue = lab.page.evaluate_handle(f"""() => {{
        const socket = {Notebook.KERNEL}._ws;
        const queue = {{ events: [], handle: socket.onmessage }};
        socket.onmessage = (event) => queue.events.push(event);
        return queue;
    }}""")
    run.release("sleep")
    run.wait_at("away")
    lab.page.wait_for_function("(queue) => queue.events.length", arg=queue)
    lab.network.drop()
    lab.skip_time(600)
    queue.evaluate("({ events, handle }) => events.forEach(handle)")
    run.release("away")
    run.wait_at("back")
    lab.network.mend()
    expect(run.output("long")).to_contain_text("3")
    assert run.text("long") == "1\n2\n3\n"


def test_an_unrecorded_kernel_keeps_jupyters_own_replay(lab):
    cells = {"long": "print('before'); gate('away'); print('after'); gate('back')"}
    run = Run(lab, cells, setup=SETUP.replace("%consolelog on", ""))
    run.run_all()
    expect(run.output("long")).to_have_text("before")
    kernel = lab.page.evaluate(f"{Notebook.KERNEL}.id")
    # Jupyter then reconnects by itself, and once. A second socket would lose the replay.
    lab.network.cut(keep_callers_waiting=True)
    wait_until(lambda: lab.server.http.get(f"api/kernels/{kernel}").json()["connections"] == 0)
    run.release("away")
    run.wait_at("back")
    with run.reviewed():
        lab.network.mend()
    expect(run.output("long")).to_contain_text("after")
    run.release("back")
    run.wait_for_run_all()
    assert run.text("long") == "before\nafter\n"
    expect(lab.page.locator(".cl-restore-notice, .cl-remark")).to_have_count(0)


def test_a_death_with_the_page_open_shows_last_words_that_were_never_sent(lab):
    run = Run(lab, DYING)
    run.run_all()
    expect(run.output("dying")).to_have_text("seen")
    run.release("away")
    lab.page.locator(".jp-Dialog button.jp-mod-accept").click()
    expect_the_death(run)


def test_everything_comes_back_after_the_kernel_and_the_server_are_killed(
    context, tmp_path, monkeypatch
):
    with Server(tmp_path) as server:
        monkeypatch.setenv("IPY_CONSOLELOG_HOME", str(server.state))
        cells = DYING | {
            "dying": DYING["dying"].replace("os.kill(os.getpid(), 9)", "gate('never')")
        }
        run = Run(Lab(context, server), cells)
        run.run_all()
        expect(run.output("dying")).to_have_text("seen")
        run.notebook.close()
        run.release("away")
        run.wait_at("never")
        (record,) = listing.load_all()
        server.process.kill()
        os.kill(record.pid, signal.SIGKILL)
        wait_until(lambda: liveness.load(record.id).finished and executions()[-1].ended)
    with Server(tmp_path) as server:
        expect_the_death(run.elsewhere(Lab(context, server)))


def test_input_and_a_password_can_be_answered_from_a_reopened_page(lab):
    asking = """
import getpass
names = [input("Name? ") for _ in range(2)]
secret = getpass.getpass("Password: ")
print(names, len(secret))
"""
    run = Run(lab, {"asking": asking, "next": "print('went on')"})
    run.run_all()
    expect(run.cell("asking").locator(".jp-Stdin")).to_be_visible()
    run.save()
    run.leave()
    run.come_back()

    def answer(prompt, kind, text):
        field = run.remark("asking").get_by_label(prompt)
        expect(field).to_be_editable()
        expect(field).to_have_attribute("type", kind)
        field.click()
        lab.page.keyboard.type(f"{text}\n")

    answer("Name?", "text", "dd")  # To Jupyter, this means "delete this cell".
    answer("Name?", "text", "ada")
    answer("Password:", "password", "hunter2!")
    expect(run.output("asking")).to_contain_text("['dd', 'ada'] 8")
    expect(run.output("next")).to_have_text("went on")
    expect(run.remark("asking")).to_have_count(0)
    run.save()
    files = [run.file, *lab.server.state.rglob("*"), *run.root.glob("*.log")]
    assert not [path for path in files if path.is_file() and b"hunter2!" in path.read_bytes()]
