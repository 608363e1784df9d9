import { useState } from "preact/hooks";
import { count } from "../lib/format";

export const PAGE_SIZE = 50;

type Turn = (() => void) | false;

/** It is not `disabled`, which would take the focus off it on the last page. */
function TurnButton({ label, turn }: { label: string; turn: Turn }) {
  return (
    <button class="repeatable" aria-disabled={!turn} onClick={turn || undefined}>
      {label}
    </button>
  );
}

function Pager(props: { position?: string; back?: string; previous: Turn; next: Turn }) {
  const { position, back = "Previous", previous, next } = props;
  if (!previous && !next) return null;
  return (
    <div class="pager" role="group" aria-label="Pages">
      <span class="muted">{position}</span>
      <TurnButton label={back} turn={previous} />
      <TurnButton label="Next" turn={next} />
    </div>
  );
}

interface NumberedProps {
  page: number;
  size?: number;
  total: number;
  turnTo: (page: number) => void;
}

/** Numbered pages of `total` rows. */
export function NumberedPager({ page, size = PAGE_SIZE, total, turnTo }: NumberedProps) {
  const last = Math.min(page * size, total);
  return (
    <Pager
      position={`${count((page - 1) * size + 1)}–${count(last)} of ${count(total)}`}
      previous={page > 1 && (() => turnTo(page - 1))}
      next={last < total && (() => turnTo(page + 1))}
    />
  );
}

interface CursorProps {
  /** Null on the first page. */
  after: string | null;
  next: string | null | undefined;
  turnTo: (after: string | null) => void;
}

/** A cursor leads only onward. So from a bookmarked page, the way back is to the first. */
export function CursorPager({ after, next, turnTo }: CursorProps) {
  const [cameFrom] = useState(new Map<string, string | null>());
  const onward = (to: string) => {
    if (to !== after) cameFrom.set(to, after);
    turnTo(to);
  };
  return (
    <Pager
      back={after === null || cameFrom.has(after) ? "Previous" : "First"}
      previous={after !== null && (() => turnTo(cameFrom.get(after) ?? null))}
      next={typeof next === "string" && (() => onward(next))}
    />
  );
}
