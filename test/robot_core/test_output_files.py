import pytest

from robot_core.errors import UserError
from robot_core.output_files import FileType, has_prefix, write_output

MODEL = FileType("a model", lambda path: has_prefix(path, b"model"))


def write_model(path, text):
    with write_output(path, MODEL) as temporary_path:
        temporary_path.write_text(text)


def read_files(directory):
    return {path.name: path.read_text() for path in directory.iterdir()}


def test_each_different_earlier_file_is_kept_and_named(tmp_path, capsys):
    for text in ("model 1", "model 2", "model 2", "model 3"):
        write_model(tmp_path / "mine.bin", text)
    assert read_files(tmp_path) == {
        "mine.backup1.bin": "model 1",
        "mine.backup2.bin": "model 2",
        "mine.bin": "model 3",
    }
    assert str(tmp_path / "mine.backup2.bin") in capsys.readouterr().err


def test_a_file_of_another_type_is_refused_and_unchanged(tmp_path):
    (tmp_path / "thesis.bin").write_text("chapter 1")
    with pytest.raises(UserError, match=r"thesis\.bin exists and is not a model"):
        write_model(tmp_path / "thesis.bin", "model")
    assert read_files(tmp_path) == {"thesis.bin": "chapter 1"}
