import { useBrokerTime } from "../api/pulse";
import type { Holder, TraceEvent } from "../api/types";
import { groupBy } from "../lib/group-by";
import { HolderLink, RelativeTime } from "../ui/values";
import { DiscardButton, ReplayButton } from "./actions";
import { explain } from "./reasons";

/** Nothing if the queue or exchange has since been deleted. */
function holderOf(vhost: string, { queue, exchange }: TraceEvent): Holder | undefined {
  if (queue) return { kind: "queues", vhost, name: queue };
  return exchange ? { kind: "exchanges", vhost, name: exchange } : undefined;
}

export function PlaceLink({
  vhost,
  event,
  tab,
}: {
  vhost: string;
  event: TraceEvent;
  tab?: string;
}) {
  const holder = holderOf(vhost, event);
  return holder ? <HolderLink {...holder} tab={tab} /> : <span class="muted">a deleted queue</span>;
}

interface Standing {
  label: string;
  tone?: string;
  /** The words before the time. */
  when?: string;
}

const endings: Partial<Record<string, Standing>> = {
  delivered: { label: "With a consumer", tone: "unacked" },
  acked: { label: "Consumed", tone: "good" },
  parked: { label: "Parked", tone: "parked" },
  cancelled: { label: "Cancelled" },
  expired: { label: "Expired" },
  discarded: { label: "Discarded" },
  moved: { label: "Moved" },
  dead_lettered: { label: "Dead-lettered" },
  duplicate: { label: "Dropped as a duplicate" },
};

function standing(last: TraceEvent, before: TraceEvent | undefined, now: number): Standing {
  const ending = endings[last.event];
  if (ending) return ending;
  if (!last.queue && !last.exchange) return { label: "Gone" };
  if ((last.due_at ?? 0) > now) {
    return before?.event === "returned"
      ? { label: "Waiting to retry", tone: "scheduled", when: "next try" }
      : { label: "Scheduled", tone: "scheduled", when: "due" };
  }
  // Any other replay may have moved the message on, to a queue that is not traced.
  if (last.event === "replayed" && before?.reason !== "delivery_limit")
    return { label: "Replayed" };
  return last.queue ? { label: "Ready", tone: "ready" } : { label: "Routed on" };
}

function Place({ vhost, events }: { vhost: string; events: TraceEvent[] }) {
  const now = useBrokerTime();
  // A duplicate says nothing about the original.
  const own = events.filter(({ event }) => event !== "duplicate");
  const last = own.at(-1) ?? events.at(-1);
  if (!last) return null;
  const { label, tone = "", when } = standing(last, own.at(-2), now);
  const { id, at, due_at = at, reason } = last;
  const holder = holderOf(vhost, last);
  return (
    <div class={`tile place ${tone}`}>
      <div>
        <strong>{label}</strong>
        <span>
          in <PlaceLink vhost={vhost} event={last} tab={tone} /> · {when}{" "}
          <RelativeTime at={due_at} />
          {reason && ` · ${explain(reason)}`}
        </span>
      </div>
      {tone === "parked" && holder && id !== undefined && (
        <div class="actions">
          <ReplayButton holder={holder} ids={[id]} />
          <DiscardButton holder={holder} ids={[id]} />
        </div>
      )}
    </div>
  );
}

/** Where a message stands now in each queue that it reached, going by its last event there. */
export function Whereabouts({ vhost, events }: { vhost: string; events: TraceEvent[] }) {
  const byPlace = groupBy(events, (event) => JSON.stringify(holderOf(vhost, event) ?? null));
  return (
    <section class="places" aria-label="Where it is">
      {[...byPlace].map(([key, own]) => (
        <Place key={key} vhost={vhost} events={own} />
      ))}
    </section>
  );
}
