"""Finding out what is wrong in the console, and putting it right."""

import json
import re

import proton
from playwright.sync_api import expect

from busy_shop import client
from features.kit import CRON, DELAY, HOUR, KEY, ZONE, payloads, publish
from operating import api_fixture, broker_fixture, park_with_error  # noqa: F401
from support.waiting import eventually, sync


def search(console, text):
    console.fill({"Search messages": text})
    console.page.keyboard.press("Enter")


def test_one_message_among_50000_is_found_in_each_state_and_the_place_is_kept(console, broker):
    queue, channel = broker.queue(), broker.channel()
    broker.send(queue, "parked for Customer-7")
    park_with_error(channel, queue, "no")
    for number in range(50_000):
        channel.basic_publish("", queue, f"order {number:05}")
    publish(channel, "", queue, "ready", {"customer": "customer-7"})
    publish(channel, "", queue, "later", {DELAY: HOUR}, message_id="customer-7/1")
    sync(channel)

    console.open("queues", "/", queue)
    found = console.region("Messages").get_by_title("Show the whole message").locator("code")
    search(console, "customer-7")
    expect(found).to_have_text(["ready"])
    for tab, payload in [("Scheduled 1", "later"), ("Parked 1", "parked for Customer-7")]:
        console.press(tab)
        expect(found).to_have_text([payload])

    console.press("Ready 50,001")
    search(console, "order 499")
    expect(found.first).to_have_text("order 49900")
    console.press("Next")
    expect(found.first).to_have_text("order 49925")
    console.page.reload()
    expect(found.first).to_have_text("order 49925")
    expect(console.field("Search messages")).to_have_value("order 499")
    console.press("Discard all matching")
    expect(console.dialog).to_contain_text("every ready message with the text “order 499”")
    console.confirm("Discard")
    expect(console.notice).to_have_text("Discarded 100 messages.")


def test_history_is_from_before_the_tab_and_the_list_shows_what_grows(server, request):
    server.flags += ["--test-clock", "now"]
    broker, api = request.getfixturevalue("broker"), request.getfixturevalue("api")
    for name in ("calm", "filling"):
        broker.send(broker.queue(name=name))
    assert api.call("POST", "clock", "advance", json={"by": "8m"}).ok
    for _ in range(41):
        broker.send("filling")

    console = request.getfixturevalue("console")
    console.open("queues", "/", "filling")
    expect(console.main.locator(".tile", has_text="Oldest ready")).to_contain_text("8m")
    backlog = console.region("Backlog")
    expect(backlog).to_contain_text("Ready42")
    backlog.locator(".u-over").hover()
    expect(backlog).to_contain_text("Ready1Unacked")
    console.press("Hour")
    assert "span=Hour" in console.page.url

    console.open("queues")
    console.press("Growth")

    def grows_at_the_top():
        broker.send("filling")
        top = console.main.locator("tbody tr").first.inner_text()
        return bool(re.match(r"filling\s+\+[\d.]+/s", top))

    eventually(grows_at_the_top, True, timeout=30, interval=0.1)
    expect(console.row("calm")).to_contain_text("steady")


def test_parked_messages_are_summed_by_cause_and_acted_on_by_cause(console, broker, api):
    queue, channel = broker.queue(), broker.channel()
    errors = ["timeout\n at a", "timeout\n at b", "timeout after 5s", "declined", ""]
    for number, error in enumerate(errors):
        broker.send(queue, f"timeout {number}")
        park_with_error(channel, queue, error)
    console.open("queues", "/", queue)
    causes = console.region("Parked messages by cause")
    expect(causes.locator("tbody tr").first).to_contain_text("timeoutrejected by a consumer2")
    console.press("Replay these", causes.locator("tbody tr").first)
    console.confirm("Replay")
    assert payloads(api.peek(queue, "ready")) == ["timeout 0", "timeout 1"]

    console.link("no error was noted").click()
    expect(console.region("Messages").locator("tbody code")).to_have_text(["timeout 4"])
    console.press("Discard 1 found")
    console.confirm("Discard")
    assert payloads(api.peek(queue, "parked")) == ["timeout 2", "timeout 3"]


def test_a_dead_letter_queue_shows_reason_source_and_time(console, broker):
    queue, dead = broker.dead_lettering()
    broker.send(queue, "rejected one")
    broker.answer(queue, broker.channel(), "drop")
    spring = {"x-original-exchange": "amq.topic", "x-original-routingKey": "k"}
    spring["x-exception-message"] = "no such customer"
    broker.send(dead, "recovered one", spring)
    console.open("queues", "/", dead)
    row = console.row("rejected one")
    expect(row).to_contain_text(re.compile(f"rejected by a consumer{queue}(just now|.* ago)"))
    expect(console.row("recovered one")).to_contain_text(
        re.compile("no such customer.*given up by the applicationamq.topic")
    )


