"""Computes statistics of episodes, and advises what to record next."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from imitation_driver.controllers.camera_monitor import is_featureless
from imitation_driver.datasets.contact_sheet import ContactSheet
from imitation_driver.datasets.episode_reader import EpisodeReader, LabelStatus, format_label_counts
from imitation_driver.datasets.plausibility import LabelSignChecker
from imitation_driver.policy.feature_history import MAX_FRAME_GAP
from robot_core.sectors import Sector, classify_sector

RECOMMENDED_FRAME_COUNT = 3000
MIN_TURN_FRACTION = 0.1  # of the labelled frames, for each turn direction
MAX_DEFECT_FRACTION = 0.1  # of all frames, for each type of defect
MAX_LISTED_GAPS = 5
HISTOGRAM_WIDTH = 40  # characters
TURN_SECTORS = {
    "left": (Sector.FORWARD_LEFT, Sector.BACK_LEFT),
    "right": (Sector.FORWARD_RIGHT, Sector.BACK_RIGHT),
}


@dataclass
class EpisodeStatistics:
    """The statistics of one bag. Times are in seconds from its start."""

    name: str
    duration: float = 0.0
    label_counts: Counter[LabelStatus] = field(default_factory=Counter)
    sector_counts: Counter[Sector] = field(default_factory=Counter)
    gaps: list[tuple[float, float]] = field(default_factory=list)  # start and end
    duplicate_count: int = 0  # frames identical to an earlier one in any of the bags
    blank_count: int = 0
    sign_warning: str | None = None


def inspect_episodes(
    readers: Sequence[EpisodeReader], contact_sheet: ContactSheet
) -> list[EpisodeStatistics]:
    """Return each episode's statistics, and add its frames to `contact_sheet`."""
    image_digests: set[bytes] = set()
    return [_inspect_episode(reader, contact_sheet, image_digests) for reader in readers]


def _inspect_episode(
    reader: EpisodeReader, contact_sheet: ContactSheet, image_digests: set[bytes]
) -> EpisodeStatistics:
    statistics = EpisodeStatistics(str(reader.bag.path))
    sign_checker = LabelSignChecker()
    for labeled in reader.read_labeled_frames():
        time = labeled.recorded_frame.recording_time - reader.bag.start
        if statistics.label_counts and time - statistics.duration > MAX_FRAME_GAP:
            statistics.gaps.append((statistics.duration, time))
        statistics.duration = time
        statistics.label_counts[labeled.status] += 1
        if labeled.action:
            statistics.sector_counts[classify_sector(labeled.action)] += 1
        if frame := labeled.recorded_frame.frame:
            sign_checker.add_frame(frame.bgr, labeled.action)
            digest = hashlib.sha256(frame.bgr.tobytes()).digest()
            statistics.duplicate_count += digest in image_digests
            image_digests.add(digest)
            statistics.blank_count += is_featureless(frame.bgr)
            caption = f"{reader.bag.path.name[-12:]} {time:.1f} s"
            contact_sheet.add_frame(frame.bgr, caption, labeled.action or labeled.status.value)
    statistics.sign_warning = sign_checker.get_warning()
    return statistics


def format_statistics(episodes: Sequence[EpisodeStatistics]) -> str:
    """Return each episode's summary, the sector histogram of all of them, and advice."""
    lines = []
    for episode in episodes:
        longest_gaps = sorted(episode.gaps, key=lambda gap: gap[0] - gap[1])[:MAX_LISTED_GAPS]
        gap_list = ", ".join(f"{start:.1f}-{end:.1f} s" for start, end in sorted(longest_gaps))
        lines += [
            f"{episode.name}: {episode.duration:.1f} s,"
            f" {format_label_counts(episode.label_counts)}",
            f"  duplicate frames: {episode.duplicate_count};"
            f" dark or blank frames: {episode.blank_count}",
            f"  gaps over {MAX_FRAME_GAP:g} s: {len(episode.gaps)}"
            + (gap_list and f" (longest: {gap_list})"),
        ]
    sector_counts = sum((episode.sector_counts for episode in episodes), Counter[Sector]())
    lines += ["", "Sectors of the labelled frames:"]
    for sector in Sector:
        count = sector_counts[sector]
        fraction = count / max(sector_counts.total(), 1)
        bar = "#" * round(HISTOGRAM_WIDTH * fraction)
        lines.append(f"  {sector} {sector.label:<14}{count:7}{fraction:7.1%} {bar}".rstrip())
    return "\n".join([*lines, "", *_get_advice(episodes, sector_counts)])


def _get_advice(episodes: Sequence[EpisodeStatistics], sector_counts: Counter[Sector]) -> list[str]:
    label_counts = sum((episode.label_counts for episode in episodes), Counter[LabelStatus]())
    labeled_count = sector_counts.total()
    max_defect_count = MAX_DEFECT_FRACTION * label_counts.total()
    advice = [
        f"{episode.name}: {episode.sign_warning}" for episode in episodes if episode.sign_warning
    ]
    if label_counts[LabelStatus.DAMAGED] > max_defect_count:
        advice.append("Many frames are damaged: copy the recording again, or check --camera.")
    for direction, sectors in TURN_SECTORS.items():
        turn_count = sum(sector_counts[sector] for sector in sectors)
        if labeled_count and turn_count <= MIN_TURN_FRACTION * labeled_count:
            advice.append(f"Record more {direction} turns: only {turn_count} frames show one.")
    if labeled_count < RECOMMENDED_FRAME_COUNT:
        advice.append(
            f"Record more driving: only {labeled_count} frames are labelled; aim for"
            f" {RECOMMENDED_FRAME_COUNT}."
        )
    has_corrections = label_counts[LabelStatus.CORRECTION] > 0
    if label_counts[LabelStatus.NO_COMMAND] > max_defect_count and not has_corrections:
        advice.append(
            "Many frames have no command. If someone was driving, check --commands, or raise"
            " --command-age for a controller that does not repeat its commands."
        )
    if label_counts[LabelStatus.INHIBITED] > max_defect_count:
        advice.append(
            "The robot was disarmed, stopped or blocked in many frames: arm it before driving, and"
            " release the joystick at an obstacle."
        )
    if sum(episode.duplicate_count for episode in episodes) > max_defect_count:
        advice.append(
            "Many frames are duplicates: the camera stalled, or one bag is a copy of another."
        )
    if sum(episode.blank_count for episode in episodes) > max_defect_count:
        advice.append("Many frames are dark or blank, and the policy stops on those: add light.")
    return advice or ["No problems found. Train, then record corrections where the policy fails."]
