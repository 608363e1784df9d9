"""The console does what was asked, once, and says only what is so."""

import pytest
from playwright.sync_api import expect

from features.kit import CRON, DELAY, HOUR, KEY, payloads, publish
from operating import api_fixture, broker_fixture, park  # noqa: F401
from support.waiting import eventually

DLX, DLK = "x-dead-letter-exchange", "x-dead-letter-routing-key"
TRACED = {"x-track": "1h"}


@pytest.fixture
def twins(broker, api):
    """The queue "same" with one message in "/", and with three in "shop"."""
    api.put("vhosts", "shop")
    for vhost, count in [("/", 1), ("shop", 3)]:
        channel = broker.channel(confirm=True, vhost=vhost)
        channel.queue_declare("same", durable=True, arguments=TRACED)
        for number in range(count):
            publish(channel, "", "same", message_id=f"m{number}")


def test_the_picker_never_shows_one_vhost_while_the_page_acts_on_another(twins, console, api):
    console.open("queues", "/", "same")
    expect(console.title).to_have_text("same in the vhost /")
    console.choose("Show vhost", "shop")
    expect(console.title).to_have_text("Queues in the vhost shop")
    console.link("same").click()
    console.press("Purge")
    expect(console.dialog).to_contain_text("Purge the queue “same” in the vhost “shop”?")
    console.confirm("Purge")
    assert [queue["messages"] for queue in api.get("queues")] == [1, 0]

    console.open("queues", "/", "same")
    expect(console.field("Show vhost")).to_have_value("/")


def test_overview_search_and_topology_follow_the_picker(twins, console):
    ready = console.main.locator(".tile.ready strong")
    expect(ready).to_have_text("4")
    console.choose("Show vhost", "shop")
    expect(ready).to_have_text("3")
    console.link("Topology").click()
    expect(console.main.locator(".node")).to_have_text(["same 3 ready"])

    console.choose("Show vhost", "")
    expect(console.main.locator(".node small")).to_have_text(["1 ready", "3 ready"])
    console.open("messages", query="?id=m2")
    expect(console.whereabouts("shop")).to_contain_text("Ready")
    console.open("messages", query="?id=m0")
    for vhost in ("/", "shop"):
        expect(console.whereabouts(vhost)).to_contain_text("Ready")


def test_search_goes_by_the_copies_that_exist(tab, broker, api):
    purged, held = broker.queue(TRACED), broker.queue(TRACED)
    twice = broker.queue(TRACED | {"x-delivery-limit": 0})
    broker.send(purged, message_id="purged")
    broker.admin.queue_purge(purged)
    broker.send(held, message_id="held")
    broker.take(held, broker.channel())
    broker.send(broker.queue({"x-track": 1}), headers={DELAY: 3 * HOUR}, message_id="later")
    park(broker, twice, "twice")
    broker.send(twice, message_id="twice")
    broker.answer(twice, broker.channel(), "ack")
    broker.server.stop("SIGTERM")
    broker.server.start(same_ports=True)
    eventually(lambda: api.get("trace", "/", "later")["events"], [])

    tab.enter()
    for message_id, state, detail in [
        ("purged", "No longer there", "purged"),
        ("held", "Ready", held),
        ("later", "Scheduled", "due in 2h 5"),
        ("twice", "Parked", "out of tries"),
    ]:
        tab.open("messages", query=f"?id={message_id}")
        expect(tab.whereabouts().locator("strong")).to_have_text([state])
        expect(tab.whereabouts()).to_contain_text(detail)


def click_twice(console, button):
    """With time between the clicks for the first to be done, as when a person does it."""
    button.hover()
    for count in (1, 2):
        console.page.mouse.down(click_count=count)
        console.page.mouse.up(click_count=count)
        console.page.wait_for_timeout(700)


