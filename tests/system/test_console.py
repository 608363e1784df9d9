"""The console in real Chromium, against a real broker."""

import re

from playwright.sync_api import expect

from features.kit import DELAY, HOUR, KEY, payloads, publish
from operating import api_fixture, broker_fixture, park  # noqa: F401
from support.waiting import eventually

DLX, DLK = "x-dead-letter-exchange", "x-dead-letter-routing-key"


def test_signing_in_needs_the_password_and_signing_out_ends_the_session(tab, api):
    tab.sign_in(password="wrong")
    expect(tab.alert).to_have_text("The user or the password is wrong.")
    tab.sign_in()
    expect(tab.region("Message rates")).to_contain_text("Published")
    tab.page.reload()
    expect(tab.region("Nodes")).to_contain_text("running")

    token = tab.page.evaluate("localStorage['waybill.token']")
    bearer = {"auth": None, "headers": {"Authorization": f"Bearer {token}"}}
    assert api.call("GET", "whoami", **bearer).status_code == 200
    tab.press("Sign out")
    expect(tab.page.get_by_label("Password")).to_be_visible()
    assert api.call("GET", "whoami", **bearer).status_code == 401


def test_parked_message_is_found_traced_replayed_and_consumed(console, broker):
    broker.queue({"x-retry-schedule": "20ms", "x-track": "1h"}, name="payments")
    broker.send("payments", "charge 12.50", message_id="4711")
    worker = broker.inbox("payments")
    worker.settle(worker.retry([20])[-1], "nack")

    console.link("Queues").click()
    console.row("payments").get_by_role("cell").nth(5).get_by_role("link", name="1").click()
    expect(console.row("charge 12.50")).to_contain_text("out of tries")
    console.link("4711").click()
    story = ["published", "delivered", "returned", "delivered", "parked"]
    expect(console.region("Timeline in the vhost /").locator(".badge")).to_contain_text(story)
    expect(console.whereabouts()).to_contain_text("Parked")

    console.press("Replay")
    expect(console.notice).to_have_text("Replayed 1 message.")
    replayed = worker.next()
    assert replayed.body == "charge 12.50"
    worker.settle(replayed, "ack")
    expect(console.whereabouts().locator("strong")).to_have_text(["Acked"])
    expect(console.region("Timeline in the vhost /").locator(".badge")).to_contain_text(
        ["replayed", "acked"]
    )


def test_search_says_when_the_next_try_is(console, broker):
    queue = broker.queue({"x-retry-schedule": "90m", "x-track": "1h"})
    broker.send(queue, message_id="a/b ?#%")
    broker.answer(queue, broker.channel(), "nack")

    console.link("Find a message").click()
    console.fill({"Message id": "unknown"})
    console.press("Find")
    expect(console.main).to_contain_text("No trace of “unknown”")
    console.fill({"Message id": "a/b ?#%"})
    console.press("Find")
    expect(console.whereabouts()).to_contain_text(re.compile(r"next try in 1h (2\d|30)m"))


def test_scheduled_message_is_published_charted_and_cancelled(console, broker, api):
    broker.queue(name="reminders")
    broker.send("reminders", "keep me", {DELAY: 3 * HOUR, KEY: "other"})
    console.open("publish")
    entries = {
        "Routing key": "nowhere",
        "Payload": "drop me",
        "Delay": "30m",
        "Schedule key": "a/1",
    }
    console.fill(entries)
    console.press("Publish")
    expect(console.page.get_by_role("alert")).to_contain_text("No queue took the message")
    console.fill({"Routing key": "reminders"})
    console.press("Publish")
    expect(console.notice).to_have_text("Published.")

    console.open("queues", "/", "reminders")
    expect(console.region("Falling due")).to_contain_text("1 due in this span, 1 later")
    console.press("Cancel", console.row("drop me"))
    assert api.figures("reminders") == (0, 2, 0)
    console.confirm("Cancel it")
    expect(console.row("drop me")).to_be_hidden()
    assert payloads(api.peek("reminders", "scheduled")) == ["keep me"]

    console.press("Cancel by key")
    console.fill({"Schedule key": "other"})
    console.confirm("Cancel it")
    assert api.figures("reminders") == (0, 0, 0)


