"""Decides, for each cell of a notebook, whether to restore it, offer to, or leave it alone.

`plan` is a pure function: it reads no clock and no disk. A page, the server's autosave and the
`restore` command all use it, and differ only in what they know and in their `Policy`.

A page or the server restores a cell unasked only if all four rules of docs/restoring.md hold:

1. It was run from this notebook, on its present kernel or the one just before
   (`_need_for_consent`).
2. It is the same cell, with the same source, and has not been run again (`_latest_execution`,
   `_need_for_consent` and `_harm`).
3. Its outputs have never been saved in full, cleared or dismissed. The code calls such a cell
   "settled" (`_decide_settled`).
4. It is empty, or holds only outputs of which a copy is kept (`_harm`). Outputs that the page
   itself received from this execution count as kept, whatever form they have in the cell.

Rule 3 has two exceptions, and the other rules still apply to both. A saved cell gets outputs that
came after the save. And its widgets change between live and static, to suit where they are shown.

Once a page has restored a cell, it goes on adding that execution's new outputs (`Action.UPDATE`).

Naming a notebook to `restore` is consent to go without rules 1 and 3, and to know a cell by its
source alone. An edited cell, or one with other outputs, changes only if the user accepts an offer.
"""

from dataclasses import replace

from .._store.outputs.values import CellReport, Execution, ExecutionState, ReportState
from .matching import match_executions
from .model import Action, Cell, CellHistory, Decision, Overlap, Plan, Policy, Reason, Situation

_REQUEST_DELAY = 5.0  # Seconds that a request may take to reach an idle kernel.
_PAGE_REPORT_DELAY = 2.0  # Seconds that a page may take to report what it has done.

_WHOLE_IN_ANOTHER_FORM = (Overlap.WHOLE_BUT_LIVE, Overlap.WHOLE_BUT_STATIC)
_HARM_OF_REPLACING = {
    Overlap.OTHER: Reason.OTHER_OUTPUTS,
    Overlap.OTHER_AND_KEPT_HAS_GAPS: Reason.KEPT_WITH_GAPS,
    Overlap.OTHER_AND_KEPT_IS_DAMAGED: Reason.KEPT_DAMAGED,
}


def plan(situation: Situation, policy: Policy) -> Plan:
    planner = _RestorePlanner(situation, policy)
    histories, unmatched = match_executions(situation, trusts_source=planner.has_consent)
    decisions = tuple(
        replace(planner.decide(cell, history), history=history)
        for cell, history in zip(situation.cells, histories, strict=True)
    )
    return Plan(decisions, tuple(unmatched))


