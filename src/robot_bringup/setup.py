"""For colcon. The root pyproject.toml serves pip."""

from pathlib import Path

from setuptools import find_packages, setup

NAME = "robot_bringup"

setup(
    name=NAME,
    version="0.1.0",
    packages=find_packages(),
    package_data={NAME: ["config/*", "firmware/**/*", "launch/*.py", "models/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        *(
            (f"share/{NAME}/{directory}", [str(file) for file in Path(NAME, directory).glob("*.*")])
            for directory in ("config", "launch")
        ),
    ],
    extras_require={"test": ["pytest"]},  # without it, `colcon test` runs nothing
    entry_points={
        "console_scripts": [
            "launch_config = robot_bringup.launch_config:main",
            "node_container = robot_bringup.node_container:main",
            "rovuno = robot_bringup.cli.main:main",
            "state_publisher = robot_bringup.state_publisher.state_publisher_node:main",
        ]
    },
)
