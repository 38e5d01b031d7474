"""What a real kernel's recorder keeps of each execution."""

import os
import signal
from hashlib import sha256
from pathlib import Path

import pytest
from support import WINDOWS, wait_until
from support.cli import cli
from support.hosts import ON
from support.kernel import Kernel
from support.logs import records, texts, wait_for_line
from support.outputs import ended, executions, read_outputs, run_cell, send_cell, texts_of

from ipy_consolelog._store.outputs.values import InputPrompt

WAIT = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.01)\n"
DRAW = "display({'image/png': os.urandom(15_000).hex(), 'text/plain': str(n)}, raw=True)"


@pytest.fixture
def kernel():
    with Kernel(**ON) as kernel:
        yield kernel


def stored(state_home):
    files = []
    for folder, _, names in os.walk(state_home / "outputs"):
        files += (Path(folder, name) for name in names)
    return files


def stored_bytes(state_home):
    return sum(path.stat().st_size for path in stored(state_home))


def test_each_kind_of_output_is_kept_privately_as_a_notebook_holds_it(kernel, state_home):
    source = """import os, sys
print("out", flush=True); print("err", file=sys.stderr, flush=True)
display({"image/png": b"x" * 9000, "application/json": {"a": [1.0]}}, raw=True, metadata={"m": 1})
6 * 7"""
    first = run_cell(kernel, source, "a")
    assert (first.cell, first.count, first.state, first.source) == ("a", 1, "ok", source)
    assert first.hash == sha256(source.encode()).hexdigest()
    assert read_outputs(first) == [
        {"output_type": "stream", "name": "stdout", "text": "out\n"},
        {"output_type": "stream", "name": "stderr", "text": "err\n"},
        {
            "output_type": "display_data",
            "data": {"image/png": "eHh4" * 3000, "application/json": {"a": [1.0]}},
            "metadata": {"m": 1},
        },
        {
            "output_type": "execute_result",
            "data": {"text/plain": "42"},
            "metadata": {},
            "execution_count": 1,
        },
    ]
    (bundle,) = Path(first.folder).glob("*.bundle")
    assert sha256(bundle.read_bytes()).hexdigest() in bundle.name
    assert WINDOWS or {path.stat().st_mode & 0o777 for path in stored(state_home)} == {0o600}
    folders = (Path(first.folder), *list(Path(first.folder).parents)[:3])
    assert WINDOWS or {path.stat().st_mode & 0o777 for path in folders} == {0o700}

    requests = [send_cell(kernel.client, code, "b") for code in (f"{WAIT}1 / 0", "print('never')")]
    Path("go").touch()
    failed, skipped = map(ended, requests)
    assert (failed.state, texts_of(failed)) == ("error", ["ZeroDivisionError"])
    assert (skipped.state, skipped.count, texts_of(skipped)) == ("skipped", None, [])

    kernel.manager.shutdown_kernel()
    wait_until(lambda: records()[0]["ended"])
    assert "Deleted 1 log" in cli("clean", "--older-than", "0s").stderr
    assert stored(state_home) == []


def test_updates_clears_and_bars_leave_only_their_last_frame(kernel, state_home):
    first = run_cell(kernel, "print('above'); handle = display('old', display_id=True)")
    loop = run_cell(
        kernel,
        f"""import os
from IPython.display import clear_output
for n in range(200):
    handle.update(str(n) * 5000)
    clear_output(wait=True); print("frame", n); {DRAW}
handle.update("new"); clear_output(wait=True)""",
    )
    assert (texts_of(first), texts_of(loop)) == (["above\n", "'new'"], ["frame 199\n", "199"])
    assert stored_bytes(state_home) < 60_000

    bars = run_cell(
        kernel,
        """import ipywidgets, tqdm.auto
with ipywidgets.Output():
    print("not in the cell")
for _ in tqdm.auto.trange(3, desc="outer"):
    for _ in tqdm.auto.trange(3, leave=False): pass""",
    )
    outer, *inner = texts_of(bars)
    assert (outer[:28], inner) == ("outer: 100%|██████████| 3/3 ", [""] * 3)


