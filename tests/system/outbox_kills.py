"""Transactions go through outbox, broker and inbox while every part is killed at random."""

import os
import random
from collections import Counter, defaultdict

from relays import RIG, Queue, channel_to, relay_command
from support.waiting import eventually

TRANSACTIONS = int(os.environ.get("TRANSACTIONS", 1_500))
TRANSACTIONS_PER_KILL = 200
KEYS = 20
PATIENCE = 180


def prepare(database, broker_url):
    """Returns the consumers' queue, and a twin that shows what reached it in which order."""
    database.run_script("""
        CREATE TABLE accounts (id INTEGER PRIMARY KEY, orders INTEGER NOT NULL);
        CREATE TABLE quota (orders INTEGER);
        CREATE TABLE orders (id VARCHAR(32));
        CREATE TABLE effects (id VARCHAR(32));
        INSERT INTO quota VALUES (0);
    """)
    database.query(f"INSERT INTO accounts VALUES {', '.join(f'({k}, 0)' for k in range(KEYS))}")
    arguments = {"x-queue-type": "quorum", "x-delivery-limit": 1_000_000}
    queues = [Queue(broker_url).declare(**arguments) for _ in range(2)]
    with channel_to(broker_url) as channel:
        channel.exchange_declare("orders", "fanout", durable=True)
        for queue in queues:
            channel.queue_bind(queue.name, "orders")
    return queues


def count(database, rows):
    return database.query(f"SELECT COUNT(*) FROM {rows}")[0][0]


def kill_in_turn(database, victims):
    """The senders' quota rises step by step, so that every kill lands amid traffic."""
    seed = int(os.environ.get("SEED", random.randrange(2**32)))
    print(f"SEED={seed}")
    chance = random.Random(seed)
    rounds = max(1, TRANSACTIONS // TRANSACTIONS_PER_KILL // len(victims))
    order = [victim for _ in range(rounds) for victim in chance.sample(victims, len(victims))]
    step = TRANSACTIONS / (len(order) + 1)
    for number, victim in enumerate(order):
        database.query("UPDATE quota SET orders = ?", round((number + 2) * step))
        goal = (number + chance.random()) * step
        eventually(lambda goal=goal: count(database, "effects") > goal, True, PATIENCE)
        victim.kill()
        victim.start()
    print(f"{len(order)} kills")


def run(database, broker_url, brokers, spawn):
    """Each of `brokers` has `kill` and `start`. Returns how many repeats reached the queue."""
    work, twin = prepare(database, broker_url)
    senders = [spawn(RIG, "send", database.url, KEYS) for _ in range(2)]
    relays = [
        spawn(*relay_command(database, broker_url, "--max-tries", 1000, "--retry-after", "1s"))
        for _ in range(2)
    ]
    consumers = [spawn(RIG, "consume", broker_url, work.name, database.url, "") for _ in range(2)]
    servers = [database.server] if database.server else []
    kill_in_turn(database, senders + relays + consumers + brokers + servers)

    eventually(lambda: count(database, "orders") >= TRANSACTIONS, True, PATIENCE)
    for sender in senders:
        sender.kill()

    def unfinished():
        unsent = count(database, "waybill_outbox WHERE status <> 'sent'")
        return unsent, count(database, "orders") - count(database, "effects"), work.length()

    eventually(unfinished, (0, 0, 0), PATIENCE)
    assert all(process.child.poll() is None for process in relays + consumers)
    committed = Counter(database.query("SELECT id FROM orders"))
    assert Counter(database.query("SELECT id FROM effects")) == committed

    arrived = twin.bodies()
    numbers = defaultdict(list)
    for body in dict.fromkeys(arrived):
        key, number = map(int, body.split())
        numbers[key].append(number)
    for key, orders in database.query("SELECT id, orders FROM accounts"):
        assert numbers[key] == list(range(1, orders + 1))
    repeats = len(arrived) - len(committed)
    print(f"{len(committed)} transactions, {repeats} repeats in the queue")
    return repeats
