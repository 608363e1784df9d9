import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { type Loaded, isUnreachable } from "../api/use-api";
import { showValue } from "../lib/json";
import { href } from "../lib/route";
import { Icon } from "./icon";

interface Parent {
  children?: ComponentChildren;
}

interface HeaderProps extends Parent {
  title: string;
  /** The list that this page belongs to. */
  parent?: string;
  summary?: ComponentChildren;
}

/** A page's title, with its actions as children. */
export function PageHeader({ title, parent, summary, children }: HeaderProps) {
  useEffect(() => {
    document.title = `${title} · Waybill`;
  }, [title]);
  return (
    <header class="page-header">
      <div>
        {parent && (
          <a class="parent" href={href([parent.toLowerCase()])}>
            {parent}
          </a>
        )}
        <h1 class="name">{title}</h1>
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
        <h2>{title}</h2>
        <div class="actions">{actions}</div>
      </header>
      {children}
    </section>
  );
}

export function Warning({ children }: Parent) {
  return (
    <div class="warning" role="alert">
      <Icon name="warning" />
      <div>{children}</div>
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
  children: (data: T) => ComponentChildren;
}

/** Draws what was loaded, or says why it cannot. An outage is announced once, by the shell. */
export function Await<T>({ loaded: { data, error }, children }: AwaitProps<T>) {
  if (data !== undefined) return <>{children(data)}</>;
  if (error && !isUnreachable(error)) return <Warning>{error.message}</Warning>;
  return <p class="empty loading">Loading…</p>;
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
