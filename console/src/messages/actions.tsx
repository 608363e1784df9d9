import { call, holderPath } from "../api/client";
import type { Holder, Table } from "../api/types";
import { count, holderName, plural } from "../lib/format";
import { DeleteButton } from "../ui/delete-button";
import { ActionButton, ask } from "../ui/dialog";
import type { Entries } from "../ui/entries";
import { Field } from "../ui/fields";
import { NameField } from "../ui/name-field";
import { type Target, targetInWords } from "./choice";

const skipReasons = new Map([
  ["full", "the queue is full"],
  ["unroutable", "nowhere to go, or damaged"],
  ["unknown", "already gone"],
  ["not_dead_letter", "not a dead letter"],
]);

const pastTense = { replay: "Replayed", release: "Released", move: "Moved", discard: "Discarded" };

/** Says what was done, such as "Replayed 80 messages. Skipped 420: the queue is full." */
export async function act(target: Target, action: keyof typeof pastTense, more: Table = {}) {
  const { holder, state, ids, filter } = target;
  const area = action === "replay" && state === "ready" ? "dead-letters" : state;
  const answer = await call<{ count: number; skipped: Record<string, number> }>(
    "POST",
    holderPath(holder, [area, action]),
    { body: { ...(ids ? { ids } : filter), ...more } },
  );
  const skipped = Object.entries(answer.skipped).map(
    ([reason, number]) => ` Skipped ${count(number)}: ${skipReasons.get(reason) ?? reason}.`,
  );
  const outcome = `${pastTense[action]} ${plural(answer.count, "message")}.${skipped.join("")}`;
  if (answer.count === 0) throw new Error(outcome);
  return outcome;
}

export interface ButtonProps {
  target: Target;
  /** Follows the verb, such as "all". */
  which?: string;
  onDone?: () => void;
}

function runner({ target, onDone }: ButtonProps, action: keyof typeof pastTense) {
  return async (more?: Table) => {
    const outcome = await act(target, action, more);
    onDone?.();
    return outcome;
  };
}

/** What a person might not expect of an action that takes messages out. */
function Scope({ target: { ids, state } }: { target: Target }) {
  return (
    <>
      {!ids &&
        " This includes those on other pages, and any that have come since this one was loaded."}
      {state === "scheduled" && " A recurring message among them will not run again."}
    </>
  );
}

/** Chosen messages are replayed at once, since nothing is lost by it. Replaying more asks first. */
export function ReplayButton(props: ButtonProps) {
  const { target, which } = props;
  const run = runner(props, "replay");
  if (target.ids) {
    return (
      <ActionButton small run={run}>
        Replay {which}
      </ActionButton>
    );
  }
  const isParked = target.state === "parked";
  const question = {
    title: `Replay ${targetInWords(target, isParked ? undefined : "dead letter")}?`,
    body: isParked ? (
      <p>
        Each is delivered or routed again. One that is damaged, or has nowhere to go or no room,
        stays parked.
      </p>
    ) : (
      <p>
        Each goes back to the queue that gave it up. One that Spring put here goes to its first
        exchange again, and so to every queue that this reaches. Messages that have only expired
        elsewhere stay.
      </p>
    ),
    submit: "Replay",
    run: () => run(isParked ? {} : { failed: true }),
  };
  return (
    <button class="small" onClick={() => ask(question)}>
      Replay {which}
    </button>
  );
}

export function ReleaseButton(props: ButtonProps) {
  const question = {
    title: `Release ${targetInWords(props.target)}?`,
    body: <p>Each falls due now. A recurring message runs once more, and keeps its schedule.</p>,
    submit: "Release",
    run: () => runner(props, "release")(),
  };
  return (
    <button class="small" onClick={() => ask(question)}>
      Release {props.which}
    </button>
  );
}

export function MoveButton(props: ButtonProps) {
  const question = {
    title: `Move ${targetInWords(props.target)}?`,
    body: (
      <>
        <p>
          They arrive ready, with no tries counted.
          <Scope target={props.target} />
        </p>
        <NameField
          label="To queue"
          name="to"
          list="queues"
          vhost={props.target.holder.vhost}
          required
        />
      </>
    ),
    submit: "Move",
    run: (form: Entries) => runner(props, "move")({ to: form.text("to") }),
  };
  return (
    <button class="small" onClick={() => ask(question)}>
      Move {props.which}
    </button>
  );
}

export function DiscardButton(props: ButtonProps) {
  const question = {
    title: `Discard ${targetInWords(props.target)}?`,
    body: (
      <p>
        What is discarded cannot be brought back.
        <Scope target={props.target} />
      </p>
    ),
    submit: "Discard",
    danger: true,
    run: () => runner(props, "discard")(),
  };
  return (
    <button class="small risky" onClick={() => ask(question)}>
      Discard {props.which}
    </button>
  );
}

/** All that can be done in the target's state. */
export function StateActions({ dead, ...props }: ButtonProps & { dead: boolean }) {
  const { state, ids } = props.target;
  return (
    <>
      {state === "parked" && <ReplayButton {...props} />}
      {state === "ready" && dead && (
        <ReplayButton {...props} which={ids ? props.which : `${props.which ?? ""} dead letters`} />
      )}
      {state === "scheduled" && <ReleaseButton {...props} />}
      <MoveButton {...props} />
      <DiscardButton {...props} />
    </>
  );
}

export function CancelButton({ holder, scheduleKey }: { holder: Holder; scheduleKey: string }) {
  return (
    <DeleteButton
      small
      verb="Cancel"
      what={`the message scheduled as “${scheduleKey}” in ${holderName(holder)}`}
      consequence="It will never be delivered, and a recurring one will not run again."
      url={holderPath(holder, ["scheduled", scheduleKey])}
    />
  );
}

export function CancelByKeyButton({ holder }: { holder: Holder }) {
  const run = async (form: Entries) => {
    await call("DELETE", holderPath(holder, ["scheduled", form.text("key")]));
    return `Cancelled the message scheduled as “${form.text("key")}”.`;
  };
  const title = `Cancel a message in ${holderName(holder)}?`;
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
