"""Filling queues, parking messages and acting on them in bulk."""

from features.kit import payloads, publish

SPENT = {"x-delivery-limit": 0}  # The first return parks a message.


def numbered(count, prefix="m"):
    """Distinct bodies of five bytes, in sorted order."""
    return [f"{prefix}{n:04}" for n in range(count)]


def onward(queue):
    return {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}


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


def ids(api, name, state, kind="queues"):
    return {item["payload"]: item["id"] for item in api.peek(name, state, kind)}


def search(api, name, text, state="ready", kind="queues", limit=100):
    """Every item that matches, following the cursor through short and empty pages."""
    items, cursor = [], None
    for _ in range(5000):
        query = {"state": state, "match": text, "limit": limit, "after": cursor}
        page = api.get(kind, "/", name, "messages", **query)
        assert len(page["items"]) <= limit
        items += page["items"]
        if (cursor := page["next"]) is None:
            return items
    raise AssertionError("the cursor never ends")


def copies(api, message_id, **options):
    """A trace's copies as sorted (queue or exchange, state) pairs; none if there is no trace."""
    response = api.call("GET", "trace", "/", message_id, **options)
    if response.status_code == 404:
        return []
    assert response.status_code == 200, response.text
    found = response.json()["copies"]
    return sorted((copy.get("queue") or copy["exchange"], copy["state"]) for copy in found)


def post(api, name, action, kind="queues", **body):
    """Returns (count, skipped)."""
    response = api.call("POST", kind, "/", name, *action.split("/"), json=body)
    assert response.status_code == 200, response.text
    return response.json()["count"], response.json()["skipped"]


def set_policy(api, name, queue, definition, priority=0, kind="policies"):
    """Unlike Api.policy, this does not expect the policy to apply."""
    body = {"pattern": f"^{queue}$", "definition": definition, "priority": priority}
    api.put(kind, "/", name, **body, **{"apply-to": "queues"})
