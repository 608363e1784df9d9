import { capitalised } from "../lib/format";
import { parseJson } from "../lib/json";
import { type Query, queryString } from "../lib/route";
import { Store, savedStore } from "../lib/store";
import { ApiError, errorOf, isMissing } from "./errors";
import type { Holder } from "./types";

/** Not a cookie: a browser sends those to every port of a host, and on other sites' behalf. */
export const token = savedStore("token");

/** The broker no longer knows the token. What is on the screen stays for the next session. */
export const sessionEnded = new Store(false);
token.subscribe(() => sessionEnded.set(false));

export function path(segments: string[], query: Query = {}): string {
  return `api/${segments.map(encodeURIComponent).join("/")}${queryString(query)}`;
}

/** A list of one vhost, or of all when `vhost` is empty. */
export function listPath(kind: string, vhost: string, query: Query = {}): string {
  return path(vhost ? [kind, vhost] : [kind], query);
}

export function holderPath(holder: Holder, rest: string[] = [], query: Query = {}): string {
  return path([holder.kind, holder.vhost, holder.name || "amq.default", ...rest], query);
}

interface Options {
  /** A file is sent as it is, and anything else as JSON. */
  body?: unknown;
  signal?: AbortSignal;
  authorization?: string;
}

async function send(method: string, url: string, { body, signal, authorization }: Options) {
  // A browser resolves dot segments, so cancelling the key ".." would address the queue itself.
  if (/\/\.{1,2}(\/|\?|$)/.test(url)) {
    throw new Error("A browser cannot address the names “.” and “..”. Use the command line.");
  }
  try {
    const response = await fetch(url, {
      method,
      signal,
      cache: "no-store",
      body: body instanceof Blob ? body : JSON.stringify(body),
      headers: {
        Authorization: authorization ?? `Bearer ${token.get()}`,
        "Content-Type": "application/json",
        "X-Requested-With": "console",
        "X-Path-Segments": String(url.split("?")[0]?.split("/").length),
      },
    });
    const text = await response.text();
    const isJson = text !== "" && response.headers.get("Content-Type")?.includes("json");
    return { status: response.status, text, json: () => (isJson ? parseJson(text) : undefined) };
  } catch {
    const doubt = method === "GET" || authorization ? "" : " It may have done this all the same.";
    throw new ApiError(0, `The broker is not answering.${doubt}`);
  }
}

/** Resolves only to a success. */
export async function request(method: string, url: string, options: Options = {}) {
  const ownsSession = !options.authorization;
  const ended = new ApiError(0, "Your session has ended.");
  if (ownsSession && sessionEnded.get()) throw ended;
  const response = await send(method, url, options);
  if (response.status < 300) return response;

  // 401 also means "not permitted", so ask whether the session itself has ended.
  if (response.status === 401 && ownsSession) {
    const asked = token.get();
    if ((await send("GET", path(["whoami"]), {})).status === 401) {
      if (asked === token.get()) sessionEnded.set(true);
      throw ended;
    }
  }
  throw errorOf(url, response.status, response.json());
}

export async function call<T>(method: string, url: string, options: Options = {}): Promise<T> {
  return (await request(method, url, options)).json() as T;
}

/** A PUT replaces or accepts what exists, which a form that says "New" must not. */
export async function create(url: string, body: unknown, what: string): Promise<string> {
  const exists = await request("GET", url).catch((error: unknown) => {
    if (!isMissing(error)) throw error;
  });
  if (exists) throw new Error(`${capitalised(what)} already exists.`);
  const { status } = await request("PUT", url, { body });
  return status === 201 ? `Created ${what}.` : `Saved ${what}, which had just been created.`;
}

export async function signIn(user: string, password: string): Promise<void> {
  const credentials = btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${password}`)));
  const authorization = `Basic ${credentials}`;
  token.set((await call<{ token: string }>("POST", path(["session"]), { authorization })).token);
}

export async function signOut(): Promise<void> {
  const signal = AbortSignal.timeout(2000);
  await Promise.allSettled([call("DELETE", path(["session"]), { signal })]);
  token.set("");
}
