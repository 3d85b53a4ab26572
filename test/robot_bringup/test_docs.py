"""Checks the parts of the manual that can be compared with the code."""

import re
from dataclasses import fields
from pathlib import Path

import pytest

from robot_bringup import parameter_docs
from robot_bringup.registry import load_parameters
from robot_bringup.run_options import RunOptions
from robot_core import topics

ROOT = Path(__file__).parent.parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
REFERENCE = "".join((ROOT / "docs" / page).read_text() for page in ("reference.md", "ros.md"))


def test_the_parameter_page_is_what_make_reference_writes():
    assert (ROOT / "docs/parameters.md").read_text() == parameter_docs.generate_page()


def test_the_reference_names_every_topic_and_option():
    names = [topic.name for topic in vars(topics).values() if isinstance(topic, topics.Topic)]
    names += [field.name for field in fields(RunOptions)]
    assert [name for name in names if f"`{name}`" not in REFERENCE] == []


def test_every_parameter_file_in_the_manual_loads(tmp_path):
    examples = [
        text
        for page in PAGES
        for text in re.findall(r"```yaml\n(/\*\*.*?)```", page.read_text(), re.S)
    ]
    assert examples
    for text in examples:
        (tmp_path / "example.yaml").write_text(text)
        load_parameters(tmp_path / "example.yaml")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_control_stack_example_runs():
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    namespace = {}
    exec(example, namespace)
    assert namespace["stack"].get_status().follower.state == "finished"
