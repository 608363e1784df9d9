import { routingType, textSetting } from "../api/settings";
import type { Binding, Exchange, Queue } from "../api/types";
import { groupBy } from "../lib/group-by";

export interface Definitions {
  queues: Queue[];
  exchanges: Exchange[];
  bindings: Binding[];
}

/** Tracks every position that the pattern could have reached, so many `#` cost no more than few. */
function topicMatches(pattern: string, key: string): boolean {
  const words = key === "" ? [] : key.split(".");
  let reached = [true, ...words.map(() => false)];
  for (const part of pattern === "" ? [] : pattern.split(".")) {
    const before = reached;
    const first = before.indexOf(true);
    if (first < 0) return false;
    reached = before.map((_, taken) =>
      part === "#"
        ? taken >= first
        : before[taken - 1] === true && (part === "*" || part === words[taken - 1]),
    );
  }
  return reached.at(-1) === true;
}

const hasWildcard = (pattern: string) => /(^|\.)[*#](\.|$)/.test(pattern);

/** Works out from one vhost's definitions where dead letters could go. It errs towards silence. */
export class Routes {
  #queueNames: Set<string>;
  #exchanges: Map<string, Exchange>;
  #bySource: Map<string, Binding[]>;
  #bySourceAndKey: Map<string, Binding[]>;
  #wildcardsBySource: Map<string, Binding[]>;
  #byQueue: Map<string, Binding[]>;

  constructor({ queues, exchanges, bindings }: Definitions) {
    const explicit = bindings.filter(({ source }) => source !== "");
    this.#queueNames = new Set(queues.map(({ name }) => name));
    this.#exchanges = new Map(exchanges.map((exchange) => [exchange.name, exchange]));
    this.#bySource = groupBy(explicit, ({ source }) => source);
    this.#bySourceAndKey = groupBy(explicit, ({ source, routing_key }) =>
      JSON.stringify([source, routing_key]),
    );
    this.#wildcardsBySource = groupBy(
      explicit.filter(({ routing_key }) => hasWildcard(routing_key)),
      ({ source }) => source,
    );
    this.#byQueue = groupBy(
      explicit.filter(({ destination_type }) => destination_type === "queue"),
      ({ destination }) => destination,
    );
  }

  /** Why none of this queue's dead letters can reach a queue, if that is so. */
  deadEnd(queue: Queue): string | undefined {
    const name = textSetting(queue, "dead-letter-exchange");
    if (name === undefined) return undefined;
    if (name && !this.#exchanges.has(name)) return `the exchange “${name}” does not exist`;
    if (!this.#reachesQueue(name, undefined)) return `no queue is bound to “${name}”`;

    const ownKey = textSetting(queue, "dead-letter-routing-key");
    const keys = ownKey === undefined ? this.#arrivalKeys(queue) : [ownKey];
    if (!keys || keys.some((key) => this.#reachesQueue(name, key))) return undefined;
    return name
      ? `“${name}” has no route for the key “${keys[0] ?? ""}”`
      : `the queue “${keys[0] ?? ""}” does not exist`;
  }

  /** Every routing key that a message in this queue can have, if they can be listed. */
  #arrivalKeys(queue: Queue): string[] | undefined {
    const bindings = this.#byQueue.get(queue.name) ?? [];
    const exact = bindings.every(({ source, routing_key }) => {
      const exchange = this.#exchanges.get(source);
      const type = exchange && routingType(exchange);
      return type === "direct" || (type === "topic" && !hasWildcard(routing_key));
    });
    return exact ? [...bindings.map(({ routing_key }) => routing_key), queue.name] : undefined;
  }

  /** An undefined key stands for any key. */
  #reachesQueue(name: string, key: string | undefined, seen = new Set<string>()): boolean {
    if (name === "") return key === undefined || this.#queueNames.has(key);
    const exchange = this.#exchanges.get(name);
    if (!exchange || seen.has(name)) return false;
    seen.add(name);
    const alternate = textSetting(exchange, "alternate-exchange");
    return (
      this.#matching(exchange, key).some(
        ({ destination, destination_type }) =>
          destination_type === "queue" || this.#reachesQueue(destination, key, seen),
      ) ||
      (alternate !== undefined && this.#reachesQueue(alternate, key, seen))
    );
  }

  #matching(exchange: Exchange, key: string | undefined): Binding[] {
    const type = routingType(exchange);
    if (key === undefined || (type !== "direct" && type !== "topic"))
      return this.#bySource.get(exchange.name) ?? [];
    const exact = this.#bySourceAndKey.get(JSON.stringify([exchange.name, key])) ?? [];
    if (type === "direct" || exact.some(({ destination_type }) => destination_type === "queue"))
      return exact;
    const patterns = this.#wildcardsBySource.get(exchange.name) ?? [];
    return [...exact, ...patterns.filter(({ routing_key }) => topicMatches(routing_key, key))];
  }
}
