import type { Counts } from "../api/types";
import { count } from "../lib/format";
import { type State, states } from "./values";

interface Props {
  counts: Counts;
  shown?: State[];
  link?: (state: State) => string;
}

/** One large figure for each state of a message. */
export function StateTiles({ counts, shown = states, link }: Props) {
  return (
    <div class="tiles">
      {shown.map((state) => (
        <a key={state.tone} class={`tile ${state.tone}`} href={link?.(state)}>
          <span>{state.label}</span>
          <strong>{count(counts[state.field])}</strong>
        </a>
      ))}
    </div>
  );
}
