"""Which of the arbiter's interventions apply to each command source."""

from dataclasses import dataclass

from robot_core.status.arbiter import CommandSource


@dataclass(frozen=True, slots=True)
class SourcePolicy:
    """The interventions for one source. Every source is slowed and stopped for obstacles.

    Attributes:
        require_all_sonars: Stop while any installed sonar has timed out.
        allow_steering: Steer around obstacles, and reverse only over known free space.
        allow_recovery: Run the recovery behaviour when the source makes no progress.
        allow_spin_when_blocked: Keep the angular speed of a differential chassis while blocked.
        limit_reverse_speed: Limit reversing to `blind_speed` on a robot without any sonar.
        limit_blind_speeds: Apply `blind_reverse_speed` and `side_blind_speed`.
        is_retracing: It reverses only along its own path, so `blind_speed` does not apply.
    """

    require_all_sonars: bool = True
    allow_steering: bool = False
    allow_recovery: bool = False
    allow_spin_when_blocked: bool = False
    limit_reverse_speed: bool = True
    limit_blind_speeds: bool = False
    is_retracing: bool = False


SOURCE_POLICIES = {
    CommandSource.TELEOP: SourcePolicy(require_all_sonars=False, allow_spin_when_blocked=True),
    CommandSource.TUNING: SourcePolicy(is_retracing=True),
    CommandSource.LINE: SourcePolicy(limit_reverse_speed=False),  # it reverses to brake
    CommandSource.POLICY: SourcePolicy(
        allow_steering=True, allow_recovery=True, limit_blind_speeds=True
    ),
}
