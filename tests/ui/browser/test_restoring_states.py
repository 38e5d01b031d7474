"""The page's state machine for restoring, run alone in an empty page, and its documentation."""

import re

import pytest
from support.jupyter import CHECKOUT

from ipy_consolelog._ui.view import assets

pytestmark = pytest.mark.browser

DOC = CHECKOUT / "docs/restoring-states.md"

_DESCRIBE = """async (source) => {
    const url = URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
    const { STATES, TRANSITIONS, nextState } = await import(url);
    const events = [...new Set(TRANSITIONS.map((row) => row.event))];
    const results = Object.keys(STATES).flatMap((state) =>
        events.map((event) => [state, event, nextState(state, event) ?? null]));
    return { states: STATES, results };
}"""


@pytest.fixture(scope="module")
def machine(browser):
    with browser.new_page() as page:
        return page.evaluate(_DESCRIBE, assets.read("restore/states.js"))


@pytest.fixture(scope="module")
def transitions(machine):
    """The next state for each state and event, leaving out the events that are ignored."""
    return {(state, event): to for state, event, to in machine["results"] if to}


def documented(heading):
    """The rows of the first table under a heading. Each cell is a list of the words in it."""
    section = DOC.read_text().split(f"\n## {heading}\n")[1]
    table = re.search(r"(^\|.*\n)+", section, re.MULTILINE)[0]
    rows = (row.split("|")[1:-1] for row in table.splitlines()[2:])
    return [[re.findall(r"\w+", cell) for cell in row] for row in rows]


def test_the_documented_states_and_events_are_those_of_the_code(machine, transitions):
    traits = {state: dict.fromkeys(names, True) for (state,), names, _ in documented("States")}
    assert traits == machine["states"]
    assert {event for (event,), _ in documented("Events")} == {event for _, event in transitions}


def test_the_documented_transitions_are_those_of_the_code(machine, transitions):
    rows = [
        ((state, event), to)
        for (event,), states, (to,) in documented("Transitions")
        for state in (machine["states"] if states == ["any"] else states)
    ]
    assert sorted(rows) == sorted(transitions.items())


def test_every_state_can_be_reached(machine, transitions):
    reached = {"idle"}
    for _ in machine["states"]:
        reached |= {to for (state, _), to in transitions.items() if state in reached}
    assert reached == set(machine["states"])


def test_following_starts_only_by_the_servers_decision_or_the_users_consent(machine, transitions):
    following = {state for state, traits in machine["states"].items() if traits.get("follows")}
    starts = {
        (state, event)
        for (state, event), to in transitions.items()
        if to in following and state not in following
    }
    unasked = {(state, event) for state, event in starts if event in ("restore", "alreadyCurrent")}
    assert starts - unasked == {("accepted", "offeredOutputs"), ("idle", "redoClicked")}
    accepting = {event for (_, event), to in transitions.items() if to == "accepted"}
    assert accepting == {"restoreClicked"}


@pytest.mark.parametrize("event", ["executed", "cleared", "dismissClicked", "undoClicked"])
def test_what_the_user_does_ends_restoring_in_every_state(machine, transitions, event):
    assert {transitions.get((state, event)) for state in machine["states"]} == {"idle"}
