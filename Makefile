# Every target sets up .venv by itself: on a sourced ROS's Python, or else on the first supported
# one of .python-version's, another on the PATH, and one that uv provides.
PINNED := $(shell cat .python-version)
IS_SUPPORTED := -c 'import sys; sys.exit(not (3, 12) <= sys.version_info < (3, 15))' 2>/dev/null
CANDIDATES := $(if $(ROS_DISTRO),,python$(PINNED) python3.13 python3.12) python3
PYTHON ?= $(or \
	$(shell for name in $(CANDIDATES); do $$name $(IS_SUPPORTED) && echo $$name && break; done), \
	$(shell { uv python install --quiet $(PINNED) && uv python find $(PINNED); } 2>/dev/null), \
	$(error LiteRT needs Python 3.12 to 3.14: install Python $(PINNED) or uv, and run make again))
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet
SYSTEM_PACKAGES := arduino-builder arduino-core-avr avr-libc avrdude chromium dbus faketime g++ \
	gcc-avr iproute2 libegl-mesa0 libegl1 libelf-dev libgl1-mesa-dri libopengl0 libsimavr-dev

# The community ROS wheels set this once they have found their own environment's libraries.
unexport _ROS_WHEELS_BOOTSTRAP_COMPLETE

.PHONY: demo install test lint bench models reference system-packages

demo: install
	$(BIN)/rovuno demo

install: $(VENV)/.installed

# Three processes, since the live tests mostly wait. Tests that assert on wall-clock time run serially.
test: $(VENV)/.extras
	$(BIN)/python -m pytest -n 3 --dist loadfile $(ARGS)

lint: $(VENV)/.extras
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.extras
	$(BIN)/python -m bench $(if $(ONLY),--only "$(ONLY)") $(if $(DATA),--data "$(DATA)")

models: $(VENV)/.extras
	$(BIN)/rovuno sim models

reference: install
	$(BIN)/python -m robot_bringup.parameter_docs > docs/parameters.md

system-packages:
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $(SYSTEM_PACKAGES)

CONSTRAINTS := $(if $(filter jazzy,$(ROS_DISTRO)),--constraint constraints-jazzy.txt)

$(VENV)/.installed: pyproject.toml
	@echo "Setting up $(VENV); this takes a minute or two." >&2
	@if [ -f $(VENV)/pyvenv.cfg ] && ! $(BIN)/python $(IS_SUPPORTED); then rm -r $(VENV); fi
	$(PYTHON) -m venv $(if $(ROS_DISTRO),--system-site-packages) $(VENV)
	$(PIP) --editable . $(CONSTRAINTS)
ifeq ($(ROS_DISTRO)$(shell uname -sm),Linux x86_64)
	$(PIP) --editable ".[ros]" || echo "No ROS wheels fit this Python; going on without ROS." >&2
endif
	@touch $@

$(VENV)/.extras: $(VENV)/.installed
	$(PIP) --editable ".[train,mujoco,test,lint]" $(CONSTRAINTS)
	@touch $@
