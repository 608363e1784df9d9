import { useCallback, useState } from "preact/hooks";
import { call, path } from "../api/client";
import { mayInScope, useSession } from "../api/session";
import { useBrokerTime, useWalkInterval } from "../api/status";
import type { CursorPage, Holder, Message, Placed } from "../api/types";
import { RELAXED, nextItems, useLoad } from "../api/use-api";
import { cronInWords, dayInWords } from "../lib/cron";
import { href } from "../lib/route";
import { PayloadButton } from "../messages/columns";
import { PAYLOAD_BYTES_LISTED } from "../messages/payload";
import { Await, PageHeader } from "../ui/layout";
import { CursorPager, PAGE_SIZE } from "../ui/pagers";
import { type Column, DataTable } from "../ui/table";
import { HolderLink, RelativeTime } from "../ui/values";

type Row = Message & { holder: Holder };

/** The API lists one vhost at a time, so a cursor here is a vhost and the API's cursor in it. */
async function loadPage(
  scope: string,
  cursor: string | null,
  signal: AbortSignal,
): Promise<CursorPage<Row>> {
  const [first, firstAfter] = JSON.parse(cursor ?? "[]") as [string?, (string | null)?];
  const having = scope
    ? [{ vhost: scope }]
    : await call<{ vhost: string }[]>("GET", path(["schedules"]), { signal });
  const vhosts = having.map(({ vhost }) => vhost);
  const items: Row[] = [];
  for (const vhost of vhosts.slice(Math.max(vhosts.indexOf(first ?? ""), 0))) {
    const limit = PAGE_SIZE - items.length;
    if (limit === 0) return { items, next: JSON.stringify([vhost, null]) };
    const url = path(["schedules", vhost], { limit, truncate: PAYLOAD_BYTES_LISTED });
    const page = await nextItems<Message & Placed>(
      url,
      (vhost === first ? firstAfter : null) ?? null,
      signal,
    );
    for (const item of page.items) {
      const holder: Holder = item.queue
        ? { kind: "queues", vhost, name: item.queue }
        : { kind: "exchanges", vhost, name: item.exchange };
      items.push({ ...item, holder });
    }
    if (page.next !== null) return { items, next: JSON.stringify([vhost, page.next]) };
  }
  return { items, next: null };
}

function NextRun({ at }: { at: number }) {
  return (
    <div>
      {dayInWords(at, useBrokerTime())}
      <small class="detail">
        <RelativeTime at={at} />
      </small>
    </div>
  );
}

const columns: Column<Row>[] = [
  {
    label: "Schedule key",
    cell: ({ schedule_key, holder }) => (
      <>
        <span class="name">{schedule_key}</span>
        <small class="name detail">
          in <HolderLink {...holder} tab="scheduled" />, vhost {holder.vhost}
        </small>
      </>
    ),
  },
  {
    label: "Runs",
    cell: ({ cron = "", zone }) => (
      <div class="runs">
        {cronInWords(cron)}
        <small class="detail">
          <code>{cron}</code> · {zone}
        </small>
      </div>
    ),
  },
  {
    label: "Next run, in your time",
    look: "tight",
    cell: ({ due_at = 0 }) => <NextRun at={due_at} />,
  },
  {
    label: "Payload",
    look: "preview",
    cell: (row) => (
      <PayloadButton view={{ holder: row.holder, state: "scheduled" }} message={row} />
    ),
  },
];

export function RecurringPage() {
  const session = useSession();
  const [after, turnTo] = useState<string | null>(null);
  const { scope } = session;
  const load = useCallback((signal: AbortSignal) => loadPage(scope, after, signal), [scope, after]);
  const loaded = useLoad(load, useWalkInterval(RELAXED));
  return (
    <>
      <PageHeader
        title="Recurring messages"
        vhost={session.scope}
        summary="Open a payload to release one more run, or to cancel it."
      >
        {mayInScope(session, "write") && (
          <a class="button" href={href(["publish"])}>
            Publish
          </a>
        )}
      </PageHeader>
      <section class="card">
        <Await loaded={loaded}>
          {({ items }) => (
            <DataTable<Row>
              rows={items}
              columns={columns}
              rowKey={({ holder, schedule_key }) => [holder, schedule_key]}
              empty={
                after === null
                  ? "There are none in what you may read. A message with a cron expression recurs."
                  : "There are no more."
              }
            />
          )}
        </Await>
        <CursorPager after={after} next={loaded.data?.next} turnTo={turnTo} />
      </section>
    </>
  );
}
