"""Options that several commands share, and the kinds of value that they take."""

import json
import os
import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

from ..._store.errors import ConsoleLogError
from ..._store.queries.times import parse_age, parse_since

Command = TypeVar("Command", bound=Callable[..., object])


def _yaml_file(_context: object, _option: object, path: str | None) -> dict[str, Any] | None:
    if path is None:
        return None
    with open(path, "rb") as file:
        content = file.read()
    try:
        parsed = json.loads(content)  # JSON is YAML, and needs no further package.
    except ValueError:
        parsed = _parse_yaml(content, path)
    if not isinstance(parsed, dict):
        raise click.BadParameter(f"{path} does not hold a mapping, such as `pip: [torch]`.")
    return parsed


def _parse_yaml(content: bytes, path: str) -> object:
    try:
        import yaml  # type: ignore[import-untyped, unused-ignore]
    except ImportError:
        raise click.BadParameter("YAML needs `pip install pyyaml`. Or write JSON.") from None
    try:
        return yaml.safe_load(content)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"line {mark.line + 1}" if mark else "its encoding"
        raise click.BadParameter(f"{path} is not YAML. Check {place}.") from None


def _json_object(text: str) -> dict[str, Any]:
    example = """Write it as '{"key": "value"}'."""
    # The text is never quoted back, since it may hold a token.
    try:
        parsed = json.loads(text)
    except ValueError as error:
        raise click.BadParameter(f"it is not JSON ({error}). {example}") from None
    if not isinstance(parsed, dict):
        raise click.BadParameter(f"it is not a JSON object. {example}")
    return parsed


def age(text: str) -> float:
    if (seconds := parse_age(text)) is None:
        raise click.BadParameter(f"{text!r} is not an age. Use a number and s, m, h, d or w: 30d.")
    return seconds


def count(text: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", text):
        raise click.BadParameter(f"{text!r} is not a count. Write -n 20.")
    return int(text)


def _since(text: str) -> float:
    try:
        return parse_since(text)
    except ConsoleLogError as error:
        raise click.BadParameter(str(error)) from None


def _name(text: str) -> str:
    if not text.strip():  # An unset shell variable must not make `clean` take everything.
        raise click.BadParameter("it is empty. Write --name train.py.")
    return text


def _here(_context: object, _option: object, is_given: bool) -> str | None:
    try:
        return os.getcwd() if is_given else None
    except OSError:
        raise click.BadParameter("this folder has been deleted. Use --name train.py.") from None


def _verify(text: str) -> bool | str:
    return {"true": True, "1": True, "false": False, "0": False}.get(text.lower(), text)


def _slurm_options(_context: object, _option: object, given: tuple[str, ...]) -> dict[str, object]:
    pairs = (each.partition("=") for each in given)
    return {key: value if has_value else True for key, has_value, value in pairs}


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _json_option(*names: str, help: str) -> Callable[[Any], Any]:
    return click.option(*names, metavar="JSON", type=_json_object, help=help)


# There is no --token: other users can read a command line. The names are Ray's own.
cluster = _together(
    click.option("--address", metavar="URL", help="A Ray cluster, such as http://head:8265."),
    _json_option("--headers", help="Ray: HTTP headers for each request."),
    click.option(
        "--verify",
        metavar="BOOL|PATH",
        type=_verify,
        help="Ray: whether to check the TLS certificate, or the CA bundle to trust.",
    ),
)

ray_job = _together(
    click.option(
        "--runtime-env",
        type=click.Path(exists=True, dir_okay=False),
        callback=_yaml_file,
        help="Ray: a YAML file with the runtime environment.",
    ),
    _json_option("--runtime-env-json", help="Ray: the runtime environment."),
    _json_option("--metadata-json", "metadata", help="Ray: metadata for the job."),
    click.option("--entrypoint-num-cpus", type=float, help="Ray: CPUs to reserve."),
    click.option("--entrypoint-num-gpus", type=float, help="Ray: GPUs to reserve."),
    click.option("--entrypoint-memory", type=int, help="Ray: bytes of memory to reserve."),
    _json_option("--entrypoint-resources", help="Ray: custom resources to reserve."),
    _json_option("--entrypoint-label-selector", help="Ray: labels that its node must have."),
)

slurm_job = _together(
    click.option("--slurm", is_flag=True, help="Run it on Slurm. It may be a batch script."),
    click.option(
        "--slurm-option",
        "slurm_options",
        metavar="KEY=VALUE",
        multiple=True,
        callback=_slurm_options,
        help="Slurm: a long option of sbatch, such as time=2:00:00. Repeat it for more.",
    ),
)

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

notebook = click.option("--notebook", metavar="PATH", help="That notebook's latest log.")

# Each is named as a field of `listing.Filters`.
folder_and_name_filters = _together(
    click.option(
        "--here", "folder", is_flag=True, callback=_here, help="Only from this folder or below."
    ),
    click.option(
        "--name", metavar="TEXT", type=_name, help="Only with this in their name or command."
    ),
)

filters = _together(
    click.option(
        "--failed",
        is_flag=True,
        help="Only those that failed, died or were lost, or whose last cell failed.",
    ),
    folder_and_name_filters,
    click.option("--running", is_flag=True, help="Only those that have not ended."),
    click.option(
        "--since",
        metavar="AGE|DATE",
        type=_since,
        help="Only those that ran since then, such as 2h, yesterday or 2026-03-02.",
    ),
)
