"""One browser tab, driven by Playwright, looking at a broker's console."""

import contextlib
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from harness.chromium import run_chromium

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def chromium():
    with run_chromium() as browser:
        yield browser


class Console:
    """One tab. Finds things as a person does, by role and label."""

    def __init__(self, page, origin):
        self.page = page
        self.origin = origin
        self.main = page.get_by_role("main")
        self.dialog = page.get_by_role("dialog")
        self.notice = page.get_by_role("status")
        self.alert = page.get_by_role("alert")
        self.title = page.get_by_role("heading", level=1)

    def sign_in(self, user="guest", password="guest"):
        self.page.goto(self.origin)
        self.fill({"User": user, "Password": password})
        self.page.keyboard.press("Enter")

    def enter(self, user="guest"):
        """Signs in as a user whose password is its name."""
        self.sign_in(user, user)
        expect(self.title).to_contain_text("Overview")
        return self

    def open(self, *segments, query=""):
        self.page.goto(f"{self.origin}#/{'/'.join(quote(s, safe='') for s in segments)}{query}")

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def region(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    def whereabouts(self, vhost="/"):
        return self.region(f"Where it is in the vhost {vhost}")

    def row(self, text, within=None):
        return (within or self.page).get_by_role("row").filter(has_text=text)

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def press(self, name, within=None):
        self.button(name, within).click()

    def field(self, label, within=None):
        return (within or self.page).get_by_label(label, exact=True)

    def fill(self, entries, within=None):
        for label, text in entries.items():
            self.field(label, within).fill(text)

    def choose(self, label, option):
        self.field(label).select_option(option)

    def unfold(self, *sections):
        for section in sections:
            self.dialog.locator("summary").get_by_text(section, exact=True).click()

    def confirm(self, name):
        self.press(name, self.dialog)
        expect(self.dialog).to_be_hidden()

    def expect_refusal(self, name, text):
        """Submits the dialog, which has to stay and say why."""
        self.press(name, self.dialog)
        expect(self.dialog.locator("footer").get_by_role("alert")).to_contain_text(text)


def origin_of(server):
    return f"http://127.0.0.1:{server.http_port}/"


@contextlib.contextmanager
def open_tab(chromium, origin, **options):
    """Signed out. Fails the test if a script throws, breaks its policy or leaves the broker."""
    faults = []

    def check_request(request):
        if not request.url.startswith((origin, "blob:")):
            faults.append(request.url)

    def check_log(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    with chromium.new_context(**{"viewport": {"width": 1280, "height": 900}, **options}) as context:
        console = Console(context.new_page(), origin)
        console.page.on("request", check_request)
        console.page.on("console", check_log)
        console.page.on("pageerror", lambda error: faults.append(error))
        try:
            yield console
        finally:
            print(console.page.locator("body").inner_text()[:3000])
    assert not faults


@pytest.fixture
def tab(chromium, broker):
    with open_tab(chromium, origin_of(broker.server)) as opened:
        yield opened


@pytest.fixture
def console(tab):
    """Signed in as guest."""
    return tab.enter()
