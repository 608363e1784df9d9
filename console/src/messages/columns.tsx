import type { Holder, Message, MessageState } from "../api/types";
import { bytes } from "../lib/format";
import { Badge } from "../ui/layout";
import type { Column } from "../ui/table";
import { Count, HolderLink, MessageLink, RelativeTime } from "../ui/values";
import { CancelButton, DiscardButton, ReleaseButton, ReplayButton } from "./actions";
import { showMessage } from "./detail";
import { payloadPreview, textOf } from "./payload";
import { explain, explainDeath, lastError } from "./reasons";

/** One listing. */
export interface View {
  holder: Holder;
  state: MessageState;
  /** Whether the user may act on its messages. */
  acts: boolean;
}

type Columns = (Column<Message> | false)[];

export function PayloadButton({ view, message }: { view: Omit<View, "acts">; message: Message }) {
  const error = lastError(message);
  return (
    <button
      class="plain clipped"
      title="Show the whole message"
      onClick={() => showMessage(view, message)}
    >
      {textOf(message) === undefined && <Badge>binary</Badge>}{" "}
      <code>{payloadPreview(message)}</code>
      {error && <small class="detail clipped">{error.slice(0, 200).split("\n")[0]}</small>}
    </button>
  );
}

const tries: Column<Message> = {
  label: "Tries",
  look: "number",
  cell: ({ delivery_count }) => <Count value={delivery_count} />,
};

function deathColumns({ vhost }: Holder): Columns {
  return [
    {
      label: "Reason",
      look: "tight",
      cell: ({ death }) =>
        death && <Badge tone={death.failed ? "parked" : ""}>{explainDeath(death)}</Badge>,
    },
    {
      label: "From",
      look: "tight",
      cell: ({ death }) =>
        death && (
          <HolderLink
            kind={death.queue === undefined ? "exchanges" : "queues"}
            vhost={vhost}
            name={death.queue ?? death.exchange ?? ""}
          />
        ),
    },
    {
      label: "When",
      look: "number",
      cell: ({ death }) => death?.at && <RelativeTime at={death.at} />,
    },
  ];
}

function readyColumns({ holder, state, acts }: View, items: Message[]): Columns {
  const routingKey: Column<Message> = {
    label: "Routing key",
    look: "tight",
    cell: ({ routing_key }) => <code class="name">{routing_key}</code>,
  };
  if (items.some(({ offset }) => offset !== undefined)) {
    return [routingKey, { label: "Offset", look: "number", cell: ({ offset }) => offset }];
  }
  if (!items.some(({ death }) => death)) return [routingKey, tries];
  return [
    ...deathColumns(holder),
    acts && {
      label: "Actions",
      look: "buttons",
      cell: ({ id, death }) =>
        death?.failed && <ReplayButton target={{ holder, state, ids: [id] }} />,
    },
  ];
}

function scheduledColumns({ holder, state, acts }: View, items: Message[]): Columns {
  return [
    items.some(({ schedule_key }) => schedule_key) && {
      label: "Schedule key",
      look: "tight",
      cell: ({ schedule_key, cron }) => (
        <>
          <span class="name">{schedule_key}</span>{" "}
          {cron && <Badge tone="scheduled">recurring</Badge>}
        </>
      ),
    },
    holder.kind === "queues" && tries,
    { label: "Due", look: "number", cell: ({ due_at }) => due_at && <RelativeTime at={due_at} /> },
    acts && {
      label: "Actions",
      look: "buttons",
      cell: ({ id, schedule_key }) => (
        <>
          <ReleaseButton target={{ holder, state, ids: [id] }} />
          {schedule_key ? (
            <CancelButton holder={holder} scheduleKey={schedule_key} />
          ) : (
            <DiscardButton target={{ holder, state, ids: [id] }} />
          )}
        </>
      ),
    },
  ];
}

function parkedColumns({ holder, state, acts }: View): Columns {
  return [
    {
      label: "Reason",
      look: "tight",
      cell: ({ reason = "" }) => <Badge tone="parked">{explain(reason)}</Badge>,
    },
    {
      label: "Parked",
      look: "number",
      cell: ({ parked_at }) => parked_at && <RelativeTime at={parked_at} />,
    },
    acts && {
      label: "Actions",
      look: "buttons",
      cell: ({ id }) => (
        <>
          <ReplayButton target={{ holder, state, ids: [id] }} />
          <DiscardButton target={{ holder, state, ids: [id] }} />
        </>
      ),
    },
  ];
}

const ownColumns = { ready: readyColumns, scheduled: scheduledColumns, parked: parkedColumns };

export function messageColumns(view: View, items: Message[]): Columns {
  return [
    {
      label: "Message id",
      look: "tight",
      cell: ({ message_id }) =>
        message_id ? (
          <MessageLink vhost={view.holder.vhost} id={message_id} />
        ) : (
          <span class="muted">none</span>
        ),
    },
    {
      label: "Payload",
      look: "preview",
      cell: (message) => <PayloadButton view={view} message={message} />,
    },
    { label: "Size", look: "number", cell: ({ payload_bytes }) => bytes(payload_bytes) },
    ...ownColumns[view.state](view, items),
  ];
}
