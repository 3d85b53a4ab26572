"""Compiles the simavr shim and the sketches, with a cache keyed by the hash of their sources."""

import functools
import hashlib
import subprocess
import tempfile
from pathlib import Path

from robot_bridge.firmware import configure, toolchain
from robot_bringup import resources
from support.system_packages import find_missing_packages, require_packages

SOURCE_DIRECTORY = Path(__file__).parent
CACHE_DIRECTORY = SOURCE_DIRECTORY.parents[2] / ".firmware_cache"
BOOTLOADER_PATH = (
    toolchain.DEBIAN_CORE_DIRECTORY / "arduino/avr/bootloaders/optiboot/optiboot_atmega328.hex"
)
REQUIRED_PACKAGES = (
    "gcc",
    "arduino-builder",
    "avrdude",
    str(BOOTLOADER_PATH),
    "/usr/include/simavr/sim_avr.h",
)


def require_emulator():
    require_packages(*REQUIRED_PACKAGES)


def find_missing_emulator_packages():
    return find_missing_packages(*REQUIRED_PACKAGES)


@functools.cache
def build_shim():
    source = SOURCE_DIRECTORY / "shim.c"

    def build(build_directory):
        library = build_directory / "shim.so"
        command = ["gcc", "-O2", "-Wall", "-shared", "-fPIC", "-o", library, source, "-lsimavr"]
        subprocess.run(command, check=True)
        return library

    return _build_cached([source], ".so", build)


@functools.cache
def build_bootloader():
    """Return Optiboot's hex file without its start address and version records.

    The version record overlaps the code of Debian's build.
    """

    def build(build_directory):
        records = BOOTLOADER_PATH.read_text().splitlines(keepends=True)
        code = [record for record in records if not record.startswith((":027FFE", ":04000003"))]
        (build_directory / "boot.hex").write_text("".join(code))
        return build_directory / "boot.hex"

    return _build_cached([BOOTLOADER_PATH], ".hex", build)


def build_sketch(sketch):
    """Return the path of the hex file compiled from the directory `sketch`."""
    return _build_cached(
        sorted(sketch.iterdir()),
        ".hex",
        lambda build_directory: toolchain.compile_sketch(sketch, build_directory / "out").hex_path,
    )


@functools.cache
def build_firmware(config):
    """Return the hex file that `rovuno firmware flash` writes for the BridgeConfig `config`."""
    with tempfile.TemporaryDirectory() as build_directory:
        return build_sketch(
            configure.create_robot_sketch(
                resources.FIRMWARE_DIRECTORY / configure.SKETCH_NAME, config, Path(build_directory)
            )
        )


def _build_cached(sources, suffix, build):
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    output_path = CACHE_DIRECTORY / (digest[:16] + suffix)
    if not output_path.exists():
        CACHE_DIRECTORY.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE_DIRECTORY) as build_directory:
            build(Path(build_directory)).replace(output_path)
    return output_path
