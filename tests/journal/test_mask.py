import pytest

from ipy_consolelog._journal.mask import Masker, secrets_in


@pytest.mark.parametrize(
    "token",
    [
        "AKIA" + "AB12" * 4,
        "AIza" + "a-1B_" * 7,
        "ghp_" + "a1" * 18,
        "github_pat_" + "a_1" * 10,
        "hf_" + "aB" * 17,
        "glpat-" + "a1" * 10,
        "sk-ant-api03-" + "aB1" * 20,
        "xoxb-" + "12-" * 5,
        "eyJ" + "a" * 17 + ".eyJ" + "b" * 10 + "." + "c" * 10,
    ],
)
def test_well_known_tokens_are_hidden(token):
    assert Masker().mask(f"use {token}, then\n{token}") == "use ***, then\n***"


def test_a_credential_is_hidden_and_its_context_kept():
    text = f"postgres://ada:hunter2@db/x Authorization: Bearer {'a1' * 15}"
    assert Masker().mask(text) == "postgres://ada:***@db/x Authorization: Bearer ***"


@pytest.mark.parametrize(
    "text",
    [
        "task-" + "a1" * 20,
        "sk-learn-is-a-library-with-a-very-long-name-indeed",
        "http://host:8265/a@b user@example.org",
        "commit " + "3f9a" * 10,
        "token = tokenizer.encode(text)",
        "max_token=args.max_token_count",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert Masker().mask_source(text) == text


@pytest.mark.parametrize(
    "source",
    ['os.environ["MY_TOKEN"] = "{}"', "%env DB_PASSWORD={}", "Client(api_key='{}')"],
)
def test_a_secret_assigned_in_a_cell_is_hidden(source):
    assert Masker().mask_source(source.format("s3cret-value")) == source.format("***")


def test_variables_are_secret_by_their_names():
    secret = ("HF_TOKEN", "AWS_SECRET_ACCESS_KEY", "db_password", "WANDB_API_KEY", "PGPASSWORD")
    plain = ("PATH", "PWD", "TOKENIZERS_PARALLELISM", "RAY_AUTH_TOKEN_PATH", "KEYBOARD", "MONKEY")
    assert secrets_in({name: name for name in secret + plain}) == set(secret)


def test_long_values_are_hidden_first_and_short_ones_never():
    masker = Masker(["true", "password", "password-and-more", "line one!\nline two!"])
    assert masker.mask("true password-and-more line two!") == "true *** ***"
