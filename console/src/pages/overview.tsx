import type uPlot from "uplot";
import { path } from "../api/client";
import { samples } from "../api/pulse";
import { hasTag, useSession } from "../api/session";
import type { BrokerNode, MessageStats, Overview } from "../api/types";
import { RELAXED, useApi } from "../api/use-api";
import { MINUTE, SECOND, bytes, compact, duration, plural } from "../lib/format";
import { href } from "../lib/route";
import { useStore } from "../lib/store";
import { Chart, type Design, type Series } from "../ui/chart";
import { Await, Badge, Card, PageHeader, Warning } from "../ui/layout";
import { RequeueWarnings } from "../ui/requeue-loops";
import { type Column, DataTable } from "../ui/table";
import { StateTiles } from "../ui/tiles";
import { states } from "../ui/values";

/** A line's value at one sample, given the sample before it. */
type Reading = (sample: Overview, before: Overview) => number | null;
interface LiveDesign extends Design {
  series: (Series & { read: Reading })[];
}

/** Counters start again at a restart, which leaves a gap rather than a negative rate. */
const growth = (after = 0, before = 0) => (after < before ? null : after - before);

const rate =
  (counter: keyof MessageStats): Reading =>
  (sample, before) => {
    const grown = growth(sample.message_stats[counter], before.message_stats[counter]);
    return grown && (grown * SECOND) / (sample.now - before.now);
  };

const meanLateness: Reading = (sample, before) => {
  const fired = growth(sample.timers?.fired, before.timers?.fired);
  const late = growth(sample.timers?.lateness_total_ms, before.timers?.lateness_total_ms);
  return fired && late && late / fired;
};

const rates = {
  height: 190,
  minimumSpan: MINUTE,
  format: (value: number) => `${compact(value)}/s`,
  series: [
    { label: "Published", tone: "ready", read: rate("publish") },
    { label: "Delivered", tone: "unacked", read: rate("deliver_get") },
    { label: "Acked", tone: "good", read: rate("ack") },
    { label: "Redelivered", tone: "parked", read: rate("redeliver") },
  ],
};

const backlog = {
  height: 160,
  minimumSpan: MINUTE,
  format: compact,
  series: states.map(({ label, tone, field }) => ({
    label,
    tone,
    read: (sample: Overview) => sample.queue_totals[field] ?? 0,
  })),
};

const lateness = {
  height: 160,
  minimumSpan: MINUTE,
  format: duration,
  series: [
    { label: "Mean", tone: "scheduled", read: meanLateness },
    {
      label: "Worst",
      tone: "parked",
      read: ({ timers }: Overview) => timers?.lateness_max_ms ?? 0,
    },
  ],
};

function LiveChart({ title, design }: { title: string; design: LiveDesign }) {
  const history = useStore(samples);
  const later = history.slice(1);
  const data: uPlot.AlignedData = [
    later.map(({ now }) => now),
    ...design.series.map(({ read }) =>
      later.map((sample, index) => read(sample, history[index] ?? sample)),
    ),
  ];
  return (
    <Card title={title}>
      <Chart design={design} data={data} />
    </Card>
  );
}

const nodeColumns: Column<BrokerNode>[] = [
  { label: "Name", cell: ({ name }) => <span class="name">{name}</span> },
  {
    label: "State",
    cell: ({ running }) => (
      <Badge tone={running ? "good" : "parked"}>{running ? "running" : "down"}</Badge>
    ),
  },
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
  { label: "Free disk", look: "number", cell: ({ disk_free }) => disk_free && bytes(disk_free) },
];

function Alarms({ nodes }: { nodes: BrokerNode[] }) {
  return nodes
    .filter((node) => node.mem_alarm || node.disk_free_alarm)
    .map(({ name, leader, mem_alarm }) => (
      <Warning key={name}>
        {name} is short of {mem_alarm ? "memory" : "disk"}.{" "}
        {leader === false
          ? "Publishers would be blocked if it took the lead."
          : "Publishers are blocked until consumers have made room."}
      </Warning>
    ));
}

function Nodes() {
  return (
    <Await loaded={useApi<BrokerNode[]>(path(["nodes"]), RELAXED)}>
      {(nodes) => (
        <>
          <Alarms nodes={nodes} />
          <Card title="Nodes">
            <DataTable
              rows={nodes}
              columns={nodeColumns}
              rowKey={({ name }) => name}
              empty="None."
            />
          </Card>
        </>
      )}
    </Await>
  );
}

function summary({ waybill_version, object_totals }: Overview): string {
  const totals = (["queue", "exchange", "connection", "consumer"] as const).map((noun) =>
    plural(object_totals[`${noun}s`] ?? 0, noun),
  );
  return [`Waybill ${waybill_version}`, ...totals].join(" · ");
}

export function OverviewPage() {
  const { user } = useSession();
  const latest = useStore(samples).at(-1);
  return (
    <>
      <PageHeader title="Overview" summary={latest ? summary(latest) : "Loading…"} />
      <RequeueWarnings />
      {latest && (
        <StateTiles
          counts={latest.queue_totals}
          link={({ field }) => href(["queues"], { sort: field, descending: true })}
        />
      )}
      <LiveChart title="Message rates" design={rates} />
      <div class="columns">
        <LiveChart title="Backlog" design={backlog} />
        <LiveChart title="Timer lateness" design={lateness} />
      </div>
      {hasTag(user, "monitoring") && <Nodes />}
    </>
  );
}