def test_a_message_is_formatted_copied_downloaded_edited_and_replayed(console, broker):
    queue = broker.queue()
    body = '{"id":12345678901234567890,"total":12.50,"tags":[],"note":"' + "é" * 200_000 + '"}'
    broker.send(queue, body, message_id="big")
    broker.send(
        queue, '{"id":12345678901234567890,"total":12.50,"tags":[]}\r\n', message_id="small"
    )
    for _ in range(2):
        park_with_error(broker.channel(), queue, "BadTotal: too low\n at shop.Till")
    console.page.context.grant_permissions(["clipboard-read"])
    console.open("queues", "/", queue)

    console.row("big").get_by_title("Show the whole message").click()
    with console.page.expect_download() as download:
        console.press("Download")
    assert download.value.path().read_bytes() == body.encode()
    console.press("Copy")
    expect(console.dialog).to_contain_text("Copied.")
    assert console.page.evaluate("navigator.clipboard.readText()") == body
    console.press("Close")

    console.row("small").get_by_title("Show the whole message").click()
    expect(console.dialog.locator("pre")).to_have_count(2)
    assert console.dialog.locator("pre").all_text_contents() == [
        "BadTotal: too low\n at shop.Till",
        '{\n  "id": 12345678901234567890,\n  "total": 12.50,\n  "tags": []\n}',
    ]
    console.press("Edit and replay")
    console.fill({"Payload": '{"total":20}\n'})
    console.confirm("Replay")
    assert broker.take(queue).body == '{"total":20}\r\n'


def test_an_amqp_1_0_string_is_shown_and_edited_as_text(console, broker, connect10):
    queue, client10 = broker.queue(), connect10(port=broker.server.amqp_port)
    client10.connection.create_sender(queue).send(proton.Message(body="Zoë"))
    park_with_error(broker.channel(), queue, "no")
    console.open("queues", "/", queue)
    console.row("Zoë").get_by_title("Show the whole message").click()
    console.press("Edit and replay")
    console.fill({"Payload": "Zoë, again"})
    console.confirm("Replay")
    assert client10.connection.create_receiver(queue).receive(10).body == "Zoë, again"


def test_messages_are_moved_and_released(console, broker, api):
    queue, spare = broker.queue(), broker.queue()
    broker.send(queue, "later", {DELAY: HOUR})
    console.open("queues", "/", queue)
    console.press("Release", console.row("later"))
    console.confirm("Release")
    console.press("Ready 1")
    console.press("Move all")
    console.fill({"To queue": "nowhere"})
    console.expect_refusal("Move", "There is no queue “nowhere” in the vhost “/”.")
    console.fill({"To queue": spare})
    console.confirm("Move")
    assert payloads(api.peek(spare, "ready")) == ["later"]


def test_who_holds_unacked_messages_is_shown_and_found_by_name(console, broker):
    queue = broker.queue()
    for _ in range(4):
        broker.send(queue)
    stuck, getter = client(broker, "billing-7f9c"), client(broker, "cron-job")
    stuck.basic_qos(prefetch_count=3)
    stuck.basic_consume(queue, lambda *_: None)
    getter.basic_get(queue)

    console.open("queues")
    console.row(queue).get_by_role("link", name="4").click()
    holders = console.region("Messages").locator("tbody tr")
    expect(holders.get_by_role("link")).to_have_text(["billing-7f9c", "cron-job"])
    expect(holders.locator(".count.unacked")).to_have_text(["3", "1"])
    expect(console.region("Consumers").locator(".count.unacked")).to_have_text(["3"])

    console.open("connections")
    console.fill({"Filter by client name or address": "BILLING"})
    expect(console.main.locator("tbody a")).to_have_text(["billing-7f9c"])
    console.link("billing-7f9c").click()
    console.press("Close")
    console.confirm("Close")
    broker.wait_depth(queue, 3)


def test_a_queue_is_paused_and_resumed_and_a_tripped_one_says_so(console, broker, api):
    queue = broker.queue({"x-breaker-failures": 1, "x-breaker-wait": "1h"})
    console.open("queues", "/", queue)
    console.press("Pause")
    console.fill({"For how long": "10m"})
    console.confirm("Pause")
    expect(console.alert).to_contain_text("It resumes in 9m")
    console.link("Overview").click()
    console.link("1 queue").click()
    expect(console.row(queue)).to_contain_text("paused")
    console.link(queue).click()
    console.press("Resume")
    expect(console.alert).to_be_hidden()

    broker.send(queue)
    broker.answer(queue, broker.channel(), "nack")
    expect(console.alert).to_contain_text("One probe goes out every 1h")
    console.press("Resume")
    eventually(lambda: api.get("queues", "/", queue)["state"], "running")


