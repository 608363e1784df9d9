import { call, holderPath } from "../api/client";
import { useRights } from "../api/session";
import type { Holder, Queue, Rights } from "../api/types";
import { holderName, parseDuration, plural } from "../lib/format";
import { href } from "../lib/route";
import { DeleteButton } from "../ui/delete-button";
import { ActionButton, ask } from "../ui/dialog";
import type { Entries } from "../ui/entries";
import { Field } from "../ui/fields";
import { states } from "../ui/values";

function askToPause(holder: Holder) {
  const run = async (form: Entries) => {
    const span = form.text("for").trim();
    if (span && parseDuration(span) === 0) throw new Error("A pause has to be longer than that.");
    await call("PUT", holderPath(holder, ["pause"]), {
      body: span ? { for: parseDuration(span) } : {},
    });
    return `Paused ${holderName(holder)}.`;
  };
  const body = (
    <>
      <p>Consumers get nothing more. Publishing, acks, timers and expiry go on.</p>
      <Field label="For how long" name="for" hint="Such as 10m. Empty is until it is resumed." />
    </>
  );
  ask({ title: `Pause ${holderName(holder)}?`, body, submit: "Pause", run });
}

export function ResumeButton({ holder }: { holder: Holder }) {
  const run = async () => {
    await call("PUT", holderPath(holder, ["resume"]), { body: {} });
    return `Resumed ${holderName(holder)}.`;
  };
  return (
    <ActionButton small run={run}>
      Resume
    </ActionButton>
  );
}

export function QueueActions({
  holder,
  queue,
  rights,
}: {
  holder: Holder;
  queue: Queue;
  rights?: Rights;
}) {
  const { vhost, name } = holder;
  const mayPublish = useRights({ kind: "exchanges", vhost, name: "" })?.write;
  const waiting = (queue.messages_ready ?? 0) + (queue.messages_scheduled ?? 0);
  const total = states.reduce((sum, { field }) => sum + (queue[field] ?? 0), 0);
  return (
    <>
      {mayPublish && (
        <a class="button" href={href(["publish"], { vhost, key: name })}>
          Publish
        </a>
      )}
      <a class="button" href={href(["topology"], { vhost, name })}>
        Topology
      </a>
      {rights?.configure && queue.state !== "paused" && (
        <button onClick={() => askToPause(holder)}>Pause</button>
      )}
      {rights?.read && queue.type !== "stream" && !queue.exclusive && (
        <DeleteButton
          verb="Purge"
          what={holderName(holder)}
          consequence={`Everything ready or scheduled, now up to ${plural(waiting, "message")}, will be lost. Parked and recurring messages stay.`}
          url={holderPath(holder, ["contents"])}
        />
      )}
      {rights?.configure && !queue.exclusive && (
        <DeleteButton
          what={holderName(holder)}
          consequence={`Its bindings and all that it holds, now ${plural(total, "message")}, will be lost.`}
          url={holderPath(holder)}
          leaveTo="queues"
        />
      )}
    </>
  );
}
