"""Runs cells as a notebook's page does, and reads back what was kept of them."""

from ipy_consolelog._store.outputs.index import ExecutionIndex
from ipy_consolelog._store.outputs.reading import read_cell_outputs, to_notebook
from ipy_consolelog._store.queries import listing
from support import wait_until


def send_cell(client, code, cell=None, **options):
    """Returns the request's id."""
    content = {"code": code, "silent": False, "allow_stdin": True, "stop_on_error": True} | options
    message = client.session.msg("execute_request", content, metadata={"cellId": cell})
    client.shell_channel.send(message)
    return message["header"]["msg_id"]


def executions():
    """Of the oldest session. A new kernel is ready before its recorder has written a record."""
    record = wait_until(listing.load_all, what="a record")[-1]
    kept = ExecutionIndex(record.id)
    try:
        kept.refresh(record)
    except FileNotFoundError:
        return []
    return kept.executions


def ended(request):
    def find():
        return next((each for each in executions() if each.request == request and each.ended), None)

    return wait_until(find, what="the execution's end to be kept")


def run_cell(kernel, code, cell=None):
    request = send_cell(kernel.client, code, cell)
    kernel.collect(request)
    return ended(request)


def texts_of(execution):
    """Each output as a stream's text, an error's name or a bundle's plain text."""
    outputs = read_outputs(execution)
    return [each.get("text") or each.get("ename") or each["data"]["text/plain"] for each in outputs]


def read_outputs(execution):
    """All that its cell holds, in nbformat."""
    return [to_notebook(execution, output) for output in read_cell_outputs(execution)[0].outputs]
