"""Loads labelled samples from the files, directories and bags on a command line."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from color_sensing.color_names import (
    COMMON_COLORS,
    extract_color_name,
    has_common_color,
    normalize_color_name,
    split_words,
)
from color_sensing.exposure import Exposure
from color_sensing.importers.log_parser import NoReadingsError, read_log
from color_sensing.samples import ReadingLog, SampleSet
from robot_core.errors import UserError
from robot_core.file_io import check_exists, expand_path
from robot_core.progress import log_progress

TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".log", ".dat", ".jsonl")
BAG_SUFFIXES = (".mcap", ".db3", ".zstd")
IGNORED_FILE_STEMS = frozenset({"readme", "license", "licence", "source", "notes", "requirements"})
PATH_STOP_WORDS = {
    "bag", "capture", "color", "colors", "colour", "colours", "copy", "csv", "data", "dataset",
    "day", "log", "of", "raw", "reading", "readings", "rgb", "rgbc", "run", "sample", "samples",
    "sensor", "serial", "take", "tape", "tcs", "test", "train", "training", "txt", "values",
}  # fmt: skip
MAX_FILES = 2000
MIN_KIND_FRACTION = 0.1  # of a file's readings, for their text to mark a kind of line
MAX_KIND_RATIO = 2.0  # between the median counts of two kinds; sensors differ less


@dataclass(frozen=True)
class SampleSource:
    path: Path
    explicit_label: str = ""  # COLOUR of a COLOUR=PATH argument
    is_discovered: bool = False  # by searching a directory, so it may be an unrelated file


def load_readings(
    path: Path, column_titles: Sequence[str] = (), read_labels: bool = True
) -> ReadingLog:
    """Read a bag or a text log. The other arguments are those of `read_log`."""
    if path.is_dir() or path.suffix in BAG_SUFFIXES:
        from color_sensing.importers.bag_reader import read_bag  # slow to import

        return read_bag(path)
    return read_log(path, column_titles, read_labels)


def load_samples(
    arguments: Sequence[str],
    default_exposure: Exposure | None = None,
    column_titles: Sequence[str] = (),
) -> list[SampleSet]:
    """Load each PATH or COLOUR=PATH. `default_exposure` applies to files that state none."""
    sources = _resolve_sources(arguments)
    stem_words = [set(split_words(stem)) for stem in {source.path.stem for source in sources}]
    shared_words = set.intersection(*stem_words) if len(stem_words) > 1 else set()
    stop_words = PATH_STOP_WORDS | shared_words
    sample_sets, reported_layouts = [], set()
    for source in sources:
        try:
            log = load_readings(source.path, column_titles, read_labels=not source.explicit_label)
        except NoReadingsError:
            if not source.is_discovered or has_common_color(source.path.stem):
                raise
            log_progress(f"{source.path}: left out, as it holds no readings")
            continue
        file_label = _select_file_label(source, log, stop_words, len(sources) == 1)
        if log.example and log.example.layout not in reported_layouts:
            reported_layouts.add(log.example.layout)
            label = file_label or log.metadata[0].color_name
            log_progress(f"{source.path}, {log.example}, colour {label}")
        sample_sets += _split_into_sample_sets(source, log, default_exposure, file_label)
    return sample_sets


def _select_file_label(
    source: SampleSource, log: ReadingLog, stop_words: Set[str], is_only_source: bool
) -> str:
    """Return the colour of all readings in `log`, or "" if the readings' own labels apply.

    Guessed labels apply only if the path names no colour.
    """
    has_row_labels = any(metadata.color_name for metadata in log.metadata)
    if not log.guessed_label_source:
        return (
            "" if has_row_labels and not source.explicit_label else _infer_label(source, stop_words)
        )
    path = source.path.absolute()
    is_named = (
        source.explicit_label
        or has_common_color(path.stem)
        or path.parent.name.lower() in COMMON_COLORS
        or (not is_only_source and extract_color_name(path.stem, stop_words))
    )
    if has_row_labels and not is_named:
        return ""
    _check_one_kind_of_reading(source.path, log)
    return _infer_label(source, stop_words)


def _check_one_kind_of_reading(path: Path, log: ReadingLog) -> None:
    """Raise UserError if the counts depend on the guessed label, as on "raw" and "scaled"."""
    names = np.array([metadata.color_name for metadata in log.metadata])
    medians = {
        name: np.median(log.counts[names == name], 0)
        for name, count in Counter(names.tolist()).items()
        if count >= MIN_KIND_FRACTION * len(names)
    }
    for (first, first_median), (second, second_median) in itertools.permutations(
        medians.items(), 2
    ):
        if (first_median > MAX_KIND_RATIO * second_median).any():
            raise UserError(
                f"{path} has different readings where {log.guessed_label_source} is '{first}' and"
                f" '{second}'; keep one kind of line or, if that is the colour, title it 'color' in"
                " a header or with --columns."
            )


def _split_into_sample_sets(
    source: SampleSource, log: ReadingLog, default_exposure: Exposure | None, file_label: str
) -> list[SampleSet]:
    """Return one set per colour, sensor and exposure, and log how many readings were used."""
    groups = log.group_by_metadata()
    sample_sets, totals = [], Counter[str]()
    for metadata, row_indices in groups.items():
        label, counts = file_label or metadata.color_name, log.counts[row_indices]
        counts = counts[counts.any(1)]
        if label and len(counts):
            exposure = metadata.exposure or default_exposure
            sample_sets.append(SampleSet(label, counts, exposure, metadata.simulated))
            totals[label] += len(counts)
    if not sample_sets:
        raise UserError(f"{source.path} holds only zeros; check the sensor and record it again.")
    messages = [
        "read " + ", ".join(f"{n} of {label}" for label, n in totals.items()),
        *log.warnings,
    ]
    if unused_count := len(log.counts) - totals.total():
        messages.append(f"left out {unused_count} that are all zero or unlabelled")
    log_progress(f"{source.path}: " + "; ".join(messages))
    return sample_sets


def _infer_label(source: SampleSource, stop_words: Set[str]) -> str:
    """Return the explicit label, or else the colour in the file's or its directory's name."""
    stem, directory_name = source.path.stem, source.path.absolute().parent.name
    if directory_name.lower() in COMMON_COLORS and not has_common_color(stem):
        stem = directory_name
    try:
        return normalize_color_name(
            source.explicit_label
            or extract_color_name(stem, stop_words)
            or extract_color_name(directory_name, PATH_STOP_WORDS)
        )
    except ValueError:
        raise UserError(
            f"{source.path} does not say which colour it is; name it like red.txt, add a 'color'"
            f" column, or give it as red={source.path}."
        ) from None


def _resolve_sources(arguments: Sequence[str]) -> list[SampleSource]:
    """Expand the arguments to distinct files and bags."""
    sources: dict[Path, SampleSource] = {}
    for argument in arguments:
        label, _, path_text = argument.partition("=")
        if Path(argument).exists() or not path_text:
            label, path_text = "", argument
        path = expand_path(path_text)
        check_exists(path)
        if not any(_find_sample_files(path)):
            raise UserError(f"{path} holds no bag and no {', '.join(TEXT_SUFFIXES)} file.")
        for file in _find_sample_files(path):
            sources.setdefault(file.resolve(), SampleSource(file, label, file != path))
            if len(sources) > MAX_FILES:
                raise UserError(f"{path} exceeds the limit of {MAX_FILES} files; give fewer.")
    return list(sources.values())


def _find_sample_files(path: Path) -> Iterator[Path]:
    """Yield `path` if it is a file or a bag, or else the text logs and bags below it."""
    try:
        entries = sorted(path.iterdir()) if path.is_dir() else []
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}; check the path.") from None
    entries = [entry for entry in entries if not entry.name.startswith((".", "~", "__"))]
    if not path.is_dir() or any(entry.suffix in BAG_SUFFIXES for entry in entries):
        yield path
        return
    for entry in entries:
        if entry.is_dir() and not entry.is_symlink():
            yield from _find_sample_files(entry)
        elif entry.suffix.lower() in TEXT_SUFFIXES and entry.stem.lower() not in IGNORED_FILE_STEMS:
            yield entry
