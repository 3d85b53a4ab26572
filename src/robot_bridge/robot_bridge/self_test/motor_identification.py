"""Identifies the motors' wiring and dead band, by pulsing them and asking the user what moved."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from robot_bridge.config import WiringConfig
from robot_bridge.self_test.uno_client import UnoClient
from robot_core.data_types import MotorDuty
from robot_core.errors import UserError

PromptUser = Callable[[str, Sequence[str]], str]  # (question, choices) -> one of the choices

PULSE_DURATION = 0.5  # s
DEFAULT_TEST_DUTY = 0.6
MAX_DEAD_BAND_PERCENT = 64  # of duty; a motor that needs more is too weak, or its battery is empty
READY_CHOICE, REPEAT_CHOICE, NO_MOTOR_CHOICE = "ready", "again", "none"
YES_CHOICE, NO_CHOICE = "yes", "no"
LIFT_PROMPT = "Lift the robot so that its wheels are off the ground. Each motor will turn briefly."
FLOOR_PROMPT = (
    "Put the robot on its floor, with half a metre free ahead and behind. It will move briefly."
)
POWER_HINT = "check the motors' battery, the cut-off switch and the driver's wires."


@dataclass(frozen=True)
class MotorSpec:
    name: str
    direction_question: str
    directions: tuple[str, str]  # the expected effects of a positive and of a negative duty
    test_duty: float = DEFAULT_TEST_DUTY


TRAVEL_QUESTION, TRAVEL_DIRECTIONS = (
    "Which way would that move the robot?",
    ("forwards", "backwards"),
)
DIFFERENTIAL_MOTORS = (
    MotorSpec("left", TRAVEL_QUESTION, TRAVEL_DIRECTIONS),
    MotorSpec("right", TRAVEL_QUESTION, TRAVEL_DIRECTIONS),
)
STEERED_MOTORS = (
    MotorSpec("drive", TRAVEL_QUESTION, TRAVEL_DIRECTIONS),
    MotorSpec("steering", "Which way did the front wheels point?", ("left", "right"), 1.0),
)


def identify_wiring(client: UnoClient, prompt_user: PromptUser) -> WiringConfig:
    """Pulse each channel, and return the wiring that the user's answers imply.

    Raise UserError for a wiring fault that no parameter can correct.
    """
    is_steered = client.config.chassis.steered
    first, second = motors = STEERED_MOTORS if is_steered else DIFFERENTIAL_MOTORS
    motors_by_name = {motor.name: motor for motor in motors}
    choices = [*motors_by_name, NO_MOTOR_CHOICE]
    prompt_user(LIFT_PROMPT, [READY_CHOICE])
    is_reversed: dict[MotorSpec, bool] = {}  # in the order of the Uno's channels
    channel_duties = MotorDuty(first.test_duty, 0), MotorDuty(0, second.test_duty)
    for channel, duty in enumerate(channel_duties, 1):
        name = _pulse_and_prompt(client, duty, prompt_user, "Which motor moved?", choices)
        if name == NO_MOTOR_CHOICE:
            raise UserError(f"Nothing moved on channel {channel}; {POWER_HINT}")
        motor = motors_by_name[name]
        if motor in is_reversed:
            raise UserError(f"Both channels move the {name} motor; give each its own terminals.")
        if is_steered and channel == 1 and motor is second:
            # Only the first channel brakes, so a car's drive motor must be on it.
            raise UserError("The drive and steering motors are swapped; exchange their terminals.")
        direction = prompt_user(motor.direction_question, motor.directions)
        is_reversed[motor] = direction != motor.directions[0]
    return WiringConfig(
        swapped=next(iter(is_reversed)) is second,
        reverse_first=is_reversed[first],
        reverse_second=is_reversed[second],
    )


def measure_dead_band(client: UnoClient, wiring: WiringConfig, prompt_user: PromptUser) -> float:
    """Return the highest duty at which the robot does not move, by bisection to 0.01."""
    is_steered = client.config.chassis.steered
    question = "Did the robot move?" if is_steered else "Did both wheels turn?"
    prompt_user(FLOOR_PROMPT, [READY_CHOICE])
    stationary_percent, moving_percent, direction = 0, MAX_DEAD_BAND_PERCENT, 1
    while moving_percent - stationary_percent > 1:
        percent = (stationary_percent + moving_percent) // 2
        duty = direction * percent / 100
        outputs = wiring.map_to_channels(MotorDuty(duty, 0 if is_steered else duty))
        answer = _pulse_and_prompt(client, outputs, prompt_user, question, [YES_CHOICE, NO_CHOICE])
        if answer == YES_CHOICE:
            # Reversing after each movement keeps the robot near its start position.
            moving_percent, direction = percent, -direction
        else:
            stationary_percent = percent
    if moving_percent == MAX_DEAD_BAND_PERCENT:
        raise UserError(f"The robot did not move at {stationary_percent}% duty; {POWER_HINT}")
    return stationary_percent / 100


def _pulse_and_prompt(
    client: UnoClient, duty: MotorDuty, prompt_user: PromptUser, question: str, choices: list[str]
) -> str:
    """Pulse `duty` and return the user's choice. REPEAT_CHOICE repeats the pulse."""
    while True:
        client.pulse_motors(duty, PULSE_DURATION)
        if (answer := prompt_user(question, [*choices, REPEAT_CHOICE])) != REPEAT_CHOICE:
            return answer