def test_a_double_click_or_a_held_key_acts_once(console, broker, api):
    queue = broker.queue({"x-delivery-limit": 0})
    park(broker, queue, "one", "two", "six")
    console.open("queues", "/", queue, query="?tab=parked")
    expect(console.button("Replay these")).to_be_visible()
    click_twice(console, console.button("Replay", console.row("one").last))
    expect(console.notice).to_have_text("Replayed 1 message.")
    assert api.figures(queue) == (1, 0, 2)

    console.open("publish", query=f"?key={queue}")
    click_twice(console, console.button("Publish"))
    expect(console.notice).to_have_text("Published.")
    assert broker.depth(queue) == 2
    expect(console.button("Publish")).to_be_enabled()
    for _ in range(3):
        console.page.keyboard.down("Enter")
        console.page.wait_for_timeout(600)
    broker.wait_depth(queue, 3)


def test_ticks_last_from_page_to_page_and_never_turn_into_all(console, broker, api):
    queue = broker.queue({"x-delivery-limit": 0})
    names = [f"job-{number:02}" for number in range(30)]
    park(broker, queue, *names)
    console.open("queues", "/", queue, query="?tab=parked")
    for name in names[:2]:
        console.row(name).get_by_role("checkbox").check()
    console.press("Next")
    console.row("job-29").get_by_role("checkbox").check()
    expect(console.button("Discard all")).to_be_hidden()
    console.press("Discard 3 chosen")
    console.confirm("Discard")
    assert payloads(api.peek(queue, "parked")) == names[2:-1]
    expect(console.button("Discard all")).to_be_visible()


def test_a_dropped_duplicate_is_not_called_published(console, broker):
    broker.queue({"x-dedup-window": "1h"}, ("amq.fanout", ""), "once")
    broker.queue(bind=("amq.fanout", ""))
    console.open("publish")
    console.fill({"Routing key": "once", "Message id": "7"})
    console.press("Publish")
    expect(console.notice).to_have_text("Published.")
    console.press("Publish")
    expect(console.alert).to_contain_text("dropped as a duplicate")
    assert console.notice.inner_text() == ""
    console.fill({"Exchange": "amq.fanout"})
    console.press("Publish")
    expect(console.notice).to_contain_text("some of its queues dropped it")


def test_what_exists_is_not_called_created(console, broker):
    broker.queue(bind=(broker.exchange(name="taken"), "k"), name="taken")
    for page, noun, name in [
        ("queues", "queue", "taken"),
        ("exchanges", "exchange", "taken"),
        ("users", "vhost", "/"),
    ]:
        console.open(page)
        console.press(f"New {noun}")
        console.fill({"Name": name})
        console.expect_refusal("Create", "already exists")
    console.open("queues", "/", "taken")
    console.press("Bind")
    console.fill({"From exchange": "taken", "Routing key": "k"})
    console.expect_refusal("Bind", "already exists")


def test_only_real_dead_letters_are_offered_for_replay(console, broker, api):
    work = broker.queue(name="work")
    wait = broker.queue({DLX: "", DLK: work, "x-message-ttl": 0}, name="wait")
    broker.send(wait, "healthy")
    broker.wait_depth(work, 1)
    console.open("queues", "/", work)
    expect(console.row("healthy")).to_contain_text("expired")
    expect(console.button("Move all")).to_be_visible()
    expect(console.main.get_by_role("button", name="Replay")).to_have_count(0)

    for _ in range(30):
        broker.send(wait, "healthy")
    broker.wait_depth(work, 31)
    failing = broker.queue({DLX: "", DLK: work}, name="failing")
    broker.send(failing, "given up")
    broker.answer(failing, broker.channel(), "drop")
    console.page.reload()
    console.press("Replay all dead letters")
    console.confirm("Replay")
    expect(console.notice).to_have_text("Replayed 1 message.")
    assert payloads(api.peek(work, "ready")) == ["healthy"] * 31
    assert payloads(api.peek(failing, "ready")) == ["given up"]


