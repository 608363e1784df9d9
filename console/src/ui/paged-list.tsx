import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { ApiError, listPath, path } from "../api/client";
import { useSession } from "../api/session";
import type { Named, Page } from "../api/types";
import { RELAXED, useApi } from "../api/use-api";
import { count } from "../lib/format";
import { route, setQuery } from "../lib/route";
import { useStore } from "../lib/store";
import { Await } from "./layout";
import { type Column, DataTable, NumberedPager, PAGE_SIZE } from "./table";

export function NameFilter() {
  return (
    <input
      type="search"
      class="filter"
      aria-label="Filter by name"
      placeholder="Filter by name"
      value={useStore(route).query.get("name") ?? ""}
      onInput={(event) => setQuery({ name: event.currentTarget.value, page: null })}
    />
  );
}

/** Shown only while a list can hold more than one vhost. */
export function useVhostColumn(): Column<Named> | false {
  const { scope, vhosts } = useSession();
  return (
    scope === "" &&
    vhosts.length > 1 && { label: "Vhost", cell: ({ vhost }) => <span class="name">{vhost}</span> }
  );
}

interface Props<T> {
  kind: "queues" | "exchanges" | "connections";
  nameCell: (row: T) => ComponentChildren;
  columns: Column<T>[];
}

/** A list that the broker filters, sorts and pages, so that its length costs the browser nothing. */
export function PagedList<T extends Named>({ kind, nameCell, columns }: Props<T>) {
  const { scope } = useSession();
  const { query } = useStore(route);
  const vhostColumn = useVhostColumn();
  const name = query.get("name");
  const page = Number(query.get("page") ?? 1);
  const field = query.get("sort") ?? "name";
  const descending = query.has("descending");

  const paging = { page, page_size: PAGE_SIZE, name, sort: field, sort_reverse: descending };
  const url =
    kind === "connections" && scope
      ? path(["vhosts", scope, kind], paging)
      : listPath(kind, scope, paging);
  const loaded = useApi<Page<T>>(url, RELAXED);

  const refused = loaded.error instanceof ApiError && loaded.error.status === 400;
  const pastTheEnd = refused || loaded.data?.items.length === 0;
  useEffect(() => {
    if (pastTheEnd) setQuery({ page: null });
  }, [pastTheEnd]);

  const change = (sort: string, reverse: boolean) =>
    setQuery({ sort, descending: reverse || null, page: null });
  return (
    <section class="card">
      <header>
        <NameFilter />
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
              empty={name ? `No ${kind} match “${name}”.` : `There are no ${kind} yet.`}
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
