import { call, path } from "../api/client";
import { hasTag, useSession } from "../api/session";
import type { BrokerNode, Cluster } from "../api/types";
import { LIVE, isMissing, useApi } from "../api/use-api";
import { bytes, count } from "../lib/format";
import { DeleteButton } from "../ui/delete-button";
import { ask } from "../ui/dialog";
import { Await, Badge, Card, Empty, Facts, PageHeader, Warning } from "../ui/layout";
import { type Column, DataTable } from "../ui/table";

function State({ node }: { node: BrokerNode }) {
  if (node.leader) return <Badge tone="good">leader</Badge>;
  if (node.in_sync) return <Badge tone="good">in sync</Badge>;
  if (!node.running) return <Badge tone="parked">down</Badge>;
  if (node.replica && node.following) return <Badge tone="good">replica</Badge>;
  if (node.replica) return <Badge tone="unacked">replica, cut off</Badge>;
  return <Badge tone="unacked">not in sync</Badge>;
}

function askToHandOver(name: string): void {
  ask({
    title: `Make ${name} the leader?`,
    body: (
      <p>
        Every client is disconnected and may reconnect at once. Transient messages and queues end,
        as in a restart. You will have to sign in again.
      </p>
    ),
    submit: "Hand over",
    danger: true,
    run: async () => {
      await call("POST", path(["cluster", "handover"], { to: name }));
      return `${name} is taking over.`;
    },
  });
}

function Actions({ node: { name, leader, in_sync, running } }: { node: BrokerNode }) {
  if (!running) {
    return (
      <DeleteButton
        small
        verb="Remove"
        what={`the node ${name}`}
        consequence="It is no longer listed. If it is started again, it rejoins."
        url={path(["nodes", name])}
      />
    );
  }
  if (leader || !in_sync) return null;
  return (
    <button class="small" onClick={() => askToHandOver(name)}>
      Make leader
    </button>
  );
}

const columns: Column<BrokerNode>[] = [
  { label: "Name", cell: ({ name }) => <span class="name">{name}</span> },
  { label: "State", cell: (node) => <State node={node} /> },
  {
    label: "Behind by",
    look: "number",
    cell: ({ leader, lag_bytes }) => !leader && typeof lag_bytes === "number" && bytes(lag_bytes),
  },
];

const actions: Column<BrokerNode> = {
  label: "Actions",
  look: "buttons",
  cell: (node) => <Actions node={node} />,
};

function Members({ cluster }: { cluster: Cluster }) {
  const { user } = useSession();
  const copies = cluster.nodes.filter((node) => node.in_sync).length;
  return (
    <>
      {copies < cluster.min_copies && (
        <Warning>Too few nodes are in sync. Publishers are blocked until another is.</Warning>
      )}
      {!cluster.etcd_reachable && (
        <Warning>Losing any node would stop work: {cluster.etcd_error}.</Warning>
      )}
      <Card title="Nodes">
        <DataTable
          rows={cluster.nodes}
          columns={[...columns, hasTag(user, "administrator") && actions]}
          rowKey={({ name }) => name}
          empty="None."
        />
      </Card>
      <Card title="Details">
        <Facts
          facts={[
            ["Name", cluster.name],
            ["Copies", `${copies}, of at least ${cluster.min_copies}`],
            ["Epoch", count(cluster.epoch)],
          ]}
        />
      </Card>
    </>
  );
}

export function ClusterPage() {
  const loaded = useApi<Cluster>(path(["cluster"]), LIVE);
  return (
    <>
      <PageHeader title="Cluster" />
      {isMissing(loaded.error) ? (
        <Empty>
          This broker runs alone. “waybill cluster init” is the first step to a cluster.
        </Empty>
      ) : (
        <Await loaded={loaded}>{(cluster) => <Members cluster={cluster} />}</Await>
      )}
    </>
  );
}
