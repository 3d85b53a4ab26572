"""Reads, validates and writes ROS parameter files. ROS itself ignores what it cannot match."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent

from robot_core.config.base import Config, flatten_dict
from robot_core.config.parameter_sections import SHARED_SECTION, ConfigLoaders, sort_sections
from robot_core.config.robot import RobotConfig
from robot_core.errors import UserError
from robot_core.file_io import atomic_write, expand_path, read_text

FORMAT_VERSION = 1
LIMIT_MB = 1
MAX_NESTING_DEPTH = 32
# (node, parameter) pairs that hold a path. A relative one starts from the file's directory.
FILE_PARAMETERS = (("classifier", "model"), ("classifier", "calibration"), ("policy", "model"))
EXAMPLE_HINT = "start from an example in Rovuno's config directory."

NodeSections = defaultdict[str, dict[str, Any]]  # mutable parameter values, by node name


@dataclass(frozen=True)
class ParameterFile:
    shared: Mapping[str, Any]
    sections: Mapping[str, Mapping[str, Any]]  # by node name
    use_sim_time: bool = False
    # The sections of other packages' nodes, by node name. They are neither validated nor saved.
    external_sections: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def robot(self) -> RobotConfig:
        return RobotConfig.from_flat_dict(self.shared)

    def get_config[C: Config](
        self, node_name: str, config_class: type[C], overrides: Mapping[str, Any] | None = None
    ) -> C:
        """Return one node's configuration: shared values, then its section, then `overrides`."""
        shared = self.shared if issubclass(config_class, RobotConfig) else {}
        section = self.sections.get(node_name, {})
        return config_class.from_flat_dict({**shared, **section, **(overrides or {})})

    def with_overrides(self, shared: Mapping[str, Any]) -> Self:
        """Return a copy in which these shared values are replaced."""
        return replace(self, shared={**self.shared, **shared})

    def with_node_overrides(self, node_name: str, values: Mapping[str, Any]) -> Self:
        """Return a copy in which these values of one node's section are replaced."""
        section = {**self.sections.get(node_name, {}), **values}
        return replace(self, sections={**self.sections, node_name: section})


def load_parameter_file(path: Path, config_loaders: ConfigLoaders | None = None) -> ParameterFile:
    """Read `path`. With `config_loaders`, also validate every section name and value."""
    document = _read_yaml(path)
    _check_version(path, document)
    sections = {str(key): _read_section(path, key, body) for key, body in document.items()}
    try:
        shared, by_node, external_sections = sort_sections(sections, config_loaders)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    shared.pop("format_version", None)
    use_sim_time = shared.pop("use_sim_time", False) is True
    for node_name, key in FILE_PARAMETERS:
        if (file := by_node.get(node_name, {}).get(key)) and isinstance(file, str):
            by_node[node_name][key] = str((path.parent / expand_path(file)).absolute())
    parameters = ParameterFile(shared, by_node, use_sim_time, external_sections)
    if config_loaders is not None:
        _validate_values(path, parameters, config_loaders)
    return parameters


def save_parameter_file(parameters: ParameterFile, path: Path) -> None:
    shared = {"format_version": FORMAT_VERSION, **parameters.shared}
    if parameters.use_sim_time:
        shared["use_sim_time"] = True
    sections = {
        f"{SHARED_SECTION}/{name}": values for name, values in parameters.sections.items() if values
    }
    document = {
        key: {"ros__parameters": dict(values)}
        for key, values in {SHARED_SECTION: shared, **sections}.items()
    }
    yaml = YAML(typ="safe")
    yaml.default_flow_style = False
    with atomic_write(path) as temporary_path:
        yaml.dump(document, temporary_path)


def _check_version(path: Path, document: Mapping[Any, Any]) -> None:
    match document.get(SHARED_SECTION):
        case {"ros__parameters": {"format_version": version}} if str(version) != str(
            FORMAT_VERSION
        ):
            raise UserError(f"{path} has format_version {version!r}; upgrade Rovuno to read it.")


def _validate_values(path: Path, parameters: ParameterFile, config_loaders: ConfigLoaders) -> None:
    section = SHARED_SECTION
    try:
        shared_names = parameters.robot.to_flat_dict()
        for node_name, values in parameters.sections.items():
            section = f"{SHARED_SECTION}/{node_name}"
            if misplaced := sorted(values.keys() & shared_names):
                raise UserError(
                    f"'{misplaced[0]}' is shared by all nodes; move it to '{SHARED_SECTION}'."
                )
            parameters.get_config(node_name, config_loaders[node_name]())
    except UserError as error:
        raise UserError(f"{path}, section '{section}': {error}") from None


def _read_yaml(path: Path) -> Mapping[Any, Any]:
    try:
        text = read_text(path, LIMIT_MB)
        _check_yaml_events(path, text)
        document = YAML(typ="safe").load(text)
    except MarkedYAMLError as error:
        line_number = error.problem_mark.line + 1
        raise UserError(f"{path}, line {line_number}: {error.problem}; fix the YAML.") from None
    except (YAMLError, TypeError, ValueError, RecursionError):
        raise UserError(f"{path} is not YAML; {EXAMPLE_HINT}") from None
    if not isinstance(document, Mapping):
        raise UserError(f"{path} has no sections; {EXAMPLE_HINT}")
    return document


def _check_yaml_events(path: Path, text: str) -> None:
    """Reject aliases and deep nesting, which make a small document slow to load."""
    depth = 0
    for event in YAML(typ="safe").parse(text):
        depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
        location = f"{path}, line {event.start_mark.line + 1}"
        if isinstance(event, AliasEvent):
            raise UserError(f"{location}: ROS does not support a YAML alias; write the value.")
        if depth > MAX_NESTING_DEPTH:
            raise UserError(
                f"{location}: the nesting is over the limit of {MAX_NESTING_DEPTH} levels."
            )


def _read_section(path: Path, key: Any, body: Any) -> dict[str, Any]:
    values = body.get("ros__parameters") if isinstance(body, Mapping) else None
    if not isinstance(values, Mapping) or len(body) != 1:
        raise UserError(
            f"{path}, section '{key}': indent every value under one 'ros__parameters:' line."
        )
    try:
        return flatten_dict(values)
    except UserError as error:
        raise UserError(f"{path}, section '{key}': {error}") from None
