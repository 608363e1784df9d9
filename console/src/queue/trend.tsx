import type { Queue } from "../api/types";
import { compact } from "../lib/format";
import { oldestFirst } from "../ui/history";

/** The API's parameters for the last five minutes. */
export const TREND_QUERY = { lengths_age: 300, lengths_incr: 10 };

const WIDTH = 60;
const HEIGHT = 18;

/** How the ready messages have gone of late, and how fast they change now. */
export function Trend({ queue }: { queue: Queue }) {
  const details = queue.messages_ready_details;
  const values = [...oldestFirst(details).map(({ sample }) => sample), queue.messages_ready ?? 0];
  const rate = details?.rate ?? 0;
  const [least, most] = [Math.min(...values), Math.max(...values)];
  if (least === most && rate === 0) return <span class="muted">steady</span>;
  const points = values.map((value, index) => [
    (index * WIDTH) / (values.length - 1),
    HEIGHT * (1 - (value - least) / (most - least || 1)),
  ]);
  // A stream is meant to grow.
  const tone = rate < 0 ? "good" : rate > 0 && queue.type !== "stream" ? "unacked" : "";
  return (
    <span class={`trend ${tone}`}>
      <svg width={WIDTH} height={HEIGHT} aria-hidden="true">
        <polyline points={points.join(" ")} />
      </svg>
      <span>{rate === 0 ? "steady" : `${rate > 0 ? "+" : "−"}${compact(Math.abs(rate))}/s`}</span>
    </span>
  );
}
