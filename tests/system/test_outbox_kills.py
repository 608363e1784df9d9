"""The kill test on Waybill. For the full one, set TRANSACTIONS=100000 and pass --timeout 0."""

from types import SimpleNamespace

import outbox_kills


def test_each_transaction_takes_effect_once_whatever_is_killed(outbox, server, spawn):
    broker = SimpleNamespace(
        kill=lambda: server.stop("SIGKILL"), start=lambda: server.start(same_ports=True)
    )
    repeats = outbox_kills.run(outbox.database, server.start().amqp_url, [broker], spawn)
    assert repeats == 0
    assert set(outbox.column("tries")) == {0}
