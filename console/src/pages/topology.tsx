import { useCallback, useMemo } from "preact/hooks";
import { call, path } from "../api/client";
import { useSession } from "../api/session";
import type { Binding, Exchange, Queue } from "../api/types";
import { useLoad } from "../api/use-api";
import { SECOND, count, plural } from "../lib/format";
import { route } from "../lib/route";
import { useStore } from "../lib/store";
import { type GraphNode, buildGraph, connectedGroups, surroundings } from "../topology/graph";
import { Legend, Picture } from "../topology/picture";
import type { Match } from "../topology/routing";
import { Await, Empty, PageHeader, Warning } from "../ui/layout";
import { NameFilter } from "../ui/paged-list";
import { RequeueWarnings, useRequeueLoops } from "../ui/requeue-loops";
import { HolderLink, states } from "../ui/values";

const NODES_DRAWN = 60;
const DEAD_ENDS_LISTED = 4;
/** This page reads every queue of the vhost, so it asks seldom. */
const RELOAD = 20 * SECOND;

async function loadGraph(vhost: string, signal: AbortSignal): Promise<GraphNode[]> {
  const columns = [
    "name",
    "arguments",
    "effective_policy_definition",
    ...states.map(({ field }) => field),
  ].join();
  const [queues, exchanges, bindings] = await Promise.all([
    call<Queue[]>("GET", path(["queues", vhost], { columns }), { signal }),
    call<Exchange[]>("GET", path(["exchanges", vhost]), { signal }),
    call<Binding[]>("GET", path(["bindings", vhost]), { signal }),
  ]);
  // An exchange may have gone since it was listed. Without an answer nothing is flagged.
  const ask = (exchange: string, routing_keys: string[]) =>
    call<Match[]>("POST", path(["exchanges", vhost, exchange, "match"]), {
      body: { routing_keys },
      signal,
    }).catch(() => []);
  return buildGraph({ queues, exchanges, bindings }, ask);
}

const matches = (name: string, filter: string) => name.toLowerCase().includes(filter.toLowerCase());

function DeadEnds({ vhost, nodes }: { vhost: string; nodes: GraphNode[] }) {
  const faulty = nodes.filter(({ deadEnd }) => deadEnd);
  const unlisted = faulty.length - DEAD_ENDS_LISTED;
  return (
    <>
      {faulty.slice(0, DEAD_ENDS_LISTED).map(({ name, deadEnd }) => (
        <Warning key={name}>
          Dead letters of <HolderLink kind="queues" vhost={vhost} name={name} /> lead nowhere:{" "}
          <span class="name">{deadEnd}</span>. They get parked.
        </Warning>
      ))}
      {unlisted > 0 && <Warning>The same goes for {plural(unlisted, "more queue")}.</Warning>}
    </>
  );
}

function Pictures({ vhost, nodes, filter }: { vhost: string; nodes: GraphNode[]; filter: string }) {
  const loops = useRequeueLoops().filter((loop) => loop.vhost === vhost);
  const loopingNames = JSON.stringify(loops.map(({ queue }) => queue).sort());
  const faultOf = useMemo(() => {
    const looping = new Set(JSON.parse(loopingNames) as string[]);
    return ({ kind, name, deadEnd }: GraphNode) =>
      kind === "queues" && looping.has(name) ? "hot requeue loop" : deadEnd && "dead end";
  }, [loopingNames]);

  const groups = useMemo(() => {
    const rank = (node: GraphNode) =>
      node.name === filter ? 0 : faultOf(node) ? 1 : node.edges.length > 0 ? 2 : 3;
    const seeds = nodes
      .filter(({ name }) => matches(name, filter))
      .sort((a, b) => rank(a) - rank(b));
    return connectedGroups(surroundings(seeds, NODES_DRAWN));
  }, [nodes, filter, faultOf]);

  if (groups.length === 0)
    return <Empty>{filter ? `Nothing matches “${filter}”.` : "There are no queues yet."}</Empty>;
  const drawn = groups.flat().length;
  return (
    <>
      {drawn < nodes.length && (
        <p class="picture-note muted">
          Showing {count(drawn)} of {count(nodes.length)} queues and exchanges, faults first. Filter
          by name to see others.
        </p>
      )}
      <div class="pictures">
        {groups.map((group) => (
          <Picture key={group[0]?.id} vhost={vhost} group={group} faultOf={faultOf} />
        ))}
      </div>
    </>
  );
}

function Topology({ vhost, filter }: { vhost: string; filter: string }) {
  const loaded = useLoad(
    useCallback((signal: AbortSignal) => loadGraph(vhost, signal), [vhost]),
    RELOAD,
  );
  return (
    <section class="card">
      <header>
        <NameFilter />
        <Legend />
      </header>
      <RequeueWarnings where={(loop) => loop.vhost === vhost && matches(loop.queue, filter)} />
      <DeadEnds
        vhost={vhost}
        nodes={loaded.data?.filter(({ name }) => matches(name, filter)) ?? []}
      />
      <Await loaded={loaded}>
        {(nodes) => <Pictures vhost={vhost} nodes={nodes} filter={filter} />}
      </Await>
    </section>
  );
}

export function TopologyPage() {
  const session = useSession();
  const { query } = useStore(route);
  const vhost = query.get("vhost") ?? session.vhost;
  return (
    <>
      <PageHeader
        title="Topology"
        summary={session.vhosts.length > 1 && <span class="name">Vhost {vhost}</span>}
      />
      <Topology key={vhost} vhost={vhost} filter={query.get("name") ?? ""} />
    </>
  );
}
