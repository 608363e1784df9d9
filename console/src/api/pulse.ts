import { useEffect, useState } from "preact/hooks";
import { MINUTE, SECOND } from "../lib/format";
import { Store } from "../lib/store";
import { call, path, token } from "./client";
import type { Overview } from "./types";
import { LIVE, type Loaded, useLoad } from "./use-api";

const HISTORY_SPAN = 10 * MINUTE;

/** The overviews of the last minutes, oldest first. */
export const samples = new Store<Overview[]>([]);
token.subscribe(() => samples.set([]));

let clockOffset = 0;

async function takeSample(signal: AbortSignal): Promise<Overview> {
  const overview = await call<Overview>("GET", path(["overview"]), { signal });
  clockOffset = overview.now - Date.now();
  const kept = samples.get().filter(({ now }) => now > overview.now - HISTORY_SPAN);
  // A rate over a few milliseconds, as after an action's refresh, would be noise.
  const spaced = kept.filter(({ now }) => now < overview.now - SECOND);
  samples.set([...spaced, overview]);
  return overview;
}

export const usePulse = (): Loaded<Overview> => useLoad(takeSample, LIVE);

/** The broker's time, which decides when messages fire, redrawn every second. */
export function useBrokerTime(): number {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick(Date.now()), SECOND);
    return () => clearInterval(timer);
  }, []);
  return Date.now() + clockOffset;
}
