import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { listPath, path } from "../api/client";
import { hasTag, useSession } from "../api/session";
import { useWalkInterval } from "../api/status";
import type { Named, Page } from "../api/types";
import { RELAXED, useApi } from "../api/use-api";
import { count } from "../lib/format";
import { type Query, route, setQuery } from "../lib/route";
import { useStore } from "../lib/store";
import { useAfterTyping } from "../lib/typing";
import { Await } from "./layout";
import { useRewind } from "./long-tables";
import { NumberedPager, PAGE_SIZE } from "./pagers";
import { type Column, DataTable } from "./table";

/** Each change has the broker look at every name, so it waits for a pause in the typing. */
export function NameFilter({ label = "Filter by name" }: { label?: string }) {
  const applied = useStore(route).query.get("name") ?? "";
  const [typed, setTyped] = useState<string>();
  useAfterTyping(typed, (name) => {
    setQuery({ name, page: null });
    setTyped(undefined);
  });
  return (
    <input
      type="search"
      class="filter"
      aria-label={label}
      placeholder={label}
      value={typed ?? applied}
      onInput={(event) => setTyped(event.currentTarget.value)}
    />
  );
}

/** Shown only while a list can hold more than one vhost. */
export function useVhostColumn(): Column<{ vhost: string }> | false {
  const { scope, vhosts } = useSession();
  return (
    scope === "" &&
    vhosts.length > 1 && {
      label: "Vhost",
      look: "tight",
      cell: ({ vhost }) => <span class="name">{vhost}</span>,
    }
  );
}

interface Props<T> {
  kind: "queues" | "exchanges" | "connections";
  /** More parameters for the API. */
  extras?: Query;
  filterLabel?: string;
  nameCell: (row: T) => ComponentChildren;
  columns: Column<T>[];
}

/** A list that the broker filters, sorts and pages, so that its length costs the browser nothing. */
export function PagedList<T extends Named>({
  kind,
  extras,
  filterLabel,
  nameCell,
  columns,
}: Props<T>) {
  const session = useSession();
  const { scope } = session;
  const { query } = useStore(route);
  const vhostColumn = useVhostColumn();
  const name = query.get("name");
  const page = Number(query.get("page") ?? 1);
  const field = query.get("sort") ?? "name";
  const descending = query.has("descending");

  const paging = {
    ...extras,
    page,
    page_size: PAGE_SIZE,
    name,
    sort: field,
    sort_reverse: descending,
  };
  const url =
    kind === "connections" && scope
      ? path(["vhosts", scope, kind], paging)
      : listPath(kind, scope, paging);
  const loaded = useApi<Page<T>>(url, useWalkInterval(RELAXED));
  useRewind(loaded, page, () => setQuery({ page: null }));

  const change = (sort: string, reverse: boolean) =>
    setQuery({ sort, descending: reverse || null, page: null });
  return (
    <section class="card">
      <header>
        <NameFilter label={filterLabel} />
        {loaded.data && <span class="muted">{count(loaded.data.filtered_count)} found</span>}
      </header>
      <Await loaded={loaded}>
        {({ items, filtered_count }) => (
          <>
            <DataTable
              rows={items}
              columns={[{ label: "Name", sort: "name", cell: nameCell }, vhostColumn, ...columns]}
              rowKey={(row) => [row.vhost, row.name]}
              sorting={{ field, descending, change }}
              empty={
                name
                  ? `No ${kind} match “${name}”.`
                  : `There are no ${kind} ${hasTag(session) ? "yet" : "that you may see"}.`
              }
            />
            <NumberedPager
              page={page}
              total={filtered_count}
              turnTo={(to) => setQuery({ page: to })}
            />
          </>
        )}
      </Await>
    </section>
  );
}
