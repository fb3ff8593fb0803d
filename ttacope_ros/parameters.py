"""ROS parameters, derived from the settings' declarations."""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic.fields import FieldInfo
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from ttacope_core.errors import InputError
from ttacope_ros.reference import allowed_values
from ttacope_ros.settings import AllSettings, is_start_only

RCLPY_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides.")


class Parameters:
    """Keeps `settings` equal to the node's parameters.

    `apply` is given each valid change first, and vetoes it by raising InputError.
    """

    def __init__(self, node: Node, apply: Callable[[AllSettings], None]) -> None:
        self._apply = apply
        self.settings = AllSettings().updated(given_parameters(node))
        for name, value, info in self.settings.declarations():
            # rclpy takes an empty list for bytes, so [""] stands for one.
            value = (list(value) or [""]) if isinstance(value, tuple) else value
            node.declare_parameter(name, value, _descriptor(name, info), ignore_override=True)
        node.add_on_set_parameters_callback(self._set)

    def _set(self, parameters: Sequence[Parameter]) -> SetParametersResult:
        try:
            settings = self.settings.updated(_changes(parameters))
            self._apply(settings)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.settings = settings
        return SetParametersResult(successful=True)


def given_parameters(node: Node) -> dict[str, Any]:
    """All that the command line and parameter files give, so that a misspelt name is found."""
    # The public way, automatically_declare_parameters_from_overrides, raises on `[]`: rcl reads
    # an empty list as no value at all.
    given = _changes(list(node._parameter_overrides.values()))
    return {name: [] if value is None else value for name, value in given.items()}


def _changes(parameters: Sequence[Parameter]) -> dict[str, Any]:
    return {
        parameter.name: [] if parameter.value == [""] else parameter.value
        for parameter in parameters
        if not parameter.name.startswith(RCLPY_PARAMETERS)
    }


def _descriptor(name: str, info: FieldInfo) -> ParameterDescriptor:
    return ParameterDescriptor(
        description=info.description,
        additional_constraints=allowed_values(info),
        read_only=is_start_only(name),
        dynamic_typing=True,  # the declaration checks the type, and takes 1 for 1.0
    )
