"""Assigns the sections of a parameter file to nodes, including those of `ros2 param dump`."""

import difflib
import re
from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

from robot_core.config.base import Config
from robot_core.config.robot import RobotConfig
from robot_core.errors import UserError, suggest_name

SHARED_SECTION = "/**"
MIN_TYPO_SIMILARITY = 0.8  # difflib's ratio between a section's node name and one of Rovuno's
RCLPY_PARAMETER_PREFIXES = ("start_type_description_service", "qos_overrides.")
TEMPORARY_DIRECTORY_PATTERN = r"rovuno-\w{8}"  # holds the generated files of one run

ConfigLoaders = Mapping[str, Callable[[], type[Config]]]  # import a Config class, by node name
Sections = dict[str, dict[str, Any]]


class SortedSections(NamedTuple):
    shared: dict[str, Any]
    by_node: Sections
    external: Sections  # of other packages' nodes, by node name


def sort_sections(sections: Sections, config_loaders: ConfigLoaders | None) -> SortedSections:
    """Sort `sections`, given by their YAML keys. With no `config_loaders`, every node is Rovuno's.

    A key with a full node name, such as /sim/arbiter, applies in any namespace. It overrides
    the wildcard sections, and its shared parameters apply to every node.
    """
    result = SortedSections(dict(sections.get(SHARED_SECTION, {})), {}, {})
    dumps: Sections = {}
    for key, values in sections.items():
        namespace, _, name = key.rpartition("/")
        is_own_node = config_loaders is None or name in config_loaders
        if key == SHARED_SECTION:
            continue
        if is_own_node and namespace == SHARED_SECTION:
            result.by_node[name] = dict(values)
        elif is_own_node and re.fullmatch(r"(/\w+)+", key):
            if name in dumps:
                raise UserError(f"two robots have a section for '{name}'; use a file for each.")
            dumps[name] = values
        else:
            _check_external_section(key, values, config_loaders or {})
            result.external[name] = values
    _merge_dumps(dumps, config_loaders or {}, result)
    return result


def _check_external_section(key: str, values: Mapping[str, Any], loaders: ConfigLoaders) -> None:
    """Raise UserError if the name or the parameters of the section resemble a Rovuno node's."""
    name = key.rpartition("/")[2]
    similar_names = difflib.get_close_matches(name.lower(), list(loaders), 1, MIN_TYPO_SIMILARITY)
    if not similar_names and key.startswith(f"{SHARED_SECTION}/") and values:
        similar_names = [
            node_name
            for node_name, load_class in loaders.items()
            if values.keys() <= {item.name for item in load_class().get_declarations()}
            and any("_" in parameter or "." in parameter for parameter in values)  # not `port`
        ]
    if similar_names or not re.fullmatch(r"\w+", name):
        valid_keys = [SHARED_SECTION, *(f"{SHARED_SECTION}/{name}" for name in loaders)]
        closest_key = f"{SHARED_SECTION}/{similar_names[0]}" if similar_names else key
        raise UserError(f"section '{key}' matches no node; {suggest_name(closest_key, valid_keys)}")


def _merge_dumps(dumps: Sections, loaders: ConfigLoaders, result: SortedSections) -> None:
    shared_names = {"use_sim_time", *(item.name for item in RobotConfig.get_declarations())}
    owners = {
        name: node_name
        for node_name in dumps.keys() & loaders.keys()
        for name in loaders[node_name]().OWNED_LIVE_PARAMETERS
        if name in dumps[node_name]
    }
    sources: dict[str, str] = {}  # the node that gave each shared value
    for node_name, values in dumps.items():
        for name, value in values.items():
            if _is_specific_to_run(node_name, name, value):
                continue
            if name not in shared_names:
                result.by_node.setdefault(node_name, {})[name] = value
            elif owners.get(name, node_name) == node_name:
                if name in sources and result.shared[name] != value:
                    raise UserError(
                        f"'{name}' is {value!r} for the {node_name} and {result.shared[name]!r}"
                        f" for the {sources[name]}; all nodes share it, so give one value."
                    )
                result.shared[name], sources[name] = value, node_name


def _is_specific_to_run(node_name: str, name: str, value: Any) -> bool:
    """Return whether a dumped value is rclpy's own, the run's bag, or a temporary file."""
    if name.startswith(RCLPY_PARAMETER_PREFIXES) or (node_name, name) == ("recorder", "path"):
        return True
    directory_name = PurePath(value).parent.name if isinstance(value, str) else ""
    is_generated = name in ("port", "setup", "calibration")
    return is_generated and bool(re.fullmatch(TEMPORARY_DIRECTORY_PATTERN, directory_name))