def test_a_held_key_is_freed_in_one_step(console, broker, api):
    queue, channel = broker.queue({"x-group-by": "header:order"}), broker.channel()
    for order, event in [(7, "placed"), (71, "placed"), (7, "paid")]:
        broker.send(queue, f"{order} {event}", {"order": order})
    for _ in range(2):
        park_with_error(channel, queue, "no stock")
    console.open("queues", "/", queue)
    expect(console.alert).to_contain_text("hold 2 keys")
    console.press("Replay and free", console.row(re.compile("^7held"), console.region("Groups")))
    expect(console.notice).to_have_text("Replayed 1 message.")
    assert [broker.take(queue).body for _ in range(2)] == ["7 placed", "7 paid"]

    console.link("71").click()
    expect(console.region("Messages")).to_contain_text("Those with the key “71”")
    expect(console.button("Discard and free")).to_have_count(1)
    console.press("Discard and free")
    console.confirm("Discard")
    assert api.get("queues", "/", queue)["groups_held"] == 0


def test_recurring_messages_show_their_runs_in_words_and_are_cancelled(console, broker, api):
    queue = broker.queue()
    api.put("vhosts", "shop")
    api.put("queues", "shop", "jobs", durable=True)
    broker.send(queue, "report", {KEY: "sales", CRON: "0 9 * * MON-FRI", ZONE: "Europe/Berlin"})
    console.open("publish", query="?vhost=shop&key=jobs")
    console.fill({"Cron expression": "@every 1h", "Schedule key": "poll", "Payload": "go"})
    console.press("Publish")
    expect(console.notice).to_have_text("Published.")

    console.link("Recurring").click()
    expect(console.row("sales")).to_contain_text("At 09:00, Monday through Friday")
    expect(console.row("poll")).to_contain_text(
        re.compile(r"Every 1h.*(Today|Tomorrow) at .*in 59m")
    )
    console.press("report")
    console.press("Cancel", console.dialog)
    console.confirm("Cancel it")
    expect(console.row("sales")).to_be_hidden()
    assert api.get("schedules", "/")["items"] == []


def test_a_stream_shows_how_far_behind_each_reader_is(console, broker):
    stream = broker.queue({"x-queue-type": "stream"})
    for number in range(30):
        broker.send(stream, json.dumps(number))
    reader = client(broker, "feed")
    reader.basic_qos(prefetch_count=12)
    reader.basic_consume(stream, lambda *_: None, arguments={"x-stream-offset": "first"})
    console.open("queues", "/", stream)
    expect(console.main.locator(".tile", has_text="Offsets")).to_contain_text("0–29")
    expect(console.region("Readers").locator("td.number")).to_have_text(["12", "18", "12", "12"])
    expect(console.main.get_by_role("button", name=re.compile("Purge|Discard|Move"))).to_have_count(
        0
    )


def test_shovels_and_federation_are_set_up_watched_and_drawn(console, broker, api):
    api.put("vhosts", "far")
    api.put("exchanges", "far", "events", durable=True)
    broker.send(broker.queue(name="outbound"))
    broker.exchange(name="events")
    far = broker.server.amqp_url.replace("%2F", "far")
    console.open("shovels")
    console.press("New shovel")
    console.fill({"Name": "west", "Source name": "outbound", "Target URI": far})
    console.fill({"Target name": "inbound"})
    console.confirm("Create")
    expect(console.row("west")).to_contain_text("running1")
    console.press("New upstream")
    console.fill({"Name": "east", "URI": far})
    console.confirm("Create")
    api.put("policies", "/", "f", pattern="^events$", definition={"federation-upstream": "east"})
    expect(console.region("Federation links")).to_contain_text("running")
    expect(console.region("Upstreams")).to_contain_text("uri: amqp://127.0.0.1")

    console.open("topology", query="?vhost=%2F")
    expect(console.main.locator(".label.link")).to_have_count(2)
    expect(console.main.locator(".node.remote", has_text="inbound")).to_contain_text("127.0.0.1")

    lost = {"src-uri": "amqp://", "src-queue": "outbound", "dest-uri": far + "-gone"}
    api.put("parameters", "shovel", "/", "lost", value=lost | {"dest-queue": "q"})
    console.open("shovels")
    expect(console.row("lost")).to_contain_text(re.compile("stopped.*far-gone"))
    console.press("Delete", console.row("west"))
    console.confirm("Delete")
    assert [shovel["name"] for shovel in api.get("shovels")] == ["lost"]
