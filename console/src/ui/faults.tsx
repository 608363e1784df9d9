import type { Configured, DeadEnd, Named, RequeueLoop } from "../api/types";
import { count, exchangeName } from "../lib/format";
import { href } from "../lib/route";
import { setting } from "../settings/values";
import { Warning } from "./layout";
import { HolderLink, MessageLink } from "./values";

function QueueName({ vhost, name }: Named) {
  return (
    <>
      <HolderLink kind="queues" vhost={vhost} name={name} /> in the vhost{" "}
      <span class="name">“{vhost}”</span>
    </>
  );
}

/** For a message that a consumer keeps giving back with no wait in between. */
export function LoopWarning({ vhost, name, loop }: Named & { loop: RequeueLoop }) {
  const { message_id, returns } = loop;
  return (
    <Warning>
      Hot requeue loop in <QueueName vhost={vhost} name={name} />:{" "}
      {message_id ? <MessageLink vhost={vhost} id={message_id} /> : "a message"} has come back{" "}
      {count(returns)} times with no wait. A <a href={href(["policies"], { vhost })}>policy</a> with
      waits between tries would slow and end it.
    </Warning>
  );
}

function explain(queue: Configured, { cause, routing_key }: DeadEnd): string {
  if (cause === "itself") {
    return "come back to the same queue. Expired ones get parked, and rejected ones go round at once.";
  }
  const exchange = setting(queue, "dead-letter-exchange") ?? "";
  const why = {
    no_exchange: `the exchange “${exchange}” does not exist`,
    no_binding: `no queue is bound to “${exchange}”`,
    no_route:
      exchange === exchangeName("")
        ? `the queue “${routing_key}” does not exist`
        : `“${exchange}” has no route for the key “${routing_key}”`,
  };
  return `get parked, since ${why[cause]}.`;
}

export function DeadEndWarning({ queue, deadEnd }: { queue: Configured; deadEnd: DeadEnd }) {
  return (
    <Warning>
      Dead letters of <QueueName vhost={queue.vhost} name={queue.name} />{" "}
      <span class="name">{explain(queue, deadEnd)}</span>
    </Warning>
  );
}