class _RestorePlanner:
    """The rules, with the lookups that they need in one situation."""

    def __init__(self, situation: Situation, policy: Policy) -> None:
        self.has_consent = policy is Policy.WITH_CONSENT
        self._situation = situation
        self._policy = policy
        self._kernels_ago = {each.id: each.kernels_ago for each in situation.sessions}
        self._reports_by_request = {each.request: each for each in situation.reports.values()}
        executions = [each for session in situation.sessions for each in session.executions]
        self._executions_by_request = {each.request: each for each in executions}
        self._sessions_cut_short = {each.log_id for each in executions if each.was_cut_short}
        self._latest_by_cell_id = {each.cell: each for each in executions}

    def decide(self, cell: Cell, history: CellHistory) -> Decision:
        report = self._report_of(cell)
        if cell.receiving:
            return self._decide_while_receiving(cell.receiving, cell, report)
        execution = self._latest_execution(cell, history, report)
        if self._is_unstarted(report):
            fate = self._fate_of_unstarted(report)
            if execution is None or fate is Reason.QUEUED:
                return self._decide_unstarted(cell, report, fate)
        if execution is None:
            reason = Reason.AMBIGUOUS if history.may_have_run_since else Reason.NEVER_RAN
            return Decision(Action.LEAVE, reason)
        return self._decide_execution(cell, history, report, execution)

    # Which execution is the cell's?

    def _report_of(self, cell: Cell) -> CellReport:
        return self._situation.reports.get(cell.id or "", CellReport())

    def _is_unstarted(self, report: CellReport) -> bool:
        return report.request is not None and report.request not in self._executions_by_request

    def _latest_execution(
        self, cell: Cell, history: CellHistory, report: CellReport
    ) -> Execution | None:
        """The one that a page reported, unless another client has run the cell since."""
        reported = self._executions_by_request.get(report.request or "")
        if not history.executions:
            return reported
        latest = history.executions[-1]
        # If the very last run of this id is a copy's, the runs before it may be the copy's too.
        very_last = self._latest_by_cell_id.get(cell.id, latest) if cell.id else latest
        if very_last.request in self._situation.foreign_requests:
            return reported
        return latest if report.request is None or latest.started > report.sent else reported

    def _decide_while_receiving(self, request: str, cell: Cell, report: CellReport) -> Decision:
        """The page is getting this request's messages from the kernel, so it needs none of ours."""
        execution = self._executions_by_request.get(request)
        if execution is None:
            is_reported = report.request == request
            fate = self._fate_of_unstarted(report) if is_reported else Reason.RAN_UNRECORDED
            return self._decide_unstarted(cell, report, fate)
        reported = self._executions_by_request.get(report.request or "", execution)
        # If another tab ran this cell later, name that execution, so this tab gives up its own.
        latest = max(execution, reported, key=lambda each: each.started)
        return Decision(Action.WATCH, Reason.RECEIVED_LIVE, latest)

    def _decide_unstarted(self, cell: Cell, report: CellReport, fate: Reason) -> Decision:
        is_same_source = report.hash in cell.source_hashes
        is_news = is_same_source and not report.state.is_settled
        is_shown = fate is Reason.QUEUED or (fate is Reason.DROPPED and is_news)
        action = Action.WATCH if is_shown else Action.LEAVE
        return Decision(action, fate, awaited_request=report.request)

    def _fate_of_unstarted(self, report: CellReport) -> Reason:
        """What became of a request that a page sent, and that no recorder saw start."""
        now = self._situation.now
        for session in self._situation.sessions:
            is_witness = session.executions and not session.lacks_executions
            ended_before = session.ended is not None and session.ended < report.sent
            if session.kernel_id != report.kernel or not is_witness or ended_before:
                continue
            started = (self._reports_by_request.get(each.request) for each in session.executions)
            if any(each and each.sent > report.sent for each in started):
                break  # A kernel takes requests in order, and it has started a later one.
            last = session.executions[-1]
            if session.ended is not None:
                is_dropped = last.was_cut_short and session.kernels_ago <= 1
            elif now - max(last.ended or now, report.sent) < _REQUEST_DELAY:
                return Reason.QUEUED
            else:
                is_dropped = session.created < report.sent
            return Reason.DROPPED if is_dropped else Reason.RAN_UNRECORDED
        return Reason.RAN_UNRECORDED

    # What should be done with that execution?

    def _decide_execution(
        self, cell: Cell, history: CellHistory, report: CellReport, execution: Execution
    ) -> Decision:
        if execution.request == self._situation.asking_request:
            return Decision(Action.LEAVE, Reason.RECEIVED_LIVE, execution)
        is_new = self._situation.now - execution.started < _PAGE_REPORT_DELAY
        if is_new and self._is_unreported(execution) and not self.has_consent:
            # Another tab has probably started it, and is about to report that.
            return Decision(Action.WATCH, Reason.QUEUED, execution)
        if execution.state is ExecutionState.SKIPPED:
            is_current = not (
                report.state.is_settled
                or execution.hash not in cell.source_hashes
                or self._need_for_consent(cell, execution)
            )
            return Decision(Action.WATCH if is_current else Action.LEAVE, Reason.SKIPPED, execution)
        if cell.following == execution.request:
            return Decision(Action.UPDATE, Reason.FOLLOWING, execution)
        is_settled = report.state.is_settled and execution.started <= report.since
        if is_settled and not self.has_consent:
            return self._decide_settled(cell, history, report, execution)
        return self._decide_by_outputs(cell, history, report, execution)

    def _decide_settled(
        self, cell: Cell, history: CellHistory, report: CellReport, execution: Execution
    ) -> Decision:
        """Rule 3. The user has had these outputs, so only those that came later can be missing."""
        leave = Decision(Action.LEAVE, Reason.SETTLED, execution)
        changed_at = self._situation.changed_at.get(execution.request, 0.0)
        if report.state is ReportState.CLEARED and changed_at > report.since:
            decision = self._decide_by_outputs(cell, history, report, execution)
            if decision.action in (Action.RESTORE, Action.OFFER):
                return Decision(Action.OFFER, Reason.CLEARED_THEN_CHANGED, execution)
            return decision
        # A saved cell that is empty now has been stripped, and stays so.
        if report.state is not ReportState.SAVED or cell.is_empty:
            return leave
        if execution.changed_late and changed_at > report.since - _PAGE_REPORT_DELAY:
            decision = self._decide_by_outputs(cell, history, report, execution)
            is_doubtful = decision.action is Action.OFFER and self._policy is Policy.WHEN_CERTAIN
            return leave if is_doubtful else decision
        if self._may_change_widget_form(cell, execution):
            decision = self._decide_by_outputs(cell, history, report, execution)
            is_other_form = cell.overlaps.get(execution.request) in _WHOLE_IN_ANOTHER_FORM
            is_restored = decision.action is Action.RESTORE and is_other_form
            if decision.action is Action.COMPARE or is_restored:
                return decision
        has_cause_to_show = execution.message and execution.hash in cell.source_hashes
        return replace(leave, action=Action.WATCH) if has_cause_to_show else leave

    def _may_change_widget_form(self, cell: Cell, execution: Execution) -> bool:
        """The server changes a saved cell only to put back the static outputs that it once wrote,
        which a page that came by has made live.
        """
        was_written = execution.request in self._situation.written_requests
        return execution.shows_widgets and (cell.draws_widgets or was_written)

    def _decide_by_outputs(
        self, cell: Cell, history: CellHistory, report: CellReport, execution: Execution
    ) -> Decision:
        if cell.is_empty and cell.count != execution.count:
            overlap = Overlap.RECOVERABLE
        elif execution.request in cell.overlaps:
            overlap = cell.overlaps[execution.request]
        else:
            return Decision(Action.COMPARE, Reason.NOT_COMPARED, execution)
        if self._needs_nothing(cell, report, execution, overlap):
            return Decision(Action.KEEP, Reason.WHOLE, execution)
        objection = self._harm(cell, history, execution, overlap)
        objection = objection or self._need_for_consent(cell, execution)
        if not objection and self._policy is Policy.OFFER_ONLY:
            objection = Reason.AUTO_RESTORE_OFF
        if objection:
            return Decision(Action.OFFER, objection, execution)
        return Decision(Action.RESTORE, Reason.MISSED, execution)

    def _needs_nothing(
        self, cell: Cell, report: CellReport, execution: Execution, overlap: Overlap
    ) -> bool:
        is_filled_by_page = cell.filled_from == execution.request
        if overlap is Overlap.WHOLE_BUT_LIVE and execution.ran_to_its_end:
            if is_filled_by_page:  # The page goes on showing them, unless it may have missed some.
                return not (execution.changed_late and execution.log_id in self._sessions_cut_short)
            is_stale = execution.changed_late or report.state is ReportState.PARTLY_SAVED
            return cell.has_widget_state and not is_stale
        if overlap is Overlap.LACKS_ONLY_KERNEL_ERROR:
            # A user who restarts the kernel in front of the cell needs no error to tell them so.
            return execution.state is ExecutionState.STOPPED and is_filled_by_page
        return overlap is Overlap.WHOLE

    def _harm(
        self, cell: Cell, history: CellHistory, execution: Execution, overlap: Overlap
    ) -> Reason | None:
        """The same source of rule 2, and rule 4. These hold under every policy."""
        if execution.hash not in cell.source_hashes:
            return Reason.EDITED
        # Old outputs below the cell that a later run stopped at would make that run look finished.
        # A page's report shows that the later run did not include this cell.
        if history.is_unreached and execution.request not in self._reports_by_request:
            return Reason.NOT_REACHED
        # The page put these outputs there itself, so they are this execution's in another form.
        if overlap is Overlap.OTHER and cell.filled_from == execution.request:
            return None
        return _HARM_OF_REPLACING.get(overlap)

    def _need_for_consent(self, cell: Cell, execution: Execution) -> Reason | None:
        """Rule 1, and the same cell of rule 2."""
        if self.has_consent:
            return None
        if self._is_unreported(execution):
            return Reason.UNREPORTED
        if execution.cell != cell.id:
            return Reason.ONLY_SOURCE_MATCHES
        return Reason.EARLIER_KERNEL if self._kernels_ago[execution.log_id] > 1 else None

    def _is_unreported(self, execution: Execution) -> bool:
        """Whether no page of this notebook has reported it."""
        return execution.request not in self._reports_by_request
