import { call, holderPath } from "../api/client";
import type { Holder, MessageId } from "../api/types";
import { plural } from "../lib/format";
import { DeleteButton } from "../ui/delete-button";
import { ask, perform } from "../ui/dialog";
import { type Entries, Field } from "../ui/form";

interface Target {
  holder: Holder;
  /** Every message of the area when left out. */
  ids?: MessageId[];
  label?: string;
}

interface Acted {
  count: number;
  skipped: Record<string, number>;
}

const skipReasons = new Map([
  ["full", "the queue is full"],
  ["unroutable", "nowhere to go, or damaged"],
  ["unknown", "already gone"],
  ["not_dead_letter", "not a dead letter"],
]);

/** Says what was done, such as "Replayed 80 messages. Skipped 420: the queue is full." */
async function post({ holder, ids }: Target, rest: string[], done: string): Promise<string> {
  const { count, skipped } = await call<Acted>("POST", holderPath(holder, rest), { body: { ids } });
  const left = Object.entries(skipped).map(
    ([reason, number]) => ` Skipped ${number}: ${skipReasons.get(reason) ?? reason}.`,
  );
  return `${done} ${plural(count, "message")}.${left.join("")}`;
}

const outcomes = {
  parked:
    "Each is delivered or routed again. One that is damaged, or has nowhere to go or no room, stays parked.",
  "dead-letters": "Each goes back to the queue where it last died.",
};

/** Chosen messages are replayed at once, since nothing is lost by it. Replaying all asks first. */
export function ReplayButton({
  area = "parked",
  ...target
}: Target & { area?: keyof typeof outcomes }) {
  const { holder, ids, label = "Replay" } = target;
  const run = () => post(target, [area, "replay"], "Replayed");
  const noun = area === "parked" ? "parked message" : "dead letter";
  const title = `Replay every ${noun} in “${holder.name}”?`;
  const askFirst = () => ask({ title, body: <p>{outcomes[area]}</p>, submit: "Replay", run });
  return (
    <button class="small" onClick={ids ? () => perform(run()) : askFirst}>
      {label}
    </button>
  );
}

export function DiscardButton(target: Target) {
  const { holder, ids, label = "Discard" } = target;
  const run = () => post(target, ["parked", "discard"], "Discarded");
  const which = ids ? plural(ids.length, "parked message") : "every parked message";
  const question = {
    title: `Discard ${which} in “${holder.name}”?`,
    body: <p>What is discarded cannot be brought back.</p>,
    submit: "Discard",
    danger: true,
    run,
  };
  return (
    <button class="small risky" onClick={() => ask(question)}>
      {label}
    </button>
  );
}

export function CancelButton({ holder, scheduleKey }: { holder: Holder; scheduleKey: string }) {
  return (
    <DeleteButton
      small
      verb="Cancel"
      what={`the message scheduled as “${scheduleKey}”`}
      consequence="It will never be delivered."
      url={holderPath(holder, ["scheduled", scheduleKey])}
    />
  );
}

/** For a message too far down the list to page to. */
export function CancelByKeyButton({ holder }: { holder: Holder }) {
  const run = async (form: Entries) => {
    await call("DELETE", holderPath(holder, ["scheduled", form.text("key")]));
    return `Cancelled the message scheduled as “${form.text("key")}”.`;
  };
  const title = `Cancel a message in “${holder.name}”?`;
  const body = (
    <Field label="Schedule key" name="key" required hint="It will never be delivered." />
  );
  return (
    <button
      class="small risky"
      onClick={() => ask({ title, body, submit: "Cancel it", danger: true, run })}
    >
      Cancel by key
    </button>
  );
}
