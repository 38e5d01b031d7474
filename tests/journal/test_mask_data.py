"""Kept outputs and source are the user's data: real secrets are hidden, and nothing else."""

import pytest

from ipy_consolelog._journal.mask import Masker
from ipy_consolelog._journal.mask_data import DataMasker
from ipy_consolelog._session.recorder.outputs.masking import StreamMasker, mask_content

RANDOM = "q7Zx" + "K2mP9vLw4" * 3


@pytest.mark.parametrize("value", ["postgres", "Sunshine", "minioadmin", "12345678", "contraseña"])
def test_a_plain_word_or_number_that_a_variable_holds_is_hidden_only_in_the_log(value):
    log = Masker([value])
    data = DataMasker(log)
    table = f"     engine  password\n0  {value}      True\n{{'key': '{value}'}}"
    assert data.mask_text(table) == data.mask_values(table) == table
    assert data.mask_source(f"df[df.engine == '{value}']") == f"df[df.engine == '{value}']"
    assert value not in log.mask(table)


@pytest.mark.parametrize(
    "text",
    [
        "DB_PASSWORD={}",
        "DB_PASSWORD      {}",
        "<th>DB_PASSWORD</th><td>{}</td>",
        "&#x27;password&#x27;: &#x27;{}&#x27;",
        "<a href='db://ada:{}@host'>",
        "JUPYTER_TOKEN={}",
        'connect(password\x1b[38;5;241m=\x1b[39m\x1b[33m"\x1b[39m\x1b[33m{}\x1b[39m")',
    ],
)
def test_a_plain_word_is_still_hidden_where_it_is_plainly_the_secret(text):
    data = DataMasker(Masker(["postgres"]))
    assert data.mask_values(text.format("postgres")) == text.format("***")


def test_a_json_output_loses_the_word_only_under_a_credentials_name():
    content = {"data": {"application/json": {"engine": "postgres", "password": "postgres"}}}
    masked = mask_content(content, DataMasker(Masker(["postgres"])))
    assert masked == {"data": {"application/json": {"engine": "postgres", "password": "***"}}}


@pytest.mark.parametrize(
    "value", [RANDOM, "hunter22", "xkqzjwvbnmtrp", "correct-horse-battery", "qWeRtYuI", "9" * 20]
)
def test_a_value_that_no_ordinary_text_holds_is_hidden_everywhere(value):
    data = DataMasker(Masker([value]))
    assert data.mask_text(f"a {value} b") == data.mask_values(f"a {value} b") == "a *** b"


@pytest.mark.parametrize("text", ["{{'token': '{}'}}", "token={}", "Token: {}", '"token": "{}"'])
def test_a_value_beside_a_bare_token_stays_in_an_output_but_not_in_quoted_source(text):
    data, hidden = DataMasker(Masker()), text.format("***")
    assert data.mask_text(text.format(RANDOM)) == text.format(RANDOM)
    assert data.mask_traceback(text.format(RANDOM)) == Masker().mask(text.format(RANDOM)) == hidden
    frame = '  File "a.py", line 1\n    '
    assert data.mask_text(frame + text.format(RANDOM)) == frame + hidden


@pytest.mark.parametrize("text", ["hf_token='{}'", "api_key: {}", "http://host/lab?token={}"])
def test_a_value_beside_a_credentials_name_is_hidden_in_an_output(text):
    assert DataMasker(Masker()).mask_text(text.format(RANDOM)) == text.format("***")


@pytest.mark.parametrize(
    "source", ["{'token': 'Ġhello123world'}", "token = '▁international2'", '{"token": "hello123"}']
)
def test_a_token_of_a_model_stays_in_source_and_in_later_outputs(source):
    log = Masker()
    data = DataMasker(log)
    assert "***" in log.mask_source(source)
    assert data.mask_source(source) == data.mask_text(source) == source


def test_a_credential_that_source_assigns_is_hidden_there_and_in_later_outputs():
    data = DataMasker(Masker())
    source = "post(json={{'token': '{}'}}); password = '{}'\npassword = chosen"
    assert data.mask_source(source.format(RANDOM, "sunshine")) == source.format("***", "***")
    assert data.mask_text(f"{RANDOM} in the sunshine") == "*** in the sunshine"


def test_a_stream_gives_back_what_only_looked_like_a_password_in_mid_line():
    stream, data, kept = StreamMasker("stdout"), DataMasker(Masker()), ""
    for piece in ("password: please", " try again\n", "password: correct", "horse\n"):
        erase, text = stream.mask(piece, data)
        kept = kept[: len(kept) - erase] + text
    assert kept == "password: please try again\npassword: ***\n"
