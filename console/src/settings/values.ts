import type { Configured } from "../api/types";
import { showSetting } from "./catalog";

/** The value in force for a policy key, in words. The broker says which that is. */
export function setting(owner: Configured, key: string): string | undefined {
  const found = owner.settings.find((given) => given.key === key && given.effect === "in_force");
  return found && showSetting(key, found.value);
}

/** The waits between tries, or nothing if a returned message is requeued at once. */
export function retryWaits(queue: Configured): string | undefined {
  if (setting(queue, "delayed-retry-type") === "disabled") return undefined;
  const schedule = setting(queue, "retry-schedule");
  const least = setting(queue, "delayed-retry-min");
  const most = setting(queue, "delayed-retry-max");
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
