"""Settings from --config, --experiment, --set and the flags for single settings, in that order."""

import argparse
import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import TypeAdapter, ValidationError

from ttacope_core.cli.options import tell
from ttacope_core.config import Config, Settings
from ttacope_core.errors import InputError
from ttacope_core.experiments import EXPERIMENTS
from ttacope_core.sources.files import read_text

S = TypeVar("S", bound=Settings)
MAX_CONFIG_BYTES, MAX_NESTING, MAX_SETTINGS = 128 * 1024, 16, 10_000
ROS_SECTION, NODE_NAME = "ros__parameters", "ttacope"
# The node's parameters that also say how to read a bag, and the fields of SourceOptions they set.
BAG_PARAMETERS = {
    "input.depth_unit": "integer_depth_unit",
    "input.float_depth_unit": "float_depth_unit",
    "input.depth_along_rays": "depth_along_rays",
    "input.max_skew": "max_skew",
    "fixed_frame": "world_frame",
}


def config_from(arguments: argparse.Namespace) -> tuple[Config, dict[str, Any]]:
    """The pipeline's settings, and the source options that a node's parameter file implies."""
    config = Config()
    for_bags: dict[str, Any] = {}
    if arguments.config:
        values = read_settings(arguments.config)
        try:
            if any(ROS_SECTION in name.split(".") for name in values):
                values, for_bags = _from_parameters(values)
            config = changed(config, values)
        except InputError as error:
            raise InputError(f"{arguments.config}: {error}") from None
    if arguments.experiment:
        config = config.updated(EXPERIMENTS[arguments.experiment])
    changes = assignments(arguments.set)
    if arguments.device:
        changes["device"] = arguments.device
    if arguments.no_adapt:
        changes["adaptation.enabled"] = False
    return changed(config, changes), for_bags


def assignments(texts: list[str]) -> dict[str, Any]:
    """KEY=VALUE arguments. A value stays text until its setting's declaration converts it."""
    if bad := [text for text in texts if "=" not in text]:
        raise InputError(f"--set takes KEY=VALUE, not '{bad[0]}'")
    return {key.strip(): value.strip() for key, _, value in (text.partition("=") for text in texts)}


def changed(settings: S, changes: Mapping[str, Any]) -> S:
    """`Settings.updated`, where a list may be typed as mug,can and a group may be left empty."""
    present = {name: value for name, value, _ in settings.declarations()}
    typed = {}
    for name, value in changes.items():
        if isinstance(present.get(name), tuple):
            items = value.strip("[]").split(",") if isinstance(value, str) else value
            value = [text for item in items if (text := item.strip().strip("'\""))]
        if name in present:
            typed[name] = value
        elif value != "" or not any(known.startswith(f"{name}.") for known in present):
            raise InputError(f"unknown setting '{name}'{_suggestion(name, present)}")
    return settings.updated(typed)


def _suggestion(name: str, known: Mapping[str, Any]) -> str:
    close = [other for other in known if name in other.split(".")]
    close = close or difflib.get_close_matches(name, known, 1)
    return f"; did you mean '{close[0]}'?" if close else ""


def read_settings(path: Path) -> dict[str, Any]:
    """A YAML file's values by dotted name, as text or lists of text.

    Leaving types to the declarations avoids YAML's guesses, under which 1e-4 is not a number.
    """
    text = read_text(path, MAX_CONFIG_BYTES)
    try:
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_NESTING:
                raise InputError(f"{path} is nested more than {MAX_NESTING} levels deep")
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: not valid YAML: {error.problem}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {str(error).splitlines()[0]}") from None
    if root is None or root.value == "":
        return {}
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{path} must hold settings as `name: value` lines")
    return _flattened(root, path)


def _flattened(root: Any, path: Path) -> dict[str, Any]:
    values: dict[str, Any] = {}
    groups, budget = [("", root)], MAX_SETTINGS
    while groups:
        prefix, group = groups.pop()
        for key, node in group.value:
            where = f"{path}, line {key.start_mark.line + 1}"
            items = node.value if isinstance(node, yaml.SequenceNode) else []
            budget -= 1 + len(items)
            if budget < 0 or len(prefix) > 1000:  # aliases can multiply a small file
                raise InputError(f"{path} expands to more than {MAX_SETTINGS} settings")
            if not all(isinstance(item, yaml.ScalarNode) for item in (key, *items)):
                raise InputError(f"{where}: a setting is a name with a value or a list of values")
            name = prefix + key.value
            if isinstance(node, yaml.MappingNode):
                groups.append((f"{name}.", node))
            elif name in values:
                raise InputError(f"{where}: '{name}' is set twice")
            elif isinstance(node, yaml.SequenceNode):
                values[name] = [item.value for item in items]
            else:
                values[name] = "" if not node.style and node.value in ("~", "null") else node.value
    return values


def _from_parameters(values: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """A parameter file's settings for the pipeline and for bags. The rest are the node's own."""
    nodes: dict[str, dict[str, Any]] = {}
    for name, value in values.items():
        node, found, parameter = name.partition(f"{ROS_SECTION}.")
        if found:
            nodes.setdefault(node.strip("./").replace(".", "/"), {})[parameter] = value
        elif not name.endswith(ROS_SECTION):
            raise InputError(f"'{name}' is outside {ROS_SECTION}; check its indentation")
    for_all = [node for node in nodes if node.rpartition("/")[2] in ("*", "**")]
    others = [node for node in nodes if node not in for_all]
    ours = [node for node in others if node.rpartition("/")[2] == NODE_NAME]
    ours = ours or [node for node in others if any(map(_is_setting, nodes[node]))]
    if len(ours) > 1:
        raise InputError(f"it has parameters for several nodes ({', '.join(ours)}); keep one")
    merged = {name: value for node in for_all + ours for name, value in nodes[node].items()}

    for_bags = {}
    readers: dict[str, Any] = {
        "world_frame": lambda _, text: str(text),
        "depth_along_rays": _switch,
    }
    for name, option in BAG_PARAMETERS.items():
        if text := merged.pop(name, ""):
            for_bags[option] = readers.get(option, _fraction)(name, text)
    if unused := sorted({name.partition(".")[0] for name in merged if not _is_setting(name)}):
        tell([f"Left to the node: {', '.join(unused)}"])
    return {name: value for name, value in merged.items() if _is_setting(name)}, for_bags


def _is_setting(name: str) -> bool:
    """A near miss counts, so that it is reported as one rather than taken for the node's."""
    return bool(difflib.get_close_matches(name.partition(".")[0], Config.model_fields, 1, 0.8))


def _switch(name: str, text: Any) -> bool:
    try:
        return TypeAdapter(bool).validate_python(text)
    except ValidationError:
        raise InputError(f"setting '{name}' must be true or false (got {text!r})") from None


def _fraction(name: str, text: Any) -> float:
    try:
        if 0 < float(text) <= 1:
            return float(text)
    except (TypeError, ValueError):
        pass
    raise InputError(f"setting '{name}' must be above 0 and at most 1 (got {text!r})")