def test_secrets_are_masked_but_signed_links_survive(state_home):
    token, link = "hf_" + "a1" * 17, "https://bucket/x?key=AIza" + "b" * 35
    with Kernel(MY_PASSWORD="open-sesame-42", **ON) as kernel:
        run = run_cell(
            kernel,
            f"""import os
secret = os.environ["MY_PASSWORD"]
print("half:", secret[:6], end="", flush=True); print(secret[6:], {token!r})
html = secret + {link[:30]!r} + {link[30:]!r}
display({{"text/plain": html, "text/html": html, "application/json": [secret]}}, raw=True)
raise ValueError(secret)""",
        )
        kernel.run("%config ConsoleLog.record_input = False")
        private = run_cell(kernel, "'my own words' and None")
    text, shown, error = read_outputs(run)
    assert (text["text"], error["evalue"]) == ("half: *** ***\n", "***")
    assert shown["data"] == {
        "text/plain": "***https://bucket/x?key=***",
        "text/html": f"***{link}",
        "application/json": ["***"],
    }
    assert (private.source, len(private.hash)) == (None, 64)
    everything = b"".join(path.read_bytes() for path in stored(state_home)).decode()
    assert [each for each in ("open-sesame-42", token, "my own") if each in everything] == []


def test_a_prompt_is_kept_while_it_waits_and_a_password_never(kernel, state_home):
    request = send_cell(kernel.client, "import getpass; input('Name:'); getpass.getpass('Word:');")
    for text, password, answer in (("Name:", False, "ada"), ("Word:", True, "swordfish")):
        kernel.client.get_stdin_msg(timeout=60)
        prompt = InputPrompt(text, password)
        wait_until(lambda prompt=prompt: [each for each in executions() if each.prompt == prompt])
        kernel.client.input(answer)
    done = ended(request)
    assert (done.prompt, texts_of(done)) == (None, ["Name: ada\nWord: ········\n"])
    assert not any(b"swordfish" in path.read_bytes() for path in stored(state_home))


@pytest.mark.parametrize("death", ["os.kill(os.getpid(), 9)", "ctypes.string_at(0)"])
def test_a_death_loses_nothing_that_was_sent_or_was_about_to_be(kernel, death):
    request = send_cell(
        kernel.client,
        f"""import ctypes, os
for n in range(20): print("same"); {DRAW}
print("same"); print("last words", end=""); {death}""",
    )
    run = ended(request)
    shown = texts_of(run)
    assert shown[:41] == [*(x for n in range(20) for x in ("same\n", str(n))), "same\nlast words"]
    assert (run.state, run.message.startswith("It died")) == ("died", True)
    assert ("Segmentation fault" in "".join(shown[41:])) == ("ctypes" in death)


def test_a_new_recorder_carries_on_and_marks_the_gap(kernel):
    first = run_cell(kernel, "handle = display('old', display_id=True)")
    request = send_cell(
        kernel.client, f"print('before')\n{WAIT}print('after'); handle.update('new')"
    )
    wait_until(lambda: [each for each in executions()[1:] if texts_of(each)])
    os.kill(records()[0]["recorder_pid"], signal.SIGKILL)
    Path("go").touch()
    shown = [each for each in texts_of(ended(request)) if "ipy_consolelog" not in each]
    assert (shown[0], shown[-1], texts_of(first)) == ("before\n", "after\n", ["'new'"])
    assert "may be missing" in "".join(texts_of(ended(request)))
    assert run_cell(kernel, "pass").number == 3


def test_the_cap_takes_the_largest_cells_earlier_runs_then_its_middle(state_home):
    with Kernel(IPY_CONSOLELOG_MAX_OUTPUT_BYTES="500 KB", **ON) as kernel:
        five = f"import os\nfor n in range(5): {DRAW}"
        for cell in "abbc":
            run_cell(kernel, five, cell)
        kept = [texts_of(each) for each in executions()]
        assert [each == list("01234") for each in kept] == [True, False, True, True]
        assert "max_output_bytes" in "".join(kept[1])

        huge = run_cell(kernel, "display({'text/plain': 'x' * 300_000}, raw=True)")
        assert texts_of(huge) == ["[This output was not kept: it is larger than 250,000 bytes.]"]

        endless = run_cell(kernel, f"for n in range(300): {DRAW}; print('line', n)")
        assert stored_bytes(state_home) <= 500_000
        first, gap, *rest = texts_of(endless)
        assert (first, "max_output_bytes" in gap, rest[-2:]) == ("0", True, ["299", "line 299\n"])
        latest_runs = [texts_of(executions()[index]) for index in (0, 2, 3)]
        assert [(each[0], each[-1]) for each in latest_runs] == [("0", "4")] * 3
        wait_for_line("line 299")
        assert "line 0" in texts()


