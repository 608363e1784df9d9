"""Every page of the console, in both themes and on a phone.

With CONSOLE_PICTURES set to a folder, it also leaves a picture of each there.
"""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

import busy_shop
from browser import open_tab, origin_of
from features.kit import Api, Broker
from support.server import ROOT, Server

AXE = ROOT / "console/node_modules/axe-core/axe.min.js"
SERIOUS_FAULTS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
    .filter(({impact}) => impact === "serious" || impact === "critical")
    .map(({id, nodes}) => [id, nodes[0].html, nodes[0].failureSummary])"""
OUT_OF_REACH = """() => [...document.querySelectorAll("button, a[href], input, td")]
    .filter((element) => !element.closest(".pictures"))
    .filter((element) => element.getBoundingClientRect().right > innerWidth)
    .map((element) => element.outerHTML.slice(0, 200))"""

# A name, an address, a text that shows when it has loaded, and a button that opens a dialog.
VIEWS = [
    ("overview", "overview", "Free disk", None),
    ("find", "messages?id=placed-10401", "rejected by a consumer", None),
    ("queues", "queues", "shipping", None),
    ("new-queue", "queues", "shipping", "New queue"),
    ("queue", "queues/%2F/payments?tab=parked", "Replay these", None),
    ("message", "queues/%2F/payments?tab=parked&match=10401", "placed-10401", "order"),
    ("scheduled", "queues/%2F/payments?tab=scheduled", "cart-0", None),
    ("unacked", "queues/%2F/payments?tab=unacked", "Held by", None),
    ("dead-letters", "queues/%2F/dead-letters", "rejected by a consumer", None),
    ("groups", "queues/%2F/shipping", "Replay and free", None),
    ("paused", "queues/%2F/sms", "Resume", None),
    ("stream", "queues/%2F/audit", "warehouse-feed", None),
    ("exchanges", "exchanges", "reminders", None),
    ("exchange", "exchanges/%2F/reminders", "Release all", None),
    ("recurring", "recurring", "daily-sales", None),
    ("topology", "topology", "shovel to-staging", None),
    ("connections", "connections", "billing-7f9c", None),
    ("connection", "connections?name=billing", "1 found", "billing-7f9c"),
    ("publish", "publish", "Cron expression", None),
    ("policies", "policies", "max-length", None),
    ("policy", "policies?vhost=%2F", "retry-schedule", "Edit"),
    ("shovels", "shovels", "to-staging", None),
    ("new-shovel", "shovels", "to-staging", "New shovel"),
    ("cluster", "cluster", "runs alone", None),
    ("users", "users", "max-queues", None),
    ("new-permission", "users", "on-call", "New permission"),
    ("definitions", "definitions", "Only check it", None),
]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("shop")) as server:
        server.flags += ["--heartbeat", "0"]
        broker = Broker(server)
        broker.start()
        busy_shop.define(broker, Api(server))
        _clients = busy_shop.fill(broker, Api(server))
        yield server


def each_view(tab, look):
    """Yields the name of each, once it is on the screen."""
    folder = os.environ.get("CONSOLE_PICTURES")

    def shown(name):
        expect(tab.page.locator(".loading")).to_have_count(0)
        if folder:
            tab.page.wait_for_timeout(700)
            whole = not tab.dialog.is_visible()
            tab.page.screenshot(path=Path(folder, f"{name}-{look}.png"), full_page=whole)
        return name

    tab.page.goto(tab.origin)
    expect(tab.button("Sign in")).to_be_visible()
    yield shown("sign-in")
    tab.enter()
    for name, address, text, opener in VIEWS:
        tab.open("none")
        expect(tab.title).to_have_text("Not found")
        tab.page.goto(f"{tab.origin}#/{address}")
        expect(tab.main).to_contain_text(text)
        if opener:
            tab.main.locator("td a, td button, header button").get_by_text(opener).first.click()
            expect(tab.dialog.or_(tab.region("Channels"))).to_be_visible()
        yield shown(name)


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_each_page_fits_the_window_and_axe_finds_no_serious_fault(chromium, shop, theme):
    faults = {}
    with open_tab(chromium, origin_of(shop), color_scheme=theme) as tab:
        tab.page.add_init_script(path=AXE)
        for name in each_view(tab, theme):
            assert tab.page.evaluate(OUT_OF_REACH) == [], name
            if found := tab.page.evaluate(SERIOUS_FAULTS):
                faults[name] = found
    assert faults == {}


def test_on_a_phone_the_menu_is_one_line_and_nothing_needs_scrolling_sideways(chromium, shop):
    with open_tab(chromium, origin_of(shop), viewport={"width": 375, "height": 667}) as tab:
        for name in each_view(tab, "phone"):
            assert tab.page.evaluate(OUT_OF_REACH) == [], name
            assert tab.page.evaluate("document.documentElement.scrollWidth") == 375, name
        assert tab.page.get_by_role("banner").bounding_box()["height"] < 60
        tab.press("Menu")
        tab.link("Queues").click()
        expect(tab.title).to_contain_text("Queues")
        expect(tab.link("Exchanges")).to_be_hidden()
