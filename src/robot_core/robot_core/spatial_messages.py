"""The records and codecs of odometry, transforms, joints, camera intrinsics and markers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robot_core.cdr import create_message
from robot_core.data_types import Pose, Velocity
from robot_core.serialization import (
    BASE_FRAME,
    CAMERA_FRAME,
    TWIST,
    Codec,
    create_header,
    get_stamp,
)

ODOM_FRAME = "odom"
PLANAR_AXES = (0, 1, 5)  # x, y and yaw among the six axes of a ROS covariance
CONSTRAINED_VARIANCE = 1e-6  # of an axis in which the robot cannot move; 0 would be singular

Vector3 = tuple[float, float, float]


@dataclass(frozen=True, slots=True)
class OdometryEstimate:
    stamp: float
    pose: Pose  # in ODOM_FRAME
    velocity: Velocity  # in BASE_FRAME
    pose_covariance: NDArray[np.float64]  # 3 x 3: x, y, heading
    velocity_covariance: NDArray[np.float64]  # 3 x 3: forward, lateral, angular


@dataclass(frozen=True, slots=True)
class FrameTransform:
    stamp: float
    parent: str
    child: str
    position: Vector3
    rpy: Vector3  # rad, about the fixed x, y and z axes, as in URDF


@dataclass(frozen=True, slots=True)
class JointStates:
    stamp: float
    positions: dict[str, float]  # rad, by joint name


@dataclass(frozen=True, slots=True)
class CameraIntrinsics:
    """A pinhole camera with square pixels, a central principal point and no distortion."""

    stamp: float
    width: int
    height: int
    focal_length: float  # pixels


class MarkerShape(IntEnum):
    """The types of visualization_msgs/Marker that Rovuno uses."""

    LINE_STRIP = 4
    SPHERE_LIST = 7
    TEXT = 9


@dataclass(frozen=True, slots=True)
class Marker:
    """A marker replaces the previous one of the same `name` and `index`. TEXT has one point."""

    stamp: float
    frame: str
    name: str
    shape: MarkerShape
    points: Sequence[complex]  # m
    size: float  # m: the line's width, the spheres' diameter or the text's height
    rgb: Vector3  # 0..1
    index: int = 0
    text: str = ""


def _create_point(x: float, y: float, z: float = 0.0, type_name: str = "Point") -> Any:
    return create_message(f"geometry_msgs/msg/{type_name}", x=x, y=y, z=z)


def _create_quaternion(rpy: Vector3) -> Any:
    cos_r, cos_p, cos_y = (math.cos(angle / 2) for angle in rpy)
    sin_r, sin_p, sin_y = (math.sin(angle / 2) for angle in rpy)
    return create_message(
        "geometry_msgs/msg/Quaternion",
        x=sin_r * cos_p * cos_y - cos_r * sin_p * sin_y,
        y=cos_r * sin_p * cos_y + sin_r * cos_p * sin_y,
        z=cos_r * cos_p * sin_y - sin_r * sin_p * cos_y,
        w=cos_r * cos_p * cos_y + sin_r * sin_p * sin_y,
    )


def _get_rpy(q: Any) -> Vector3:
    return (
        math.atan2(2 * (q.w * q.x + q.y * q.z), 1 - 2 * (q.x**2 + q.y**2)),
        math.asin(max(-1.0, min(1.0, 2 * (q.w * q.y - q.z * q.x)))),
        math.atan2(2 * (q.w * q.z + q.x * q.y), 1 - 2 * (q.y**2 + q.z**2)),
    )


def _create_pose(pose: Pose) -> Any:
    return create_message(
        "geometry_msgs/msg/Pose",
        position=_create_point(pose.x, pose.y),
        orientation=_create_quaternion((0.0, 0.0, pose.heading)),
    )


def _expand_covariance(planar: NDArray[np.float64]) -> NDArray[np.float64]:
    covariance = CONSTRAINED_VARIANCE * np.eye(6)
    covariance[np.ix_(PLANAR_AXES, PLANAR_AXES)] += planar
    return covariance.ravel()


def _encode_odometry(estimate: OdometryEstimate) -> dict[str, Any]:
    return {
        "header": create_header(estimate.stamp, ODOM_FRAME),
        "child_frame_id": BASE_FRAME,
        "pose": create_message(
            "geometry_msgs/msg/PoseWithCovariance",
            pose=_create_pose(estimate.pose),
            covariance=_expand_covariance(estimate.pose_covariance),
        ),
        "twist": create_message(
            "geometry_msgs/msg/TwistWithCovariance",
            twist=TWIST.encode(estimate.velocity),
            covariance=_expand_covariance(estimate.velocity_covariance),
        ),
    }


def _decode_odometry(message: Any) -> OdometryEstimate:
    pose, planar = message.pose.pose, np.ix_(PLANAR_AXES, PLANAR_AXES)
    return OdometryEstimate(
        get_stamp(message),
        Pose(pose.position.x, pose.position.y, _get_rpy(pose.orientation)[2]),
        TWIST.decode(message.twist.twist),
        message.pose.covariance.reshape(6, 6)[planar],
        message.twist.covariance.reshape(6, 6)[planar],
    )


def _encode_transform(transform: FrameTransform) -> Any:
    return create_message(
        "geometry_msgs/msg/TransformStamped",
        header=create_header(transform.stamp, transform.parent),
        child_frame_id=transform.child,
        transform=create_message(
            "geometry_msgs/msg/Transform",
            translation=_create_point(*transform.position, type_name="Vector3"),
            rotation=_create_quaternion(transform.rpy),
        ),
    )


def _decode_transform(message: Any) -> FrameTransform:
    offset = message.transform.translation
    return FrameTransform(
        get_stamp(message),
        message.header.frame_id,
        message.child_frame_id,
        (offset.x, offset.y, offset.z),
        _get_rpy(message.transform.rotation),
    )


def _encode_camera_info(camera: CameraIntrinsics) -> dict[str, Any]:
    center_x, center_y = (camera.width - 1) / 2, (camera.height - 1) / 2
    projection = np.array(
        [[camera.focal_length, 0, center_x, 0], [0, camera.focal_length, center_y, 0], [0, 0, 1, 0]]
    )
    return {
        "header": create_header(camera.stamp, CAMERA_FRAME),
        "height": camera.height,
        "width": camera.width,
        "distortion_model": "plumb_bob",
        "d": np.zeros(5),
        "k": projection[:, :3].ravel(),
        "r": np.eye(3).ravel(),
        "p": projection.ravel(),
        "binning_x": 0,
        "binning_y": 0,
        "roi": create_message(
            "sensor_msgs/msg/RegionOfInterest",
            x_offset=0, y_offset=0, height=0, width=0, do_rectify=False,
        ),
    }  # fmt: skip


def _encode_marker(marker: Marker) -> Any:
    is_text, no_bytes = marker.shape is MarkerShape.TEXT, np.empty(0, np.uint8)
    origin = marker.points[0] if is_text else 0j
    red, green, blue = marker.rgb
    return create_message(
        "visualization_msgs/msg/Marker",
        header=create_header(marker.stamp, marker.frame),
        ns=marker.name,
        id=marker.index,
        type=int(marker.shape),
        action=0,  # add or replace
        pose=_create_pose(Pose(origin.real, origin.imag, 0.0)),
        scale=_create_point(marker.size, marker.size, marker.size, "Vector3"),
        color=create_message("std_msgs/msg/ColorRGBA", r=red, g=green, b=blue, a=1.0),
        lifetime=create_message("builtin_interfaces/msg/Duration", sec=0, nanosec=0),
        frame_locked=False,
        points=[] if is_text else [_create_point(p.real, p.imag) for p in marker.points],
        colors=[],
        texture_resource="",
        texture=create_message(
            "sensor_msgs/msg/CompressedImage", header=create_header(0, ""), format="", data=no_bytes
        ),
        uv_coordinates=[],
        text=marker.text,
        mesh_resource="",
        mesh_file=create_message("visualization_msgs/msg/MeshFile", filename="", data=no_bytes),
        mesh_use_embedded_materials=False,
    )


def _decode_marker(message: Any) -> Marker:
    points = [message.pose.position] if message.type == MarkerShape.TEXT else message.points
    return Marker(
        get_stamp(message),
        message.header.frame_id,
        message.ns,
        MarkerShape(message.type),
        [complex(point.x, point.y) for point in points],
        message.scale.x,
        (message.color.r, message.color.g, message.color.b),
        message.id,
        message.text,
    )


ODOMETRY = Codec[OdometryEstimate]("nav_msgs/msg/Odometry", _encode_odometry, _decode_odometry)
TRANSFORMS = Codec[Sequence[FrameTransform]](
    "tf2_msgs/msg/TFMessage",
    lambda transforms: {"transforms": list(map(_encode_transform, transforms))},
    lambda message: list(map(_decode_transform, message.transforms)),
)
JOINT_STATES = Codec[JointStates](
    "sensor_msgs/msg/JointState",
    lambda joints: {
        "header": create_header(joints.stamp, ""),
        "name": list(joints.positions),
        "position": np.array(list(joints.positions.values())),
        "velocity": np.empty(0),
        "effort": np.empty(0),
    },
    lambda message: JointStates(
        get_stamp(message), dict(zip(message.name, message.position.tolist(), strict=True))
    ),
)
CAMERA_INFO = Codec[CameraIntrinsics](
    "sensor_msgs/msg/CameraInfo",
    _encode_camera_info,
    lambda message: CameraIntrinsics(
        get_stamp(message), message.width, message.height, float(message.k[0])
    ),
)
MARKERS = Codec[Sequence[Marker]](
    "visualization_msgs/msg/MarkerArray",
    lambda markers: {"markers": list(map(_encode_marker, markers))},
    lambda message: list(map(_decode_marker, message.markers)),
)