def test_a_second_policy_shows_what_it_matches_and_takes_nothing_away_unasked(console, broker, api):
    for name in ("mail", "mail.bulk", "sms"):
        broker.queue(name=name)
    retry = {"retry-schedule": "1s,1m"}
    api.put("policies", "/", "retry", pattern="^(mail|sms)$", definition=retry)
    console.open("policies")
    console.press("New policy")
    console.unfold("Tracing")
    console.fill({"Name": "trace", "Pattern": "^mail", "Keep events for": "1d"})
    forecast = console.region("What it would do")
    expect(forecast).to_contain_text("Loses to “retry” on 1 queue: mail")
    expect(forecast).to_contain_text("Applies to 1 queue: mail.bulk")

    console.fill({"Priority": "1"})
    expect(forecast).to_contain_text("Takes over from “retry” on 1 queue: mail")
    console.expect_refusal("Create", "would take away retry-schedule")
    # Copying would give mail.bulk what it never had.
    expect(console.button("Copy them into this policy")).to_have_count(0)
    console.fill({"Pattern": "^mail$"})
    console.press("Copy them into this policy")
    expect(forecast.get_by_role("alert")).to_be_hidden()
    console.confirm("Create")
    assert api.get("policies", "/", "trace")["definition"] == retry | {"track": "1d"}

    console.press("Edit", console.row("^(mail|sms)$"))
    console.fill({"Priority": "2"})
    console.field("Take them away").check()
    console.confirm("Save")
    assert api.get("queues", "/", "mail")["effective_policy_definition"] == retry

    console.press("Edit", console.row("^(mail|sms)$"))
    console.fill({"Pattern": "^mail$"})
    console.expect_refusal("Save", "would take away retry-schedule")


def test_a_queue_shows_which_of_argument_and_policies_wins(console, broker, api):
    arguments = {"x-max-length": 500, "x-retry-schedule": "5s", "x-track": "1h", "x-trak": "1h"}
    queue = broker.queue(arguments)
    api.policy(queue, {"max-length": 100, "retry-schedule": "9s", "group-rate": "1/s"})
    api.put("operator-policies", "/", "cap", pattern=".", definition={"track": "2m"})
    console.open("queues", "/", queue)
    expect(console.region("Settings").locator("tbody td:nth-child(2)")).to_have_text(
        [
            *["1/s has no effect", "500 overruled", "100", "5s", "9s overruled"],
            *["1h overruled", "2m", "1h has no effect"],
        ]
    )
    expect(console.row("2m")).to_contain_text("operator policy cap")


def test_topology_finds_a_key_with_no_route_and_a_queue_that_feeds_itself(console, broker):
    work, dead = broker.exchange("topic", name="work"), broker.exchange(name="dead")
    broker.queue(bind=(dead, "mail.out"), name="morgue")
    broker.queue({DLX: dead}, (work, "mail.*"), "some-key-may-route")
    broker.queue({DLX: dead}, (work, "sms.*"), "no-key-can-route")
    broker.queue({DLX: dead}, (work, "mail.out"), "one-key-of-two")
    broker.admin.queue_bind("one-key-of-two", work, "fax.out")
    broker.queue({DLX: ""}, name="by-name")
    broker.queue({DLX: "amq.fanout"}, ("amq.fanout", ""), "by-fanout")
    console.open("topology")
    expect(console.alert).to_contain_text(
        ["come back to the same queue", "come back to the same", "“sms.*”", "“fax.out”"]
    )
    flagged = ["by-fanout", "by-name", "no-key-can-route", "one-key-of-two"]
    expect(console.alert.get_by_role("link")).to_have_text(flagged)
    console.fill({"Filter by name": "by-name"})
    expect(console.main.locator(".node.faulty")).to_have_text(["by-name dead-letters to itself"])


def test_a_search_is_run_again_and_acts_only_on_what_it_has_shown(console, broker, api):
    queue = broker.queue()
    console.open("queues", "/", queue, query="?tab=ready&match=late")
    expect(console.region("Messages")).to_contain_text("No ready message has the text “late”.")
    broker.send(queue, "late")
    console.press("Search")
    console.press("Discard 1 found")
    broker.send(queue, "later still")
    console.confirm("Discard")
    assert payloads(api.peek(queue, "ready")) == ["later still"]


def test_discarding_all_that_is_scheduled_says_that_it_ends_recurring_messages(console, broker):
    queue = broker.queue()
    broker.send(queue, headers={KEY: "report", CRON: "@daily"})
    console.open("queues", "/", queue)
    console.press("Discard all")
    expect(console.dialog).to_contain_text("A recurring message among them will not run again.")
