import type { ComponentChildren } from "preact";
import { Empty } from "./layout";

export interface Column<T> {
  label: string;
  cell: (row: T) => ComponentChildren;
  /** Drawn in place of the label. */
  header?: ComponentChildren;
  look?: "number" | "tight" | "fill" | "preview" | "buttons" | "tick";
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
        class="repeatable"
        onClick={() => sorting.change(sort, active ? !sorting.descending : look === "number")}
      >
        {label}
      </button>
    </th>
  );
}

export interface TableProps<T> {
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
                <td key={label} class={look} data-label={label}>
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
