import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { SECOND } from "../lib/format";
import { Store, useStore } from "../lib/store";
import { call, token } from "./client";
import { isOutage } from "./errors";
import type { CursorPage } from "./types";

export const LIVE = 2 * SECOND;
export const RELAXED = 5 * SECOND;
export const SELDOM = 30 * SECOND;
export const ONCE = Infinity;

const revision = new Store(0);

/** Reloads everything on the screen. */
export function refresh(): void {
  revision.set(revision.get() + 1);
}
token.subscribe(refresh);

export interface Loaded<T> {
  data?: T;
  error?: Error;
}

function whenVisible(signal: AbortSignal): Promise<unknown> {
  return new Promise((resolve) => {
    if (!document.hidden) resolve(undefined);
    else document.addEventListener("visibilitychange", resolve, { once: true, signal });
  });
}

/**
 * Runs `load` now, and again `interval` after each answer, so a busy broker is asked less often
 * and a hidden tab asks nothing. The last answer stays through an outage.
 */
export function useLoad<T>(load: (signal: AbortSignal) => Promise<T>, interval: number): Loaded<T> {
  const [loaded, setLoaded] = useState<Loaded<T>>({});
  const currentRevision = useStore(revision);
  const pace = useRef(interval);
  pace.current = interval;
  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    let timer: number | undefined;
    const poll = async () => {
      const result: Loaded<T> = await load(signal).then(
        (data) => ({ data }),
        (error: unknown) => ({ error: error as Error }),
      );
      if (signal.aborted) return;
      const offline = isOutage(result.error);
      setLoaded((last) => (offline ? { ...last, ...result } : result));
      const wait = offline ? LIVE : pace.current;
      if (wait !== ONCE) timer = setTimeout(() => void whenVisible(signal).then(poll), wait);
    };
    void poll();
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [load, currentRevision]);
  return loaded;
}

export function useApi<T>(url: string, interval: number): Loaded<T> {
  const load = useMemo(() => (signal: AbortSignal) => call<T>("GET", url, { signal }), [url]);
  return useLoad(load, interval);
}

/** Goes on past empty pages, which a long search gives. `url` must have a query, and no `after`. */
export async function nextItems<T>(url: string, after: string | null, signal?: AbortSignal) {
  for (;;) {
    const place = after === null ? "" : `&after=${encodeURIComponent(after)}`;
    const page: CursorPage<T> = await call("GET", url + place, { signal });
    if (page.items.length > 0 || page.next === null) return page;
    after = page.next;
  }
}

export function useItems<T>(url: string, after: string | null, interval: number) {
  const load = useMemo(
    () => (signal: AbortSignal) => nextItems<T>(url, after, signal),
    [url, after],
  );
  return useLoad(load, interval);
}
