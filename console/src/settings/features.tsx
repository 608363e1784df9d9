import type { Exchange, Queue } from "../api/types";
import { exchangeName, plural } from "../lib/format";
import { Badge } from "../ui/layout";
import { isDelayed, retryWaits, routingType, setting } from "./values";

const labelled = (label: string, value?: string) => value !== undefined && `${label} ${value}`;

function Features({ faults = [], features }: Record<string, (string | false)[] | undefined>) {
  const badges = [
    ...faults.map((text) => ({ text, tone: "parked" })),
    ...(features ?? []).map((text) => ({ text, tone: "" })),
  ].filter(({ text }) => text);
  if (badges.length === 0) return null;
  return (
    <span class="badges">
      {badges.map(({ text, tone }) => (
        <Badge key={text} tone={tone}>
          {text}
        </Badge>
      ))}
    </span>
  );
}

/** What is wrong with a queue and what is special about it, in a few words each. */
export function QueueFeatures({ queue }: { queue: Queue }) {
  const exchange = setting(queue, "dead-letter-exchange");
  const key = exchange === exchangeName("") ? setting(queue, "dead-letter-routing-key") : undefined;
  const faults = [
    queue.state !== "running" && queue.state,
    Boolean(queue.groups_held) && `${plural(queue.groups_held ?? 0, "key")} held`,
    Boolean(queue.requeue_loop) && "hot requeue loop",
    Boolean(queue.dead_end) && "dead end",
  ];
  const features = [
    queue.type !== "classic" && queue.type,
    labelled("keeps", setting(queue, "max-age")),
    !queue.durable && "transient",
    queue.exclusive && "exclusive",
    queue.auto_delete && "auto-delete",
    labelled("retry", retryWaits(queue)),
    labelled("grouped by", setting(queue, "group-by")),
    labelled("at most", setting(queue, "delivery-rate")),
    labelled("expires after", setting(queue, "message-ttl")),
    labelled("max length", setting(queue, "max-length")),
    labelled("dead letters →", key ?? exchange),
    (setting(queue, "dedup-window") ?? setting(queue, "message-deduplication") ?? "false") !==
      "false" && "dedupe",
    setting(queue, "track") !== undefined && "traced",
  ];
  return <Features faults={faults} features={features} />;
}

export function ExchangeFeatures({ exchange }: { exchange: Exchange }) {
  const features = [
    routingType(exchange),
    isDelayed(exchange) && "delayed",
    !exchange.durable && "transient",
    exchange.internal && "internal",
    exchange.auto_delete && "auto-delete",
    labelled("unrouted →", setting(exchange, "alternate-exchange")),
  ];
  return <Features features={features} />;
}
