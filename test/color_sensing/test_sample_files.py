import contextlib
import itertools
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from color_sensing.classifier_component import ClassifierComponent
from color_sensing.color_names import normalize_color_name
from color_sensing.config import ClassifierConfig
from color_sensing.exposure import Exposure
from color_sensing.importers import log_parser
from color_sensing.importers.sample_loader import load_samples
from color_sensing.samples import ReadingMetadata
from robot_core import serialization, topics
from robot_core.bags.writer import BagWriter
from robot_core.data_types import ColorReading, DiagnosticStatus, Level
from robot_core.errors import UserError
from robot_evaluation.data_generation.color_data import record_color_samples
from support.colors import SURFACE_COUNTS, format_lines, generate_noisy_counts

RED_COUNTS = generate_noisy_counts(SURFACE_COUNTS["red"], 12)
PLAIN_CSV = format_lines(RED_COUNTS)
COUNTS_WITH_TIME = np.column_stack([np.arange(len(RED_COUNTS)) * 160, RED_COUNTS])
COUNTS_WITH_SENSOR = np.column_stack([np.arange(len(RED_COUNTS)) % 3, RED_COUNTS])


@pytest.fixture(scope="module")
def parse_text(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "red.txt"

    def write_and_parse(content, *titles):
        path.write_bytes(content.encode(errors="surrogateescape"))
        return log_parser.read_log(path, titles)

    return write_and_parse


FILE_FORMATS = {
    "banners": "Starting…\nFound sensor\n" + PLAIN_CSV,
    "windows": "\ufeff" + PLAIN_CSV.replace("\n", "\r\n"),
    "monitor times": format_lines(RED_COUNTS, "12:34:56.789 -> {},{},{},{}"),
    "terminal colours": format_lines(RED_COUNTS, "\x1b[32m{},{},{},{}\x1b[0m"),
    "semicolons": format_lines(RED_COUNTS, "{};{};{};{}"),
    "decimal commas": format_lines(RED_COUNTS, "{},0;{},0;{},0;{},0"),
    "tabs": format_lines(RED_COUNTS, "{}\t{}\t{}\t{}"),
    "spaces": format_lines(RED_COUNTS, "  {}  {} {}   {}"),
    "brackets": format_lines(RED_COUNTS, "[{}, {}, {}, {}]"),
    "quotes": format_lines(RED_COUNTS, '"{}","{}","{}","{}"'),
    "trailing comma": format_lines(RED_COUNTS, "{},{},{},{},"),
    "named values": format_lines(
        RED_COUNTS, "Color Temp: 3400 K - Lux: 80 - R: {} G: {} B: {} C: {}"
    ),
    "json lines": format_lines(RED_COUNTS, '{{"r": {}, "g": {}, "b": {}, "c": {}}}'),
    "another order": "CLEAR,Blue,red,G\n" + format_lines(RED_COUNTS, "{3},{2},{0},{1}"),
    "extra columns": "Time,R,G,B,C,Lux\n"
    + format_lines(RED_COUNTS, "2026-01-07 12:44:03,{},{},{},{},61"),
    "untitled time": format_lines(COUNTS_WITH_TIME, "{},{},{},{},{}"),
    "title and total": "Garage\n\nr,g,b,c,note\n"
    + format_lines(RED_COUNTS, "{},{},{},{},")
    + "Total,1,2,3,4\n",
    "truncated first line": "59,8498\n" + PLAIN_CSV,
    "truncated first number": "49,1349,1059,8498\n" + PLAIN_CSV,
    "truncated last line": PLAIN_CSV + "6349,13",
    "truncated last number": PLAIN_CSV + "6349,1349,1059,84",
    "number in prose": format_lines(RED_COUNTS, "TCS 34725 in 16 bit units: {}, {}, {}, {} (2 ms)"),
    "number in spaced prose": format_lines(RED_COUNTS, "sensor 2 reads {} {} {} {} at 16 x"),
    "number before brackets": format_lines(RED_COUNTS, "1 ({}, {}, {}, {})"),
    "prefix without a colon": format_lines(RED_COUNTS, "Counts {},{},{},{}"),
    "frame characters": format_lines(RED_COUNTS, "<{},{},{},{}>"),
    "time before a colon": format_lines(COUNTS_WITH_TIME, "t={}: {},{},{},{}"),
    "date and time": format_lines(RED_COUNTS, "2026-01-07 12:44:03.405,{},{},{},{}"),
    "order in the prefix": format_lines(RED_COUNTS, "CBGR: {3} {2} {1} {0}"),
    "order in words": format_lines(RED_COUNTS, "clear, red, green, blue = {3}, {0}, {1}, {2}"),
    "banner with numbers": "White balance: 100,120,140,400\n" + PLAIN_CSV,
    "commented reading": PLAIN_CSV + "# 1,2,3,9\n",
    "trailing comment": format_lines(RED_COUNTS, "{},{},{},{} # was 1,2,3"),
    "lines between readings": format_lines(
        RED_COUNTS, "Temp: 3400 K Lux: 80\nraw ({}, {}, {}, {})"
    ),
    "json array": format_lines(RED_COUNTS, '{{"id": "a", "rgbc": [{}, {}, {}, {}]}}'),
    "keys of several words": format_lines(
        RED_COUNTS,
        "Blue LED off = {2} us | Green LED off = {1} us | Red LED off = {0} us | C = {3}",
    ),
    "keys with brackets": format_lines(RED_COUNTS, "Red (R): {} Green (G): {} Blue (B): {} C: {}"),
    "keys without punctuation": format_lines(RED_COUNTS, "C {3} R {0} G {1} B {2}"),
    "keys without spaces": format_lines(RED_COUNTS, "R{}G{}B{}C{}"),
    "keys and a hex code": format_lines(RED_COUNTS, "C:\t{3}\tR:\t{0}\tG:\t{1}\tB:\t{2}\tB14028"),
    "keys and percentages": format_lines(RED_COUNTS, "R: {} (70%) G: {} (16%) B: {} (14%) C: {}"),
    "raw and scaled lines": format_lines(
        RED_COUNTS, "r={} g={} b={} c={}\nr_norm=7 g_norm=2 b_norm=1 c_norm=9"
    ),
    "words after the numbers": format_lines(RED_COUNTS, "{2} blue, {1} green, {0} red, {3} clear"),
    "keys with digits": format_lines(RED_COUNTS, "R1={}, G1={}, B1={}, C1={}"),
    "keys and units": format_lines(RED_COUNTS, "12:00:01 R:{}us G:{}us B:{}us C:{}us"),
    "keys and decimal commas": format_lines(RED_COUNTS, "R: {},0 G: {},0 B: {},0 C: {},0"),
    "keys in Spanish": format_lines(RED_COUNTS, "Azul: {2} Verde: {1} Rojo: {0} Clear: {3}"),
    "unknown keys": format_lines(RED_COUNTS, "ch0: {} ch1: {} ch2: {} ch3: {}"),
    "temperature in C": format_lines(RED_COUNTS, "Temp C: 21 R: {} G: {} B: {} C: {}"),
    "keyed banner": "White balance R: 1 G: 2 B: 3 C: 9\n"
    + format_lines(RED_COUNTS, "R: {} G: {} B: {} C: {}"),
    "raw and scaled keys": format_lines(
        RED_COUNTS, "r_norm=0.7 g_norm=0.2 b_norm=0.1 r={} g={} b={} c={}"
    ),
    "raw and scaled columns": "R,G,B,R_raw,G_raw,B_raw,C_raw\n"
    + format_lines(RED_COUNTS, "190,40,31,{},{},{},{}"),
    "a channel per line": format_lines(RED_COUNTS, "Red: {}\nGreen: {}\nBlue: {}\nClear: {}"),
    "clear on the first line": format_lines(RED_COUNTS, "C={3}\nR={0}\nG={1}\nB={2}"),
    "blocks that start with blue": format_lines(RED_COUNTS, "B={2}\nG={1}\nR={0}\nC={3}\n---"),
    "channel lines, truncated": "G=9\nB=9\nC=99\n"
    + format_lines(RED_COUNTS, "R={}\nG={}\nB={}\nC={}")
    + "R=5\nG=1",
    "indented json": json.dumps(
        [dict(zip("rgbc", row, strict=True)) for row in RED_COUNTS.tolist()], indent=2
    ),
    "json on one line": json.dumps(
        [dict(zip("rgbc", r, strict=True)) for r in RED_COUNTS.tolist()]
    ),
    "lists on one line": json.dumps(RED_COUNTS.tolist()),
    "records on one line": PLAIN_CSV.replace("\n", ";"),
    "spaced records on one line": PLAIN_CSV.replace("\n", " "),
    "carriage returns": PLAIN_CSV.replace("\n", "\r"),
    "noise before the log": "\udcff\udcfe\udc80ready\n" + PLAIN_CSV,
    "noise in a number": PLAIN_CSV.replace("\n", "\n6\udcf849,1349,1059,8498\n", 1),
    "header in Latin-1": "c,b,g,r,\udcb5s\n" + format_lines(RED_COUNTS, "{3},{2},{1},{0},5"),
    "header in French": "bleu;vert;rouge;clear\n" + format_lines(RED_COUNTS, "{2};{1};{0};{3}"),
}


@pytest.mark.parametrize("format_name", FILE_FORMATS)
def test_every_supported_format_gives_the_same_counts(parse_text, format_name):
    assert parse_text(FILE_FORMATS[format_name]).counts.tolist() == RED_COUNTS.tolist()


def test_time_column_of_a_short_log_is_ignored(parse_text):
    content = format_lines(COUNTS_WITH_TIME[:5] + np.array([900, 0, 0, 0, 0]), "{0},{3},{2},{1}")
    assert parse_text(content).counts.tolist() == RED_COUNTS[:5, 2::-1].tolist()


def test_collected_file_saved_by_a_spreadsheet_keeps_its_metadata(parse_text):
    header = "color,sensor,r,g,b,c,simulated,rovuno_format\n"
    rows = '"two\nlines",1.0,9,2,1,13,1.0,1.0\n' + format_lines(
        RED_COUNTS, '"a, b",1.0,{},{},{},{},1.0,1.0'
    )
    assert set(parse_text(header + rows).metadata) == {ReadingMetadata("a_b", "1", None, True)}


def test_json_escapes_in_a_label_are_decoded(parse_text):
    log = parse_text(json.dumps({"label": "grün", "r": 1, "g": 9, "b": 2}))
    assert log.metadata[0].color_name == "grün"


def test_three_channels_are_accepted(parse_text):
    assert (
        parse_text(format_lines(RED_COUNTS, "{} {} {}")).counts.tolist()
        == RED_COUNTS[:, :3].tolist()
    )


def test_column_titles_replace_a_header(parse_text):
    assert (
        parse_text(format_lines(RED_COUNTS, "{3},{0},{1},{2}"), *"crgb").counts.tolist()
        == RED_COUNTS.tolist()
    )


@pytest.mark.parametrize(
    "row_format", ["{0},{1},{2};{2},{1},{0}", "L R:{0} G:{1} B:{2} | R R:{2} G:{1} B:{0}"]
)
def test_column_titles_select_one_sensor_of_a_line_or_all(parse_text, row_format):
    content = format_lines(RED_COUNTS, row_format)
    assert parse_text(content, *"xxxrgb").counts.tolist() == RED_COUNTS[:, 2::-1].tolist()
    log = parse_text(content, *"rgbrgb")
    assert log.counts[::2].tolist() == RED_COUNTS[:, :3].tolist()
    assert [metadata.sensor_id for metadata in log.metadata[:3]] == ["0", "1", "0"]


LABELED_FORMATS = {
    "after a colon": "[{},{},{},{}]:NAME",
    "before a colon": "NAME: {}, {}, {}, {}",
    "after an arrow": "{} {} {} {} -> NAME",
    "before spaces": "NAME {} {} {} {}",
    "first cell": "NAME,{},{},{},{}",
    "last cell": "{};{};{};{};NAME",
    "before keys": "NAME R:{} G:{} B:{} C:{}",
    "after keys": "R:{} G:{} B:{} C:{} => NAME",
    "keyed": "label=NAME R={} G={} B={} C={}",
    "json": '{{"r": {}, "g": {}, "b": {}, "c": {}, "label": "NAME"}}',
    "json with a list": '{{"rgbc": [{}, {}, {}, {}], "label": "NAME"}}',
    "on its own line": "label: NAME\nR: {}\nG: {}\nB: {}\nC: {}",
}


@pytest.mark.parametrize("format_name", LABELED_FORMATS)
@pytest.mark.parametrize("names", [("red", "Light Blue"), ("tape #1", "tape #2"), ("Holz", "Glas")])
def test_label_is_read_beside_the_numbers(tmp_path, format_name, names):
    row_format, path = LABELED_FORMATS[format_name], tmp_path / "all.txt"
    path.write_text("".join(format_lines(RED_COUNTS, row_format.replace("NAME", n)) for n in names))
    loaded = {samples.name: samples.counts.tolist() for samples in load_samples([str(path)])}
    assert loaded == dict.fromkeys(map(normalize_color_name, names), RED_COUNTS.tolist())


@pytest.mark.parametrize("values_format", ["{0}, {1}, {2}", "R: {0} G: {1} B: {2}"])
def test_alternating_kinds_of_line_are_rejected(tmp_path, values_format):
    row_format = f"raw: {values_format}\nscaled: " + values_format.format(190, 40, 31)
    (tmp_path / "red.txt").write_text(format_lines(RED_COUNTS, row_format))
    with pytest.raises(UserError, match=r"different readings .* 'raw' and 'scaled'"):
        load_samples([str(tmp_path)])


def test_file_name_takes_precedence_over_a_guessed_label(tmp_path):
    rows = format_lines(RED_COUNTS, "left,{0},{1},{2}\nright,{0},{1},{2}")
    (tmp_path / "red.csv").write_text("side,r,g,b\n" + rows)
    assert {sample_set.name for sample_set in load_samples([str(tmp_path)])} == {"red"}


def test_first_line_of_each_layout_is_shown(tmp_path, capsys):
    for name, content in [("blue", "1,2,9"), ("green", "1,9,2"), ("red", "ok\nB=1 G=2 R=9")]:
        (tmp_path / f"{name}.txt").write_text(content)
    load_samples([str(tmp_path)])
    assert [line for line in capsys.readouterr().err.splitlines() if "is read as" in line] == [
        f"{tmp_path}/blue.txt, line 1: '1,2,9' is read as R=1, G=2, B=9, colour blue",
        f"{tmp_path}/red.txt, line 2: 'B=1 G=2 R=9' is read as R=9, G=2, B=1, colour red",
    ]


def test_skipped_lines_are_reported_with_their_numbers(parse_text):
    assert parse_text(
        "Starting\nFound sensor\n" + PLAIN_CSV + "63?9,1349,1059,8498\n" + PLAIN_CSV
    ).warnings == (
        "skipped 2 lines (not a reading: 1, 2)",
        "skipped 1 line (damaged: 15)",
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "holds no readings"),
        (format_lines(RED_COUNTS, "{3},{0},{1},{2}"), "line 1: .*numeric column 1, not 4"),
        (format_lines(RED_COUNTS, "{},{},{},{},7,7"), "line 1: found 6 numeric columns"),
        (format_lines(RED_COUNTS, "{},{},{},-{}"), "line 1: .*uint16_t"),
        ("r;g;b\n" + "6.349;1.349;998\n" * 3, "line 2: 6.349 could be thousands or decimals"),
        ("r,g,b,c\n" + PLAIN_CSV + "c,r,g,b\n" + PLAIN_CSV, "line 14: the columns change"),
        ("r,g,b\n" + PLAIN_CSV, "line 2: it has 4 numbers in 4 cells under 3 titles"),
        ("r,g,b,red\n" + PLAIN_CSV, "both 'r' and 'red'"),
        ("r,g,b,c,rovuno_format\n" + format_lines(RED_COUNTS, "{},{},{},{},2"), "upgrade Rovuno"),
        pytest.param("\n" * (log_parser.MAX_LINES + 1), "over the limit", id="too long"),
        ("rovuno_format,counts\n2,1 2 3\n", "format version 2; upgrade Rovuno"),
        (format_lines(RED_COUNTS, "8,{},{},{}"), "line 1: numeric column 1 .8. never changes"),
        (format_lines(RED_COUNTS, "{},{},{},9000"), "column 4 .9000. never changes"),
        (format_lines(COUNTS_WITH_SENSOR, "{0},{3},{2},{1}"), "column 1 .0. is never above 2"),
        (format_lines(RED_COUNTS, "RGBC{},{},{},{}"), "line 1: the number in 'RGBC"),
        (format_lines(RED_COUNTS, "left {0},{1},{2} right {2},{1},{0}"), "6 numeric.*--columns"),
        ("889,433,720;885,432,716;881,430,700\n" * 5, "--columns"),
        (format_lines(RED_COUNTS, "R:{0} G:{1} B:{2} | R:{2} G:{1} B:{0}"), "both 'R'.*--columns"),
        (format_lines(RED_COUNTS, "R: 6 349 G: {1} B: {2}"), "several numbers follow"),
        ("r1,g1,b1,r2,g2,b2\n" + format_lines(RED_COUNTS, "{0},{1},{2},{2},{1},{0}"), "both 'r1'"),
        ("hue,sat,val\n" + format_lines(RED_COUNTS, "{0},{1},{2}"), "has no red or green or blue"),
        (format_lines(RED_COUNTS, "R:{} G:{} B:{}\nr:190 g:40 b:31"), "line 2: .*one kind of line"),
        ("red,green,clear\n" + format_lines(RED_COUNTS, "{0},{1},{3}"), "has no blue column"),
        ("\udcff\udcfe" + "\0".join(PLAIN_CSV), "UTF-16"),
        (PLAIN_CSV * 9 + format_lines(RED_COUNTS, "{},{},{},{},gr\udcfcn"), "is not UTF-8"),
        (PLAIN_CSV.replace("\n", ",") * 20, "line 1: .*no separator between readings"),
    ],
    ids=itertools.count(),
)
def test_ambiguous_file_is_rejected_with_the_line_and_the_reason(parse_text, content, cause):
    with pytest.raises(UserError, match=f"red.txt.*{cause}"):
        parse_text(content)


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (["Red.txt", "Light Blue.CSV"], {"red", "light_blue"}),
        (["color_data_red.csv", "green_garage_2.log"], {"red", "green"}),
        (["tcs_rot_1.txt", "tcs_grün_1.txt"], {"rot", "grün"}),
        (["red/monday.txt", "blue/monday.txt", "README.txt"], {"red", "blue"}),
    ],
)
def test_label_is_inferred_from_the_path(tmp_path, files, names):
    for name in files:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(PLAIN_CSV)
    assert {sample_set.name for sample_set in load_samples([str(tmp_path)])} == names


