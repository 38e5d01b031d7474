"""The rules of restoring, as a table. The planner is pure, so no test here touches a disk."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ipy_consolelog._notebooks.model import Cell, KernelSession, Overlap, Policy, Situation
from ipy_consolelog._notebooks.planner import plan
from ipy_consolelog._store.outputs.values import CellReport, Execution, ExecutionState, ReportState

NOW = 1000.0
RAN = Execution(
    "log", 1, "r1", "a", "source", None, 1, started=100, state=ExecutionState.OK, ended=110
)
SENT = CellReport("r1", "source", "kernel", sent=99)
SESSION = KernelSession("log", (), "kernel", created=1)


def situation(*, cell=(), ran=(), report=(), session=(), then=(), has=None, **fields):
    """One cell that a page ran and left empty. Each keyword changes that story.

    `has` is what the cell holds, and `then` are later executions.
    """
    executions = () if ran is None else (replace(RAN, **dict(ran)),)
    executions += tuple(replace(RAN, number=n, **each) for n, each in enumerate(then, 2))
    holds = {} if has is None else {"is_empty": False, "overlaps": {"r1": has, "r2": has}}
    return Situation(
        cells=(replace(Cell("a", ("source",)), **holds | dict(cell)),),
        sessions=(replace(SESSION, executions=executions, **dict(session)),),
        now=NOW,
        **{"reports": {} if report is None else {"a": replace(SENT, **dict(report))}} | fields,
    )


def settled(state):
    return {"state": ReportState(state), "since": 200}


def state(name, **fields):
    return {"state": ExecutionState(name), **fields}


RUNNING = state("running", ended=None)
OTHER_CELL = {"cell": "b", "hash": "other", "request": "r0"}
SENT_AGAIN = {"request": "r2", "sent": 105}
RESTORE, KEEP = "RESTORE MISSED", "KEEP WHOLE"
LIVE, STATIC = {"has": Overlap.WHOLE_BUT_LIVE}, {"has": Overlap.WHOLE_BUT_STATIC}
SAVED_WIDGETS = {"ran": {"shows_widgets": True}, "report": settled("saved")}

# Each row is a story, what a page does, and what `restore` does if that is different.
TABLE = {
    "missed": ({}, RESTORE),
    "still running": ({"ran": RUNNING}, RESTORE),
    "never ran": ({"ran": None, "report": None}, "LEAVE NEVER_RAN"),
    "has outputs": ({"cell": {"is_empty": False}}, "COMPARE NOT_COMPARED"),
    "has only the count": ({"cell": {"count": 1}}, "COMPARE NOT_COMPARED"),
    "whole": ({"has": Overlap.WHOLE}, KEEP),
    "has part": ({"has": Overlap.RECOVERABLE}, RESTORE),
    "has other outputs": ({"has": Overlap.OTHER}, "OFFER OTHER_OUTPUTS"),
    "has other outputs after a save in mid-run": (
        {"has": Overlap.OTHER, "report": settled("partly saved")},
        "OFFER OTHER_OUTPUTS",
    ),
    "the page itself filled it": ({"has": Overlap.OTHER, "cell": {"filled_from": "r1"}}, RESTORE),
    "may have what we lack": (
        {"has": Overlap.OTHER_AND_KEPT_HAS_GAPS, "cell": {"filled_from": "r1"}},
        "OFFER KEPT_WITH_GAPS",
    ),
    "may have what was damaged": ({"has": Overlap.OTHER_AND_KEPT_IS_DAMAGED}, "OFFER KEPT_DAMAGED"),
    "names widgets that cannot be drawn": (LIVE, RESTORE),
    "has static outputs for widgets that can": (STATIC, RESTORE),
    "its notebook has the widgets' state": (LIVE | {"cell": {"has_widget_state": True}}, KEEP),
    "that state is stale": (
        LIVE | {"cell": {"has_widget_state": True}, "ran": {"changed_late": True}},
        RESTORE,
    ),
    "the page still shows its widgets": (LIVE | {"cell": {"filled_from": "r1"}}, KEEP),
    "but may have missed their end": (
        LIVE
        | {"cell": {"filled_from": "r1"}, "ran": {"changed_late": True}}
        | {"then": [OTHER_CELL | state("died")]},
        RESTORE,
    ),
    "was saved with widgets and other outputs": (
        SAVED_WIDGETS | {"has": Overlap.RECOVERABLE, "cell": {"draws_widgets": True}},
        "LEAVE SETTLED",
        RESTORE,
    ),
    "the user saved its widgets": (LIVE | SAVED_WIDGETS, "LEAVE SETTLED", RESTORE),
    "lacks its death": ({"has": Overlap.LACKS_ONLY_KERNEL_ERROR, "ran": state("died")}, RESTORE),
    "was restarted in front of the user": (
        {
            "has": Overlap.LACKS_ONLY_KERNEL_ERROR,
            "ran": state("stopped"),
            "cell": {"filled_from": "r1"},
        },
        KEEP,
    ),
    "edited": ({"cell": {"source_hashes": ("edited",)}}, "OFFER EDITED"),
    "on the kernel before": ({"session": {"kernels_ago": 1}}, RESTORE),
    "on an older kernel": ({"session": {"kernels_ago": 2}}, "OFFER EARLIER_KERNEL", RESTORE),
    "run by another client": ({"report": None}, "OFFER UNREPORTED", RESTORE),
    "run again by another client": (
        {"then": [{"request": "r2", "started": 500}]},
        "OFFER UNREPORTED",
        RESTORE,
    ),
    "about to be reported": ({"report": None, "ran": {"started": 999}}, "WATCH QUEUED", RESTORE),
    "run by a copy": ({"report": None, "foreign_requests": {"r1"}}, "LEAVE NEVER_RAN"),
    "run again by a copy": (
        {"then": [{"request": "r2", "started": 500}], "foreign_requests": {"r2"}},
        RESTORE,
    ),
    "has a new id": (
        {"cell": {"id": "new"}},
        "OFFER ONLY_SOURCE_MATCHES",
        RESTORE,
    ),
    "has a new id, and was saved": (
        {"cell": {"id": "new"}, "report": settled("saved")},
        "LEAVE NEVER_RAN",
        RESTORE,
    ),
    "saved, then stripped": ({"report": settled("saved")}, "LEAVE SETTLED", RESTORE),
    "cleared": ({"report": settled("cleared")}, "LEAVE SETTLED", RESTORE),
    "dismissed": ({"report": settled("dismissed")}, "LEAVE SETTLED", RESTORE),
    "cleared, and printed more": (
        {"report": settled("cleared"), "changed_at": {"r1": 300}},
        "OFFER CLEARED_THEN_CHANGED",
        RESTORE,
    ),
    "cleared, printed more, and previewed": (
        {"report": settled("cleared"), "changed_at": {"r1": 300}, "cell": {"wants_offer": True}},
        "OFFER CLEARED_THEN_CHANGED",
        RESTORE,
    ),
    "saved, then updated by a later cell": (
        {
            "report": settled("saved"),
            "ran": {"changed_late": True},
            "changed_at": {"r1": 300},
            "has": Overlap.RECOVERABLE,
        },
        RESTORE,
    ),
    "skipped": ({"ran": state("skipped", count=None)}, "WATCH SKIPPED"),
    "skipped, then edited": ({"ran": state("skipped", hash="old")}, "LEAVE SKIPPED"),
    "received live": ({"cell": {"receiving": "r1"}}, "WATCH RECEIVED_LIVE"),
    "already followed": ({"cell": {"following": "r1"}}, "UPDATE FOLLOWING"),
    "is the magic itself": ({"asking_request": "r1"}, "LEAVE RECEIVED_LIVE"),
    "queued": ({"ran": RUNNING | OTHER_CELL}, "WATCH QUEUED"),
    "queued again": ({"ran": RUNNING, "report": SENT_AGAIN}, "WATCH QUEUED"),
    "queued when the kernel died": (
        {"ran": state("died") | OTHER_CELL, "session": {"ended": 110}},
        "WATCH DROPPED",
    ),
    "its request was lost": ({"report": SENT_AGAIN}, "WATCH DROPPED"),
    "sent while nothing recorded": (
        {"report": SENT_AGAIN | {"sent": 500}, "session": {"ended": 110}},
        "LEAVE RAN_UNRECORDED",
    ),
}


def outcome(known, policy):
    (decision,) = plan(known, policy).decisions
    return f"{decision.action.name} {decision.reason.name}"


@pytest.mark.parametrize("story", TABLE)
def test_each_story_gets_its_action_and_reason(story):
    changes, by_a_page, *by_the_command = TABLE[story]
    known = situation(**changes)
    assert outcome(known, Policy.WHEN_CERTAIN) == by_a_page
    assert [outcome(known, Policy.WITH_CONSENT)] == (by_the_command or [by_a_page])
    only_offered = "OFFER AUTO_RESTORE_OFF" if by_a_page == RESTORE else by_a_page
    assert outcome(known, Policy.OFFER_ONLY) == only_offered


@pytest.mark.parametrize(
    "changes",
    [STATIC | {"cell": {"draws_widgets": True}}, LIVE | {"written_requests": frozenset({"r1"})}],
    ids=["in a page", "where the server once wrote them"],
)
def test_a_saved_cells_widgets_change_their_form_but_that_is_never_offered(changes):
    known = situation(**SAVED_WIDGETS | changes)
    assert outcome(known, Policy.WHEN_CERTAIN) == RESTORE
    assert outcome(known, Policy.OFFER_ONLY) == "LEAVE SETTLED"


def test_a_tab_is_told_when_another_has_run_its_cell_since():
    later = [{"request": "r2", "started": 106}]
    known = situation(cell={"receiving": "r1"}, report=SENT_AGAIN, then=later)
    assert plan(known, Policy.WHEN_CERTAIN).decisions[0].execution.request == "r2"


NAMES = st.sampled_from("abc")
REQUESTS = st.sampled_from([f"r{number}" for number in range(6)])
TIMES = st.integers(0, 1000)


@st.composite
def situations(draw):
    executions = [
        Execution(
            f"log{number // 3}",
            number,
            f"r{number}",
            draw(st.none() | NAMES),
            draw(NAMES),
            None,
            number + 1,
            started=number * 100,
            state=draw(st.sampled_from([*ExecutionState, *[ExecutionState.OK] * 5])),
            changed_late=draw(st.booleans()),
        )
        for number in range(draw(st.integers(1, 6)))
    ]
    reports = {
        each.cell: CellReport(
            each.request, each.hash, "kernel", each.started - 1, draw(st.sampled_from(ReportState)),
            since=each.started + draw(TIMES),
        )
        for each in executions
        if each.cell and draw(st.integers(0, 4))
    }  # fmt: skip
    cells = [
        Cell(
            like.cell if draw(st.integers(0, 4)) else draw(st.none() | NAMES),
            (like.hash if draw(st.integers(0, 4)) else draw(NAMES),),
            count=draw(st.none() | st.integers(1, 6)),
            is_empty=draw(st.booleans()),
            overlaps={each.request: draw(st.sampled_from(Overlap)) for each in executions},
            wants_offer=draw(st.booleans()),
            filled_from=draw(st.none() | REQUESTS),
        )
        for like in draw(st.lists(st.sampled_from(executions), min_size=1, max_size=4))
    ]
    sessions = [
        KernelSession(f"log{n}", tuple(executions[n * 3 : n * 3 + 3]), "kernel", kernels_ago=ago)
        for n, ago in enumerate(draw(st.sampled_from([(0, 0), (1, 0), (2, 1)])))
    ]
    changed_at = draw(st.dictionaries(REQUESTS, TIMES))
    return Situation(tuple(cells), tuple(sessions), NOW, reports, changed_at=changed_at)


@settings(max_examples=400)
@given(situations(), st.sampled_from(Policy))
def test_it_never_replaces_unasked_an_output_that_the_user_could_not_get_back(known, policy):
    for cell, decision in zip(known.cells, plan(known, policy).decisions, strict=True):
        if decision.action.name != "RESTORE":
            continue
        execution = decision.execution
        assert policy is not Policy.OFFER_ONLY
        assert execution.hash in cell.source_hashes
        overlap = cell.overlaps[execution.request].name
        is_kept = overlap.startswith(("WHOLE", "RECOVERABLE", "LACKS_ONLY"))
        came_from_it = overlap == "OTHER" and cell.filled_from == execution.request
        assert cell.is_empty or is_kept or came_from_it
        if policy is Policy.WHEN_CERTAIN:
            report = known.reports[cell.id]
            assert (execution.cell, execution.request) == (cell.id, report.request)
            assert not (report.state.is_settled and cell.is_empty)
