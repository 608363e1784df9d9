import { holderPath } from "../api/client";
import type { Consumer, Holder, Queue } from "../api/types";
import { Badge, Card } from "../ui/layout";
import { PagedTable } from "../ui/long-tables";
import type { Column } from "../ui/table";
import { ClientLink, Count } from "../ui/values";

function readerColumns({ first_offset = 0, next_offset: end = 0 }: Queue): Column<Consumer>[] {
  return [
    { label: "Next offset", look: "number", cell: ({ next_offset }) => next_offset ?? "seeking" },
    {
      label: "Behind by",
      look: "number",
      cell: ({ next_offset }) =>
        next_offset !== undefined && (
          <Count value={Math.max(end - Math.max(next_offset, first_offset), 0)} tone="ready" />
        ),
    },
  ];
}

export function Consumers({ holder, queue }: { holder: Holder; queue: Queue }) {
  const isStream = queue.type === "stream";
  const columns: Column<Consumer>[] = [
    {
      label: "Client",
      cell: (consumer) => <ClientLink vhost={holder.vhost} channel={consumer.channel_details} />,
    },
    {
      label: "Tag",
      cell: ({ consumer_tag, ack_required, active }) => (
        <>
          <span class="name">{consumer_tag}</span> {!ack_required && <Badge>auto-ack</Badge>}{" "}
          {!active && <Badge>waiting</Badge>}
        </>
      ),
    },
    ...(isStream ? readerColumns(queue) : []),
    {
      label: "Unacked",
      look: "number",
      cell: (consumer) => <Count value={consumer.messages_unacknowledged} tone="unacked" />,
    },
    {
      label: "Prefetch",
      look: "number",
      cell: (consumer) => consumer.prefetch_count || "no limit",
    },
  ];
  return (
    <Card title={isStream ? "Readers" : "Consumers"}>
      <PagedTable
        url={holderPath(holder, ["consumers"])}
        columns={columns}
        rowKey={(consumer) => [consumer.channel_details, consumer.consumer_tag]}
        empty={
          queue.consumers > 0
            ? "Only a shovel or federation link of this broker."
            : "There are none."
        }
      />
    </Card>
  );
}
