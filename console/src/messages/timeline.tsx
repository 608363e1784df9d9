import type { TraceEvent } from "../api/types";
import { duration, timestamp } from "../lib/format";
import { Badge } from "../ui/layout";
import { LongTable } from "../ui/long-tables";
import type { Column } from "../ui/table";
import { explain } from "./reasons";
import { PlaceLink } from "./whereabouts";

const tones: Partial<Record<string, string>> = {
  published: "ready",
  replayed: "ready",
  scheduled: "scheduled",
  delivered: "unacked",
  returned: "unacked",
  acked: "good",
  dead_lettered: "parked",
  parked: "parked",
};

function details({ event, at, due_at, delivery_count, reason, error }: TraceEvent): string {
  return [
    event === "delivered" && `try ${(delivery_count ?? 0) + 1}`,
    reason && explain(reason),
    error?.split("\n")[0],
    due_at && due_at > at && `waits ${duration(due_at - at)}, until ${timestamp(due_at)}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

export function Timeline({ vhost, events }: { vhost: string; events: TraceEvent[] }) {
  const rows = events.map((event, index) => ({ event, index, before: events[index - 1] }));
  const columns: Column<(typeof rows)[number]>[] = [
    { label: "Time", look: "tight", cell: ({ event }) => <time>{timestamp(event.at)}</time> },
    {
      label: "After",
      look: "number",
      cell: ({ event, before }) =>
        before && <span class="muted">+{duration(Math.max(event.at - before.at, 0))}</span>,
    },
    {
      label: "Event",
      look: "tight",
      cell: ({ event: { event } }) => <Badge tone={tones[event]}>{event.replace("_", "-")}</Badge>,
    },
    { label: "In", look: "tight", cell: ({ event }) => <PlaceLink vhost={vhost} place={event} /> },
    {
      label: "Details",
      look: "fill",
      cell: ({ event }) => <span class="name">{details(event)}</span>,
    },
  ];
  return (
    <LongTable
      rows={rows}
      columns={columns}
      rowKey={({ index }) => index}
      empty="Its events are older than the queue keeps them."
    />
  );
}
