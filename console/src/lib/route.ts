import { Store } from "./store";

/** The part of the address after `#`: every view has one, so it can be bookmarked and shared. */
export interface Route {
  segments: string[];
  query: URLSearchParams;
}

export type Query = Record<string, string | number | boolean | null | undefined>;

export function queryString(query: Query): string {
  const pairs = Object.entries(query)
    .filter(([, value]) => value !== undefined && value !== null && value !== "")
    .map(([key, value]) => `${key}=${encodeURIComponent(String(value))}`);
  return pairs.length > 0 ? `?${pairs.join("&")}` : "";
}

export function href(segments: string[], query: Query = {}): string {
  return `#/${segments.map(encodeURIComponent).join("/")}${queryString(query)}`;
}

function currentRoute(): Route {
  const [path = "", query] = location.hash.slice(2).split("?");
  try {
    return { segments: path.split("/").map(decodeURIComponent), query: new URLSearchParams(query) };
  } catch {
    return { segments: [path], query: new URLSearchParams() };
  }
}

export const route = new Store(currentRoute());
addEventListener("hashchange", () => route.set(currentRoute()));

export function go(segments: string[], query: Query = {}): void {
  location.hash = href(segments, query);
}

/** The present address with other parameters. */
export function hrefWith(changes: Query): string {
  const { segments, query } = route.get();
  return href(segments, { ...Object.fromEntries(query), ...changes });
}

/** Changes a filter, tab or page in the address without adding a step to the history. */
export function setQuery(changes: Query): void {
  history.replaceState(null, "", hrefWith(changes));
  route.set(currentRoute());
}
