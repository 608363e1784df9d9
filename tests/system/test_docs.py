"""The examples in the manual run, and print what their comments say. Its links lead somewhere."""

import re
import subprocess
import sys

import pytest

from support.server import ROOT, environment

PAGES = sorted(
    page for where in ("*.md", "docs/*.md", "examples/*/README.md") for page in ROOT.glob(where)
)


@pytest.mark.parametrize(
    "page", ["delays", "retry", "dedupe", "groups", "recurring", "exchanges", "streams"]
)
def test_the_examples_of_a_page_print_what_it_shows(server, page):
    text = (ROOT / "docs" / f"{page}.md").read_text()
    program = "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
    shown = re.findall(r"print\(.*\)  # (.*)", program)
    printed = subprocess.check_output(
        [sys.executable, "-c", program],
        env=environment({"AMQP_URL": server.start().amqp_url}),
        text=True,
        timeout=30,
    )
    assert shown
    assert printed.splitlines() == shown


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_heading():
    broken = []
    for page in PAGES:
        prose = re.sub(r"```.*?```|\n    .*?(?=\n)", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
