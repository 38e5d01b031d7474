"""Options that several commands share, and the kinds of value that they take."""

import json
import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., object])

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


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


def seconds(_context: object, _option: object, text: str) -> float:
    match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhdw])", text.strip())
    if not match:
        raise click.BadParameter(f"{text!r} is not an age. Use a number and s, m, h, d or w: 30d.")
    return float(match[1]) * _SECONDS[match[2]]


def _verify(text: str) -> bool | str:
    return {"true": True, "1": True, "false": False, "0": False}.get(text.lower(), text)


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
)

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
