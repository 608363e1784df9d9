"""The console's single sign-on, in real Chromium."""

import time

import pytest
from playwright.sync_api import expect

from browser import Console, origin_of
from features.kit import Api
from issuer import CLIENT, issuer_fixture  # noqa: F401
from support.waiting import eventually


@pytest.fixture
def tab(chromium, server, issuer):
    server.flags += [*issuer.flags, "--oauth-client-id", CLIENT]
    server.start()
    eventually(lambda: "/keys" in issuer.requests, True)
    with chromium.new_context() as context:
        yield Console(context.new_page(), origin_of(server))
    assert "eyJ" not in server.log.read_text()


def test_a_sign_on_leads_to_the_page_asked_for_and_lasts_as_the_issuer_allows(tab, server, issuer):
    Api(server).put("queues", "/", "orders", durable=True)
    issuer.signs_on["life"] = 1
    tab.open("queues")
    tab.press("Single sign-on")
    expect(tab.link("orders")).to_be_visible()
    assert tab.page.url == f"{tab.origin}#/queues"
    assert "eyJ" not in tab.page.evaluate("JSON.stringify([localStorage, sessionStorage])")

    time.sleep(1)
    tab.page.reload()
    expect(tab.link("orders")).to_be_visible()
    expect(tab.page.get_by_text("till")).to_be_visible()
    assert issuer.requests.count("/token") > 1

    issuer.is_down = True
    expect(tab.page.get_by_role("button", name="Single sign-on")).to_be_visible()


def test_signing_on_again_keeps_an_open_form(tab, server):
    tab.open("queues")
    tab.press("Single sign-on")
    tab.press("New queue")
    tab.fill({"Name": "half typed"})
    server.stop("SIGKILL")
    server.start(same_ports=True)
    tab.press("Single sign-on")
    expect(tab.page.get_by_text("Your session has ended")).to_have_count(0)
    tab.confirm("Create")
    assert Api(server).get("queues", "/", "half typed")


def test_a_sign_on_that_fails_says_why(tab, issuer):
    alert = tab.page.get_by_role("alert")
    tab.page.goto(f"{tab.origin}?code=planted&state=planted")
    expect(alert).to_contain_text("not started in this tab")
    assert "/token" not in issuer.requests
    for signs_on, why in [
        (None, "access_denied"),
        ({"scopes": ["read:*/*"]}, "no tag for the console"),
        ({"scopes": ["tag:management"], "aud": "other"}, "log says why"),
    ]:
        issuer.signs_on = signs_on
        tab.press("Single sign-on")
        expect(alert).to_contain_text(why)
    tab.sign_in()
    expect(tab.page.get_by_role("heading", name="Overview")).to_be_visible()
