import {
  durationSetting,
  isDelayed,
  retryWaits,
  routingType,
  setting,
  textSetting,
} from "../api/settings";
import type { Configured, Exchange, Queue } from "../api/types";
import { exchangeName } from "../lib/format";
import { Badge, Card, Facts, tableFacts } from "./layout";

const labelled = (label: string, value?: string) => value !== undefined && `${label} ${value}`;

function Features({ features }: { features: (string | false)[] }) {
  if (!features.some(Boolean)) return null;
  return (
    <span class="badges">
      {features.filter(Boolean).map((feature) => (
        <Badge key={feature}>{feature}</Badge>
      ))}
    </span>
  );
}

/** What is special about a queue, in a few words each. */
export function QueueFeatures({ queue }: { queue: Queue }) {
  const exchange = textSetting(queue, "dead-letter-exchange");
  const target =
    exchange === ""
      ? (textSetting(queue, "dead-letter-routing-key") ?? exchangeName(""))
      : exchange;
  const features = [
    queue.type !== "classic" && queue.type,
    labelled("first offset", queue.first_offset?.toString()),
    labelled("next offset", queue.next_offset?.toString()),
    labelled("keeps", textSetting(queue, "max-age")),
    !queue.durable && "transient",
    queue.exclusive && "exclusive",
    queue.auto_delete && "auto-delete",
    labelled("retry", retryWaits(queue)),
    labelled("TTL", durationSetting(queue, "message-ttl")),
    labelled("max", textSetting(queue, "max-length")),
    labelled("dead letters →", target),
    Boolean(setting(queue, "dedup-window") ?? setting(queue, "message-deduplication")) && "dedupe",
    setting(queue, "track") !== undefined && "traced",
  ];
  return <Features features={features} />;
}

export function ExchangeFeatures({ exchange }: { exchange: Exchange }) {
  const features = [
    routingType(exchange),
    isDelayed(exchange) && "delayed",
    !exchange.durable && "transient",
    exchange.internal && "internal",
    exchange.auto_delete && "auto-delete",
    labelled("unrouted →", textSetting(exchange, "alternate-exchange")),
  ];
  return <Features features={features} />;
}

export function SettingsCard({ owner }: { owner: Configured }) {
  return (
    <Card title="Settings">
      <Facts
        facts={[
          ["Vhost", owner.vhost],
          ["Type", owner.type],
          ["Durable", owner.durable ? "yes" : "no"],
          ["Auto-delete", owner.auto_delete ? "yes" : "no"],
          ...tableFacts(owner.arguments),
          ["Policy", owner.policy || undefined],
          ...tableFacts(owner.effective_policy_definition),
        ]}
      />
    </Card>
  );
}
