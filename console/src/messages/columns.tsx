import type { Holder, Message, MessageState } from "../api/types";
import { bytes } from "../lib/format";
import { Badge } from "../ui/layout";
import type { Column } from "../ui/table";
import { Count, MessageLink, RelativeTime } from "../ui/values";
import { CancelButton, DiscardButton, ReplayButton } from "./actions";
import { payloadPreview, showMessage } from "./detail";
import { explain } from "./reasons";

/** A dead letter, unless it is in a stream, which lets none go. */
export const isReplayable = ({ properties, offset }: Message): boolean =>
  offset === undefined && Boolean(properties.headers?.["x-death"]);

const tries: Column<Message> = {
  label: "Tries",
  look: "number",
  cell: ({ delivery_count }) => <Count value={delivery_count} />,
};

function readyColumns(holder: Holder): Column<Message>[] {
  return [
    {
      label: "Routing key",
      look: "tight",
      cell: ({ routing_key }) => <code class="name">{routing_key}</code>,
    },
    tries,
    {
      label: "Actions",
      look: "buttons",
      cell: (message) =>
        isReplayable(message) && (
          <ReplayButton area="dead-letters" holder={holder} ids={[message.id]} />
        ),
    },
  ];
}

function scheduledColumns(holder: Holder): Column<Message>[] {
  return [
    {
      label: "Schedule key",
      look: "tight",
      cell: ({ schedule_key }) => <span class="name">{schedule_key}</span>,
    },
    ...(holder.kind === "queues" ? [tries] : []),
    { label: "Due", look: "number", cell: ({ due_at }) => due_at && <RelativeTime at={due_at} /> },
    {
      label: "Actions",
      look: "buttons",
      cell: ({ schedule_key }) =>
        schedule_key && <CancelButton holder={holder} scheduleKey={schedule_key} />,
    },
  ];
}

function parkedColumns(holder: Holder): Column<Message>[] {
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
    {
      label: "Actions",
      look: "buttons",
      cell: ({ id }) => (
        <>
          <ReplayButton holder={holder} ids={[id]} />
          <DiscardButton holder={holder} ids={[id]} />
        </>
      ),
    },
  ];
}

const ownColumns = { ready: readyColumns, scheduled: scheduledColumns, parked: parkedColumns };

export function messageColumns(holder: Holder, state: MessageState): Column<Message>[] {
  const { vhost } = holder;
  return [
    {
      label: "Message id",
      look: "tight",
      cell: ({ message_id }) =>
        message_id ? (
          <MessageLink vhost={vhost} id={message_id} />
        ) : (
          <span class="muted">none</span>
        ),
    },
    {
      label: "Payload",
      look: "preview",
      cell: (message) => (
        <button
          class="plain clipped"
          title="Show the whole message"
          onClick={() => showMessage(vhost, message)}
        >
          {message.payload_encoding === "base64" && <Badge>binary</Badge>}{" "}
          <code>{payloadPreview(message)}</code>
        </button>
      ),
    },
    { label: "Size", look: "number", cell: ({ payload_bytes }) => bytes(payload_bytes) },
    ...ownColumns[state](holder),
  ];
}