def test_label_column_applies_unless_the_argument_has_a_label(tmp_path):
    path = tmp_path / "all.csv"
    path.write_text(
        "Label,r,g,b,c\n" + format_lines(RED_COUNTS, "Red,{},{},{},{}") + "Dark Red,9,2,1,13\n"
    )
    loaded = {sample_set.name: len(sample_set.counts) for sample_set in load_samples([str(path)])}
    assert loaded == {"red": 12, "dark_red": 1}
    assert {sample_set.name for sample_set in load_samples([f"pink={path}"])} == {"pink"}


def test_all_zero_readings_are_dropped_and_reported(tmp_path, capsys):
    (tmp_path / "red.txt").write_text("0,0,0,0\n" + PLAIN_CSV)
    assert load_samples([str(tmp_path)])[0].counts.tolist() == RED_COUNTS.tolist()
    assert "left out 1" in capsys.readouterr().err


def test_bag_provides_labels_and_exposure(tmp_path):
    record_color_samples(tmp_path / "bag")
    loaded = load_samples([str(tmp_path / "bag")])
    assert sorted(sample_set.name for sample_set in loaded) == sorted([*SURFACE_COUNTS] * 3)
    assert len({len(sample_set.counts) for sample_set in loaded}) == 1  # none is left out
    exposure = Exposure(integration=0.0096, gain=16)
    assert {(sample_set.exposure, sample_set.simulated) for sample_set in loaded} == {
        (exposure, True)
    }


