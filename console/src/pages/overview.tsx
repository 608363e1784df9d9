import { listPath, path } from "../api/client";
import { hasTag, useSession } from "../api/session";
import { useWalkInterval } from "../api/status";
import type { BrokerNode, Overview } from "../api/types";
import { LIVE, RELAXED, useApi } from "../api/use-api";
import { bytes, count, duration, plural } from "../lib/format";
import { href } from "../lib/route";
import { LoopWarning } from "../ui/faults";
import { History, useHistoryQuery } from "../ui/history";
import { Await, Card, Facts, PageHeader, Warning } from "../ui/layout";
import { type Column, DataTable } from "../ui/table";
import { StateTiles } from "../ui/tiles";
import { nodeColumns } from "./cluster";

const LOOPS_LISTED = 3;

const queuesBy = (sort: string) => href(["queues"], { sort, descending: true });

/** What waits for a person. */
function Attention({ overview: { queue_totals, requeue_loops } }: { overview: Overview }) {
  const { queues_paused, queues_tripped, groups_held = 0 } = queue_totals;
  const findings = [
    { number: queues_tripped, noun: "queue", words: "The breaker has tripped on", sort: "tripped" },
    { number: groups_held, noun: "key", words: "Parked messages hold", sort: "groups_held" },
    { number: queues_paused, noun: "queue", words: "Deliveries are paused on", sort: "paused" },
  ].filter(({ number }) => number > 0);
  return (
    <>
      {requeue_loops.slice(0, LOOPS_LISTED).map((loop) => (
        <LoopWarning
          key={JSON.stringify([loop.vhost, loop.queue])}
          vhost={loop.vhost}
          name={loop.queue}
          loop={loop}
        />
      ))}
      {requeue_loops.length > LOOPS_LISTED && (
        <Warning>
          More queues have such loops: see the <a href={href(["topology"])}>topology</a>.
        </Warning>
      )}
      {findings.length > 0 && (
        <Warning>
          {findings.map(({ number, noun, words, sort }) => (
            <span key={sort}>
              {words} <a href={queuesBy(sort)}>{plural(number, noun)}</a>.{" "}
            </span>
          ))}
        </Warning>
      )}
    </>
  );
}

const resourceColumns: Column<BrokerNode>[] = [
  {
    label: "Up for",
    look: "number",
    cell: ({ uptime }) => uptime !== undefined && duration(uptime),
  },
  {
    label: "Memory",
    look: "number",
    cell: (node) => node.mem_used && `${bytes(node.mem_used)} of ${bytes(node.mem_limit ?? 0)}`,
  },
  {
    label: "Free disk",
    look: "number",
    cell: ({ disk_free }) => disk_free !== undefined && bytes(disk_free),
  },
];

/** The leader's own alarms are at the top of every page. */
function FollowerAlarms({ nodes }: { nodes: BrokerNode[] }) {
  return nodes
    .filter((node) => !node.leader && (node.mem_alarm === true || node.disk_free_alarm))
    .map(({ name, mem_alarm }) => (
      <Warning key={name}>
        {name} is short of {mem_alarm ? "memory" : "disk"}. Publishers would be blocked if it took
        the lead.
      </Warning>
    ));
}

function Nodes() {
  return (
    <Card title="Nodes">
      <Await loaded={useApi<BrokerNode[]>(path(["nodes"]), RELAXED)}>
        {(nodes) => (
          <>
            <FollowerAlarms nodes={nodes} />
            <DataTable
              rows={nodes}
              columns={[...nodeColumns(nodes), ...resourceColumns]}
              rowKey={({ name }) => name}
              empty="None."
            />
          </>
        )}
      </Await>
    </Card>
  );
}

function Timers({ overview: { timers } }: { overview: Overview }) {
  return (
    <Card title="Timers of the whole broker">
      <Facts
        facts={[
          ["Fired since the start", count(timers.fired)],
          ["Mean lateness", duration(timers.lateness_total_ms / (timers.fired || 1))],
          ["Worst in the last 5s", duration(timers.lateness_max_ms)],
        ]}
      />
    </Card>
  );
}

function summary({ waybill_version, object_totals }: Overview): string {
  const totals = (["queue", "exchange", "connection", "consumer"] as const).map((noun) =>
    plural(object_totals[`${noun}s`], noun),
  );
  return [`Waybill ${waybill_version}`, ...totals].join(" · ");
}

export function OverviewPage() {
  const session = useSession();
  const loaded = useApi<Overview>(
    listPath("overview", session.scope, useHistoryQuery()),
    useWalkInterval(LIVE),
  );
  return (
    <>
      <PageHeader
        title="Overview"
        vhost={session.scope}
        summary={loaded.data && summary(loaded.data)}
      />
      <Await loaded={loaded}>
        {(overview) => (
          <>
            {!session.scope && hasTag(session, "monitoring") && !hasTag(session) && (
              <p class="muted">
                These totals are of every vhost. Lists show only the vhosts in which you have a
                permission.
              </p>
            )}
            <Attention overview={overview} />
            <StateTiles counts={overview.queue_totals} link={({ field }) => queuesBy(field)} />
            <History lengths={overview.queue_totals} stats={overview.message_stats} />
            {hasTag(session, "monitoring") && <Nodes />}
            <Timers overview={overview} />
          </>
        )}
      </Await>
    </>
  );
}
