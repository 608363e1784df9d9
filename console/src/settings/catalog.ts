import { showValue } from "../lib/json";
import type { ValueForm } from "./forms";
import * as forms from "./forms";

/** The forms that settings appear in. */
export type Use = "queue" | "stream" | "exchange" | "policy" | "operator";

export interface SettingField {
  /** As in a policy. */
  key: string;
  label: string;
  form: ValueForm;
  help: string;
  uses: Use[];
}

const queues: Use[] = ["queue", "policy", "operator"];
const streamsToo: Use[] = [...queues, "stream"];
const everywhere: Use[] = [...streamsToo, "exchange"];
/** RabbitMQ allows these in no operator policy. */
const notOperator: Use[] = ["queue", "policy"];

type Row = [key: string, label: string, form: ValueForm, help: string, uses?: Use[]];

// prettier-ignore
const rows: Record<string, Row[]> = {
  Retry: [
    ["retry-schedule", "Waits between tries", forms.times, "Such as 10s, 1m, 1h. After the last, the message is parked."],
    ["delivery-limit", "Most retries", forms.number, "The last wait then repeats. -1 is no limit."],
    ["retry-jitter", "Jitter, in percent", forms.number, "Lengthens each wait by up to this much."],
    ["on-reject", "On a reject", forms.oneOf("drop", "park", "retry"), "Without requeue. With waits, the default is park."],
    ["delayed-retry-min", "First wait", forms.times, "In place of a list of waits, such as 10s."],
    ["delayed-retry-max", "Longest wait", forms.times, "The first wait grows up to this, such as 1h."],
    ["delayed-retry-multiplier", "Growth factor", forms.number, "Such as 2, which doubles each wait."],
    ["consumer-timeout", "Time to ack", forms.milliseconds, "Then the channel is closed. The default is 30m.", [...notOperator, "stream"]],
  ],
  "Dead letters and parking": [
    ["dead-letter-exchange", "Dead-letter exchange", forms.exchange, "Gets what is rejected, expired or out of tries.", notOperator],
    ["dead-letter-routing-key", "Dead-letter key", forms.text, "Replaces the message's own routing key.", notOperator],
    ["parked-ttl", "Keep parked for", forms.times, "Such as 30d. The default is for ever.", everywhere],
  ],
  Dedupe: [
    ["dedup-window", "Drop repeats for", forms.times, "Such as 1h. A repeat has the same message id.", streamsToo],
    ["deduplication-header", "Header with the key", forms.text, "To tell repeats by, in place of the message id.", streamsToo],
  ],
  Tracing: [
    ["track", "Keep events for", forms.times, "Such as 1d. It makes “Find a message” work.", everywhere],
  ],
  Groups: [
    ["group-by", "Key is in", forms.text, "routing_key, correlation_id, app_id, type or header:NAME"],
    ["group-concurrency", "At once for each key", forms.number, "The default, 1, is strict order. 0 is no limit."],
    ["group-on-park", "When one is parked", forms.oneOf("hold", "continue"), "With strict order, the default holds its key."],
    ["group-rate", "Rate for each key", forms.text, "Such as 10/s or 100/m."],
  ],
  Pace: [
    ["delivery-rate", "Delivery rate", forms.text, "Over all consumers, such as 100/s or 5000/m."],
    ["delivery-burst", "Burst", forms.number, "How many may go at once within that rate."],
    ["max-in-flight", "Most unacked", forms.number, "Over all consumers."],
    ["breaker-failures", "Failures that trip the breaker", forms.number, "In a row. Then only single probes go out."],
    ["breaker-wait", "Wait between probes", forms.times, "The default is 10s."],
  ],
  Limits: [
    ["max-length", "Most messages", forms.number, "How many may be ready."],
    ["max-length-bytes", "Largest total size", forms.size, "Of the payloads, such as 500 MiB.", streamsToo],
    ["overflow", "When full", forms.oneOf("drop-head", "reject-publish", "reject-publish-dlx"), "The default, drop-head, drops the oldest."],
    ["message-ttl", "Messages expire after", forms.milliseconds, "Such as 30s or 2h."],
    ["expires", "Delete when unused for", forms.milliseconds, "The queue goes with its messages, such as after 7d."],
    ["max-age", "A stream keeps messages for", forms.text, "Such as 12h, 7D or 1Y.", ["stream", "policy"]],
  ],
  "Unrouted messages": [
    ["alternate-exchange", "Alternate exchange", forms.exchange, "Gets what an exchange cannot route.", ["exchange", "policy"]],
  ],
  Federation: [
    ["federation-upstream", "Upstream", forms.upstream, "Fetches messages from this upstream.", ["policy"]],
    ["federation-upstream-set", "Set of upstreams", forms.text, "In place of one upstream, such as all.", ["policy"]],
  ],
};

const sections = Object.entries(rows).map(([title, own]) => ({
  title,
  fields: own.map(([key, label, form, help, uses = queues]) => ({ key, label, form, help, uses })),
}));

export function sectionsFor(...wanted: Use[]): { title: string; fields: SettingField[] }[] {
  return sections
    .map(({ title, fields }) => ({
      title,
      fields: fields.filter(({ uses }) => wanted.some((use) => uses.includes(use))),
    }))
    .filter(({ fields }) => fields.length > 0);
}

const byKey = new Map(sections.flatMap(({ fields }) => fields).map((field) => [field.key, field]));

export const settingLabel = (key: string): string | undefined => byKey.get(key)?.label;

/** With its unit. */
export function showSetting(key: string, value: unknown): string {
  return byKey.get(key)?.form.show(value) ?? showValue(value);
}
