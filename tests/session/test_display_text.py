"""Displays whose plain text is only a repr."""

from support.hosts import ON
from support.kernel import Kernel
from support.logs import texts, wait_for_line


def test_data_is_logged_in_place_of_its_repr():
    with Kernel(METRIC_KEY="val_accuracy", **ON) as kernel:
        kernel.run("""
import datetime
from IPython.display import JSON, GeoJSON
def card():
    class Card:
        def _repr_html_(self): return "<b>a card</b>"
    return Card()
class Run:
    def _repr_json_(self): return {"day": datetime.date(2026, 3, 1), "api_key": "sunshine"}
display(JSON({"a": 1}), JSON(["é", None]), GeoJSON({"type": "Point"}), card(), Run())
display({"application/json": {"val_accuracy": 0.93}}, {"text/csv": "a,b\\n1,2"}, raw=True)
JSON(list(range(100_000)))""")
        wait_for_line("[the rest of this display is not logged]")
    *lines, huge, _ = texts("res")
    assert lines == [
        '{"a": 1}',
        '["é", null]',
        '{"type": "Point"}',
        "a card",
        '{"day": "2026-03-01", "api_key": "***"}',
        '{"val_accuracy": 0.93}',
        "a,b",
        "1,2",
    ]
    assert huge.startswith("[0, 1, 2")
