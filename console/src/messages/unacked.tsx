import { holderPath } from "../api/client";
import type { Holder, Unacked } from "../api/types";
import { PagedTable } from "../ui/long-tables";
import { ClientLink, Count, RelativeTime } from "../ui/values";

/** Unacked messages are with their clients, so this lists those. */
export function UnackedList({ holder }: { holder: Holder }) {
  return (
    <PagedTable<Unacked>
      url={holderPath(holder, ["unacked"])}
      query={{ sort: "count", sort_reverse: true }}
      rowKey={({ channel_details }) => channel_details}
      empty="No client holds a message."
      columns={[
        {
          label: "Held by",
          cell: (row) => <ClientLink vhost={holder.vhost} channel={row.channel_details} />,
        },
        { label: "Channel", look: "number", cell: (row) => row.channel_details.number },
        {
          label: "Unacked",
          look: "number",
          cell: (row) => <Count value={row.count} tone="unacked" />,
        },
        {
          label: "Oldest delivered",
          look: "number",
          cell: (row) => <RelativeTime at={row.oldest_delivered_at} />,
        },
      ]}
    />
  );
}
