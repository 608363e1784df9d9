import type { Holder, MessageId, MessageState } from "../api/types";
import { holderName, plural } from "../lib/format";
import { explain } from "./reasons";

/** What narrows a listing or an action, under the API's names. An empty `error` means none. */
export interface Filter {
  match?: string;
  reason?: string;
  error?: string;
  group?: string;
}

/** Some messages of one state: those with the `ids`, or else all that pass the `filter`. */
export interface Target {
  holder: Holder;
  state: MessageState;
  ids?: MessageId[];
  filter?: Filter;
}

/** An address drops what is empty, so there a `reason` with no `error` stands for no error. */
export function filterInAddress(query: URLSearchParams, state: MessageState): Filter {
  const given = (key: string) => query.get(key) ?? undefined;
  if (state !== "parked") return { match: given("match") };
  const reason = given("reason");
  const error = given("error") ?? (reason && "");
  return { match: given("match"), reason, error, group: given("group") };
}

const shortened = (text: string) => text.replace(/^(.{100}).+/su, "$1…");

export function filterInWords({ match, reason, error, group }: Filter = {}): string {
  return [
    reason && `the reason “${explain(reason)}”`,
    error !== undefined && (error ? `the error “${shortened(error)}”` : "no error"),
    group && `the key “${shortened(group)}”`,
    match && `the text “${shortened(match)}”`,
  ]
    .filter(Boolean)
    .join(" and ");
}

/** Such as "2 parked messages of the queue “a” in the vhost “/”". */
export function targetInWords(target: Target, noun = `${target.state} message`): string {
  const { holder, ids, filter } = target;
  const narrowed = filterInWords(filter);
  const which = ids ? plural(ids.length, noun) : `every ${noun}${narrowed && ` with ${narrowed}`}`;
  return `${which} ${ids || !narrowed ? "of" : "in"} ${holderName(holder)}`;
}
