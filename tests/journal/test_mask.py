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
        "gsk_" + "aB1" * 17,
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
        "sk-learn-pipeline-with-standard-scaler-v2",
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


RANDOM = "q7Zx" + "K2mP9vLw4" * 3
HEX = "3f9a07c2" * 5
ORDINARY = [
    ("METRIC_KEY", "val_accuracy"),
    ("METRIC_KEY", "eval/rougeL_f1"),
    ("WANDB_METRIC_KEY", "validation/top5_accuracy"),
    ("label_key", "sentiment"),
    ("sortKey", "createdAt"),
    ("REWARD_KEY", "episode_return"),
    ("key", "model.layers.11.self_attn.q_proj.weight"),
    ("MODEL_KEY", "distilbert-base-uncased-finetuned-sst-2-english"),
    ("S3_KEY", "datasets/imagenet/train-00001-of-01024"),
    ("OBJECT_KEY", f"runs/{HEX}/model.safetensors"),
    ("ARCHIVE_KEY", "2026/03/01/events.tar.gz"),
    ("Key", "checkpoint-5000.pt"),
    ("KEY_COLUMN", "customer_number"),
    ("pad_token", "<|endoftext|>"),
    ("eos_token", "<｜end▁of▁sentence｜>"),
    ("THINK_TOKEN", "<|start_header_id|>"),
    ("mask_token", "[MASK_ENTITY]"),
    ("STOP_TOKEN", "### Response:"),
    ("placeholder_token", "catstatue"),
    ("token_pattern", "(?u)[a-z0-9]{2,}"),
    ("MAX_TOKENS", "10000000"),
    ("MAX_TOKEN_COUNT", "10000000"),
    ("TOKENIZERS_PARALLELISM", "disabled"),
    ("TOKENIZER", "sentencepiece"),
    ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "true"),
    ("API_KEY_HEADER", "Authorization"),
    ("SECRET_NAME", "prod/database"),
    ("GOOGLE_APPLICATION_CREDENTIALS", "./service-account.json"),
    ("SSH_KEY", "~/.ssh/id_ed25519"),
    ("PWD", "/home/ada/project"),
    ("forward_pass", "checkpointed"),
    ("passage", "Something happened"),
]
CREDENTIALS = [
    ("WANDB_API_KEY", HEX),
    ("WANDB_KEY", HEX),
    ("key", HEX),
    ("MODEL_KEY", RANDOM),
    ("S3_KEY", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYzEXAMPLE"),
    ("ZHIPU_KEY", f"{HEX}.abcdxyz"),
    ("PINECONE_KEY", "550e8400-e29b-41d4-a716-446655440000"),
    ("SERVICE_KEY", "abcd1234"),
    ("SERVICE_KEY", "xkqzjwvbnmtrp"),
    ("SERVICE_KEY", "my-secret-value"),
    ("BACKUP_KEY", "correct-horse-battery-staple"),
    ("ENCRYPTION_KEY", "sunshine"),
    ("OPENAI_API_KEY", "val_accuracy"),
    ("apiKey", "sunshine"),
    ("API_KEY_2", "sunshine"),
    ("JUPYTER_TOKEN", "opensesame"),
    ("HF_TOKEN_WRITE", RANDOM),
    ("STOP_TOKEN", RANDOM),
    ("use_auth_token", "sunshine"),
    ("client_secret", "sentiment"),
    ("VAULT_SECRET_ID", HEX),
    ("DB_PASSWORD", "sunshine"),
    ("DB_PASSWORD", "/not.a/path"),
    ("PGPASSWORD", "hunter2"),
    ("DB_PASS", "letmein"),
    ("SECRET_KEY", "a{b}c#123x"),
    ("MYSQL_PWD", "p@ss!word"),
    ("passphrase", "correct horse battery"),
]
IN_PYTHON = [
    '{} = "{}"',
    "train(steps=3, {}='{}')",
    '{}: str = "{}"',
    'config = {{"{}": "{}", "lr": "3e-4"}}',
    'os.environ["{}"] = "{}"',
    'os.environ.setdefault("{}", "{}")',
    '!python train.py --{} "{}"',
]
IN_A_SHELL = ["%env {}={}", "%env {} {}", "export {}={}", "!train --{}={} -v", "!train --{} {}"]


def sources(name, value):
    return IN_PYTHON + IN_A_SHELL * (" " not in value)


@pytest.mark.parametrize(("name", "value"), ORDINARY)
def test_settings_are_left_alone(name, value):
    masker = Masker(secrets_in({name: value}))
    for form in (*sources(name, value), "{}: {}=0.93"):
        assert masker.mask_source(form.format(name, value)) == form.format(name, value)


@pytest.mark.parametrize(("name", "value"), CREDENTIALS)
def test_credentials_are_hidden(name, value):
    assert Masker(secrets_in({name: value})).mask(f"using {value}.") == "using ***."
    for form in sources(name, value):
        assert Masker().mask_source(form.format(name, value)) == form.format(name, "***")


@pytest.mark.parametrize(
    "text",
    [
        "{'eval_loss': 0.31, 'num_input_tokens_seen': 81920000, 'tokens_per_second': '1200.5'}",
        "{'score': 0.42, 'token': 3000, 'token_str': 'paris'}",
        "Setting `pad_token_id` to `eos_token_id`:50256 for open-end generation.",
        'Missing key(s) in state_dict: "encoder.layer.0.attention.self.key.weight"',
        "KeyError: 'attention_mask'",
        "LlamaTokenizer(special_tokens={'bos_token': '<|begin_of_text|>'})",
        'password = getpass("Password: "); user = "ada"',
        'print("API key:", key[:2], "...")',
        'login(password=args.password, api_key=os.environ["OPENAI_API_KEY"], token=hf_token2)',
        'headers = {"api_key": f"{prefix}-{key}"}',
        "API_KEY=os.getenv('API_KEY')",
        "!train --api-key $API_KEY --token {token} --password-stdin --verbose",
        "step=1200 tokens=1.2345e+09 tokens_per_s: 1.5e+04 next_token: ▁international2",
        "password: incorrect\napi_key: str\nsecret=sha256(salt) passes: 10x20x30x40",
        "connect(password=db_password2, secret_key=cfg.s3.key, api_key=keys2024[0])",
        "rows.sort(key=by_length)",
        'parser.add_argument("--api-key", "-k", help="the key")',
    ],
)
def test_what_ml_code_prints_and_runs_is_left_alone(text):
    assert Masker().mask(text) == Masker().mask_source(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "Namespace(lr=0.1, api_key='{}', pad_token='<|endoftext|>')",
        '{{"user": "ada", "password": "{}"}}',
        "----> 1 connect(host, password='{}')",
    ],
)
def test_a_credential_that_is_printed_with_its_name_is_hidden(text):
    assert Masker().mask(text.format("admin")) == text.format("***")


