"""The console's forms, errors, rights and keyboard."""

import json
import re

from playwright.sync_api import expect

from features.kit import DELAY, HOUR
from operating import add_user, api_fixture, broker_fixture, park  # noqa: F401


def test_a_new_queue_has_real_fields_that_need_their_units(console, api):
    console.open("queues")
    console.press("New queue")
    console.unfold("Retry", "Dedupe", "Tracing", "Groups", "Pace", "Limits", "Other arguments")
    console.fill({"Name": "sms", "Key": "x-retry-shedule", "Value": "1s"})
    console.expect_refusal("Create", "'x-retry-shedule' would have no effect")
    console.fill({"Key": "x-message-ttl", "Value": "30"})
    console.expect_refusal("Create", "in its own field, “Messages expire after”")
    console.fill({"Key": "", "Value": "", "Messages expire after": "30"})
    console.expect_refusal("Create", "“30” is not a time with its unit")
    console.fill(
        {
            "Messages expire after": "1h 30m",
            "Waits between tries": "10s, 1m",
            "Drop repeats for": "1h",
            "Keep events for": "1d",
            "Key is in": "header:tenant",
            "Delivery rate": "100/s",
            "Largest total size": "2 MiB",
        }
    )
    console.choose("When full", "reject-publish")
    for kind in ("stream", "classic"):
        console.choose("Type", kind)
    console.confirm("Create")
    assert api.get("queues", "/", "sms")["arguments"] == {
        "x-queue-type": "classic",
        "x-message-ttl": 5_400_000,
        "x-retry-schedule": "10s,1m",
        "x-dedup-window": "1h",
        "x-track": "1d",
        "x-group-by": "header:tenant",
        "x-delivery-rate": "100/s",
        "x-max-length-bytes": 2 << 20,
        "x-overflow": "reject-publish",
    }


def test_saving_a_policy_unchanged_keeps_every_key(console, api):
    definition = {"message-ttl": 90_001, "max-length-bytes": 1025, "dead-letter-exchange": ""}
    definition |= {"ha-mode": "all", "nack-counts": False, "track": 60_000, "expires": 7_200_000}
    api.put("policies", "/", "old", pattern="^a", definition=definition, priority=-3)
    before = api.get("policies")
    console.open("policies")
    console.press("Edit")
    expect(console.field("Delete when unused for")).to_have_value("2h")
    console.confirm("Save")
    assert api.get("policies") == before


def test_an_operator_policy_is_made_with_only_its_own_keys(console, api):
    console.open("policies")
    console.press("New operator policy")
    console.unfold("Limits", "Dead letters and parking")
    expect(console.field("Dead-letter exchange")).to_have_count(0)
    console.fill({"Name": "cap", "Pattern": ".", "Most messages": "1000"})
    console.confirm("Create")
    expect(console.region("Operator policies")).to_contain_text("max-length: 1000")
    assert api.get("operator-policies", "/", "cap")["definition"] == {"max-length": 1000}


def test_an_exchange_binds_a_queue_that_is_offered_from_a_list(console, broker):
    for name in ("mail", "mail.bulk", "sms"):
        broker.queue(name=name)
    console.open("exchanges", "/", "amq.topic")
    console.press("Bind", console.region("Routes to"))
    console.fill({"To": "mai", "Routing key": "a.*"})
    expect(console.dialog.locator("datalist option")).to_have_count(2)
    console.expect_refusal("Bind", "There is no queue “mai” in the vhost “/”.")
    console.fill({"To": "mail"})
    console.confirm("Bind")
    broker.publish("amq.topic", "a.b")
    assert broker.depth("mail") == 1


def test_errors_say_what_is_missing(tab, api):
    tab.sign_in(*add_user(api, "app", ""))
    expect(tab.alert).to_contain_text("no tag for the console")
    add_user(api, "viewer", "management")
    api.put("vhosts", "shop")
    tab.enter("viewer")
    for address, text in [
        (("queues", "/", "gone"), "There is no queue “gone” in the vhost “/”."),
        (("exchanges", "/", "gone"), "There is no exchange “gone” in the vhost “/”."),
        (("connections", "/", "gone"), "There is no connection “gone”."),
        (("queues", "shop", "any"), "You have no permission in this vhost."),
        (("users",), "This page needs the tag “administrator”."),
    ]:
        tab.open(*address)
        expect(tab.main).to_contain_text(text)


