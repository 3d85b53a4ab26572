"""For colcon. The root pyproject.toml serves pip."""

from setuptools import find_packages, setup

NAME = "imitation_driver"

setup(
    name=NAME,
    version="0.1.0",
    packages=find_packages(),
    package_data={NAME: ["baselines/segmentation/*.tflite", "evaluation/*.html"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
    ],
    entry_points={
        "console_scripts": [
            "camera = imitation_driver.camera_node:main",
            "policy = imitation_driver.policy_node:main",
        ]
    },
)
