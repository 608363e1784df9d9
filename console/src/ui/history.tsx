import type uPlot from "uplot";
import { brokerTime } from "../api/status";
import type { Counter, Details, Lengths, MessageStats } from "../api/types";
import { MINUTE, SECOND, compact } from "../lib/format";
import { type Query, route, setQuery } from "../lib/route";
import { useStore } from "../lib/store";
import { Chart, type Design, type Series } from "./chart";
import { Card, Switch } from "./layout";

/** In seconds. The broker's samples are exact at these steps. */
const spans = {
  "10 minutes": { age: 600, step: 5 },
  Hour: { age: 3600, step: 60 },
  "8 hours": { age: 8 * 3600, step: 600 },
  Day: { age: 24 * 3600, step: 1800 },
};
type Span = keyof typeof spans;
const spanNames = Object.keys(spans) as Span[];

function useSpan(): Span {
  const wanted = useStore(route).query.get("span");
  return spanNames.find((name) => name === wanted) ?? "10 minutes";
}

/** The parameters that ask the API for the history which the address names. */
export function useHistoryQuery(): Query {
  const { age, step } = spans[useSpan()];
  return { lengths_age: age, lengths_incr: step, msg_rates_age: age, msg_rates_incr: step };
}

interface RateDesign extends Design {
  series: (Series & { counter: Counter })[];
}

const frame = { height: 150, minimumSpan: MINUTE };
const perSecond = (value: number) => `${compact(value)}/s`;

const queueRates: RateDesign = {
  ...frame,
  format: perSecond,
  series: [
    { label: "Published", tone: "ready", counter: "publish" },
    { label: "Delivered", tone: "unacked", counter: "deliver_get" },
    { label: "Acked", tone: "good", counter: "ack" },
    { label: "Redelivered", tone: "parked", counter: "redeliver" },
  ],
};

const exchangeRates: RateDesign = {
  ...frame,
  format: perSecond,
  series: [
    { label: "Published", tone: "ready", counter: "publish_in" },
    { label: "Routed", tone: "good", counter: "publish_out" },
  ],
};

const backlog: Design = {
  ...frame,
  format: compact,
  series: [
    { label: "Ready", tone: "ready" },
    { label: "Unacked", tone: "unacked" },
  ],
};

export const oldestFirst = (details?: Details) => details?.samples?.toReversed() ?? [];

/** The times of the samples, and then now, so that a chart ends at the present figure. */
function timesOf(details?: Details): number[] {
  const times = oldestFirst(details).map(({ timestamp }) => timestamp);
  return [...times, Math.max(brokerTime(), (times.at(-1) ?? 0) + 1)];
}

/** The samples are running totals. */
function ratesOf(details?: Details): (number | null)[] {
  const samples = oldestFirst(details);
  const rates = samples.map(({ sample, timestamp }, index) => {
    const before = samples[index - 1];
    return before ? ((sample - before.sample) * SECOND) / (timestamp - before.timestamp) : null;
  });
  return [...rates, details?.rate ?? 0];
}

function SpanSwitch() {
  return <Switch options={spanNames} chosen={useSpan()} choose={(span) => setQuery({ span })} />;
}

export function RatesCard({ stats }: { stats: MessageStats }) {
  const design = stats.publish_in_details ? exchangeRates : queueRates;
  const lines = design.series.map(({ counter }) => stats[`${counter}_details`]);
  return (
    <Card title="Message rates" actions={<SpanSwitch />}>
      <Chart design={design} data={[timesOf(lines[0]), ...lines.map(ratesOf)]} />
    </Card>
  );
}

export function History({ lengths, stats }: { lengths: Lengths; stats: MessageStats }) {
  const lines = (["messages_ready", "messages_unacknowledged"] as const).map((field) => [
    ...oldestFirst(lengths[`${field}_details`]).map(({ sample }) => sample),
    lengths[field] ?? 0,
  ]);
  const data: uPlot.AlignedData = [timesOf(lengths.messages_ready_details), ...lines];
  return (
    <div class="columns even">
      <Card title="Backlog">
        <Chart design={backlog} data={data} />
      </Card>
      <RatesCard stats={stats} />
    </div>
  );
}
