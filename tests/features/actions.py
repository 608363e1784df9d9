"""Filling queues, parking messages and acting on them in bulk."""

from features.kit import payloads, publish

SPENT = {"x-delivery-limit": 0}  # The first return parks a message.


def numbered(count, prefix="m"):
    """Distinct bodies of five bytes, in sorted order."""
    return [f"{prefix}{n:04}" for n in range(count)]


def fill(broker, queue, texts, headers=None, exchange="", **props):
    """Publish many messages in one transaction."""
    channel = broker.channel(tx=True)
    for text in texts:
        publish(channel, exchange, queue, text, headers, **props)
    channel.tx_commit()
    channel.connection.close()


def give_up(broker, queue, texts, requeue=True, batch=100, **options):
    """Publish to an empty queue and nack each message once, a batch at a time."""
    channel = broker.channel()
    for start in range(0, len(texts), batch):
        some = texts[start : start + batch]
        fill(broker, queue, some, **options)
        tags = [channel.basic_get(queue)[0].delivery_tag for _ in some]
        channel.basic_nack(tags[-1], multiple=True, requeue=requeue)
        assert channel.queue_declare(queue, passive=True).method.message_count == 0
    channel.connection.close()


def held(api, name, state, kind="queues"):
    """The payloads in one state, sorted."""
    return sorted(payloads(api.peek(name, state, kind, limit=1000)))


def post(api, name, action, kind="queues", **body):
    """Returns (count, skipped)."""
    response = api.call("POST", kind, "/", name, *action.split("/"), json=body)
    assert response.status_code == 200, response.text
    return response.json()["count"], response.json()["skipped"]


def set_policy(api, name, queue, definition, priority=0, kind="policies"):
    """Unlike Api.policy, this does not expect the policy to apply."""
    body = {"pattern": f"^{queue}$", "definition": definition, "priority": priority}
    api.put(kind, "/", name, **body, **{"apply-to": "queues"})