def test_only_what_the_user_may_do_is_offered(tab, broker, api):
    for name in ("own", "readable", "other"):
        park(broker, broker.queue({"x-delivery-limit": 0}, name=name), "stuck")
        broker.send(name, headers={DELAY: HOUR})
    add_user(api, "viewer", "management", configure="", write="", read="")
    add_user(api, "dev", "management", configure="^own$", write="^own$", read="^(own|readable)$")
    acts = re.compile("^(New|Pause|Purge|Delete|Bind|Edit|(Replay|Move|Discard) all)")
    offered = tab.main.get_by_role("button").filter(has_text=acts)

    tab.enter("dev")
    everything = ["Pause", "Purge", "Delete", "Replay all", "Move all", "Discard all", "Bind"]
    for name, shown, expected in [
        ("own", "stuck", everything),
        ("readable", "stuck", ["Purge"]),
        ("other", "needs the read right", []),
    ]:
        tab.open("queues", "/", name, query="?tab=parked")
        expect(tab.title).to_contain_text(name)
        expect(tab.region("Messages")).to_contain_text(shown)
        expect(offered).to_have_text(expected)
    tab.press("Sign out")
    expect(tab.field("Password")).to_be_visible()

    tab.enter("viewer")
    expect(tab.link("Publish")).to_have_count(0)
    for page in ("Queues", "Exchanges", "Policies"):
        tab.link(page).click()
        expect(tab.title).to_contain_text(page)
        expect(offered).to_have_count(0)


def test_a_new_permission_starts_at_nothing_and_says_that_read_allows_purge(console, api):
    api.put("users", "app", password_hash="", tags="")
    console.open("users")
    expect(console.row("app")).to_be_visible()
    console.press("New permission")
    expect(console.field("Read")).to_have_accessible_description(re.compile("purge"))
    console.choose("User", "app")
    console.confirm("Create")
    permission = api.get("permissions", "/", "app")
    assert [permission[right] for right in ("configure", "write", "read")] == ["", "", ""]


def test_definitions_are_exported_checked_and_imported(console, broker):
    broker.queue(name="kept")
    console.open("definitions")
    with console.page.expect_download() as download:
        console.press("Export")
    exported = json.loads(download.value.path().read_text())
    assert [queue["name"] for queue in exported["queues"]] == ["kept"]

    exported["queues"].append({"vhost": "/", "name": "added"})
    exported["exchanges"].append({"vhost": "/", "name": "odd", "type": "x-unknown"})
    saved = json.dumps(exported, indent=2).replace("\n", "\r\n").encode("utf-8-sig")
    console.field("File").set_input_files(
        {"name": "d.json", "mimeType": "text/plain", "buffer": saved}
    )
    console.press("Import")
    expect(console.alert).to_contain_text("Nothing was imported")
    expect(console.region("Cannot be taken")).to_contain_text("x-unknown")
    console.page.get_by_label("Take the rest").check()
    console.page.get_by_label("Only check it").check()
    console.press("Import")
    expect(console.notice).to_contain_text("Nothing was changed.")
    assert not broker.exists("added")
    console.page.get_by_label("Only check it").uncheck()
    console.press("Import")
    expect(console.notice).to_contain_text("Imported the file into the whole broker, but for")
    assert broker.exists("added")


def test_the_focus_stays_in_the_list_after_a_row_has_gone(console, broker):
    queue = broker.queue({"x-delivery-limit": 0})
    park(broker, queue, "first", "second", "third")
    console.open("queues", "/", queue, query="?tab=parked")
    console.button("Replay", console.row("second")).press("Enter")
    expect(console.row("third")).to_be_focused()
    console.press("Discard", console.row("third"))
    console.confirm("Discard")
    expect(console.row("first")).to_be_focused()
    console.row("first").get_by_title("Show the whole message").click()
    console.press("Discard", console.dialog)
    console.confirm("Discard")
    expect(console.region("Messages")).to_be_focused()


def test_a_reason_and_a_state_have_the_same_words_everywhere(console, broker):
    queue = broker.queue({"x-delivery-limit": 0, "x-track": "1h"})
    park(broker, queue, "stuck")
    broker.send(queue, message_id="held")
    broker.take(queue, broker.channel())
    console.open("queues", "/", queue)
    expect(console.region("Parked messages by cause")).to_contain_text("out of tries")
    expect(console.row("stuck")).to_contain_text("out of tries")
    console.link("stuck").click()
    expect(console.whereabouts()).to_contain_text("out of tries")
    console.press("Show")
    expect(console.dialog).to_contain_text("out of tries")
    console.open("messages", query="?id=held")
    expect(console.whereabouts().locator("strong")).to_have_text("Unacked")
