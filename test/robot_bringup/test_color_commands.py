import json
from pathlib import Path

import numpy as np
import pytest

from color_sensing import pipelines
from color_sensing.calibration.correction import (
    compute_calibration,
    load_calibration,
    save_calibration,
)
from color_sensing.model import load_model, save_model
from color_sensing.training.trainers import train_default_model
from robot_bringup.run_options import RunOptions
from robot_core.errors import UserError
from support.colors import (
    BLOG_WEIGHTS,
    SENSOR_CONFIG,
    SURFACE_COUNTS,
    YELLOW_COUNTS,
    format_lines,
    generate_samples,
    write_sample_logs,
)
from support.processes import get_rovuno_command, start_process
from support.waiting import wait_until

NO_OPTIONS = pipelines.InputOptions()
SOLID_COUNTS = np.array(list(SURFACE_COUNTS.values()))


@pytest.fixture
def model_path(tmp_path):
    save_model(train_default_model(generate_samples()), tmp_path / "colors.json")
    return tmp_path / "colors.json"


def test_train_reports_and_plots_and_predict_works_at_another_exposure(rovuno, tmp_path):
    write_sample_logs(tmp_path / "logs")
    result = rovuno("color", "train", "logs", "--integration", 103, "--gain", 16, "-o", "m.json")
    assert result.stdout.startswith("Held-out accuracy: 100.0% of 90 readings")
    assert "skipped 2 lines" in result.stderr
    assert (tmp_path / "m-samples.png").read_bytes().startswith(b"\x89PNG")
    (tmp_path / "log.txt").write_text(format_lines([*SOLID_COUNTS / 16, YELLOW_COUNTS / 16]))
    result = rovuno("color", "predict", "m.json", "log.txt", "--integration", 103, "--gain", 1)
    assert result.stdout.split() == [*SURFACE_COUNTS, "unsure"]


def test_invalid_input_gives_a_one_line_error_and_no_model(rovuno, tmp_path):
    (tmp_path / "red.txt").write_text("1,2,3,4,5,6\n")
    result = rovuno("color", "train", "red.txt", "-o", "m.json", status=2)
    assert result.stderr.startswith("red.txt, line 1: ")
    assert result.stderr.count("\n") == 1
    assert not (tmp_path / "m.json").exists()


def test_train_does_not_overwrite_a_sample_file(tmp_path):
    logs = write_sample_logs(tmp_path / "logs")
    original_bytes = (logs / "Red.txt").read_bytes()
    with pytest.raises(UserError, match="not a colour model"):
        pipelines.train_model(
            [str(logs)], logs / "Red.txt", "default", NO_OPTIONS, "white", "black"
        )
    assert (logs / "Red.txt").read_bytes() == original_bytes


def test_train_keeps_the_model_that_it_replaces(model_path, tmp_path, capsys):
    original_bytes, logs = model_path.read_bytes(), write_sample_logs(tmp_path / "logs")
    pipelines.train_model([str(logs)], model_path, "blog", NO_OPTIONS)
    assert (tmp_path / "colors.backup1.json").read_bytes() == original_bytes
    assert "colors.backup1.json" in capsys.readouterr().err


def test_import_and_export_keep_the_files_that_they_replace(model_path, tmp_path):
    (tmp_path / "rows.txt").write_text("154 ms, 1x\n" + BLOG_WEIGHTS)
    pipelines.export_header(model_path, tmp_path / "model.h", NO_OPTIONS)
    original_bytes = [path.read_bytes() for path in (model_path, tmp_path / "model.h")]
    pipelines.import_weights(tmp_path / "rows.txt", model_path, NO_OPTIONS)
    pipelines.export_header(model_path, tmp_path / "model.h", NO_OPTIONS)
    backup_paths = (tmp_path / "colors.backup1.json", tmp_path / "model.backup1.h")
    assert [path.read_bytes() for path in backup_paths] == original_bytes


def test_train_does_not_overwrite_another_type_of_file_with_the_plot(tmp_path):
    logs = write_sample_logs(tmp_path / "logs")
    (tmp_path / "m-samples.png").write_text("notes")
    with pytest.raises(UserError, match="not a PNG"):
        pipelines.train_model([str(logs)], tmp_path / "m.json", "default", NO_OPTIONS)
    assert not (tmp_path / "m.json").exists()


@pytest.mark.parametrize("argument_index", range(3))
def test_predict_rejects_an_endless_file(model_path, tmp_path, argument_index):
    paths = [model_path, write_sample_logs(tmp_path / "logs") / "Red.txt", None]
    paths[argument_index] = Path("/dev/zero")
    with pytest.raises(UserError, match="/dev/zero is over the limit"):
        pipelines.predict_colors(paths[0], paths[1], NO_OPTIONS, paths[2])


def test_blog_recipe_prints_rows_that_import_as_the_same_model(tmp_path, capsys):
    logs, options = write_sample_logs(tmp_path / "logs"), pipelines.InputOptions.from_flags(154, 1)
    pipelines.train_model([str(logs)], tmp_path / "blog.json", "blog", options, "white", "black")
    (tmp_path / "rows.txt").write_text("\n".join(capsys.readouterr().out.splitlines()[-5:]))
    pipelines.import_weights(tmp_path / "rows.txt", tmp_path / "pasted.json", options, "")
    trained, pasted = (load_model(tmp_path / name) for name in ("blog.json", "pasted.json"))
    assert (pasted.names, pasted.exposure) == (trained.names, trained.exposure)
    assert np.allclose(pasted.weights, trained.weights)


