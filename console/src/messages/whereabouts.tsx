import { useBrokerTime } from "../api/pulse";
import type { Holder, TraceEvent } from "../api/types";
import { HolderLink, RelativeTime } from "../ui/values";
import { CancelButton, DiscardButton, ReplayButton } from "./actions";
import { explain } from "./reasons";

export function holderOf(vhost: string, { queue, exchange = "" }: TraceEvent): Holder {
  return queue
    ? { kind: "queues", vhost, name: queue }
    : { kind: "exchanges", vhost, name: exchange };
}

const endings: Partial<Record<string, { label: string; tone: string }>> = {
  delivered: { label: "With a consumer", tone: "unacked" },
  acked: { label: "Consumed", tone: "good" },
  parked: { label: "Parked", tone: "parked" },
  cancelled: { label: "Cancelled", tone: "" },
  expired: { label: "Expired", tone: "" },
  discarded: { label: "Discarded", tone: "" },
  dead_lettered: { label: "Dead-lettered", tone: "" },
};

function standing(last: TraceEvent, now: number): { label: string; tone: string } {
  const ending = endings[last.event];
  if (ending) return ending;
  if ((last.due_at ?? 0) > now) {
    return { label: last.delivery_count ? "Waiting to retry" : "Scheduled", tone: "scheduled" };
  }
  return last.queue ? { label: "Ready", tone: "ready" } : { label: "Routed on", tone: "" };
}

function Place({ vhost, last }: { vhost: string; last: TraceEvent }) {
  const holder = holderOf(vhost, last);
  const { label, tone } = standing(last, useBrokerTime());
  const { id, at, due_at = at, reason, schedule_key } = last;
  const waiting = tone === "scheduled";
  return (
    <div class={`tile place ${tone}`}>
      <div>
        <strong>{label}</strong>
        <span>
          in <HolderLink {...holder} tab={tone} /> ·{" "}
          {waiting && (last.delivery_count ? "next try " : "due ")}
          <RelativeTime at={due_at} />
          {reason && ` · ${explain(reason)}`}
        </span>
      </div>
      <div class="actions">
        {waiting && schedule_key && <CancelButton holder={holder} scheduleKey={schedule_key} />}
        {tone === "parked" && id !== undefined && (
          <>
            <ReplayButton holder={holder} ids={[id]} />
            <DiscardButton holder={holder} ids={[id]} />
          </>
        )}
      </div>
    </div>
  );
}

/** Where a message stands now in each queue that it reached, going by its last event there. */
export function Whereabouts({ vhost, events }: { vhost: string; events: TraceEvent[] }) {
  const lastByPlace = new Map(
    events
      .filter(({ event }) => event !== "duplicate")
      .map((event) => [JSON.stringify(holderOf(vhost, event)), event]),
  );
  return (
    <section class="places" aria-label="Where it is">
      {[...lastByPlace].map(([key, last]) => (
        <Place key={key} vhost={vhost} last={last} />
      ))}
    </section>
  );
}
