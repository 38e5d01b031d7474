"""The process that loads Apprise, sends one notification, and stores how that went."""

import contextlib
import logging
import logging.handlers
import os
import re
import sys
import threading
from collections.abc import Sequence

from .._journal.messages import decode
from .._journal.notify_urls import scheme_only
from . import files
from .extra import why_extra_is_missing
from .sending import SECONDS_PER_URL, Dispatch
from .wording import Notification

_MAX_LOG_RECORDS = 1000


def main() -> None:
    dispatch = decode(sys.stdin.buffer.read(), Dispatch)
    run_id, key, title = dispatch.run_id, dispatch.key, dispatch.notification.title
    if run_id and not files.claim_delivery(run_id, key, title):
        return
    failure = why_extra_is_missing() or _send_to_all(dispatch.urls, dispatch.notification)
    if run_id:
        files.finish_delivery(run_id, key, title, failure)
    with contextlib.suppress(OSError):
        os.write(1, failure.encode())
    os._exit(0)  # A normal exit would wait for any thread that a service has left hanging.


def _send_to_all(urls: Sequence[str], notification: Notification) -> str:
    """Try every URL. Returns a sentence for each that failed."""
    sentences = []
    for number, url in enumerate(urls, 1):
        if reason := _send_with_deadline(url, notification):
            which = f" (URL {number} of {len(urls)})" if len(urls) > 1 else ""
            sentences.append(f"{scheme_only(url)}{which} {reason}.")
    return " ".join(sentences)


def _send_with_deadline(url: str, notification: Notification) -> str:
    """Apprise's own time-outs do not cover looking up a host, or an answer that only trickles."""
    reasons: list[str] = []
    thread = threading.Thread(target=lambda: reasons.append(_send(url, notification)), daemon=True)
    thread.start()
    thread.join(SECONDS_PER_URL)
    return reasons[0] if reasons else f"did not answer within {SECONDS_PER_URL:g} s"


def _send(url: str, notification: Notification) -> str:
    """Returns why the notification was not delivered, or ""."""
    log, logger = logging.handlers.BufferingHandler(_MAX_LOG_RECORDS), logging.getLogger("apprise")
    logger.addHandler(log)
    try:
        import apprise

        services = apprise.Apprise()
        if not services.add(url):
            return "is not a URL that Apprise can use"
        is_delivered = services.notify(
            title=notification.title,
            body=notification.body,
            notify_type=getattr(apprise.NotifyType, notification.tone.upper()),
            body_format=apprise.NotifyFormat.TEXT,  # A name is then escaped wherever HTML is sent.
        )
    except Exception as error:
        return f"made Apprise raise {type(error).__name__}"
    finally:
        logger.removeHandler(log)
    return "" if is_delivered else _reason_in(" ".join(each.getMessage() for each in log.buffer))


def _reason_in(warnings: str) -> str:
    """Sum up Apprise's warnings. They are never quoted, since they can name a topic or a token."""
    if status := re.search(r"error=(\d{3})\b", warnings):
        return f"answered with HTTP status {status[1]}"
    if "connection error" in warnings.lower():
        return "could not be reached, or did not answer in time"
    return "did not accept it"
