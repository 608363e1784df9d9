import { path } from "../api/client";
import type { Session, SessionLink } from "../api/types";
import { RELAXED, useApi } from "../api/use-api";
import { Await, Card } from "../ui/layout";
import { LongTable } from "../ui/long-tables";
import type { Column } from "../ui/table";
import { Count } from "../ui/values";

type LinkRow = SessionLink & { session: number };

function linksOf(sessions: Session[]): LinkRow[] {
  return sessions.flatMap(({ channel_number: session, incoming_links, outgoing_links }) =>
    [...incoming_links, ...outgoing_links].map((link) => ({ ...link, session })),
  );
}

const sessionColumns: Column<Session>[] = [
  { label: "Session", cell: ({ channel_number }) => channel_number },
  {
    label: "Broker's window",
    look: "number",
    cell: ({ incoming_window }) => <Count value={incoming_window} />,
  },
  {
    label: "Client's window",
    look: "number",
    cell: ({ remote_incoming_window }) => <Count value={remote_incoming_window} />,
  },
  {
    label: "Unacked",
    look: "number",
    cell: (session) => <Count value={session.outgoing_unsettled_deliveries} tone="unacked" />,
  },
];

const linkColumns: Column<LinkRow>[] = [
  { label: "Link", cell: ({ link_name }) => <span class="name">{link_name}</span> },
  { label: "Client", cell: ({ source_address }) => (source_address ? "receives" : "sends") },
  {
    label: "Address",
    cell: (link) => <span class="name">{link.source_address ?? link.target_address ?? "any"}</span>,
  },
  { label: "Session", look: "number", cell: ({ session }) => session },
  { label: "Credit", look: "number", cell: ({ credit }) => <Count value={credit} /> },
];

/** The sessions and links of an AMQP 1.0 connection. */
export function Sessions({ name }: { name: string }) {
  return (
    <Await loaded={useApi<Session[]>(path(["connections", name, "sessions"]), RELAXED)}>
      {(sessions) => (
        <>
          <Card title="Sessions">
            <LongTable
              rows={sessions}
              columns={sessionColumns}
              rowKey={({ channel_number }) => channel_number}
              empty="No session is open."
            />
          </Card>
          <Card title="Links">
            <LongTable
              rows={linksOf(sessions)}
              columns={linkColumns}
              rowKey={({ session, handle }) => [session, handle].join()}
              empty="No link is attached."
            />
          </Card>
        </>
      )}
    </Await>
  );
}
