import { call, path } from "../api/client";
import { isMissing } from "../api/errors";
import { hasTag, useSession } from "../api/session";
import type { BrokerNode, Cluster } from "../api/types";
import { LIVE, useApi } from "../api/use-api";
import { bytes, count } from "../lib/format";
import { DeleteButton } from "../ui/delete-button";
import { ask } from "../ui/dialog";
import { Await, Badge, Card, Empty, Facts, PageHeader } from "../ui/layout";
import { type Column, DataTable } from "../ui/table";

function State({ node, alone }: { node: BrokerNode; alone: boolean }) {
  if (node.leader) return <Badge tone="good">{alone ? "running" : "leader"}</Badge>;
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

export const nodeColumns = (nodes: BrokerNode[]): Column<BrokerNode>[] => [
  { label: "Name", cell: ({ name }) => <span class="name">{name}</span> },
  { label: "State", cell: (node) => <State node={node} alone={nodes.length === 1} /> },
];

const lag: Column<BrokerNode> = {
  label: "Behind by",
  look: "number",
  cell: ({ leader, lag_bytes }) => !leader && typeof lag_bytes === "number" && bytes(lag_bytes),
};

const actions: Column<BrokerNode> = {
  label: "Actions",
  look: "buttons",
  cell: (node) => <Actions node={node} />,
};

function Members({ cluster }: { cluster: Cluster }) {
  const session = useSession();
  const copies = cluster.nodes.filter((node) => node.in_sync).length;
  return (
    <>
      <Card title="Nodes">
        <DataTable
          rows={cluster.nodes}
          columns={[...nodeColumns(cluster.nodes), lag, hasTag(session) && actions]}
          rowKey={({ name }) => name}
          empty="None."
        />
        {cluster.nodes.some(({ replica }) => replica) && (
          <p class="card-note muted">
            A replica is never waited for and never leads. “Behind by” is what promoting it now
            would lose.
          </p>
        )}
      </Card>
      <Card title="Details">
        <Facts
          facts={[
            ["Name", cluster.name],
            ["Copies", `${copies} in sync; publishing needs ${cluster.min_copies}`],
            ["etcd", cluster.etcd_error ?? "reachable"],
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
