import { path } from "../api/client";
import { hasTag, useSession } from "../api/session";
import type { Channel, Connection, Named, Table } from "../api/types";
import { RELAXED, useApi } from "../api/use-api";
import { named } from "../lib/format";
import { showValue } from "../lib/json";
import { href } from "../lib/route";
import { DeleteButton } from "../ui/delete-button";
import { Await, Badge, Card, Facts, PageHeader, tableFacts } from "../ui/layout";
import { LongTable } from "../ui/long-tables";
import { PagedList } from "../ui/paged-list";
import type { Column } from "../ui/table";
import { Count, RelativeTime } from "../ui/values";
import { Sessions } from "./sessions";

const AMQP_1_0 = "AMQP 1-0";

/** The name that its application has given it, if any. */
function clientName({ client_properties: client = {}, container_id }: Connection): string {
  return showValue(client.connection_name ?? container_id ?? "");
}

function NameCell({ connection }: { connection: Connection }) {
  const { vhost, name, client_properties: client = {} } = connection;
  const given = clientName(connection);
  return (
    <div>
      <a class="name" href={href(["connections", vhost, name])}>
        {given || name}
      </a>
      <small class="name detail">
        {[given && name, showValue(client.product ?? "")].filter(Boolean).join(" · ")}
      </small>
    </div>
  );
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
  { label: "User", sort: "user", cell: ({ user }) => <span class="name">{user}</span> },
  { label: "State", cell: (connection) => <StateBadges connection={connection} /> },
  {
    label: "Channels",
    look: "number",
    sort: "channels",
    cell: ({ channels }) => <Count value={channels} />,
  },
  {
    label: "Unacked",
    look: "number",
    sort: "messages_unacknowledged",
    cell: (connection) => <Count value={connection.messages_unacknowledged} tone="unacked" />,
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
      <PageHeader title="Connections" vhost={useSession().scope} />
      <PagedList<Connection>
        kind="connections"
        filterLabel="Filter by client name or address"
        nameCell={(connection) => <NameCell connection={connection} />}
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

export function ConnectionPage({ vhost, name }: Named) {
  const session = useSession();
  const url = path(["connections", name]);
  const loaded = useApi<Connection>(url, RELAXED);
  const { data } = loaded;
  const title = (data && clientName(data)) ?? "";
  return (
    <>
      <PageHeader
        title={title || name}
        vhost={data?.vhost ?? vhost}
        parent="Connections"
        summary={data && <StateBadges connection={data} />}
      >
        {data && (hasTag(session) || data.user === session.user.name) && (
          <DeleteButton
            verb="Close"
            what={named("connection", { vhost: data.vhost, name: title || name })}
            consequence="Its unacked messages go back to their queues, and its exclusive queues are deleted."
            url={url}
            leaveTo="connections"
          />
        )}
      </PageHeader>
      <Await loaded={loaded}>
        {({ user, connected_at, client_properties, protocol, container_id }) => (
          <>
            {protocol === AMQP_1_0 ? <Sessions name={name} /> : <Channels name={name} />}
            <div class="columns">
              <Card title="Login">
                <Facts
                  facts={[
                    ["User", user],
                    ["Address", name],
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