def test_predict_escapes_a_name_that_the_locale_cannot_encode(rovuno, tmp_path, monkeypatch):
    (tmp_path / "rows.txt").write_text(BLOG_WEIGHTS.replace("green", "grün"), encoding="utf-8")
    (tmp_path / "log.txt").write_text(format_lines([[3000, 3500, 2700, 9600]]))
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert rovuno("color", "predict", "rows.txt", "log.txt").stdout == "gr\\xfcn\n"


def test_import_requires_an_exposure(tmp_path):
    (tmp_path / "rows.txt").write_text(BLOG_WEIGHTS)
    with pytest.raises(UserError, match="give --integration and --gain"):
        pipelines.import_weights(tmp_path / "rows.txt", tmp_path / "m.json", NO_OPTIONS, "")


def test_predict_uses_the_selected_sensors_calibration(model_path, tmp_path, capsys):
    distorted_counts = SOLID_COUNTS * (0.3, 0.6, 1.2, 0.6) + 500
    white, black = (np.array([[SOLID_COUNTS[index], distorted_counts[index]]]) for index in (0, 1))
    save_calibration(compute_calibration(white, black, SENSOR_CONFIG), tmp_path / "venue.json")
    (tmp_path / "log.txt").write_text("r,g,b,c\n" + format_lines(distorted_counts))
    arguments = (model_path, tmp_path / "log.txt", NO_OPTIONS, tmp_path / "venue.json")
    with pytest.raises(UserError, match="give --sensor 0 to 1"):
        pipelines.predict_colors(*arguments, None)
    pipelines.predict_colors(*arguments, 1)
    assert capsys.readouterr().out.split() == list(SURFACE_COUNTS)


def test_export_writes_a_header_but_does_not_overwrite_the_model(model_path, tmp_path):
    pipelines.export_header(
        model_path, tmp_path / "color_model.h", pipelines.InputOptions.from_flags(24, 4), None, None
    )
    assert "COLOR_STEPS = 10;" in (tmp_path / "color_model.h").read_text()
    with pytest.raises(UserError, match="not a header"):
        pipelines.export_header(model_path, model_path, NO_OPTIONS, None, None)


def test_collect_and_calibrate_work_on_a_running_robot(rovuno, tmp_path, domain):
    log = tmp_path / "robot.log"
    command = get_rovuno_command("run", "line", "--sim")
    with log.open("w") as file, start_process(command, cwd=tmp_path, stderr=file) as robot:
        wait_until(lambda: "Ctrl-C stops" in log.read_text() or robot.poll() is not None)
        assert robot.poll() is None, log.read_text()
        rovuno("color", "collect", "white", "black", "red", "--seconds", 1)
        collect = get_rovuno_command("color", "collect", "blue", "--seconds", "100", "-o", "killed")
        client_log = tmp_path / "client.log"
        with (
            client_log.open("w") as client_file,
            start_process(collect, cwd=tmp_path, stderr=client_file) as client,
        ):
            wait_until(lambda: "Slide the robot" in client_log.read_text())
            client.kill()
        wait_until(lambda: "client stopped responding" in log.read_text())
        (tmp_path / "venue.json").touch()
        assert "Calibrated at" in rovuno("color", "calibrate", "-o", "venue.json").stdout
    calibration = load_calibration(tmp_path / "venue.json")
    assert np.greater(calibration.white, 1.5 * np.array(calibration.black)).all()
    samples_directory, output = tmp_path / "color_samples", tmp_path / "m.json"
    pipelines.train_model([str(samples_directory)], output, "default", NO_OPTIONS, "white", "black")
    saved = json.loads(output.read_text())
    black, red, white = saved["palette"]
    assert (saved["names"], saved["simulated"]) == (["black", "red", "white"], True)
    assert black[0] < red[0] < white[0]


def test_calibrate_starts_a_simulated_robot(rovuno, domain):
    assert rovuno("color", "calibrate", "--sim").stdout.endswith("x. Give -o FILE to keep it.\n")


def test_collect_waits_for_enter_without_a_simulator(tmp_path, domain, monkeypatch):
    from robot_bringup import calibration_wizard
    from robot_core.ros.service_client import create_trigger_request

    monkeypatch.setattr(
        calibration_wizard,
        "_create_target_request",
        lambda _: create_trigger_request("missing/service"),
    )
    monkeypatch.setattr(calibration_wizard, "SIMULATOR_DISCOVERY_TIMEOUT", 0.01)
    (tmp_path / "keys").write_text("\n")
    with (tmp_path / "keys").open() as keys, pytest.raises(UserError, match="before Enter"):
        monkeypatch.setattr("sys.stdin", keys)
        calibration_wizard.collect_samples(
            RunOptions(sim=True), ["white", "red"], tmp_path / "out", 1.0
        )
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["white-1.csv"]
