import { useEffect, useMemo, useState } from "preact/hooks";
import { SECOND } from "../lib/format";
import { Store, useStore } from "../lib/store";
import { ApiError, call } from "./client";

export const LIVE = 2 * SECOND;
export const RELAXED = 5 * SECOND;
export const ONCE = Infinity;

const revision = new Store(0);

/** Reloads everything on the screen. */
export function refresh(): void {
  revision.set(revision.get() + 1);
}

export interface Loaded<T> {
  data?: T;
  error?: Error;
}

export const isMissing = (error: unknown): boolean =>
  error instanceof ApiError && error.status === 404;

export const isUnreachable = (error: unknown): boolean =>
  error instanceof ApiError && error.status === 0;

function whenVisible(signal: AbortSignal): Promise<unknown> {
  return new Promise((resolve) => {
    if (!document.hidden) resolve(undefined);
    else document.addEventListener("visibilitychange", resolve, { once: true, signal });
  });
}

/**
 * Runs `load` now, and again `interval` after each answer, so a busy broker is asked less often
 * and a hidden tab asks nothing. The last answer stays while the broker is unreachable.
 */
export function useLoad<T>(load: (signal: AbortSignal) => Promise<T>, interval: number): Loaded<T> {
  const [loaded, setLoaded] = useState<Loaded<T>>({});
  const currentRevision = useStore(revision);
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
      const offline = isUnreachable(result.error);
      setLoaded((last) => (offline ? { ...last, ...result } : result));
      const wait = offline ? LIVE : interval;
      if (wait !== ONCE) timer = setTimeout(() => void whenVisible(signal).then(poll), wait);
    };
    void poll();
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [load, interval, currentRevision]);
  return loaded;
}

export function useApi<T>(url: string, interval: number): Loaded<T> {
  const load = useMemo(() => (signal: AbortSignal) => call<T>("GET", url, { signal }), [url]);
  return useLoad(load, interval);
}
