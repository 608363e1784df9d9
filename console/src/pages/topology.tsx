import { useCallback, useMemo } from "preact/hooks";
import { call, listPath, path } from "../api/client";
import { hasTag, useSession } from "../api/session";
import { useWalkInterval } from "../api/status";
import type { FederationLink, Page, Shovel, Topology } from "../api/types";
import { RELAXED, useLoad } from "../api/use-api";
import { count, plural } from "../lib/format";
import { groupBy } from "../lib/group-by";
import { route } from "../lib/route";
import { useStore } from "../lib/store";
import { type Links, buildGraph, connectedGroups } from "../topology/graph";
import { Legend, Picture } from "../topology/picture";
import { DeadEndWarning, LoopWarning } from "../ui/faults";
import { Await, Empty, PageHeader, Warning } from "../ui/layout";
import { NameFilter } from "../ui/paged-list";

const FAULTS_LISTED = 6;

/** Of every vhost, since a shovel may have its ends in others than its own. */
async function loadLinks(signal: AbortSignal): Promise<Links> {
  const list = async <T,>(kind: string) =>
    (await call<Page<T>>("GET", path([kind], { page: 1, page_size: 500 }), { signal })).items;
  const [shovels, federation] = await Promise.all([
    list<Shovel>("shovels"),
    list<FederationLink>("federation-links"),
  ]);
  return { shovels, federation };
}

function Faults({ topology: { nodes, dead_ends } }: { topology: Topology }) {
  const listed = nodes.filter(({ dead_end }) => dead_end).slice(0, FAULTS_LISTED);
  const looping = nodes.filter(({ requeue_loop }) => requeue_loop).slice(0, FAULTS_LISTED);
  const keyOf = ({ vhost, name }: Topology["nodes"][number]) => JSON.stringify([vhost, name]);
  return (
    <div>
      {looping.map(
        (queue) =>
          queue.requeue_loop && (
            <LoopWarning
              key={`loop ${keyOf(queue)}`}
              vhost={queue.vhost}
              name={queue.name}
              loop={queue.requeue_loop}
            />
          ),
      )}
      {listed.map(
        (queue) =>
          queue.dead_end && (
            <DeadEndWarning key={keyOf(queue)} queue={queue} deadEnd={queue.dead_end} />
          ),
      )}
      {dead_ends > listed.length && (
        <Warning>
          The dead letters of {plural(dead_ends - listed.length, "more queue")} go astray too.
        </Warning>
      )}
    </div>
  );
}

function Pictures({
  topology,
  links,
  filter,
}: {
  topology: Topology;
  links: Links;
  filter: string;
}) {
  const { scope, vhosts } = useSession();
  const byVhost = useMemo(
    () => groupBy(connectedGroups(buildGraph(topology, links)), ([first]) => first?.vhost ?? ""),
    [topology, links],
  );
  const drawn = topology.nodes.length;
  if (drawn === 0)
    return (
      <Empty>
        {filter ? `Nothing matches “${filter}”.` : "There are no queues that you may see."}
      </Empty>
    );
  return (
    <>
      {drawn < topology.total && (
        <p class="picture-note muted">
          Showing {count(drawn)} of {count(topology.total)} queues and exchanges, faults first.
          Filter by name to see others.
        </p>
      )}
      {[...byVhost].map(([vhost, groups]) => (
        <div key={vhost}>
          {!scope && vhosts.length > 1 && <h2 class="picture-note name">In the vhost {vhost}</h2>}
          <div class="pictures">
            {groups.map((group) => (
              <Picture key={group[0]?.id} group={group} />
            ))}
          </div>
        </div>
      ))}
    </>
  );
}

export function TopologyPage() {
  const session = useSession();
  const { scope } = session;
  const filter = useStore(route).query.get("name") ?? "";
  const seesLinks = hasTag(session, "monitoring");
  const load = useCallback(
    (signal: AbortSignal) =>
      Promise.all([
        call<Topology>("GET", listPath("topology", scope, { name: filter }), { signal }),
        seesLinks ? loadLinks(signal) : { shovels: [], federation: [] },
      ]),
    [scope, filter, seesLinks],
  );
  // The broker follows the dead letters of every queue, which costs more than a look at each.
  const loaded = useLoad(load, 2 * useWalkInterval(RELAXED));
  return (
    <>
      <PageHeader title="Topology" vhost={scope} />
      <section class="card">
        <header>
          <NameFilter />
          <Legend />
        </header>
        <Await loaded={loaded}>
          {([topology, links]) => (
            <>
              <Faults topology={topology} />
              <Pictures topology={topology} links={links} filter={filter} />
            </>
          )}
        </Await>
      </section>
    </>
  );
}
