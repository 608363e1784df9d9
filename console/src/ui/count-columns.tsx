import type { Counts, Holder, Named } from "../api/types";
import { href } from "../lib/route";
import type { Column } from "./table";
import { Count, type State } from "./values";

/** A column for each state. A count links to the messages behind it. */
export function countColumns(kind: Holder["kind"], shown: State[]): Column<Named & Counts>[] {
  return shown.map(({ label, tone, field }) => ({
    label,
    look: "number",
    sort: field,
    cell: ({ vhost, name, [field]: value }) => {
      if (value === undefined) return null;
      const figure = <Count value={value} tone={tone} />;
      if (value === 0) return figure;
      return <a href={href([kind, vhost, name], { tab: tone })}>{figure}</a>;
    },
  }));
}