def test_a_flood_loses_its_middle_and_costs_no_other_cell_its_result():
    with Kernel(IPY_CONSOLELOG_MAX_OUTPUT_BYTES="2 MB", **ON) as kernel:
        result = run_cell(kernel, "6 * 7", "a")
        large = run_cell(kernel, "display({'text/plain': 'x' * 990_000}, raw=True)", "b")
        flood = run_cell(
            kernel,
            "bar = display('0%', display_id=True)\n"
            "for n in range(100_000): print(f'{n:040}')\n"
            "bar.update('100%')",
            "c",
        )
        assert (texts_of(result), texts_of(large)) == (["42"], ["x" * 990_000])
        bar, start, gap, end = texts_of(flood)
        assert (bar, start[:41], end[-41:]) == ("'100%'", f"{0:040}\n", f"{99_999:040}\n")
        assert "max_output_bytes" in gap


@pytest.mark.slow
def test_a_bundle_past_100_mb_is_one_line_and_the_rest_goes_on(kernel):
    run = run_cell(kernel, "display({'image/png': 'x' * 100_000_001}, raw=True); print('next')")
    assert texts_of(run) == [
        "[This output was not kept: it is larger than 100,000,000 bytes.]",
        "next\n",
    ]
    assert texts() == ["<image/png>", "next"]


def test_with_record_outputs_off_nothing_is_kept(state_home):
    with Kernel(IPY_CONSOLELOG_RECORD_OUTPUTS="off", **ON) as kernel:
        kernel.run("print('logged')")
    assert (texts(), (state_home / "outputs").exists()) == (["logged"], False)


def test_an_unwritable_store_is_one_warning_and_the_text_log_goes_on(state_home):
    state_home.mkdir()
    (state_home / "outputs").touch()
    with Kernel(**ON) as kernel:
        request = send_cell(kernel.client, "print('logged')")
        kernel.wait_for("cannot keep outputs")
        (state_home / "outputs").unlink()
        assert texts_of(ended(request))[0] == "logged\n"
        kernel.run("pass")
        assert kernel.everything.stderr.count("ipy_consolelog:") == 1
    assert "logged" in texts()


def test_a_restored_table_and_exported_source_keep_words_that_only_look_secret():
    source = (
        "import os\nprint('engine\\n0  postgres', {'token': 'Ġhello123world'})\n"
        "print('password:', 'correct' + 'horse')\n"
        "display({'text/html': '<td>postgres</td>' + os.environ['API_KEY']}, raw=True)"
    )
    with Kernel(DB_PASSWORD="postgres", API_KEY="k3y-9f8e7d6c", **ON) as kernel:
        run = run_cell(kernel, source)
        wait_for_line("password: ***")
    printed, table = read_outputs(run)
    assert printed["text"] == "engine\n0  postgres {'token': 'Ġhello123world'}\npassword: ***\n"
    assert (table["data"], run.source) == ({"text/html": "<td>postgres</td>***"}, source)
    assert "0  *** {'token': '***'}" in texts("out")


@pytest.mark.parametrize(
    "value",
    ["float('nan')", "[-float('inf')]", "(n for n in range(3))", "{(1, 2): 3}", "'\\udcff'"],
)
def test_an_output_is_kept_as_the_client_received_it(kernel, value):
    request = send_cell(kernel.client, f"display({{'application/json': [{value}]}}, raw=True)")
    (received,) = kernel.collect(request).of_type("display_data")
    kept = [each["data"] for each in read_outputs(ended(request)) if "data" in each]
    assert kept == [received["data"]]


@pytest.mark.skipif(WINDOWS, reason="it has no fork")
def test_a_forked_childs_display_is_kept_only_if_a_client_got_it(kernel):
    request = send_cell(
        kernel.client,
        """import os
if not (child := os.fork()):
    display('refused'); print('child', flush=True); display('sent'); os._exit(0)
os.waitpid(child, 0);""",
    )
    wait_until(lambda: kernel.read_available() or kernel.everything.of_type("display_data"))
    received = [each["data"] for each in kernel.everything.of_type("display_data")]
    kept = [each["data"] for each in read_outputs(ended(request)) if "data" in each]
    assert kept == received == [{"text/plain": "'sent'"}]


def test_an_output_that_is_nested_too_deeply_for_jupyter_is_one_line(kernel):
    nested = "v = 1\nfor _ in range({}): v = [v]\ndisplay({{'application/json': v}}, raw=True)"
    (line,) = texts_of(run_cell(kernel, nested.format(600)))
    assert "nested more than 300 levels" in line
    run_cell(kernel, nested.format(290))
    assert cli("export", records()[0]["id"]).returncode == 0
