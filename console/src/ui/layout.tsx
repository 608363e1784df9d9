import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { sessionEnded } from "../api/client";
import { isOutage } from "../api/errors";
import { useSession } from "../api/session";
import { outage } from "../api/status";
import type { Loaded } from "../api/use-api";
import { showValue } from "../lib/json";
import { href } from "../lib/route";
import { useStore } from "../lib/store";
import { Icon } from "./icon";

interface Parent {
  children?: ComponentChildren;
}

interface HeaderProps extends Parent {
  title: string;
  /** The list that this page belongs to. */
  parent?: string;
  /** Empty for all. */
  vhost?: string;
  summary?: ComponentChildren;
}

/** A page's title, with its actions as children. */
export function PageHeader({ title, parent, vhost, summary, children }: HeaderProps) {
  useEffect(() => {
    document.title = [title, vhost, "Waybill"].filter(Boolean).join(" · ");
  }, [title, vhost]);
  const several = useSession().vhosts.length > 1;
  return (
    <header class="page-header">
      <div>
        {parent && (
          <a class="parent" href={href([parent.toLowerCase()])}>
            {parent}
          </a>
        )}
        <h1>
          <span class="name">{title}</span>{" "}
          {vhost && <small class="name">in the vhost {vhost}</small>}
          {vhost === "" && several && <small>in all vhosts</small>}
        </h1>
        {summary && <div class="summary">{summary}</div>}
      </div>
      <div class="actions">{children}</div>
    </header>
  );
}

interface CardProps extends Parent {
  title: string;
  actions?: ComponentChildren;
}

export function Card({ title, actions, children }: CardProps) {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2 class="name">{title}</h2>
        <div class="actions">{actions}</div>
      </header>
      {children}
    </section>
  );
}

export function Warning({ children, action }: Parent & { action?: ComponentChildren }) {
  return (
    <div class="warning" role="alert">
      <Icon name="warning" />
      <div>{children}</div>
      {action}
    </div>
  );
}

export function Empty({ children }: Parent) {
  return <p class="empty">{children}</p>;
}

export function Badge({ tone = "", children }: Parent & { tone?: string }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

interface AwaitProps<T> {
  loaded: Loaded<T>;
  waiting?: string;
  children: (data: T) => ComponentChildren;
}

/** Draws what was loaded, or says why it cannot. An outage is announced once, by the shell. */
export function Await<T>({
  loaded: { data, error },
  waiting = "Loading…",
  children,
}: AwaitProps<T>) {
  const [silence, ended] = [useStore(outage), useStore(sessionEnded)];
  const announced = (silence !== "" || ended) && isOutage(error);
  return (
    <>
      {error && !announced && <Warning>{error.message}</Warning>}
      {data !== undefined && children(data)}
      {data === undefined && (!error || announced) && <p class="empty loading">{waiting}</p>}
    </>
  );
}

interface SwitchProps<T> {
  options: readonly T[];
  chosen: T;
  choose: (option: T) => void;
}

/** A row of buttons of which one is pressed. */
export function Switch<T extends string>({ options, chosen, choose }: SwitchProps<T>) {
  return options.map((option) => (
    <button
      key={option}
      class="small quiet"
      aria-pressed={option === chosen}
      onClick={() => choose(option)}
    >
      {option}
    </button>
  ));
}

export function Facts({ facts }: { facts: [string, ComponentChildren][] }) {
  return (
    <dl class="facts">
      {facts
        .filter(([, value]) => value !== undefined && value !== null)
        .map(([name, value]) => (
          <div key={name}>
            <dt class="name">{name}</dt>
            <dd class="name">{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function tableFacts(table: Record<string, unknown> = {}): [string, string][] {
  return Object.entries(table).map(([name, value]) => [name, showValue(value)]);
}

export function TableBadges({ table }: { table: Record<string, unknown> }) {
  return (
    <span class="badges">
      {tableFacts(table).map(([name, value]) => (
        <Badge key={name}>
          {name}: {value}
        </Badge>
      ))}
    </span>
  );
}
