import type { ComponentChildren } from "preact";
import type { Counts } from "../api/types";
import { count } from "../lib/format";
import { type State, states } from "./values";

interface Props {
  counts: Counts;
  shown?: State[];
  link: (state: State) => string;
  /** More tiles. */
  children?: ComponentChildren;
}

/** One large figure for each state of a message. */
export function StateTiles({ counts, shown = states, link, children }: Props) {
  return (
    <div class="tiles">
      {shown.map((state) => (
        <a key={state.tone} class={`tile ${state.tone}`} href={link(state)}>
          <span>{state.label}</span>
          <strong>{count(counts[state.field])}</strong>
        </a>
      ))}
      {children}
    </div>
  );
}

export function Tile({ label, children }: { label: string; children: ComponentChildren }) {
  return (
    <div class="tile">
      {label}
      <strong>{children}</strong>
    </div>
  );
}
