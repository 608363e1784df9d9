import { durationSetting, retryWaits, textSetting } from "../api/settings";
import type { Configured, Holder, Queue } from "../api/types";
import { type AskBroker, DeadEnds, type Definitions } from "./routing";

export interface GraphNode {
  id: string;
  kind: Holder["kind"];
  name: string;
  /** Left out for something that is named as a target but does not exist. */
  owner?: Configured;
  retry?: string;
  deadEnd?: string;
  edges: GraphEdge[];
}

export interface GraphEdge {
  from: GraphNode;
  to: GraphNode;
  kind: "binding" | "dead-letter" | "alternate";
  labels: string[];
}

class Builder {
  readonly nodes = new Map<string, GraphNode>();
  #edges = new Map<string, GraphEdge>();

  node(kind: Holder["kind"], name: string): GraphNode {
    const id = `${kind}/${name}`;
    const node = this.nodes.get(id) ?? { id, kind, name, edges: [] };
    this.nodes.set(id, node);
    return node;
  }

  /** Several bindings between one pair are drawn as one edge. */
  link(from: GraphNode, to: GraphNode, kind: GraphEdge["kind"], label: string): void {
    const key = JSON.stringify([from.id, to.id, kind]);
    const known = this.#edges.get(key);
    const edge = known ?? { from, to, kind, labels: [] };
    if (label) edge.labels.push(label);
    if (known) return;
    this.#edges.set(key, edge);
    for (const end of new Set([from, to])) end.edges.push(edge);
  }
}

function linkDeadLetters(graph: Builder, queue: Queue): void {
  const exchange = textSetting(queue, "dead-letter-exchange");
  if (exchange === undefined) return;
  const key = textSetting(queue, "dead-letter-routing-key");
  const ttl = durationSetting(queue, "message-ttl");
  const label = [ttl && `after ${ttl}`, exchange && key && `as ${key}`].filter(Boolean).join(" ");
  const target =
    exchange === "" && key !== undefined
      ? graph.node("queues", key)
      : graph.node("exchanges", exchange);
  graph.link(graph.node("queues", queue.name), target, "dead-letter", label);
}

export async function buildGraph(definitions: Definitions, ask: AskBroker): Promise<GraphNode[]> {
  const graph = new Builder();
  const deadEnds = new DeadEnds(definitions);
  await deadEnds.learn(definitions.queues, ask);
  for (const exchange of definitions.exchanges) {
    const node = Object.assign(graph.node("exchanges", exchange.name), { owner: exchange });
    const alternate = textSetting(exchange, "alternate-exchange");
    if (alternate !== undefined)
      graph.link(node, graph.node("exchanges", alternate), "alternate", "unrouted");
  }
  for (const { source, destination, destination_type, routing_key } of definitions.bindings) {
    if (source === "") continue;
    graph.link(
      graph.node("exchanges", source),
      graph.node(`${destination_type}s`, destination),
      "binding",
      routing_key,
    );
  }
  for (const queue of definitions.queues) {
    Object.assign(graph.node("queues", queue.name), {
      owner: queue,
      retry: retryWaits(queue),
      deadEnd: deadEnds.of(queue),
    });
    linkDeadLetters(graph, queue);
  }
  const builtIn = ({ kind, name }: GraphNode) => kind === "exchanges" && /^(amq\.|$)/.test(name);
  return [...graph.nodes.values()].filter((node) => node.edges.length > 0 || !builtIn(node));
}

/** A hub gives only its first few edges, so an exchange with thousands of queues hides no others. */
const EDGES_FOLLOWED = 12;

/** What messages pass through after `seed` ("to") or before it ("from"), nearest first. */
function* pathsOf(seed: GraphNode, end: "to" | "from"): Generator<GraphNode> {
  const found = new Set([seed]);
  for (const node of found) {
    yield node;
    const onward = node.edges.map((edge) => edge[end]).filter((other) => other !== node);
    for (const other of onward.slice(0, EDGES_FOLLOWED)) found.add(other);
  }
}

/** Up to `limit` nodes: the seeds in order, each with the paths that lead through it. */
export function surroundings(seeds: GraphNode[], limit: number): Set<GraphNode> {
  const taken = new Set<GraphNode>();
  for (const seed of seeds) {
    for (const end of ["to", "from"] as const) {
      for (const node of pathsOf(seed, end)) {
        if (taken.add(node).size >= limit) return taken;
      }
    }
  }
  return taken;
}

export function connectedGroups(nodes: Set<GraphNode>): GraphNode[][] {
  const left = new Set(nodes);
  const groups = [];
  for (const start of left) {
    const group = new Set([start]);
    for (const node of group) {
      left.delete(node);
      for (const { from, to } of node.edges) {
        for (const end of [from, to]) if (left.has(end)) group.add(end);
      }
    }
    groups.push([...group]);
  }
  return groups;
}
