"""Bars and live displays leave their final state, and show their progress while they run."""

from pathlib import Path

import pytest
from support import wait_until
from support.hosts import ON, in_hosts
from support.logs import entries, log_files, markers, records, texts, wait_for_line, wait_for_marker

WAIT = """
    import os, time
    def wait_for_test(redraw=lambda: None):
        while not os.path.exists("go"):
            time.sleep(0.02)
            redraw()
"""
in_kernel = in_hosts("kernel")


def see_progress(host, text):
    """It must show in a snapshot and in the status record while the code is still running."""
    snapshots = lambda: (each.text for each in entries() if each.mark == "~")  # noqa: E731
    host.until(lambda: any(text in line for line in snapshots()), f"a snapshot of {text!r}")
    wait_until(lambda: any(text in line["text"] for line in records()[0]["live"]))
    Path("go").touch()
    host.wait_for("FINISHED")
    wait_until(lambda: "FINISHED" in texts())


def send(host, code):
    host.run(WAIT)
    host.send(f"{code}\n    print('finished'.upper(), flush=True)")


@pytest.mark.slow
@in_hosts("script-pty")
def test_a_bar_of_100_000_updates_leaves_under_5_kb(host):
    host.run("""
        from tqdm import tqdm
        for _ in tqdm(range(100_000), mininterval=0, miniters=1, bar_format="{n}/{total}"): pass
    """)
    wait_until(lambda: texts("err"))
    assert texts("err") == ["100000/100000"]
    assert log_files()[0].stat().st_size < 5000


@in_hosts("kernel", "script-pty")
def test_nested_bars_fold_and_lines_printed_between_them_stay(host):
    send(
        host,
        """
    import sys
    from tqdm import tqdm
    for epoch in tqdm(range(20), bar_format="outer {n}", mininterval=0):
        for step in tqdm(range(20), bar_format="inner {n}", mininterval=0, leave=False):
            if (epoch, step) == (10, 5):
                wait_for_test()
        tqdm.write(f"epoch {epoch}", file=sys.stderr)""",
    )
    see_progress(host, "inner 5")
    wait_until(lambda: "outer 20" in texts("err"))
    logged = texts("err")
    assert [line for line in logged if "epoch" in line] == [f"epoch {n}" for n in range(20)]
    assert len(logged) <= 26


@in_hosts("kernel", "script-pty")
def test_rich_progress_folds_and_prints_inside_it_stay(host):
    send(
        host,
        """
    from rich.progress import Progress
    with Progress() as progress:
        tasks = [progress.add_task(name, total=40) for name in ("first", "second")]
        for n in range(40):
            if n == 20:
                wait_for_test()
            if n % 10 == 0:
                print(f"note {n}")
            for task in tasks:
                progress.update(task, advance=1, refresh=True)""",
    )
    see_progress(host, "50%")
    host.exit()
    wait_for_marker("end")
    logged = [line for line in texts() if line.strip()]
    assert [line for line in logged if "note" in line] == [f"note {n}" for n in (0, 10, 20, 30)]
    assert [line.split()[0] for line in logged if "100%" in line][-2:] == ["first", "second"]
    assert len(logged) <= 11


@in_kernel
def test_widget_bars_fold(host):
    send(
        host,
        """
    from tqdm.auto import tqdm
    for epoch in tqdm(range(10), desc="outer", mininterval=0):
        for step in tqdm(range(10), desc="inner", mininterval=0, leave=False):
            if (epoch, step) == (5, 5):
                wait_for_test()""",
    )
    see_progress(host, "inner:  50%|█████     | 5/10")
    assert [line[:30] for line in texts("res")] == ["outer: 100%|██████████| 10/10 "]


@in_kernel
def test_an_updated_display_folds(host):
    send(
        host,
        """
    from IPython.display import HTML
    handle = display(HTML("<b>step 0</b>"), display_id=True)
    for n in range(200):
        handle.update(HTML(f"<b>step {n}</b>"))
        if n == 100:
            wait_for_test()""",
    )
    see_progress(host, "step 100")
    wait_until(lambda: texts("res"))
    assert texts("res") == ["step 199"]


@in_kernel
def test_clearing_folds_displays_and_keeps_each_printed_line(host):
    host.run(WAIT)
    host.send("""
        import sys
        from IPython.display import clear_output
        print("before", end="")
        for n in range(12):
            clear_output(wait=n % 3 != 2)
            print(f"epoch {n}", end="\\n" if n % 2 else "")
            display(n)
            if n == 5:
                print("careful", file=sys.stderr)
                wait_for_test()
                clear_output(wait=True)
        print("finished".upper())
    """)
    wait_for_line("epoch 5")
    see_progress(host, "5")
    wait_until(lambda: "11" in texts("res"))
    epochs = [f"epoch {n}" for n in range(12)]
    assert texts("out", "err") == ["before", *epochs[:6], "careful", *epochs[6:], "FINISHED"]
    assert len(texts("res")) < 4  # A slow machine may take a clear without `wait` for tidying up.
    assert not markers("gap")