def test_bag_status_needs_only_the_collecting_key_to_label_readings(tmp_path):
    untyped_topic = topics.Topic(
        topics.COLOR_STATE.name, serialization.DIAGNOSTIC_STATUS, topics.COLOR_STATE.qos
    )
    with BagWriter(tmp_path / "bag") as bag:
        for time, label in enumerate(["red", "", "blue"], 1):
            status = DiagnosticStatus("classifier", Level.OK, "", {"collecting": label})
            bag.write(untyped_topic, status, time)
            bag.write(
                topics.COLOR_RAW, ColorReading(time, RED_COUNTS[:1].astype(np.uint16)), time + 0.5
            )
    loaded = load_samples([str(tmp_path / "bag")])
    assert [(sample_set.name, len(sample_set.counts)) for sample_set in loaded] == [
        ("red", 1),
        ("blue", 1),
    ]


def test_bag_does_not_label_readings_of_another_surface(tmp_path):
    status = ClassifierComponent(ClassifierConfig()).get_status(0.0)
    with BagWriter(tmp_path / "bag") as bag:
        bag.write(topics.COLOR_STATE, status.model_copy(update={"collecting": "red"}), 1)
        for time, name in enumerate(["red"] * 4 + ["white"] * 9, 2):
            counts = SURFACE_COUNTS[name][None].astype(np.uint16)
            bag.write(topics.COLOR_RAW, ColorReading(time, counts), time)
    (sample_set,) = load_samples([str(tmp_path / "bag")])
    assert sample_set.counts.tolist() == [SURFACE_COUNTS["red"].tolist()] * 3


