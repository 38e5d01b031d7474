"""What is pinned here is supported: changing it breaks users."""

import dataclasses
import inspect
from pathlib import Path

import pytest

import ipy_consolelog as cl

REFERENCE = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")

SIGNATURES = {
    "start": "(**settings)",
    "stop": "()",
    "current": "()",
    "capture": "(**settings)",
    "submit": (
        "(command, *, name=None, cwd=None, env=None, submission_id=None, slurm=None, "
        "address=None, runtime_env=None, "
        "metadata=None, entrypoint_num_cpus=None, entrypoint_num_gpus=None, "
        "entrypoint_memory=None, entrypoint_resources=None, entrypoint_label_selector=None, "
        "token=None, headers=None, verify=None)"
    ),
    "get_job": "(id, address=None, *, token=None, headers=None, verify=None)",
    "open_log": "(id_or_path)",
    "list_logs": "()",
    "LogWidget.__init__": "(self, source, **keywords)",
    "Job.status": "(self)",
    "Job.info": "(self)",
    "Log.info": "(self)",
    "Job.wait": "(self, timeout=None)",
    "Job.stop": "(self)",
    "Log.status": "(self)",
    "Log.read": "(self, *, inputs=False)",
    "Log.tail": "(self, n=10, *, inputs=False)",
    "Log.follow": "(self, *, cursor=None, inputs=False)",
    "Log.afollow": "(self, *, cursor=None, inputs=False)",
}
MEMBERS = {
    "Job": "exit_code id info log name status stop wait",
    "Log": "afollow follow id info name path read status tail",
    "Line": "cursor kind text time",
    "ConsoleLog": (
        "capture_fd color directory enabled mask_secrets max_bytes max_local_jobs "
        "max_output_bytes max_parts notify notify_after record_input record_outputs"
    ),
    "DualWriter": "write writelines",
    "LogWidget": "",
    "ConsoleLogError": "",
}


def test_the_package_has_these_names_and_documents_each():
    functions = {name for name in SIGNATURES if "." not in name}
    assert set(cl.__all__) == set(dir(cl)) == {*functions, *MEMBERS, "Status"}
    for name in cl.__all__:
        assert getattr(cl, name).__doc__, name
        assert f"`{name}" in REFERENCE


@pytest.mark.parametrize("name", SIGNATURES)
def test_signatures(name):
    owner, _, member = name.partition(".")
    function = getattr(getattr(cl, owner), member) if member else getattr(cl, owner)
    parameters = inspect.signature(function).parameters.values()
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    assert str(bare) == SIGNATURES[name]


@pytest.mark.parametrize("name", MEMBERS)
def test_members(name):
    cls = getattr(cl, name)
    own = set(vars(cls)).difference(*map(dir, cls.__bases__))
    assert sorted(each for each in own if not each.startswith("_")) == MEMBERS[name].split()


def test_the_order_of_a_lines_fields_and_the_values_of_status():
    assert [each.name for each in dataclasses.fields(cl.Line)] == ["text", "kind", "time", "cursor"]
    assert list(cl.Status) == ["PENDING", "RUNNING", "SUCCEEDED", "FAILED", "STOPPED", "LOST"]
