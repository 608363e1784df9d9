import type { EdgeEnd, FederationLink, Shovel, Topology } from "../api/types";
import { compact } from "../lib/format";
import { type End, federationEnds, placeInWords, shovelEnd } from "../links/ends";
import { isDelayed, retryWaits, routingType, setting } from "../settings/values";
import { states } from "../ui/values";

export interface GraphNode extends End {
  id: string;
  caption: string;
  /** Left out for a link's end that the broker has not described, and for what does not exist. */
  owner?: Topology["nodes"][number];
  fault?: string;
  retry?: string;
  edges: GraphEdge[];
}

export interface GraphEdge {
  from: GraphNode;
  to: GraphNode;
  kind: Topology["edges"][number]["type"] | "link" | "stopped-link";
  labels: string[];
}

export interface Links {
  shovels: Shovel[];
  federation: FederationLink[];
}

export const MISSING = "does not exist";
const LINKS_DRAWN = 20;

const idOf = ({ host, vhost, kind, name }: End) => JSON.stringify([host, vhost, kind, name]);
const here = (vhost: string, { kind, name }: EdgeEnd): End => ({
  host: "",
  vhost,
  kind: `${kind}s`,
  name,
});

function captionOf(owner: Topology["nodes"][number]): string {
  if (owner.kind === "exchange")
    return `${isDelayed(owner) ? "delayed " : ""}${routingType(owner)}`;
  const counts = states
    .filter(({ field }) => owner[field])
    .map(({ field, tone }) => `${compact(owner[field] ?? 0)} ${tone}`);
  return counts.join(" · ") || "empty";
}

function labelsOf(
  { type, to, routing_keys = [] }: Topology["edges"][number],
  from: GraphNode,
): string[] {
  if (type === "binding" || !from.owner) return routing_keys.filter(Boolean);
  if (type === "alternate") return ["unrouted"];
  const ttl = setting(from.owner, "message-ttl");
  const key = to.kind === "exchange" && setting(from.owner, "dead-letter-routing-key");
  return [[ttl && `after ${ttl}`, key && `as ${key}`].filter(Boolean).join(" ")];
}

class Graph {
  readonly nodes = new Map<string, GraphNode>();

  /** `facts` are for a node that is not there yet. */
  node(end: End, facts: Pick<GraphNode, "caption" | "owner" | "fault" | "retry">): GraphNode {
    const id = idOf(end);
    const node = this.nodes.get(id) ?? { ...end, ...facts, id, edges: [] };
    this.nodes.set(id, node);
    return node;
  }

  add(edge: GraphEdge): void {
    const twin = edge.from.edges.find(
      ({ from, to, kind }) => from === edge.from && to === edge.to && kind === edge.kind,
    );
    if (twin) twin.labels.push(...edge.labels);
    else for (const end of new Set([edge.from, edge.to])) end.edges.push(edge);
  }
}

/** Those with an end among the nodes. */
function addLinks(graph: Graph, { shovels, federation }: Links): void {
  const all = [
    ...shovels.map((shovel) => ({
      ends: [shovelEnd(shovel, "src"), shovelEnd(shovel, "dest")] as const,
      label: `shovel ${shovel.name}`,
      state: shovel.state,
    })),
    ...federation.map((link) => ({
      ends: federationEnds(link),
      label: `upstream ${link.upstream}`,
      state: link.status,
    })),
  ];
  const drawn = all.filter(({ ends }) => ends.some((end) => graph.nodes.has(idOf(end))));
  const nodeAt = (end: End) => graph.node(end, { caption: placeInWords(end) });
  for (const { ends, label, state } of drawn.slice(0, LINKS_DRAWN)) {
    const runs = state === "running";
    graph.add({
      from: nodeAt(ends[0]),
      to: nodeAt(ends[1]),
      kind: runs ? "link" : "stopped-link",
      labels: [label],
    });
  }
}

export function buildGraph({ nodes, edges }: Topology, links: Links): GraphNode[] {
  const graph = new Graph();
  for (const owner of nodes) {
    const deadEnd =
      owner.dead_end && (owner.dead_end.cause === "itself" ? "dead-letters to itself" : "dead end");
    const fault = owner.requeue_loop ? "hot requeue loop" : deadEnd;
    graph.node(here(owner.vhost, owner), {
      owner,
      caption: captionOf(owner),
      fault,
      retry: retryWaits(owner),
    });
  }
  for (const edge of edges) {
    const nodeAt = (end: EdgeEnd) => graph.node(here(edge.vhost, end), { caption: MISSING });
    const from = nodeAt(edge.from);
    graph.add({ from, to: nodeAt(edge.to), kind: edge.type, labels: labelsOf(edge, from) });
  }
  addLinks(graph, links);
  return [...graph.nodes.values()];
}

export function connectedGroups(nodes: GraphNode[]): GraphNode[][] {
  const left = new Set(nodes);
  const groups = [];
  for (const start of left) {
    const group = new Set([start]);
    for (const node of group) {
      left.delete(node);
      for (const { from, to } of node.edges) group.add(from).add(to);
    }
    groups.push([...group]);
  }
  return groups;
}
