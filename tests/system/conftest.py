"""The servers that the system tests share."""

from clusters import etcd, make_cluster  # noqa: F401
from databases import database, mysql_server, postgresql_server, redis  # noqa: F401
from rabbitmq import (  # noqa: F401
    any_broker,
    rabbitmq,
    rabbitmq_cluster,
    rabbitmq_node,
    waybill_broker,
)
from relays import broker_url, outbox, queue, relay, shared_waybill, spawn  # noqa: F401
