"""The generated pages are current, and the guides for contributors are true."""

import ast
import re
import tomllib
from collections import Counter
from types import ModuleType

import pytest
from lab_bench import DOCS, spec

import alloyloop

ROOT = DOCS.parent
PACKAGE = ROOT / "src/alloyloop"
GUIDE = (ROOT / "CONTRIBUTING.md").read_text("utf-8")


@pytest.fixture(scope="module")
def generated():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "scripts")
        from build_reference import generated_pages

        return generated_pages()


def test_the_generated_pages_are_current(generated):
    stale = [path for path, text in generated.items() if (DOCS / path).read_text("utf-8") != text]
    assert not stale, "Run: python scripts/build_reference.py"


def test_the_python_reference_has_every_public_name(generated):
    text = generated["reference/python.md"] + generated["reference/fields.md"]
    calls = [name for name in vars(alloyloop.Campaign) if not name.startswith("_")]
    headings = set(re.findall(r"^#+ (\w+)$", text, re.MULTILINE))
    assert {*alloyloop.__all__, *calls} - headings == set()


def test_every_page_is_in_the_sites_menu():
    menu = re.findall(r'"([\w/-]+\.md)"', (ROOT / "zensical.toml").read_text())
    assert sorted(menu) == sorted(page.relative_to(DOCS).as_posix() for page in DOCS.rglob("*.md"))


@pytest.mark.parametrize("name", ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"])
def test_the_links_outside_the_site_lead_to_files(name):
    targets = re.findall(r"\]\(([^)#]+)", (ROOT / name).read_text("utf-8"))
    assert targets and [target for target in targets if not (ROOT / target).exists()] == []


def test_the_modules_that_the_guide_names_exist():
    files = [file.as_posix() for file in ROOT.glob("[sbt]*/**/*.py")]
    named = re.findall(r"`([\w/]+\.py)`", GUIDE)
    assert (
        named and [name for name in named if not any(f.endswith(f"/{name}") for f in files)] == []
    )


def test_the_guides_file_format_reads_its_example():
    from alloyloop.adapters.instruments import RawFile

    code = next(block for block in GUIDE.split("```python\n")[1:] if "DENSIMETER" in block)
    densimeter = ModuleType("densimeter")
    exec(code.partition("```")[0], vars(densimeter))
    reading = densimeter.read(RawFile("a.txt", b"DENSIMETER B7 7.85", spec()))
    assert reading.names == ["B7"] and reading.table.rows == [(2, ["7.85"])]


def test_the_citation_has_the_packages_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text()


def test_no_two_classes_share_a_name():
    trees = (ast.parse(file.read_text("utf-8")) for file in PACKAGE.rglob("*.py"))
    nodes = (node for tree in trees for node in ast.walk(tree))
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
