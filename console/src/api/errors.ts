import { capitalised, exchangeName } from "../lib/format";

export class ApiError extends Error {
  /** Zero when the broker did not answer. */
  readonly status: number;
  readonly answer: unknown;

  constructor(status: number, message: string, answer?: unknown) {
    super(message);
    this.status = status;
    this.answer = answer;
  }
}

export const isMissing = (error: unknown): boolean =>
  error instanceof ApiError && error.status === 404;

/** Asking again may work. A proxy answers 502 or 504 for a broker that does not. */
export const isOutage = (error: unknown): boolean =>
  error instanceof ApiError && [0, 502, 503, 504].includes(error.status);

const nouns = new Map([
  ["queues", "queue"],
  ["exchanges", "exchange"],
  ["policies", "policy"],
  ["operator-policies", "operator policy"],
]);

/** What an address of the API is about, such as "queue “a” in the vhost “/”". */
function subjectOf(url: string): string {
  const [, kind = "", ...rest] = (url.split("?")[0] ?? "").split("/").map(decodeURIComponent);
  const [first = "", second, third = "", fourth = "", fifth = ""] = rest;
  const noun = nouns.get(kind);
  if (noun && second !== undefined) {
    const holder = `${noun} “${exchangeName(second)}” in the vhost “${first}”`;
    return third === "scheduled" && fourth ? `schedule key “${fourth}” in the ${holder}` : holder;
  }
  if (kind === "bindings") return `binding from “${third}” to “${fifth}” in the vhost “${first}”`;
  if (kind === "permissions") return `permission for “${second ?? ""}” in the vhost “${first}”`;
  if (kind === "parameters") return `${first} “${third}” in the vhost “${second ?? ""}”`;
  if (kind === "shovels" && third) return `shovel “${third}” in the vhost “${second ?? ""}”`;
  if (kind === "federation-links" && third) return "such federation link";
  if (["users", "connections", "nodes"].includes(kind)) return `${kind.slice(0, -1)} “${first}”`;
  return `${kind === "user-limits" ? "user" : "vhost"} “${first}”`;
}

/** The API keeps RabbitMQ's terse reasons for the sake of its tools. */
const plainer: [RegExp, string][] = [
  [/^Not_Authorized$/, "The user or the password is wrong"],
  [/^Not management user$/, "This user has no tag for the console, such as “management”"],
  [/^Not monitor user$/, "This needs the tag “monitoring”"],
  [/^Not (\w+) user$/, "This needs the tag “$1”"],
  [/^User can only log in via localhost$/, "“guest” can sign in only on the broker's own machine"],
  [/^User not authorised to access virtual host$/, "You have no permission in this vhost"],
  [/^User not authorised to access object$/, "That belongs to another user"],
  [/^vhost_or_user_not_found$/, "That user or that vhost no longer exists"],
  [/.*routing_key_but_no_dlx_defined.*/s, "A dead-letter key needs a dead-letter exchange"],
  [/^this node has no leader.*/, "The cluster has no leader just now"],
  [
    /^(\w+) access to (\w+) '(.*)' in vhost '(.*)' refused for user .*/s,
    "You lack the $1 right to the $2 “$3” in the vhost “$4”",
  ],
  [/^no (\w+) '(.*)' in vhost '(.*)'$/s, "There is no $1 “$2” in the vhost “$3”"],
];

export function errorOf(url: string, status: number, answer: unknown): ApiError {
  const reason = (answer as { reason?: string } | undefined)?.reason;
  if (reason === undefined && (status === 502 || status === 504)) {
    return new ApiError(status, "The broker is not answering its proxy.");
  }
  if (reason === "Not Found") return new ApiError(status, `There is no ${subjectOf(url)}.`);
  const [pattern = "", words = ""] = plainer.find(([form]) => form.test(reason ?? "")) ?? [];
  const text = capitalised(reason?.replace(pattern, words) ?? "").replace(/[^.]$/, "$&.");
  return new ApiError(status, text || `The broker answered ${status}.`, answer);
}
