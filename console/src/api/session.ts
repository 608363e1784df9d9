import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { savedStore } from "../lib/store";
import { holderPath } from "./client";
import type { Holder, Rights, User } from "./types";
import { SELDOM, useApi } from "./use-api";

export interface Account {
  user: User;
  /** For each vhost that the user sees, what it may do there with some name or other. */
  rights: (Rights & { vhost: string })[];
}

export interface Session extends Account {
  vhosts: string[];
  /** The vhost that pages are narrowed to; empty for all. */
  scope: string;
}

/** Another tab's choice must not change what this one acts on. */
export const chosenVhost = savedStore("vhost", { follows: false });

export const SessionContext = createContext<Session>({
  user: { name: "", tags: [] },
  rights: [],
  vhosts: [],
  scope: "",
});

export const useSession = (): Session => useContext(SessionContext);

export function hasTag({ user }: Account, ...tags: string[]): boolean {
  return ["administrator", ...tags].some((tag) => user.tags.includes(tag));
}

export function vhostsWith({ rights }: Account, right: keyof Rights): string[] {
  return rights.filter((granted) => granted[right]).map(({ vhost }) => vhost);
}

/** Whether the user has the right anywhere in what the page shows. */
export function mayInScope(session: Session, right: keyof Rights): boolean {
  return vhostsWith(session, right).some((vhost) => !session.scope || vhost === session.scope);
}

/** Nothing until the broker has said. It does the enforcing; this only decides what is offered. */
export function useRights(holder: Holder): Rights | undefined {
  return useApi<Rights>(holderPath(holder, ["rights"]), SELDOM).data;
}

/** Replaying, moving, releasing and discarding need both. */
export const mayAct = (rights?: Rights): boolean => Boolean(rights?.read && rights.write);
