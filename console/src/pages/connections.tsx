import { path } from "../api/client";
import type { Channel, Connection, Named, Table } from "../api/types";
import { RELAXED, useApi } from "../api/use-api";
import { showValue } from "../lib/json";
import { href } from "../lib/route";
import { DeleteButton } from "../ui/delete-button";
import { Await, Badge, Card, Facts, PageHeader, tableFacts } from "../ui/layout";
import { PagedList } from "../ui/paged-list";
import { type Column, LongTable } from "../ui/table";
import { Count, RelativeTime } from "../ui/values";
import { Sessions } from "./sessions";

const AMQP_1_0 = "AMQP 1-0";

function clientName({ client_properties: client = {}, container_id }: Connection): string {
  return showValue(client.connection_name ?? client.product ?? container_id ?? "");
}

function clientFacts({ capabilities, ...rest }: Table = {}): [string, string | undefined][] {
  const offered = Object.entries(capabilities ?? {}).filter(([, value]) => value === true);
  return [
    ...tableFacts(rest),
    ["capabilities", offered.map(([name]) => name).join(", ") || undefined],
  ];
}

function StateBadges({ connection: { state, ssl, protocol } }: { connection: Connection }) {
  return (
    <span class="badges">
      {state && <Badge tone={state === "running" ? "good" : "unacked"}>{state}</Badge>}
      {protocol === AMQP_1_0 && <Badge>AMQP 1.0</Badge>}
      {ssl && <Badge>TLS</Badge>}
    </span>
  );
}

const columns: Column<Connection>[] = [
  { label: "Client", cell: (connection) => <span class="name">{clientName(connection)}</span> },
  { label: "User", sort: "user", cell: ({ user }) => <span class="name">{user}</span> },
  { label: "State", cell: (connection) => <StateBadges connection={connection} /> },
  {
    label: "Channels",
    look: "number",
    sort: "channels",
    cell: ({ channels }) => <Count value={channels} />,
  },
  {
    label: "Opened",
    look: "number",
    sort: "connected_at",
    cell: ({ connected_at }) => <RelativeTime at={connected_at} />,
  },
];

export function ConnectionsPage() {
  return (
    <>
      <PageHeader title="Connections" />
      <PagedList<Connection>
        kind="connections"
        nameCell={({ vhost, name }) => <a href={href(["connections", vhost, name])}>{name}</a>}
        columns={columns}
      />
    </>
  );
}

const channelColumns: Column<Channel>[] = [
  { label: "Channel", cell: ({ number }) => number },
  {
    label: "Mode",
    cell: ({ confirm, transactional }) =>
      confirm ? "confirms" : transactional ? "transactions" : "plain",
  },
  {
    label: "Consumers",
    look: "number",
    cell: ({ consumer_count }) => <Count value={consumer_count} />,
  },
  { label: "Prefetch", look: "number", cell: ({ prefetch_count }) => prefetch_count || "no limit" },
  {
    label: "Unacked",
    look: "number",
    cell: (channel) => <Count value={channel.messages_unacknowledged} tone="unacked" />,
  },
];

function Channels({ name }: { name: string }) {
  return (
    <Card title="Channels">
      <Await loaded={useApi<Channel[]>(path(["connections", name, "channels"]), RELAXED)}>
        {(channels) => (
          <LongTable
            rows={channels}
            columns={channelColumns}
            rowKey={({ number }) => number}
            empty="No channel is open."
          />
        )}
      </Await>
    </Card>
  );
}

export function ConnectionPage({ name }: Named) {
  const url = path(["connections", name]);
  const loaded = useApi<Connection>(url, RELAXED);
  const { data } = loaded;
  return (
    <>
      <PageHeader
        title={name}
        parent="Connections"
        summary={data && <StateBadges connection={data} />}
      >
        {data && (
          <DeleteButton
            verb="Close"
            what={`the connection ${name}`}
            consequence="Its unacked messages go back to their queues, and its exclusive queues are deleted."
            url={url}
            leaveTo="connections"
          />
        )}
      </PageHeader>
      <Await loaded={loaded}>
        {({ user, vhost, connected_at, client_properties, protocol, container_id }) => (
          <>
            {protocol === AMQP_1_0 ? <Sessions name={name} /> : <Channels name={name} />}
            <div class="columns">
              <Card title="Login">
                <Facts
                  facts={[
                    ["User", user],
                    ["Vhost", vhost],
                    ["Opened", <RelativeTime at={connected_at} />],
                  ]}
                />
              </Card>
              <Card title="Client">
                <Facts facts={[["container", container_id], ...clientFacts(client_properties)]} />
              </Card>
            </div>
          </>
        )}
      </Await>
    </>
  );
}
