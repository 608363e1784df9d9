import { useCallback, useState } from "preact/hooks";
import type { Copy, Holder, Placed, Trace, TraceEvent } from "../api/types";
import { mayAct, useRights } from "../api/session";
import { ONCE, useLoad } from "../api/use-api";
import { groupBy } from "../lib/group-by";
import { NumberedPager } from "../ui/pagers";
import { HolderLink, RelativeTime } from "../ui/values";
import { DiscardButton, ReplayButton } from "./actions";
import { showMessage } from "./detail";
import { type Located, PAYLOAD_BYTES_LISTED, loadMessage } from "./payload";
import { explain } from "./reasons";

const PLACES_SHOWN = 8;

/** Nothing if the queue or exchange has since been deleted. */
export function holderOf(vhost: string, { queue, exchange }: Placed): Holder | undefined {
  if (queue) return { kind: "queues", vhost, name: queue };
  return exchange ? { kind: "exchanges", vhost, name: exchange } : undefined;
}

export function PlaceLink({ vhost, place, tab }: { vhost: string; place: Placed; tab?: string }) {
  const holder = holderOf(vhost, place);
  return holder ? <HolderLink {...holder} tab={tab} /> : <span class="muted">a deleted queue</span>;
}

function StoredCopy({ holder: { kind, vhost, name }, state, id }: Located) {
  const holder = { kind, vhost, name };
  const load = useCallback(
    (signal: AbortSignal) =>
      loadMessage({ holder: { kind, vhost, name }, state, id }, PAYLOAD_BYTES_LISTED, signal),
    [kind, vhost, name, state, id],
  );
  const message = useLoad(load, ONCE).data;
  const acts = mayAct(useRights(holder));
  const retries = state === "scheduled" && Boolean(message?.delivery_count);
  const time = message?.due_at ?? message?.parked_at;
  const target = { holder, state, ids: [id] };
  return (
    <div class={`tile place ${state}`}>
      <div>
        <strong>
          {retries
            ? "Waiting to retry"
            : { ready: "Ready", scheduled: "Scheduled", parked: "Parked" }[state]}
        </strong>
        <span>
          in <HolderLink {...holder} tab={state} />
          {time && (
            <>
              {" "}
              · {retries ? "next try" : state === "scheduled" && "due"} <RelativeTime at={time} />
            </>
          )}
          {message?.reason && ` · ${explain(message.reason)}`}
        </span>
      </div>
      <div class="actions">
        {message && (
          <button class="small" onClick={() => showMessage({ holder, state }, message)}>
            Show
          </button>
        )}
        {acts && state === "parked" && <ReplayButton target={target} />}
        {acts && state === "parked" && <DiscardButton target={target} />}
      </div>
    </div>
  );
}

function CopyTile({ vhost, copy }: { vhost: string; copy: Copy }) {
  const holder = holderOf(vhost, copy);
  if (holder && copy.state !== "unacked")
    return <StoredCopy holder={holder} state={copy.state} id={copy.id} />;
  return (
    <div class="tile place unacked">
      <div>
        <strong>Unacked</strong>
        <span>
          with a consumer of <PlaceLink vhost={vhost} place={copy} tab="unacked" />
        </span>
      </div>
    </div>
  );
}

const endings = new Map([
  ["acked", "Acked"],
  ["cancelled", "Cancelled"],
  ["expired", "Expired"],
  ["discarded", "Discarded"],
  ["moved", "Moved"],
  ["replayed", "Replayed"],
  ["dead_lettered", "Dead-lettered"],
  ["duplicate", "Dropped as a duplicate"],
]);

/** For a place that has events and no copy. What leaves without an event is only "gone". */
function EndingTile({ vhost, last }: { vhost: string; last: TraceEvent }) {
  const ending = endings.get(last.event);
  const silently = last.exchange
    ? "routed on, or lost with its exchange"
    : "purged, lost with its queue, or transient at a restart";
  return (
    <div class={last.event === "acked" ? "tile place good" : "tile place"}>
      <div>
        <strong>{ending ?? "No longer there"}</strong>
        <span>
          {ending ? "in" : "last seen in"} <PlaceLink vhost={vhost} place={last} /> ·{" "}
          <RelativeTime at={last.at} />
          {ending ? last.reason && ` · ${explain(last.reason)}` : ` · ${silently}`}
        </span>
      </div>
    </div>
  );
}

/** Every copy that exists now, as the queues tell it, and then how it ended where there is none. */
export function Whereabouts({ vhost, trace: { events, copies } }: { vhost: string; trace: Trace }) {
  const [wanted, turnTo] = useState(1);
  const placeKey = (place: Placed) => JSON.stringify(holderOf(vhost, place) ?? null);
  const occupied = new Set(copies.map(placeKey));
  const tiles = [
    ...copies.map((copy) => <CopyTile key={JSON.stringify(copy)} vhost={vhost} copy={copy} />),
    ...[...groupBy(events, placeKey)].flatMap(([key, own]) => {
      // A duplicate says nothing about the original.
      const last = own.findLast(({ event }) => event !== "duplicate") ?? own.at(-1);
      return last && !occupied.has(key) ? [<EndingTile key={key} vhost={vhost} last={last} />] : [];
    }),
  ];
  const page = Math.min(wanted, Math.ceil(tiles.length / PLACES_SHOWN));
  return (
    <section class="places" aria-label={`Where it is in the vhost ${vhost}`}>
      {tiles.slice((page - 1) * PLACES_SHOWN, page * PLACES_SHOWN)}
      <NumberedPager page={page} size={PLACES_SHOWN} total={tiles.length} turnTo={turnTo} />
    </section>
  );
}
