import { routingType, textSetting } from "../api/settings";
import type { Binding, Exchange, Queue } from "../api/types";
import { groupBy } from "../lib/group-by";

export interface Definitions {
  queues: Queue[];
  exchanges: Exchange[];
  bindings: Binding[];
}

/** The broker's word on where an exchange's own bindings send one routing key. */
export interface Match {
  routing_key: string;
  queue: boolean;
  /** Left out if a queue is reached. */
  exchanges?: string[];
}

export type AskBroker = (exchange: string, keys: string[]) => Promise<Match[]>;

const hasWildcard = (pattern: string) => /(^|\.)[*#](\.|$)/.test(pattern);

/** Works out from one vhost's definitions where dead letters could go. It errs towards silence. */
export class DeadEnds {
  #queueNames: Set<string>;
  #exchanges: Map<string, Exchange>;
  #bySource: Map<string, Binding[]>;
  #byQueue: Map<string, Binding[]>;
  #matches = new Map<string, Match>();
  /** The keys that the broker has yet to be asked about, by exchange. */
  #questions = new Map<string, Set<string>>();

  constructor({ queues, exchanges, bindings }: Definitions) {
    const explicit = bindings.filter(({ source }) => source !== "");
    this.#queueNames = new Set(queues.map(({ name }) => name));
    this.#exchanges = new Map(exchanges.map((exchange) => [exchange.name, exchange]));
    this.#bySource = groupBy(explicit, ({ source }) => source);
    this.#byQueue = groupBy(
      explicit.filter(({ destination_type }) => destination_type === "queue"),
      ({ destination }) => destination,
    );
  }

  /** Asks about every key that `of` needs. An answer may lead to a further exchange. */
  async learn(queues: Queue[], ask: AskBroker): Promise<void> {
    for (;;) {
      for (const queue of queues) this.of(queue);
      const questions = [...this.#questions];
      if (questions.length === 0) return;
      this.#questions.clear();
      for (const [exchange, asked] of questions) {
        const keys = [...asked];
        const answers = await ask(exchange, keys);
        for (const [at, routing_key] of keys.entries()) {
          const match = answers[at] ?? { routing_key, queue: true };
          this.#matches.set(JSON.stringify([exchange, routing_key]), match);
        }
      }
    }
  }

  /** Why none of this queue's dead letters can reach a queue, if that is so. */
  of(queue: Queue): string | undefined {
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
    const { queue, exchanges = [] } = this.#match(exchange, key);
    return (
      queue ||
      exchanges.some((onward) => this.#reachesQueue(onward, key, seen)) ||
      (alternate !== undefined && this.#reachesQueue(alternate, key, seen))
    );
  }

  #match(exchange: Exchange, key: string | undefined): Omit<Match, "routing_key"> {
    const { name } = exchange;
    const type = routingType(exchange);
    if (key === undefined || (type !== "direct" && type !== "topic")) {
      const bindings = this.#bySource.get(name) ?? [];
      if (bindings.some(({ destination_type }) => destination_type === "queue"))
        return { queue: true };
      return { queue: false, exchanges: bindings.map(({ destination }) => destination) };
    }
    const known = this.#matches.get(JSON.stringify([name, key]));
    if (!known)
      this.#questions.set(name, (this.#questions.get(name) ?? new Set<string>()).add(key));
    return known ?? { queue: false };
  }
}