def test_markup_chinese_and_binary_are_shown_as_text(console, broker):
    markup = "<img src=x onerror=alert(1)>"
    name = f"订单/{markup}"
    broker.queue(name=name)
    headers = {markup: markup, "serial": 2**63 - 1}
    broker.send(name, f"<script>alert(1)</script>{markup}", headers, message_id=markup)
    broker.send(name, "订单已超时", message_id="中文")
    broker.send(name, b"\xff\x00<b>", message_id="raw")

    for page in ["Topology", "Queues"]:
        console.link(page).click()
        expect(console.page.get_by_role("heading", name=page)).to_be_visible()
        expect(console.main).to_contain_text(name)
    console.link(name).click()
    expect(console.row("中文")).to_contain_text("订单已超时")
    expect(console.row("raw")).to_contain_text("ff 00 3c 62 3e")
    console.row("<script>").get_by_role("button").click()
    expect(console.dialog.locator("pre")).to_have_text(f"<script>alert(1)</script>{markup}")
    expect(console.dialog).to_contain_text("9223372036854775807")
    assert console.page.locator("main img, dialog img, body script").count() == 0
    assert broker.depth(name) == 3


def test_destructive_actions_ask_first_and_enter_alone_backs_out(console, broker, api):
    broker.queue({"x-delivery-limit": 0}, name="jobs")
    park(broker, "jobs", "first", "second", "third")
    broker.send("jobs")
    console.open("queues", "/", "jobs", query="?tab=parked")

    for action in ["Discard all", "Replay all", "Purge", "Delete"]:
        console.page.get_by_role("button", name=action).focus()
        console.page.keyboard.press("Enter")
        expect(console.dialog).to_contain_text("“jobs” in the vhost “/”?")
        console.page.keyboard.press("Enter")
        expect(console.dialog).to_be_hidden()
        expect(console.page.get_by_role("button", name=action)).to_be_focused()
    assert api.figures("jobs") == (1, 0, 3)

    console.row("second").get_by_role("checkbox").check()
    console.press("Discard 1 chosen")
    console.confirm("Discard")
    assert payloads(api.peek("jobs", "parked")) == ["first", "third"]
    console.press("Purge")
    console.confirm("Purge")
    assert api.figures("jobs") == (0, 0, 2)
    console.press("Delete")
    console.confirm("Delete")
    expect(console.main).to_contain_text("There are no queues yet.")
    assert not broker.exists("jobs")


def test_topology_flags_only_real_dead_ends_and_a_hot_requeue_loop(console, broker):
    work, dead = broker.exchange(name="work"), broker.exchange("topic", name="dead")
    broker.queue(bind=(dead, "#.mail.*"), name="morgue")
    broker.queue({DLX: dead, DLK: "a.b.mail.c"}, name="matched")
    broker.queue({DLX: dead}, bind=(work, "mail.out"), name="keeps-its-key")
    broker.queue({DLX: "", DLK: "morgue"}, name="direct")
    broker.queue({DLX: "gone"}, name="no-exchange")
    broker.queue({DLX: broker.exchange(name="bare")}, name="no-binding")
    broker.queue({DLX: dead}, bind=(work, "sms.out"), name="wrong-key")
    broker.queue({DLX: "", DLK: "gone"}, name="no-queue")
    console.open("topology")
    flagged = console.alert.get_by_role("link")
    expect(flagged).to_have_count(4)
    faulty = ["no-binding", "no-exchange", "no-queue", "wrong-key"]
    assert sorted(flagged.all_inner_texts()) == faulty
    console.fill({"Filter by name": "keeps"})
    drawn = console.page.locator(".node strong")
    expect(drawn).to_have_count(4)
    assert sorted(drawn.all_inner_texts()) == ["dead", "keeps-its-key", "morgue", "work"]

    spinning, channel = broker.queue(name="spinning"), broker.channel()
    broker.send(spinning, message_id="poison")
    console.open("topology")
    node = console.page.locator(".node", has_text="spinning")

    def spin():
        for _ in range(30):
            broker.answer(spinning, channel, "nack")
        return node.inner_text().split("\n")[-1].strip()

    eventually(spin, "hot requeue loop", timeout=30, interval=0.2)
    expect(console.page.get_by_role("alert").filter(has_text="Hot")).to_contain_text("poison")


