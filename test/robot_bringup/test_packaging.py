import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parent.parent.parent
DATA_FILES = {
    "imitation_driver/evaluation/report.html",
    "robot_bringup/config/blog.yaml",
    "robot_bringup/firmware/rovuno/rovuno.ino",
    "robot_bringup/launch/line.launch.py",
    "robot_bringup/models/sim_car.tflite",
    "robot_cockpit/page/index.html",
    "robot_core/ros/loopback.xml",
}


@pytest.mark.parametrize("through_sdist", [False, True])
def test_the_wheel_contains_the_files_that_are_not_python(tmp_path, through_sdist):
    source = ROOT
    if through_sdist:
        with tarfile.open(next(SdistBuilder(str(ROOT)).build(directory=str(tmp_path)))) as sdist:
            sdist.extractall(tmp_path / "unpacked", filter="data")
        (source,) = (tmp_path / "unpacked").iterdir()
    wheel_path = next(
        WheelBuilder(str(source)).build(directory=str(tmp_path), versions=["standard"])
    )
    with zipfile.ZipFile(wheel_path) as wheel:
        assert set(wheel.namelist()) >= DATA_FILES


def test_colcon_and_the_wheel_ship_the_same_files(tmp_path):
    """colcon builds each package with its setup.py."""
    wheel_path = next(WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"]))
    with zipfile.ZipFile(wheel_path) as wheel:
        wheel_files = {name for name in wheel.namelist() if ".dist-info/" not in name}
    output_directory = tmp_path / "lib"
    ignore = shutil.ignore_patterns("__pycache__", "*.egg-info")
    shutil.copytree(ROOT / "src", tmp_path / "src", ignore=ignore)
    for package_directory in (tmp_path / "src").iterdir():
        command = [sys.executable, "setup.py", "--quiet", "build_py", "-d", output_directory]
        subprocess.run(command, cwd=package_directory, check=True, capture_output=True)
    colcon_files = {
        path.relative_to(output_directory).as_posix()
        for path in output_directory.rglob("*")
        if path.is_file()
    }
    assert colcon_files == wheel_files
