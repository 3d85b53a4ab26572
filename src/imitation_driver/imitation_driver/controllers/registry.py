"""The corridor controllers, by the name that `--driver` takes."""

from pkgutil import resolve_name

from imitation_driver.config import PolicyConfig
from imitation_driver.controllers.base import Controller
from robot_core.component import DEFAULT_CONTEXT, ComponentContext
from robot_core.errors import UserError, suggest_name

# Entry points of Controller classes. Only the selected one is imported.
CONTROLLERS = {
    "policy": "imitation_driver.controllers.policy_controller:PolicyController",
    "edges": "imitation_driver.baselines.free_space_controller:EdgeController",
    "floor": "imitation_driver.baselines.free_space_controller:SegmentationController",
    "sonar": "imitation_driver.baselines.sonar_controller:SonarController",
}


def create_controller(
    config: PolicyConfig, context: ComponentContext = DEFAULT_CONTEXT
) -> Controller:
    """Return a new instance of the controller that `config.driver` names."""
    if config.driver not in CONTROLLERS:
        raise UserError(
            f"There is no driver '{config.driver}'; {suggest_name(config.driver, CONTROLLERS)}"
        )
    return resolve_name(CONTROLLERS[config.driver])(config, context=context)