@in_kernel
def test_a_flood_of_clears_loses_no_printed_line(host):
    host.run("""
        from IPython.display import clear_output
        for n in range(1000):
            clear_output(wait=True)
            print(f"step {n}")
            print(f"loss {n}")
    """)
    assert texts() == [f"{name} {n}" for n in range(1000) for name in ("step", "loss")]
    assert not markers("gap")


GROWING = {
    "updated": "(update_display if count else display)(table, display_id='table')",
    "cleared": "clear_output(wait=True); display(table)",
}


@pytest.mark.parametrize("redraw", GROWING.values(), ids=GROWING)
@in_kernel
def test_each_row_of_a_growing_table_is_logged_once_while_its_cell_runs(host, redraw):
    host.run(WAIT)
    host.run(f"""
        from IPython.display import HTML, clear_output, update_display
        def show(count):
            rows = "".join(f"{{n:>{{count}}}} 0.{{n}}<br>" for n in range(count))
            table = HTML(f"<p>[{{count}}/5, Epoch {{count}}]</p><pre>Step<br>{{rows}}</pre>")
            {redraw}
    """)
    host.send("""
        show(0); show(1); show(2)
        wait_for_test()
        show(3); show(4)
        1 / 0
    """)
    rows = lambda: [" ".join(line.split()) for line in texts("res", "exc")]  # noqa: E731
    host.until(lambda: "1 0.1" in rows(), "the second row")
    Path("go").touch()
    host.run("show(5)" if "update" in redraw else "pass")
    logged = rows()
    table = [line for line in logged if line == "Step" or " 0." in line]
    assert table == ["Step", *(f"{n} 0.{n}" for n in range(5 if "update" in redraw else 4))]
    assert logged.index("3 0.3") < logged.index("ZeroDivisionError: division by zero")
    assert "[2/5, Epoch 2]" not in logged


@in_kernel
def test_text_added_to_an_output_widgets_own_list_is_logged_once(host):
    host.run("""
        from ipywidgets import Output
        out = Output()
        with out:
            print("captured")
        line = lambda name, text: {"output_type": "stream", "name": name, "text": f"{text}\\n"}
        out.set_state({"outputs": [line("stdout", "captured")]})  # As a page would.
        out.append_stdout("appended\\n")
        out.outputs = (line("stderr", "newest"), *out.outputs)
        out.append_display_data(42)
        out.send_state()
    """)
    assert texts() == ["captured", "appended", "newest", "42"]


@in_kernel
def test_a_long_output_after_clear_output_is_never_erased(host):
    host.run("""
        from IPython.display import clear_output
        clear_output(wait=True)
        for n in range(500):
            print(n)
        clear_output(wait=True)
        print("last")
    """)
    assert texts() == [*map(str, range(500)), "last"]


@in_hosts("script-pipe")
def test_colour_split_over_writes_is_removed_or_kept_on_request(start_host):
    for color, expected in (("0", "red plain"), ("1", "\x1b[31mred\x1b[0m plain")):
        host = start_host(IPY_CONSOLELOG_COLOR=color, IPY_CONSOLELOG_DIRECTORY=color, **ON)
        host.run(r"""
            for piece in ("\x1b[3", "1mred\x1b", "[0m plain\n"):
                print(piece, end="", flush=True)
        """)
        assert wait_until(lambda folder=color: texts(folder=folder)) == [expected]


@in_kernel
def test_a_displayed_output_widget_leaves_what_it_shows_and_no_repr(host):
    host.run("""
        from ipywidgets import Accordion, HBox, IntSlider, Output, VBox, interact
        class Console(Output):
            pass
        framed, filled = Output(layout={"border": "1px solid"}), Output()
        filled.append_stdout("appended\\n")
        display(framed, filled, Console(), VBox([HBox([Output(), Console()]), Accordion([framed])]))
        display(framed, display_id=True)
        with framed:
            print("captured")
        framed
    """)
    assert texts() == ["appended", "captured"]
    host.run("display(IntSlider(1)); interact(lambda rate: None, rate=IntSlider(2));")
    assert texts("res") == ["IntSlider(value=1)", "IntSlider(value=2, description='rate')"]
