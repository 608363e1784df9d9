import { parseJson } from "../lib/json";
import { type Query, queryString } from "../lib/route";
import { savedStore } from "../lib/store";
import type { Holder } from "./types";

/** Not a cookie: a browser sends those to every port of a host, and on other sites' behalf. */
export const token = savedStore("token");

export class ApiError extends Error {
  /** Zero when the broker did not answer. */
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export function path(segments: string[], query: Query = {}): string {
  return `api/${segments.map(encodeURIComponent).join("/")}${queryString(query)}`;
}

/** A list of one vhost, or of all when `vhost` is empty. */
export function listPath(kind: string, vhost: string, query: Query = {}): string {
  return path(vhost ? [kind, vhost] : [kind], query);
}

export function holderPath(holder: Holder, rest: string[] = [], query: Query = {}): string {
  return path([holder.kind, holder.vhost, holder.name, ...rest], query);
}

interface Options {
  body?: unknown;
  signal?: AbortSignal;
  authorization?: string;
}

async function send(method: string, url: string, options: Options): Promise<Response> {
  // A browser resolves dot segments, so cancelling the key ".." would address the queue itself.
  if (/\/\.{1,2}(\/|\?|$)/.test(url)) {
    throw new Error("A browser cannot address the names “.” and “..”. Use the command line.");
  }
  try {
    return await fetch(url, {
      method,
      signal: options.signal,
      cache: "no-store",
      body: options.body === undefined ? undefined : JSON.stringify(options.body),
      headers: {
        Authorization: options.authorization ?? `Bearer ${token.get()}`,
        "Content-Type": "application/json",
        "X-Requested-With": "console",
      },
    });
  } catch {
    throw new ApiError(0, "The broker is not answering.");
  }
}

export async function call<T>(method: string, url: string, options: Options = {}): Promise<T> {
  const response = await send(method, url, options);
  const text = await response.text();
  const isJson = text !== "" && response.headers.get("Content-Type")?.includes("json");
  const answer = isJson ? parseJson(text) : undefined;
  if (response.ok) return answer as T;

  // 401 also means "not permitted", so ask whether the session itself has ended.
  if (response.status === 401 && !options.authorization) {
    if ((await send("GET", path(["whoami"]), {})).status === 401) token.set("");
  }
  const reason = (answer as { reason?: string } | undefined)?.reason;
  if (reason === "Not Found") throw new ApiError(404, "That does not exist, or no longer does.");
  throw new ApiError(response.status, reason ?? `The broker answered ${response.status}.`);
}

/** Resolves to nothing where the broker has no such thing. */
async function find<T>(url: string): Promise<T | undefined> {
  try {
    return await call<T>("GET", url);
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return undefined;
    throw error;
  }
}

/** A PUT replaces silently, which a form that says "New" must not. */
export async function refuseIfTaken(url: string, what: string): Promise<void> {
  if (await find(url)) throw new Error(`${what} already exists.`);
}

export async function signIn(user: string, password: string): Promise<void> {
  const credentials = btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${password}`)));
  const authorization = `Basic ${credentials}`;
  token.set((await call<{ token: string }>("POST", path(["session"]), { authorization })).token);
}

export async function signOut(): Promise<void> {
  await Promise.allSettled([call("DELETE", path(["session"]))]);
  token.set("");
}