@pytest.mark.parametrize(
    "text",
    [
        "Namespace(hf_token='{}', bos_token='<s>')",
        "wandb:\n  api_key: {}\n  project: vit",
        "WANDB_API_KEY={}",
        "aws_secret_access_key = {}",
        "403 for url: https://example.org/v1?api_key={}&page=2",
        "http://127.0.0.1:8888/lab?token={}",
        "host=db user=ada password={} port=5432",
        "{{'Authorization': 'Basic {}'}}",
        "AccountName=a;AccountKey={};EndpointSuffix=example.org",
    ],
)
def test_a_random_value_is_hidden_beside_its_name_with_or_without_quotes(text):
    for value in (RANDOM, HEX, f"{RANDOM}/+A=="):
        assert Masker().mask(text.format(value)) == text.format("***")


def test_a_printed_key_that_may_be_a_hash_is_left_alone():
    text = f"KeyError: '{HEX}' {{'Key': 'runs/{HEX}/model'}} cache_key={HEX}"
    assert Masker().mask(text) == text


def test_a_password_that_is_a_word_is_not_seen_in_a_longer_one():
    assert Masker(["postgres"]).mask("postgresql://db, postgres") == "postgresql://db, ***"


def test_what_a_cell_sets_is_hidden_later_unless_it_is_an_ordinary_word():
    masker = Masker()
    masker.mask_source(f"token = '{RANDOM}'; password = 'postgres'")
    masker.mask_source("password = 'hunter2'")
    assert masker.mask(f"{RANDOM} for postgres, hunter2") == "*** for postgres, ***"


def test_a_credential_in_a_command_is_hidden():
    assert Masker().mask_source(f"!wandb login {HEX}") == "!wandb login ***"
    assert Masker().mask_source("DB_PASSWORD=sunshine python a.py") == "DB_PASSWORD=*** python a.py"


@pytest.mark.parametrize("value", ["correcthorse", "hunter2", "admin", "p@ss!word", "123456789"])
@pytest.mark.parametrize(
    "text",
    [
        "password: {}",
        "db:\n  Password: {}\r\n  port: 5432",
        "user: ada, password: {}, port: 5432",
        "DB_PASSWORD={}",
        "passphrase = {}",
        "host=db password={} port=5432",
        "Server=db;Pwd={};Port=1",
        "https://example.org/?api_key={}&page=2",
        "client_secret: {}",
    ],
)
def test_a_password_of_any_shape_is_hidden_beside_its_name(text, value):
    assert Masker().mask(text.format(value)) == text.format("***")


@pytest.mark.parametrize(
    "text",
    [
        "Wrong password: please try again",
        "password: 5231\nsecret: garden\npassword: 0.73125001",
        "api_key: missing\nPassword: changed.",
        "password: Optional[str]",
        "    password=password\n    password = args.password",
        "forward pass: complete",
    ],
)
def test_what_is_said_about_a_password_is_left_alone(text):
    assert Masker().mask(text) == text
