"""The options that choose a backend and set it up. No other module of `_ui` names a backend.

Each option's value is passed to `submit` or `get_job` as the keyword of the same name, unless
`to_submit_keywords` translates it.
"""

import json
from collections.abc import Callable
from typing import Any

import click

from .options import together

# These sentences name backends, and appear in the help and the errors of commands.
WORKING_DIR_HELP = "Where the job runs. Ray uploads it."
UNKNOWN_OPTION_HINT = "If it is an option of sbatch, give it as --slurm-option KEY=VALUE."
ADDRESS_MISSING = "--headers and --verify are for a Ray cluster. Give its --address."
ALIAS_HELP = "An id may also be slurm:1234, for any Slurm job."


def _yaml_file(_context: object, _option: object, path: str | None) -> dict[str, Any] | None:
    if path is None:
        return None
    with open(path, "rb") as file:
        content = file.read()
    try:
        parsed = json.loads(content)  # JSON is valid YAML, and can be read without PyYAML.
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


def _verify(text: str) -> bool | str:
    return {"true": True, "1": True, "false": False, "0": False}.get(text.lower(), text)


def _slurm_options(_context: object, _option: object, given: tuple[str, ...]) -> dict[str, object]:
    pairs = (each.partition("=") for each in given)
    return {key: value if has_value else True for key, has_value, value in pairs}


def _json_option(*names: str, help: str) -> Callable[[Any], Any]:
    return click.option(*names, metavar="JSON", type=_json_object, help=help)


# There is no --token, because other users can read a command line. These options have the names
# that `ray job submit` gives them.
cluster = together(
    click.option("--address", metavar="URL", help="A Ray cluster, such as http://head:8265."),
    _json_option("--headers", help="Ray: HTTP headers for each request."),
    click.option(
        "--verify",
        metavar="BOOL|PATH",
        type=_verify,
        help="Ray: whether to check the TLS certificate, or the CA bundle to trust.",
    ),
)

_ray_job = together(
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

_slurm_job = together(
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

for_submit = together(_slurm_job, cluster, _ray_job)


def to_submit_keywords(
    working_dir: str | None,
    runtime_env_json: dict[str, Any] | None,
    slurm_options: dict[str, object],
    **keywords: Any,
) -> dict[str, Any]:
    """Translate the options of the `submit` command into the keywords of the `submit` function."""
    keywords["slurm"] = slurm_options or keywords["slurm"]
    if runtime_env_json is not None:
        if keywords["runtime_env"] is not None:
            raise click.UsageError("Give --runtime-env or --runtime-env-json, not both.")
        keywords["runtime_env"] = runtime_env_json
    if working_dir is not None and keywords["address"]:
        keywords["runtime_env"] = {**(keywords["runtime_env"] or {}), "working_dir": working_dir}
    else:
        keywords["cwd"] = working_dir
    return keywords
