import { useState } from "preact/hooks";
import { holderPath } from "../api/client";
import type { DueCounts, Holder } from "../api/types";
import { RELAXED, useApi } from "../api/use-api";
import { DAY, HOUR, MINUTE, SECOND, compact, count } from "../lib/format";
import { Chart, type Design } from "../ui/chart";
import { Await, Card, Switch } from "../ui/layout";

const spans = {
  "5 minutes": { step: 5 * SECOND, buckets: 60 },
  Hour: { step: MINUTE, buckets: 60 },
  Day: { step: HOUR / 2, buckets: 48 },
  Month: { step: DAY / 2, buckets: 62 },
  Year: { step: 7 * DAY, buckets: 53 },
};
type Span = keyof typeof spans;

const design: Design = {
  series: [{ label: "Due", tone: "scheduled" }],
  format: compact,
  bars: true,
  height: 130,
};

function Bars({ due: { from, step, counts, later, approximate } }: { due: DueCounts }) {
  const shown = counts.reduce((sum, part) => sum + part, 0);
  return (
    <>
      <Chart design={design} data={[counts.map((_, index) => from + index * step), counts]} />
      <p class="chart-note muted">
        {approximate && "About "}
        {count(shown)} due in this span, {count(later)} later
      </p>
    </>
  );
}

export function DueChart({ holder }: { holder: Holder }) {
  const [span, setSpan] = useState<Span>("Hour");
  const loaded = useApi<DueCounts>(holderPath(holder, ["due"], spans[span]), RELAXED);
  const choices = <Switch options={Object.keys(spans) as Span[]} chosen={span} choose={setSpan} />;
  return (
    <Card title="Falling due" actions={choices}>
      <Await loaded={loaded}>{(due) => <Bars due={due} />}</Await>
    </Card>
  );
}
