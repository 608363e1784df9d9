import dagre from "@dagrejs/dagre";
import type { GraphEdge, GraphNode } from "./graph";

export const NODE = { width: 158, height: 48 };
/** Room above and below a queue for its loops. */
const LOOP_HEIGHT = 26;
const LABEL = { letterWidth: 6.2, maxWidth: 130, height: 16 };

interface Point {
  x: number;
  y: number;
}

export interface Layout {
  width: number;
  height: number;
  /** Each point is a centre. */
  nodes: (Point & { node: GraphNode })[];
  edges: (Point & { edge: GraphEdge; label: string; width: number; path: string })[];
}

function labelOf({ labels }: GraphEdge): string {
  return labels.length > 2 ? `${labels[0] ?? ""} and more` : labels.join(", ");
}

const hasLoop = ({ retry, edges }: GraphNode) =>
  Boolean(retry) || edges.some(({ from, to }) => from === to);

/** Leaves and enters each point level, which suits a picture read from left to right. */
function curveThrough(points: Point[]): string {
  return points
    .map(({ x, y }, index) => {
      const before = points[index - 1];
      if (!before) return `M${x},${y}`;
      const middle = (before.x + x) / 2;
      return `C${middle},${before.y} ${middle},${y} ${x},${y}`;
    })
    .join("");
}

/** The side of a node that faces `towards`. Edges that go back do not share a port. */
function port(centre: Point, towards: Point, backwards: boolean): Point {
  const side = towards.x < centre.x ? -1 : 1;
  return {
    x: centre.x + (side * NODE.width) / 2,
    y: centre.y + (backwards ? -12 : 0),
  };
}

export function layOut(group: GraphNode[]): Layout {
  const edges = group.flatMap((node) =>
    node.edges.filter(({ from, to }) => from === node && to !== node),
  );
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  graph.setGraph({ rankdir: "LR", nodesep: 14, edgesep: 10, ranksep: 40, marginx: 4, marginy: 4 });
  // Positions, not names, identify nodes here: a user's name could clash with the library's own.
  const idOf = (node: GraphNode) => `n${group.indexOf(node)}`;
  for (const node of group) {
    graph.setNode(idOf(node), {
      width: NODE.width,
      height: NODE.height + (hasLoop(node) ? 2 * LOOP_HEIGHT : 0),
    });
  }
  const labelled = edges.map((edge) => {
    const label = labelOf(edge);
    const box = {
      width: Math.min(label.length * LABEL.letterWidth + 10, LABEL.maxWidth),
      height: LABEL.height,
      labelpos: "c" as const,
    };
    graph.setEdge(idOf(edge.from), idOf(edge.to), box, edge.kind);
    return { edge, label };
  });
  dagre.layout(graph);

  const centreOf = (node: GraphNode): Point => {
    const { x, y } = graph.node(idOf(node)) as Point;
    return { x, y };
  };
  const { width, height } = graph.graph() as { width: number; height: number };
  return {
    width,
    height,
    nodes: group.map((node) => ({ node, ...centreOf(node) })),
    edges: labelled.map(({ edge, label }) => {
      const placed = graph.edge(idOf(edge.from), idOf(edge.to), edge.kind) as Point & {
        width: number;
        points: Point[];
      };
      const bends = placed.points.slice(1, -1);
      const backwards = centreOf(edge.to).x < centreOf(edge.from).x;
      const start = port(centreOf(edge.from), bends[0] ?? placed, backwards);
      const end = port(centreOf(edge.to), bends.at(-1) ?? placed, backwards);
      return {
        edge,
        label,
        x: placed.x,
        y: placed.y,
        width: placed.width,
        path: curveThrough([start, ...bends, end]),
      };
    }),
  };
}
