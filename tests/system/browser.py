"""One browser tab, driven by Playwright, looking at a broker's console."""

import shutil
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module", name="chromium")
def chromium_fixture():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "chromium is not on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic"]
        )


class Console:
    """One tab. Finds things as a person does, by role and label."""

    def __init__(self, page, server):
        self.page = page
        self.origin = f"http://127.0.0.1:{server.http_port}/"
        self.main = page.get_by_role("main")
        self.dialog = page.get_by_role("dialog")
        self.notice = page.get_by_role("status")

    def sign_in(self, user="guest", password="guest"):
        self.page.goto(self.origin)
        self.fill({"User": user, "Password": password})
        self.page.keyboard.press("Enter")

    def open(self, *segments, query=""):
        self.page.goto(f"{self.origin}#/{'/'.join(quote(s, safe='') for s in segments)}{query}")

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def region(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    def row(self, text):
        return self.page.get_by_role("row").filter(has_text=text)

    def press(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def fill(self, entries, within=None):
        for label, text in entries.items():
            (within or self.page).get_by_label(label, exact=True).fill(text)

    def confirm(self, name):
        self.press(name, self.dialog)
        expect(self.dialog).to_be_hidden()
