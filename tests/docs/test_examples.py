"""The manual's examples run, and print what the manual shows.

A block that starts with a comment such as `# study.yaml` is saved under that name. The commands of a
`console` block are run. So is any other `python` block, and the `output` block after it is what it prints. On a
reference page, each `yaml` block must be a valid part of a study.
"""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from study_helpers import ROOT

from foldrank.config.loading import Study, parse_study
from foldrank.planning.pipelines import resolve_pipelines

PAGES = sorted([ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md"), *ROOT.glob("[cd]*/README.md")])
GUIDES = ["tutorial", "extending", "python"]
REFERENCE_PAGES = [page for page in PAGES if page.stem not in GUIDES and "```" in page.read_text(encoding="utf-8")]


def find_code_blocks(text):
    return re.findall(r"^```(\w+)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def run_command(command, directory):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "CHECKOUT": str(ROOT)}
    process = subprocess.run(
        command,
        shell=True,
        cwd=directory,
        env=environment,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    assert process.returncode == 0, process.stdout
    return process.stdout.replace(f"{directory}/", "")


def assert_output_contains(expected, output):
    """The manual may leave lines out. Times differ from run to run."""

    def list_lines(text):
        masked = re.sub(r"[\d.]+ (s|minutes)\b", "TIME", text)
        return [line.rstrip() for line in masked.splitlines() if line.strip() not in ("", "…")]

    remaining = iter(list_lines(output))
    for line in list_lines(expected):
        assert line in remaining, f"{line}\nis not in\n{output}"


def run_examples(text, directory):
    count, output = 0, ""
    for language, block in find_code_blocks(text):
        if name := re.match(r"# (\w+\.(?:py|yaml))\n", block):
            (directory / name[1]).write_text(block, encoding="utf-8")
        elif language == "python":
            (directory / "example.py").write_text(block, encoding="utf-8")
            output = run_command("python example.py", directory)
        elif language == "output":
            assert_output_contains(block, output)
            count += 1
        elif language == "console":
            for command, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
                assert_output_contains(expected, run_command(command, directory))
                count += 1
    return count


@pytest.mark.slow
@pytest.mark.system
@pytest.mark.parametrize("page", GUIDES)
def test_guide_examples(page, tmp_path):
    assert run_examples((ROOT / f"docs/{page}.md").read_text(encoding="utf-8"), tmp_path) > 0


@pytest.mark.parametrize("page", REFERENCE_PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_reference_examples(page, tmp_path, capsys):
    for language, block in find_code_blocks(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(block, {})
        elif language == "output":
            assert_output_contains(block, capsys.readouterr().out)
        elif language == "yaml":
            content = YAML(typ="safe", pure=True).load(block)
            content = {"datasets": content} if isinstance(content, list) else content
            content = {"classifiers": [{"name": "lda", **content}]} if "steps" in content else content
            datasets = {} if "suite" in content else {"datasets": [{"bundled": "wine"}]}
            parse_study(datasets | content, study := Study(tmp_path))
            assert resolve_pipelines(study) and study.errors == []


@pytest.mark.slow
def test_api_reference_is_current():
    format_reference = runpy.run_path(str(ROOT / "docs/generate_api.py"))["format_reference"]
    assert (ROOT / "docs/api.md").read_text(encoding="utf-8") == format_reference() + "\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text(encoding="utf-8")):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        headings = (
            re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            if anchor and target.exists()
            else []
        )
        anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
        broken += [link] * (not target.exists() or anchor not in ["", *anchors])
    assert broken == []