TOKENS = [
    *',;\t |"[]-.:=#\n\n\0²',
    "r",
    "g",
    "b",
    "c",
    "color",
    "red",
    "gain",
    "1e999",
    "٣",
    " -> ",
]
TOKEN_LISTS = st.lists(st.sampled_from([*TOKENS, "0", "12", "3456", "1,2,3", "r,g,b"]), max_size=25)


@settings(deadline=None, max_examples=300, derandomize=True, database=None)
@given(
    st.sampled_from(["", *FILE_FORMATS.values()]),
    st.integers(0, 99),
    st.integers(0, 400),
    TOKEN_LISTS,
)
def test_any_text_gives_counts_or_a_user_error(parse_text, content, start, length, tokens):
    with contextlib.suppress(UserError):
        log = parse_text(content[:start] + "".join(tokens) + content[start : start + length])
        assert len(log.counts) == len(log.metadata) > 0
        assert np.isfinite(log.counts).all()
        assert log.counts.min() >= 0


PREFIXES = ["", "TCS34725: ", "in 8 bit units: ", "sensor 2 says ", "12:00:01 ", "[INFO] ", "> "]
SUFFIXES = ["", " ok", " (16 bit)", " # 1 2 3", ";", " at 20 ms"]


@st.composite
def generate_row_formats(draw):
    """Draw a format for R, G, B and C: delimited, or keyed in any order, inside other text."""
    separator = draw(st.sampled_from([",", ", ", ";", "\t", " ", " | "]))
    if draw(st.booleans()):
        opening, closing = draw(st.sampled_from([("", ""), "()", "[]"]))
        body = opening + separator.join(["{}"] * 4) + closing
    else:
        keys = draw(st.sampled_from(["RGBC", "rgbc", ("Red", "Green", "Blue", "Clear")]))
        key_format = draw(st.sampled_from(["{}", "{} value", "raw_{}", '"{}"', "{} (counts)"]))
        assignment = draw(st.sampled_from([":", ": ", "=", " = ", " "]))
        body = separator.join(
            f"{key_format.format(keys[index])}{assignment}{{{index}}}"
            for index in draw(st.permutations(range(4)))
        )
    return draw(st.sampled_from(PREFIXES)) + body + draw(st.sampled_from(SUFFIXES))


