"""The credit and the licence texts of the data that the package is derived from."""

import re
import tomllib
from pathlib import Path

from alloyloop.domain.knowledge.fitted import descriptions

ROOT = Path(__file__).parents[1]
KNOWLEDGE = ROOT / "src/alloyloop/knowledge"
NOTICE = (ROOT / "NOTICE").read_text("utf-8")


def test_the_wheel_is_built_with_every_licence_text_that_the_notice_names():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    packed = {path for pattern in project["license-files"] for path in ROOT.glob(pattern)}
    named = {"LICENSE", "NOTICE", *re.findall(r"LICENSES/\S+\.txt", NOTICE)}
    assert packed == {ROOT / name for name in named}
    assert all(path.stat().st_size > 1000 for path in packed)


def test_the_notice_credits_every_source_of_the_shipped_tables_and_models():
    texts = [path.read_text("utf-8") for path in (ROOT / "scripts").glob("build_*.py")]
    texts += [path.read_text("utf-8") for path in KNOWLEDGE.rglob("*.toml")]
    texts.append((ROOT / "docs/reference/fitted-models.md").read_text("utf-8"))
    sources = re.findall(r"github\.com/[\w-]+/[\w-]+|10\.\d{4,5}/[\w-]+", "\n".join(texts))
    assert len({*sources}) >= 19 and not [source for source in sources if source not in NOTICE]


def test_a_licence_that_only_third_parties_report_is_credited_as_such():
    entries = NOTICE.split("\n\n")
    reported = [one for one in descriptions().values() if "third parties" in one.licence]
    assert reported
    for model in reported:
        mark = re.search(r"10\.\d{4,5}/\S+|Raiipa", model.source)[0]
        assert [model.licence in one for one in entries if mark in one] == [True]
