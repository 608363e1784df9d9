import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { count } from "../lib/format";
import { Empty } from "./layout";

export interface Column<T> {
  label: string;
  cell: (row: T) => ComponentChildren;
  /** Drawn in place of the label. */
  header?: ComponentChildren;
  look?: "number" | "tight" | "fill" | "preview" | "buttons";
  /** The API's field to sort by, if the column can be sorted. */
  sort?: string;
}

export interface Sorting {
  field: string;
  descending: boolean;
  change: (field: string, descending: boolean) => void;
}

function Heading<T>({ column, sorting }: { column: Column<T>; sorting?: Sorting }) {
  const { label, header, look, sort } = column;
  if (!sort || !sorting) {
    return (
      <th class={look}>
        {header ?? <span class={look === "buttons" ? "unseen" : ""}>{label}</span>}
      </th>
    );
  }
  const active = sorting.field === sort;
  const order = sorting.descending ? "descending" : "ascending";
  return (
    <th class={look} aria-sort={active ? order : undefined}>
      <button
        onClick={() => sorting.change(sort, active ? !sorting.descending : look === "number")}
      >
        {label}
      </button>
    </th>
  );
}

interface TableProps<T> {
  rows: T[];
  /** A false entry leaves a column out. */
  columns: (Column<T> | false)[];
  /** Keeps focus on the same row while the list refreshes. */
  rowKey: (row: T) => unknown;
  empty: ComponentChildren;
  sorting?: Sorting;
}

export function DataTable<T>({ rows, columns, rowKey, empty, sorting }: TableProps<T>) {
  if (rows.length === 0) return <Empty>{empty}</Empty>;
  const shown = columns.filter((column) => column !== false);
  return (
    <div class="scroller">
      <table>
        <thead>
          <tr>
            {shown.map((column) => (
              <Heading key={column.label} column={column} sorting={sorting} />
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={JSON.stringify(rowKey(row))}>
              {shown.map(({ label, look, cell }) => (
                <td key={label} class={look}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

interface PagerProps {
  position: string;
  previous: (() => void) | false;
  next: (() => void) | false;
}

export function Pager({ position, previous, next }: PagerProps) {
  if (!previous && !next) return null;
  return (
    <nav class="pager" aria-label="Pages">
      <span class="muted">{position}</span>
      <button disabled={!previous} onClick={previous || undefined}>
        Previous
      </button>
      <button disabled={!next} onClick={next || undefined}>
        Next
      </button>
    </nav>
  );
}

export const PAGE_SIZE = 50;

/** Numbered pages of `total` rows. */
export function NumberedPager(props: {
  page: number;
  total: number;
  turnTo: (page: number) => void;
}) {
  const { page, total, turnTo } = props;
  const last = Math.min(page * PAGE_SIZE, total);
  return (
    <Pager
      position={`${count((page - 1) * PAGE_SIZE + 1)}–${count(last)} of ${count(total)}`}
      previous={page > 1 && (() => turnTo(page - 1))}
      next={last < total && (() => turnTo(page + 1))}
    />
  );
}

/** For a list that the API sends whole, but that may be too long to draw whole. */
export function LongTable<T>({ rows, ...table }: TableProps<T>) {
  const [wanted, turnTo] = useState(1);
  const page = Math.max(1, Math.min(wanted, Math.ceil(rows.length / PAGE_SIZE)));
  return (
    <>
      <DataTable {...table} rows={rows.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE)} />
      <NumberedPager page={page} total={rows.length} turnTo={turnTo} />
    </>
  );
}
