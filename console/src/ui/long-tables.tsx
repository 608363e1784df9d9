import { useEffect, useState } from "preact/hooks";
import { ApiError } from "../api/errors";
import type { Page } from "../api/types";
import { type Loaded, RELAXED, useApi } from "../api/use-api";
import { type Query, queryString } from "../lib/route";
import { Await } from "./layout";
import { NumberedPager, PAGE_SIZE } from "./pagers";
import { DataTable, type TableProps } from "./table";

/** For a list that the API sends whole, but that may be too long to draw whole. */
export function LongTable<T>({
  rows,
  size = PAGE_SIZE,
  ...table
}: TableProps<T> & { size?: number }) {
  const [wanted, turnTo] = useState(1);
  const page = Math.max(1, Math.min(wanted, Math.ceil(rows.length / size)));
  return (
    <>
      <DataTable {...table} rows={rows.slice((page - 1) * size, page * size)} />
      <NumberedPager page={page} size={size} total={rows.length} turnTo={turnTo} />
    </>
  );
}

/** Calls `rewind` if the list has shrunk until its page is gone. */
export function useRewind(loaded: Loaded<Page<unknown>>, page: number, rewind: () => void): void {
  const pastTheEnd = page !== 1 && loaded.error instanceof ApiError && loaded.error.status === 400;
  useEffect(() => {
    if (pastTheEnd) rewind();
  }, [pastTheEnd, rewind]);
}

interface PagedProps<T> extends Omit<TableProps<T>, "rows"> {
  /** Without a query. */
  url: string;
  query?: Query;
  interval?: number;
}

const CARD_ROWS = 20;

/** For a list that the broker pages. */
export function PagedTable<T>({ url, query, interval = RELAXED, ...table }: PagedProps<T>) {
  const [page, turnTo] = useState(1);
  const loaded = useApi<Page<T>>(
    url + queryString({ ...query, page, page_size: CARD_ROWS }),
    interval,
  );
  useRewind(loaded, page, () => turnTo(1));
  return (
    <Await loaded={loaded}>
      {({ items, filtered_count }) => (
        <>
          <DataTable {...table} rows={items} />
          <NumberedPager page={page} size={CARD_ROWS} total={filtered_count} turnTo={turnTo} />
        </>
      )}
    </Await>
  );
}
