import type { Message } from "../api/types";

const explanations = new Map([
  ["delivery_limit", "out of tries"],
  ["rejected", "rejected by a consumer"],
  ["unroutable", "no route"],
  ["refused", "target was full"],
  ["cycle", "dead-letter cycle"],
  ["damaged", "damaged on disk"],
  ["maxlen", "queue was full"],
]);

/** Why a message was parked or dead-lettered, in plain words. */
export const explain = (reason: string): string => explanations.get(reason) ?? reason;

/** Spring records no reason when it publishes a message to an error queue. */
export const explainDeath = ({ reason }: { reason?: string }): string =>
  reason === undefined ? "given up by the application" : explain(reason);

/** From a failure note, or from Spring's error queue. */
export function lastError({ last_error, properties }: Message): string | undefined {
  const noted = last_error ?? properties.headers?.["x-exception-message"];
  return typeof noted === "string" ? noted : undefined;
}
