"""Which of a failed job's kernels, if any, gives the job its error."""

import pytest

from ipy_consolelog._journal.kernel_errors import error_of_job
from ipy_consolelog._store.runs.records import Record

DEAD, REPORT = "nbclient.exceptions.DeadKernelError: Kernel died", "CellExecutionError: in a cell"
EXPLAINED = "DeadKernelError: The kernel died."
FAILED = {"error": "KeyError: 1"}
KILLED_IDLE = {"death": {"signal": "SIGKILL"}, "message": "It died."}
KILLED_IN_A_CELL = {"death": {"cell": 1}, "message": "It died."}
LATER = {"created": 3.0, "ended": 4.0}
MEANWHILE = {"created": 1.5, "ended": 4.0}


@pytest.mark.parametrize(
    ("own_error", "kernels", "error"),
    [
        (None, [FAILED], "KeyError: 1"),
        (None, [KILLED_IN_A_CELL], EXPLAINED),
        (None, [FAILED, MEANWHILE], "KeyError: 1"),
        (None, [FAILED, LATER], None),
        (None, [KILLED_IDLE], None),
        (None, [FAILED | KILLED_IDLE], "KeyError: 1"),
        ("OSError: own", [FAILED], "OSError: own"),
        (REPORT, [FAILED | KILLED_IDLE], "KeyError: 1"),
        (DEAD, [KILLED_IDLE], EXPLAINED),
        (DEAD, [KILLED_IN_A_CELL, LATER], EXPLAINED),
        (DEAD, [FAILED], DEAD),
    ],
)
def test_a_kernel_is_blamed_only_for_a_failure_that_it_explains(own_error, kernels, error):
    records = [Record(id="k", **{"created": 1.0, "ended": 2.0, **each}) for each in kernels]
    assert error_of_job(own_error, records) == error
