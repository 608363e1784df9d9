import { useEffect, useRef } from "preact/hooks";

const TYPING_PAUSE = 150;

/** Calls `act` once `typed` has stayed the same for a moment. Its signal ends with the next change. */
export function useAfterTyping<T>(
  typed: T | undefined,
  act: (typed: T, signal: AbortSignal) => unknown,
  pause = TYPING_PAUSE,
): void {
  const latest = useRef(act);
  latest.current = act;
  useEffect(() => {
    if (typed === undefined) return;
    const controller = new AbortController();
    const timer = setTimeout(() => latest.current(typed, controller.signal), pause);
    return () => {
      clearTimeout(timer);
      controller.abort();
    };
  }, [typed, pause]);
}
