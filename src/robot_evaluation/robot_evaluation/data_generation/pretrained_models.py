"""Rebuilds the models that are bundled with Rovuno."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from imitation_driver.policy.metadata import load_policy_file
from imitation_driver.training.tensorflow_loader import load_tensorflow
from robot_core.config.robot import RobotConfig
from robot_core.errors import UserError, suggest_name
from robot_evaluation.data_generation.color_data import generate_color_model
from robot_evaluation.data_generation.segmentation_data import train_bundled_floor_model
from robot_evaluation.tasks.corridor_driving import CHASSIS_NAMES

COLOR_MODEL_NAME, FLOOR_MODEL_NAME = "sim_line", "sim_floor"
CHASSIS_BY_POLICY_NAME = {f"sim_{chassis_name}": chassis_name for chassis_name in CHASSIS_NAMES}
MODEL_NAMES = (COLOR_MODEL_NAME, FLOOR_MODEL_NAME, *CHASSIS_BY_POLICY_NAME)


def rebuild_models(
    output_directory: Path,
    robot_configs: Mapping[str, RobotConfig],
    names: Sequence[str] = (),
    work_directory: Path | None = None,
    jobs: int = 0,
) -> Iterator[Path]:
    """Write each model of `names`, or all of MODEL_NAMES, and yield its path.

    `robot_configs`, `work_directory` and `jobs` are those of DaggerTrainer. Without a
    `work_directory`, the policies' bags and intermediate rounds are deleted.
    """
    for name in names:
        if name not in MODEL_NAMES:
            raise UserError(
                f"There is no bundled model '{name}'; {suggest_name(name, MODEL_NAMES)}"
            )
    with tempfile.TemporaryDirectory() as temporary_directory:
        for name in dict.fromkeys(names or MODEL_NAMES):
            path = output_directory / f"{name}.{'json' if name == COLOR_MODEL_NAME else 'tflite'}"
            if name == COLOR_MODEL_NAME:
                generate_color_model(path)
            elif name == FLOOR_MODEL_NAME:
                train_bundled_floor_model(path)
            else:
                load_tensorflow()
                from robot_evaluation.data_generation.dagger import DaggerTrainer

                directory = work_directory or Path(temporary_directory)
                trainer = DaggerTrainer(directory, robot_configs, jobs)
                load_policy_file(trainer.train_final_policy(CHASSIS_BY_POLICY_NAME[name])).save(
                    path
                )
            yield path
