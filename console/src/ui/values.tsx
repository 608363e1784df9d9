import { useBrokerTime } from "../api/status";
import { hasTag, useSession } from "../api/session";
import type { ChannelDetails, Counts, Holder } from "../api/types";
import { SECOND, count, duration, exchangeName, timestamp } from "../lib/format";
import { href } from "../lib/route";

export interface State {
  /** Also the name of its colour in the styles. */
  tone: string;
  label: string;
  field: keyof Counts;
}

export const states: State[] = [
  { tone: "ready", label: "Ready", field: "messages_ready" },
  { tone: "unacked", label: "Unacked", field: "messages_unacknowledged" },
  { tone: "scheduled", label: "Scheduled", field: "messages_scheduled" },
  { tone: "parked", label: "Parked", field: "messages_parked" },
];

/** The states that a delayed exchange has. */
export const heldStates = states.slice(2);

export function Count({ value = 0, tone = "" }: { value?: number; tone?: string }) {
  return <span class={value === 0 ? "muted" : `count ${tone}`}>{count(value)}</span>;
}

/** "in 4m 12s" or "3h ago", by the broker's clock, with the exact time as a tooltip. */
export function RelativeTime({ at }: { at: number }) {
  const ahead = at - useBrokerTime();
  const span = duration(Math.abs(ahead));
  const text = Math.abs(ahead) < SECOND ? "just now" : ahead > 0 ? `in ${span}` : `${span} ago`;
  return <time title={timestamp(at)}>{text}</time>;
}

export function HolderLink({ kind, vhost, name, tab }: Holder & { tab?: string }) {
  return (
    <a class="name" href={href([kind, vhost, name], { tab })}>
      {exchangeName(name)}
    </a>
  );
}

export function MessageLink({ vhost, id }: { vhost: string; id: string }) {
  return (
    <a class="name" href={href(["messages"], { id, vhost })}>
      {id}
    </a>
  );
}

/** A client by the name that it gave itself. Only one who may see its connection gets a link. */
export function ClientLink({ vhost, channel }: { vhost: string; channel: ChannelDetails }) {
  const { client_name, connection_name, user } = channel;
  const session = useSession();
  const seen = hasTag(session, "monitoring") || user === session.user.name;
  return (
    <div>
      <a class="name" href={seen ? href(["connections", vhost, connection_name]) : undefined}>
        {client_name || connection_name}
      </a>
      <small class="name detail">
        {user}
        {client_name && ` at ${connection_name.split(" ")[0] ?? ""}`}
      </small>
    </div>
  );
}

export function Age({ since }: { since: number }) {
  const age = useBrokerTime() - since;
  return <time title={timestamp(since)}>{age < SECOND ? "0s" : duration(age)}</time>;
}