@settings(deadline=None, max_examples=300, derandomize=True, database=None)
@given(
    generate_row_formats(),
    st.sampled_from(list(SURFACE_COUNTS)),
    st.sampled_from([0.02, 0.2, 1.0]),
    st.integers(4, 30),
    st.sampled_from(["", "Found sensor 1\n", "\udcf8boot\n\n"]),
)
def test_any_composed_format_gives_the_printed_counts(
    parse_text, row_format, color, scale, row_count, banner
):
    counts = generate_noisy_counts(SURFACE_COUNTS[color] * scale, row_count)
    assert parse_text(banner + format_lines(counts, row_format)).counts.tolist() == counts.tolist()


@settings(deadline=None, max_examples=300, derandomize=True, database=None)
@given(st.sampled_from(list(FILE_FORMATS.values())), st.data())
def test_noise_byte_or_lost_line_never_changes_a_reading(parse_text, content, data):
    if data.draw(st.booleans()):
        index = data.draw(st.integers(len(content) // 3, 2 * len(content) // 3))
        content = content[:index] + "\udcf8" + content[index + 1 :]
    elif len(lines := content.split("\n")) > 3:
        del lines[data.draw(st.integers(len(lines) // 3, 2 * len(lines) // 3))]
        content = "\n".join(lines)
    with contextlib.suppress(UserError):
        assert [
            r for r in parse_text(content).counts.tolist() if r not in RED_COUNTS.tolist()
        ] == []


@pytest.mark.parametrize("label", ["\x1b[32mgreen\x1b[0m", "green\0"])
def test_json_escapes_of_control_characters_are_not_part_of_a_label(parse_text, label):
    log = parse_text(json.dumps({"label": label, "r": 1, "g": 9, "b": 2}))
    assert log.metadata[0].color_name == "green"


def test_a_null_label_is_rejected(parse_text):
    with pytest.raises(UserError, match="cannot name a colour"):
        parse_text(json.dumps({"label": None, "r": 1, "g": 9, "b": 2}))
