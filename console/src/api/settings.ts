import { duration } from "../lib/format";
import { showValue } from "../lib/json";
import type { Configured } from "./types";

/** Policy keys of a queue. Each is also an argument, with "x-" in front. */
export const queueKeys = [
  "retry-schedule",
  "retry-jitter",
  "delivery-limit",
  "delayed-retry-min",
  "delayed-retry-max",
  "delayed-retry-multiplier",
  "delayed-retry-type",
  "nack-counts",
  "on-reject",
  "consumer-timeout",
  "dead-letter-exchange",
  "dead-letter-routing-key",
  "parked-ttl",
  "dedup-window",
  "track",
  "message-ttl",
  "expires",
  "max-length",
  "max-length-bytes",
  "overflow",
];

const limitKeys = ["message-ttl", "expires", "max-length", "max-length-bytes", "delivery-limit"];

/** A negative limit is none. */
const height = (limit: unknown) => (typeof limit === "number" && limit >= 0 ? limit : Infinity);

/** The value in force for a policy key: an argument beats the policy, but a lower limit wins. */
export function setting(owner: Configured, key: string): unknown {
  const argued = owner.arguments[key === "alternate-exchange" ? key : `x-${key}`];
  const ruled = owner.effective_policy_definition?.[key];
  return limitKeys.includes(key) && height(ruled) < height(argued) ? ruled : (argued ?? ruled);
}

export function textSetting(owner: Configured, key: string): string | undefined {
  const value = setting(owner, key);
  return value === undefined ? undefined : showValue(value);
}

export function durationSetting(owner: Configured, key: string): string | undefined {
  const value = setting(owner, key);
  return typeof value === "number" ? duration(value) : textSetting(owner, key);
}

/** The waits between tries, or nothing if a returned message is requeued at once. */
export function retryWaits(queue: Configured): string | undefined {
  if (setting(queue, "delayed-retry-type") === "disabled") return undefined;
  const schedule = durationSetting(queue, "retry-schedule");
  const least = durationSetting(queue, "delayed-retry-min");
  const most = durationSetting(queue, "delayed-retry-max");
  if (schedule) return schedule.replace(/,\s*/g, ", ");
  return least && most ? `${least} to ${most}` : least;
}

/** The broker gives this count only for an exchange that delays. */
export function isDelayed(exchange: Configured): boolean {
  return exchange.messages_scheduled !== undefined;
}

/** How an exchange matches routing keys, whether or not it delays. */
export function routingType(exchange: Configured): string {
  return exchange.type === "x-delayed-message"
    ? String(exchange.arguments["x-delayed-type"])
    : exchange.type;
}
