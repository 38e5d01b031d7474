"""VS Code runs its own helpers with `silent` and `store_history` false, and no cell id."""

import os

from support import wait_until
from support.cli import cli_here
from support.hosts import ON
from support.kernel import Kernel
from support.logs import markers, records, texts, wait_for_line
from support.notebooks import cells_of, shown, write_notebook
from support.outputs import ended, executions, run_cell, send_cell

START_UP = ["import os as _vscode_os", "print('{\"variables\": []}', end='')"]


def run_helper(kernel, code):
    return kernel.collect(kernel.client.execute(code, store_history=False, stop_on_error=False))


def test_a_helper_is_no_cell_but_its_output_is_logged():
    with Kernel(**ON) as kernel:
        for code in START_UP:
            run_helper(kernel, code)
        run_cell(kernel, "print('mine'); 1 / 0", "a")
        wait_until(lambda: records()[0]["error"])
        run_helper(kernel, "print('inspected')")
        wait_for_line("inspected")
        kernel.manager.shutdown_kernel()
        record = wait_until(lambda: records()[0]["ended"] and records()[0])
    assert record["error"].startswith("ZeroDivisionError")
    assert texts("in") == ["print('mine'); 1 / 0"]
    assert texts("out") == ['{"variables": []}', "mine", "inspected"]
    assert len(markers("cell")) == 2
    exported = cli_here("export", record["id"]).stdout.strip()
    assert [cell["source"] for cell in cells_of(exported)] == [["print('mine'); 1 / 0"]]


def test_a_request_with_a_cell_id_is_a_cell_even_without_history():
    with Kernel(**ON) as kernel:
        ended(send_cell(kernel.client, "print('mine')", "a", store_history=False))
        wait_for_line("print('mine')", "in")


def test_a_helper_that_is_skipped_after_an_error_is_no_cell():
    with Kernel(**ON) as kernel:
        gate = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.01)\n1 / 0"
        send_cell(kernel.client, gate, "a")
        send_cell(kernel.client, "helper", store_history=False)
        last = send_cell(kernel.client, "pass", "b")
        open("go", "w").close()
        ended(last)
    assert [each.cell for each in executions()] == ["a", "b"]


def test_a_start_up_warning_waits_for_the_first_real_cell():
    with Kernel(IPY_CONSOLELOG_MAX_BYTES="lots", **ON) as kernel:
        assert run_helper(kernel, "pass").stderr == ""
        assert "lots" in kernel.run("pass").stderr


def test_a_restarted_notebook_is_one_history_whatever_its_helpers_ran():
    notebook = write_notebook("print('one')", "print('two')")
    uri = f"vscode-notebook-cell:{notebook.absolute().as_uri().removeprefix('file://')}#W"
    for number, word in enumerate(["one", "two"]):
        with Kernel(**ON) as kernel:
            run_helper(kernel, START_UP[0])
            kernel.collect(send_cell(kernel.client, f"print('{word}')", f"{uri}{number}"))
            run_helper(kernel, START_UP[1])
            kernel.manager.shutdown_kernel()
    wait_until(lambda: all(each["ended"] for each in records()))
    done = cli_here("restore", os.fspath(notebook), "--in-place")
    assert (shown(notebook), "lacks" in done.stderr) == (["one\n", "two\n"], False)
