import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { savedStore } from "../lib/store";
import type { User } from "./types";

export interface Session {
  user: User;
  vhosts: string[];
  /** The vhost that lists are narrowed to; empty for all. */
  scope: string;
  /** The vhost for whatever needs exactly one. */
  vhost: string;
}

export const chosenVhost = savedStore("vhost");

export const SessionContext = createContext<Session>({
  user: { name: "", tags: [] },
  vhosts: [],
  scope: "",
  vhost: "/",
});

export const useSession = (): Session => useContext(SessionContext);

export function hasTag(user: User, ...tags: string[]): boolean {
  return ["administrator", ...tags].some((tag) => user.tags.includes(tag));
}