def test_dead_letters_are_replayed_through_what_the_console_declared(console, broker):
    broker.queue({DLX: "dead"}, name="jobs")
    for kind, name in [("exchange", "dead"), ("queue", "morgue")]:
        console.open(f"{kind}s")
        console.press(f"New {kind}")
        console.fill({"Name": name})
        console.confirm("Create")
        expect(console.page.get_by_role("heading", name=name)).to_be_visible()
    console.press("Bind")
    console.fill({"From exchange": "dead", "Routing key": "jobs"})
    console.confirm("Bind")

    broker.send("jobs", "second chance")
    broker.answer("jobs", broker.channel(), "drop")
    console.page.reload()
    console.press("Replay", console.row("second chance"))
    assert broker.take("jobs").body == "second chance"
    console.press("Remove")
    console.confirm("Remove")
    expect(console.region("Receives from").get_by_role("link")).to_have_text(["(default)"])


def test_a_queue_gets_the_chosen_type_and_any_delayed_exchange_shows_what_it_holds(
    console, broker, api
):
    api.put("vhosts", "/", default_queue_type="quorum")
    console.open("queues")
    console.press("New queue")
    console.fill({"Name": "plain"})
    console.confirm("Create")
    expect(console.page.get_by_role("heading", name="plain")).to_be_visible()
    assert api.get("queues", "/", "plain")["type"] == "classic"

    later = broker.exchange(arguments={"x-delayed-exchange": "true"})
    broker.publish(later, "k", "on hold", {"x-delay": HOUR})
    console.open("exchanges", "/", later)
    expect(console.row("on hold")).to_be_visible()


def test_long_lists_are_paged_sorted_and_filtered(console, broker):
    channel = broker.channel()
    for number in range(120):
        channel.queue_declare(f"tenant-{number:03}")
    for number in range(30):
        publish(broker.admin, "", "tenant-077", f"job {number:02}")
    names = console.page.locator("tbody td:first-child a")

    console.open("queues")
    console.press("Next")
    expect(names).to_have_text([f"tenant-{number:03}" for number in range(50, 100)])
    console.fill({"Filter by name": "t-07"})
    expect(names).to_have_count(10)
    console.press("Ready")
    expect(names.first).to_have_text("tenant-077")
    console.link("tenant-077").click()
    expect(console.row("job 24")).to_be_visible()
    console.press("Next")
    expect(console.row("job ")).to_contain_text([f"job {number}" for number in range(25, 30)])


def test_policy_user_and_connection_are_managed(console, broker, api):
    queue = broker.queue()
    console.open("policies")
    console.press("New policy")
    console.unfold("Retry")
    console.fill({"Name": "retry", "Pattern": ".", "Waits between tries": "soon"})
    console.expect_refusal("Create", "Waits between tries: “soon” is not a time")
    console.fill({"Waits between tries": "1s, 1m"})
    console.confirm("Create")
    applied = api.get("queues", "/", queue)["effective_policy_definition"]
    assert applied == {"retry-schedule": "1s,1m"}

    console.open("users")
    console.press("New user")
    console.fill({"Name": "运维", "Password": "密码"})
    console.confirm("Create")
    console.press("Edit", console.row("运维"))
    console.dialog.get_by_label("monitoring:").check()
    console.confirm("Save")
    console.press("Limit a vhost")
    console.fill({"At most": "7"})
    console.confirm("Save")
    assert api.get("vhost-limits") == [{"vhost": "/", "value": {"max-queues": 7}}]
    console.press("Remove", console.row("max-queues"))
    console.confirm("Remove")
    assert api.get("vhost-limits") == []

    console.open("connections")
    console.row("running").get_by_role("link").click()
    expect(console.region("Channels")).to_contain_text("confirms")
    console.press("Close")
    console.confirm("Close")
    eventually(lambda: api.get("connections"), [])

    console.press("Sign out")
    expect(console.page.get_by_label("Password")).to_be_visible()
    console.sign_in("运维", "密码")
    expect(console.region("Nodes")).to_be_visible()
    expect(console.link("Users")).to_be_hidden()


def test_an_amqp_1_0_connection_shows_its_links(console, broker, connect10):
    queue = broker.queue()
    broker.send(queue, "m")
    connect10(port=broker.server.amqp_port).receiver(queue, name="reader", credit=8).take()
    console.open("connections")
    console.row("AMQP 1.0").get_by_role("link").click()
    expect(console.row("reader")).to_contain_text(f"receives{queue}07")
    expect(console.region("Sessions")).to_contain_text("window")
