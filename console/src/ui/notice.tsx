import { useEffect } from "preact/hooks";
import { refresh } from "../api/use-api";
import { SECOND } from "../lib/format";
import { Store, useStore } from "../lib/store";

const notice = new Store<{ text: string; failed: boolean } | undefined>(undefined);

/** Says what came of an action, and reloads the figures that it may have changed. */
export function announce(outcome: string | Error): void {
  const failed = outcome instanceof Error;
  notice.set({ text: failed ? outcome.message : outcome, failed });
  refresh();
}

/** The last action's outcome must not be taken for the next one's. */
export const clearNotice = (): void => notice.set(undefined);

export function NoticeHost() {
  const current = useStore(notice);
  useEffect(() => {
    const timer = setTimeout(clearNotice, (current?.failed ? 20 : 8) * SECOND);
    return () => clearTimeout(timer);
  }, [current]);
  return (
    <div role="status">
      {current && <p class={current.failed ? "notice failed" : "notice"}>{current.text}</p>}
    </div>
  );
}
