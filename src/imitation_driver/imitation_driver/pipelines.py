"""The implementations of the `rovuno policy` commands. Each returns the text to print."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from imitation_driver.datasets.episode_reader import EpisodeReader, load_dataset
from imitation_driver.datasets.topic_selection import ReaderOptions
from imitation_driver.evaluation.metrics import evaluate_policy, get_warnings
from imitation_driver.evaluation.report_file import REPORT_FILE_TYPE
from imitation_driver.importers.base import IMAGE_SUFFIXES, read_image_file
from imitation_driver.policy.inference import Policy
from imitation_driver.policy.metadata import PolicyFile, PolicyMetadata, load_policy_file
from imitation_driver.policy.preprocessing import Image
from imitation_driver.policy.training_config import TrainingConfig
from imitation_driver.training.tensorflow_loader import load_tensorflow
from robot_core.errors import UserError
from robot_core.images import DamagedImageError, decode_image
from robot_core.output_files import check_output_path
from robot_core.progress import log_progress


def train_on_bags(
    bag_paths: Sequence[Path],
    reader_options: ReaderOptions,
    output_path: Path,
    config: TrainingConfig,
    seed: int = 0,
    base_model: PolicyFile | None = None,
) -> str:
    """Train a policy, or fine-tune `base_model`. Save it at `output_path`, beside its report."""
    report_path = output_path.with_suffix(".html")
    check_output_path(output_path, PolicyMetadata.get_file_type())
    check_output_path(report_path, REPORT_FILE_TYPE)
    if base_model:
        config.check_can_fine_tune(base_model.metadata.training_config)
    dataset = load_dataset(bag_paths, config.input, reader_options)
    # TensorFlow is slow to import, so the input is validated first.
    log_progress(f"Training on the {load_tensorflow()}.")
    from imitation_driver.evaluation.report import write_report
    from imitation_driver.training.train import train_policy

    result = train_policy(dataset, config, seed, base_model)
    result.model.save(output_path)
    metadata = result.model.metadata
    evaluation = evaluate_policy(Policy(output_path), dataset, result.split.validation)
    reuses_base_episodes = (
        base_model and base_model.metadata.episode_fingerprints & dataset.compute_fingerprints()
    )
    leakage_cause = ""
    if config.has_leaky_split:
        leakage_cause = "the paper's split scores copies and neighbours of the training frames"
    elif reuses_base_episodes:
        leakage_cause = "the base model was trained on one of these bags"
    warnings = get_warnings(metadata, evaluation, leakage_cause=leakage_cause)
    if base_model and not reuses_base_episodes:
        warnings.append(
            "The policy may have forgotten the base model's training data; to keep it, train on"
            " those bags too."
        )
    write_report(
        report_path,
        output_path.name,
        metadata,
        evaluation,
        warnings,
        reader_options,
        result.history,
    )
    return "\n".join(
        [evaluation.format_summary(), *warnings, f"Wrote {output_path} and {report_path}."]
    )


def evaluate_on_bags(
    model_path: Path,
    bag_paths: Sequence[Path],
    reader_options: ReaderOptions,
    report_path: Path | None,
) -> str:
    """Score a policy on every labelled frame, and write a report if `report_path` is given."""
    if report_path:
        check_output_path(report_path, REPORT_FILE_TYPE)
    file = load_policy_file(model_path)
    metadata = file.metadata
    dataset = load_dataset(bag_paths, metadata.training_config.input, reader_options)
    evaluation = evaluate_policy(Policy(file), dataset)
    has_leakage = metadata.episode_fingerprints & dataset.compute_fingerprints()
    leakage_cause = "the policy was trained on one of these bags" if has_leakage else ""
    warnings = get_warnings(metadata, evaluation, leakage_cause=leakage_cause)
    if report_path:
        from imitation_driver.evaluation.report import write_report

        write_report(report_path, model_path.name, metadata, evaluation, warnings, reader_options)
    return "\n".join([evaluation.format_summary(), *warnings])


def generate_prediction_csv(
    model_path: Path, bag_path: Path, camera_topic: str | None = None
) -> Iterator[str]:
    """Yield lines of CSV: a header, then a row for each frame that is not damaged."""
    reader = EpisodeReader(bag_path, ReaderOptions(camera_topic=camera_topic))
    policy = Policy(model_path)
    yield "stamp,sector,steer,throttle"
    damaged_count = 0
    for recorded in reader.read_frames():
        if (frame := recorded.frame) is None:
            damaged_count += 1
            continue
        ranges = reader.get_ranges(recorded) if policy.preprocessing.sonar else None
        action = policy.decide(frame.bgr, ranges, stamp=frame.stamp)
        yield f"{frame.stamp:.6f},{action.sector},{action.steer:z.5f},{action.throttle:z.5f}"
    if damaged_count:
        log_progress(f"Skipped {damaged_count} damaged frames.")


def explain_frame(
    model_path: Path, source_path: Path, time: float, camera_topic: str | None, output_path: Path
) -> str:
    """Plot the saliency and feature maps for an image file, or for a bag's frame at `time` s."""
    if output_path.resolve() == source_path.resolve():
        raise UserError(f"{output_path} is the input image; choose another name with -o.")
    file, bgr = load_policy_file(model_path), _load_frame(source_path, time, camera_topic)
    load_tensorflow()
    from imitation_driver.evaluation.saliency import write_explanation

    action = write_explanation(file, bgr, output_path)
    return (
        f"Sector {action.sector} ({action.sector.label}), steering {action.steer:+z.2f},"
        f" throttle {action.throttle:+z.2f}. Wrote {output_path}."
    )


def _load_frame(path: Path, time: float, camera_topic: str | None) -> Image:
    """Return an image file's content, or a bag's first frame at or after `time` s."""
    if path.suffix.lower() in IMAGE_SUFFIXES:
        try:
            return decode_image(read_image_file(0.0, path)).bgr
        except DamagedImageError as error:
            raise UserError(f"Cannot read {path}: {error}; check the path.") from None
    reader = EpisodeReader(path, ReaderOptions(camera_topic=camera_topic))
    for recorded in reader.read_frames():
        if recorded.frame and recorded.recording_time >= reader.bag.start + time:
            return recorded.frame.bgr
    raise UserError(f"{path} has no frame at {time:g} s or later; give an earlier --at.")
