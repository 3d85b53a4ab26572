"""A robot's kinematic tree, with a frame for every sensor, and its URDF."""

import math
from dataclasses import dataclass
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from imitation_driver.config import CameraViewConfig
from robot_core.config.chassis import ChassisConfig
from robot_core.config.robot import RobotConfig
from robot_core.data_types import Velocity
from robot_core.serialization import BASE_FRAME, CAMERA_FRAME, SONAR_FRAME_PREFIX
from robot_core.spatial_messages import FrameTransform, Vector3

# Sizes that no parameter gives, in m. They affect only the visuals and the wheels' angles.
WHEEL_RADIUS = 0.033
WHEEL_WIDTH = 0.02
BODY_HEIGHT = 0.04
SONAR_SIZE = (0.015, 0.045, 0.02)
CAMERA_SIZE = (0.03, 0.03, 0.02)
CAMERA_ASPECT_RATIO = 3 / 4  # height over width, for the camera's pitch
BODY_RGBA = (0.1, 0.45, 0.6, 0.7)
PART_RGBA = (0.1, 0.1, 0.1, 1.0)
SIDES = {"left": 1, "right": -1}
ZERO: Vector3 = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Joint:
    """A joint and its child link. One with an `axis` rotates about it, and has no `rpy`."""

    child: str
    position: Vector3
    rpy: Vector3 = ZERO
    axis: Literal["", "y", "z"] = ""
    parent: str = BASE_FRAME
    box_size: Vector3 | None = None

    @property
    def name(self) -> str:
        return f"{self.child}_joint"

    def get_transform(self, stamp: float, angle: float = 0.0) -> FrameTransform:
        rpy = {"": self.rpy, "y": (0.0, angle, 0.0), "z": (0.0, 0.0, angle)}[self.axis]
        return FrameTransform(stamp, self.parent, self.child, self.position, rpy)


def compute_focal_length(view: CameraViewConfig, image_width: float) -> float:
    """Return the focal length in the unit of `image_width`."""
    return image_width / 2 / math.tan(view.width / 2)


def create_joints(robot: RobotConfig, view: CameraViewConfig) -> list[Joint]:
    """Return the joints. `base_link` is on the floor, under the midpoint of the driven axle."""
    chassis, joints = robot.chassis, []
    for side, sign in SIDES.items():
        y = sign * chassis.track / 2
        joints.append(Joint(_get_driven_wheel(chassis, side), (0.0, y, WHEEL_RADIUS), axis="y"))
        if chassis.steered:
            steering = Joint(f"{side}_steering", (chassis.wheelbase, y, WHEEL_RADIUS), axis="z")
            joints += [steering, Joint(f"front_{side}_wheel", ZERO, ZERO, "y", steering.child)]
    for name in robot.sonar.fitted:
        pose = robot.get_sonar_pose(name)
        position, rpy = (pose.x, pose.y, WHEEL_RADIUS + BODY_HEIGHT), (0.0, 0.0, pose.heading)
        joints.append(Joint(SONAR_FRAME_PREFIX + name, position, rpy, box_size=SONAR_SIZE))
    pitch = math.atan((0.5 - view.horizon) * CAMERA_ASPECT_RATIO / compute_focal_length(view, 1))
    optical_rpy = (-math.pi / 2 - pitch, 0.0, -math.pi / 2)  # z forward, x right (REP 103)
    position = (chassis.front, 0.0, view.height)
    return [*joints, Joint(CAMERA_FRAME, position, optical_rpy, box_size=CAMERA_SIZE)]


def compute_joint_positions(
    chassis: ChassisConfig, distance: float, heading: float, command: Velocity
) -> dict[str, float]:
    """Return each moving joint's angle, after a signed `distance` in m and a turn by `heading`."""
    positions = {}
    for side, sign in SIDES.items():
        wheel_angle = (distance - sign * heading * chassis.effective_track / 2) / WHEEL_RADIUS
        positions[f"{_get_driven_wheel(chassis, side)}_joint"] = wheel_angle
        if chassis.steered:
            steer = chassis.velocity_to_joystick(command).steer
            positions[f"{side}_steering_joint"] = steer * chassis.max_steering
            positions[f"front_{side}_wheel_joint"] = wheel_angle
    return positions


def create_urdf(robot: RobotConfig, view: CameraViewConfig) -> str:
    chassis = robot.chassis
    root = Element("robot", name=f"rovuno_{chassis.kind}")
    center = (chassis.front - chassis.length / 2, 0.0, WHEEL_RADIUS + BODY_HEIGHT / 2)
    body = _create_box((chassis.length, chassis.width, BODY_HEIGHT))
    _add_visual(SubElement(root, "link", name=BASE_FRAME), body, BODY_RGBA, center)
    for joint in create_joints(robot, view):
        link = SubElement(root, "link", name=joint.child)
        if joint.box_size:
            _add_visual(link, _create_box(joint.box_size), PART_RGBA)
        elif joint.axis == "y":
            wheel = Element("cylinder", radius=str(WHEEL_RADIUS), length=str(WHEEL_WIDTH))
            _add_visual(link, wheel, PART_RGBA, rpy=(math.pi / 2, 0.0, 0.0))
        joint_type = "continuous" if joint.axis else "fixed"
        element = SubElement(root, "joint", name=joint.name, type=joint_type)
        SubElement(element, "parent", link=joint.parent)
        SubElement(element, "child", link=joint.child)
        _add_origin(element, joint.position, joint.rpy)
        if joint.axis:
            SubElement(element, "axis", xyz="0 1 0" if joint.axis == "y" else "0 0 1")
    indent(root)
    return tostring(root, encoding="unicode")


def _get_driven_wheel(chassis: ChassisConfig, side: str) -> str:
    return f"{'rear' if chassis.steered else 'drive'}_{side}_wheel"


def _format_vector(vector: tuple[float, ...]) -> str:
    return " ".join(f"{value:.4f}" for value in vector)


def _create_box(size: Vector3) -> Element:
    return Element("box", size=_format_vector(size))


def _add_origin(parent: Element, position: Vector3, rpy: Vector3) -> None:
    SubElement(parent, "origin", xyz=_format_vector(position), rpy=_format_vector(rpy))


def _add_visual(
    link: Element,
    shape: Element,
    rgba: tuple[float, ...],
    center: Vector3 = ZERO,
    rpy: Vector3 = ZERO,
) -> None:
    visual = SubElement(link, "visual")
    _add_origin(visual, center, rpy)
    SubElement(visual, "geometry").append(shape)
    material = SubElement(visual, "material", name=link.attrib["name"])
    SubElement(material, "color", rgba=_format_vector(rgba))
