"""The settings, whose URLs are credentials."""

import pytest

from ipy_consolelog._config import notices
from ipy_consolelog._config.job_settings import job_log_options
from ipy_consolelog._config.settings import ConsoleLog
from ipy_consolelog._journal.mask import Masker, secrets_in
from ipy_consolelog._journal.mask_command import mask_command
from ipy_consolelog._journal.mask_data import DataMasker


def test_urls_come_as_a_list_or_as_one_text_and_print_only_their_schemes():
    urls = ["json://a.invalid/x?to=b,c", "form://b.invalid"]
    for given in (urls, tuple(urls), " ".join(urls), ", ".join(urls), [urls[0], ";".join(urls)]):
        assert ConsoleLog(notify=given).notify == urls
    assert repr(ConsoleLog(notify=urls).notify) == "['json://***', 'form://***']"
    assert (
        ConsoleLog().notify == ConsoleLog(notify="").notify == ConsoleLog(notify=None).notify == []
    )


@pytest.mark.parametrize(
    ("given", "seconds"), [(0, 0), ("90", 90), (1.5, 1.5), ("5 min", 300), ("1h30m", 5400)]
)
def test_notify_after_is_seconds_or_a_time(given, seconds):
    assert ConsoleLog(notify_after=given).notify_after == seconds


def test_a_bad_value_warns_without_quoting_any_url_and_fails_no_job(monkeypatch):
    settings = ConsoleLog(notify="json://a.invalid/private")
    with notices.collect_warnings() as warnings:
        settings.notify, settings.notify_after = "a.invalid/private", "soon"
        monkeypatch.setenv("IPY_CONSOLELOG_NOTIFY", "private")
        assert job_log_options(is_new=True).notify == []
    assert (settings.notify, settings.notify_after) == (["json://a.invalid/private"], 300)
    assert [each.split()[0] for each in warnings] == [
        *("notify", "notify_after", "IPY_CONSOLELOG_NOTIFY")
    ]
    assert "private" not in str(warnings)


@pytest.mark.parametrize(
    "source",
    [
        '%config ConsoleLog.notify = "json://h/private1"',
        "%config ConsoleLog.notify='h.invalid/private1'",
        'c.ConsoleLog.notify = [\n    "json://h/private1",  # Me\n    r"xml://h/private2",\n]',
        'c.ConsoleLog.notify.append("json://h/private1")',
        'cl.start(color=True, notify=("json://h/private1", "xml://h/private2"))',
        'cl.start(**{"notify": "json://h/private1 xml://h/private2"})',
        "%env IPY_CONSOLELOG_NOTIFY=json://h/private1,xml://h/private2",
        "%env IPY_CONSOLELOG_NOTIFY json://h/private1",
        '!IPY_CONSOLELOG_NOTIFY="json://h/private1" jupyter consolelog submit -- ls',
        'os.environ["IPY_CONSOLELOG_NOTIFY"] = "json://h/private1"',
        'os.environ.setdefault("IPY_CONSOLELOG_NOTIFY", "json://h/private1")',
        'cl.submit("ls", env={"IPY_CONSOLELOG_NOTIFY": "json://h/private1"})',
        # These are recognised before anything says what they are for.
        'url = "ntfys://private1"',
        "url = 'tgram://123:private1/45'",
        'url = "slack://T01/B02/private1"',
        'url = "discord://123/private1"',
        'url = "https://hooks.slack.com/services/T01/B02/private1"',
    ],
)
def test_a_url_is_masked_in_source_and_in_all_that_is_printed_later(source):
    printed = "Sent to " + next(each for each in source.split('"') + source.split() if "1" in each)
    for make_masker in (Masker, lambda: DataMasker(Masker())):
        masker = make_masker()
        assert "private" not in masker.mask_source(source)
        mask_output = masker.mask if isinstance(masker, Masker) else masker.mask_text
        assert "private" not in mask_output(printed)


@pytest.mark.parametrize(
    "source",
    [
        "IPY_CONSOLELOG_NOTIFY={} ./train.sh data/imagenet",
        'IPY_CONSOLELOG_NOTIFY="{}" "./train.sh" data/imagenet',
        "export IPY_CONSOLELOG_NOTIFY={}\n./scripts/train.sh",
        "export IPY_CONSOLELOG_NOTIFY={};./train.sh&&ls data/imagenet",
        "export IPY_CONSOLELOG_NOTIFY={}&&./train.sh",
        "%env IPY_CONSOLELOG_NOTIFY = {}\n# See docs/train.md\n'data/imagenet'",
        'c.ConsoleLog.notify = ["{}",  # See docs/train.md\n]\n"data/imagenet"',
        'start(notify="{}", directory="data/imagenet")',
        'run(dict(IPY_CONSOLELOG_NOTIFY="{}"), "data/imagenet")',
    ],
)
def test_nothing_after_the_value_is_taken_for_a_url(source):
    masker, url = Masker(), "json://h/private?a=1&b=2"
    assert masker.mask_source(source.format(url)) == source.format("***")
    assert masker.secrets == [url]


def test_a_mistyped_url_among_others_is_not_taken_for_part_of_one():
    with notices.collect_warnings() as warnings:
        settings = ConsoleLog(notify="xml://a.invalid")
        settings.notify = "json://a.invalid, b.invalid/private"
    assert (settings.notify, len(warnings)) == (["xml://a.invalid"], 1)


def test_a_url_is_masked_in_the_environment_and_in_a_command():
    masker = Masker(secrets_in({"IPY_CONSOLELOG_NOTIFY": "json://h/private1 xml://h/private2"}))
    assert masker.mask("to xml://h/private2") == "to ***"
    words = ["ipython", "--ConsoleLog.notify=json://h/private3"]
    assert mask_command(words, masker) == ["ipython", "--ConsoleLog.notify=***"]


@pytest.mark.parametrize(
    "source",
    [
        "%config ConsoleLog.notify = my_url",
        "%env IPY_CONSOLELOG_NOTIFY_AFTER=10m",
        'run(notify=True, docs="https://example.org/notify")',
        'run(notify="logs/today")',
        "IPY_CONSOLELOG_NOTIFY= ./train.sh",
        "echo $IPY_CONSOLELOG_NOTIFY data/imagenet",
        "# notify: https://example.org/how-to",
        'link = "slack://open?team=T01", "discord://-/channels/1", "mailto:me@example.org"',
    ],
)
def test_what_only_looks_similar_is_left_alone(source):
    assert Masker().mask_source(source) == source
