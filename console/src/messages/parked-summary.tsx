import { holderPath } from "../api/client";
import { walkInterval } from "../api/status";
import type { ParkedCount } from "../api/types";
import { RELAXED, useApi } from "../api/use-api";
import { groupBy } from "../lib/group-by";
import { hrefWith } from "../lib/route";
import { Await, Badge } from "../ui/layout";
import { LongTable } from "../ui/long-tables";
import type { Column } from "../ui/table";
import { Count } from "../ui/values";
import { DiscardButton, ReplayButton } from "./actions";
import type { View } from "./columns";
import { explain } from "./reasons";

const CAUSES_SHOWN = 5;

const causeOf = ({ reason, error }: ParkedCount) => ({ reason, error: error ?? "" });
const keyOf = (item: ParkedCount) => JSON.stringify([causeOf(item), item.other]);

/** A filter cannot tell no error from an error whose first line is empty, so they share a row. */
function merged(items: ParkedCount[]): ParkedCount[] {
  return [...groupBy(items, keyOf).values()].map((alike) =>
    alike.reduce((sum, item) => ({ ...sum, count: sum.count + item.count })),
  );
}

function columnsFor({ holder, state, acts }: View): (Column<ParkedCount> | false)[] {
  return [
    {
      label: "Error",
      look: "fill",
      cell: (item) =>
        item.other ? (
          <span class="muted">rarer errors</span>
        ) : (
          <a class="name" href={hrefWith({ tab: state, after: null, ...causeOf(item) })}>
            {causeOf(item).error.slice(0, 300) || "no error was noted"}
          </a>
        ),
    },
    {
      label: "Reason",
      look: "tight",
      cell: ({ reason }) => <Badge tone="parked">{explain(reason)}</Badge>,
    },
    { label: "Messages", look: "number", cell: ({ count }) => <Count value={count} /> },
    acts && {
      label: "Actions",
      look: "buttons",
      cell: (item) =>
        !item.other && (
          <>
            <ReplayButton target={{ holder, state, filter: causeOf(item) }} which="these" />
            <DiscardButton target={{ holder, state, filter: causeOf(item) }} which="these" />
          </>
        ),
    },
  ];
}

/** The parked messages by cause, the commonest first. The broker reads them all for it. */
export function ParkedSummary({ view, parked }: { view: View; parked: number }) {
  const url = holderPath(view.holder, ["parked", "summary"]);
  const loaded = useApi<{ items: ParkedCount[] }>(url, walkInterval(RELAXED, parked));
  return (
    <section class="causes" aria-label="Parked messages by cause">
      <Await loaded={loaded} waiting="Counting by cause…">
        {({ items }) => (
          <LongTable
            rows={merged(items)}
            size={CAUSES_SHOWN}
            columns={columnsFor(view)}
            rowKey={keyOf}
            empty="Nothing is parked."
          />
        )}
      </Await>
    </section>
  );
}
