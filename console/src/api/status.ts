import { useEffect, useState } from "preact/hooks";
import { SECOND } from "../lib/format";
import { Store, useStore } from "../lib/store";
import { call, path, sessionEnded } from "./client";
import type { Status } from "./types";
import { LIVE, useLoad } from "./use-api";

/** A broker that hangs keeps its sockets open, so only a time-out tells. */
const ANSWER_TIMEOUT = 3 * SECOND;

/** The broker's last sign of life. */
export const status = new Store<Status | undefined>(undefined);
/** Why there has been none since; empty while it answers. */
export const outage = new Store("");

let clockOffset = 0;

async function takeStatus(stop: AbortSignal): Promise<void> {
  const signal = AbortSignal.any([stop, AbortSignal.timeout(ANSWER_TIMEOUT)]);
  try {
    const latest = await call<Status>("GET", path(["status"]), { signal });
    clockOffset = latest.now - Date.now();
    status.set(latest);
    outage.set("");
  } catch (error) {
    // The end of a session has its own dialog.
    if (!stop.aborted) outage.set(sessionEnded.get() ? "" : (error as Error).message);
  }
}

export const useHeartbeat = (): void => void useLoad(takeStatus, LIVE);

/** The broker's time, which decides when messages fire. */
export const brokerTime = (): number => Date.now() + clockOffset;

/** The same, redrawn every second. */
export function useBrokerTime(): number {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick(Date.now()), SECOND);
    return () => clearInterval(timer);
  }, []);
  return brokerTime();
}

/** How often to ask for what makes the broker look at that many things, to keep its cost small. */
export const walkInterval = (least: number, things = 0): number => Math.max(least, things / 10);

/** The same for a look at every queue. */
export const useWalkInterval = (least: number): number =>
  walkInterval(least, useStore(status)?.queues);
