import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { isDelayed, routingType } from "../api/settings";
import { compact, exchangeName } from "../lib/format";
import { href } from "../lib/route";
import { Icon } from "../ui/icon";
import { states } from "../ui/values";
import type { GraphNode } from "./graph";
import { NODE, layOut } from "./layout";

const edgeKinds = {
  binding: "Binding",
  "dead-letter": "Dead letters",
  retry: "Retry",
  alternate: "Alternate exchange",
};

/** The key to the picture, and the arrowheads that its edges refer to. */
export function Legend() {
  return (
    <ul class="legend">
      {Object.entries(edgeKinds).map(([kind, label]) => (
        <li key={kind}>
          <svg width="30" height="10" aria-hidden="true">
            <marker
              id={`arrow-${kind}`}
              class={kind}
              markerWidth="8"
              markerHeight="8"
              refX="7"
              refY="4"
              orient="auto"
              markerUnits="userSpaceOnUse"
            >
              <path d="M0,0.5 8,4 0,7.5z" />
            </marker>
            <Arrow kind={kind} path="M0,5 H28" />
          </svg>
          {label}
        </li>
      ))}
    </ul>
  );
}

function Arrow({ kind, path }: { kind: string; path: string }) {
  return <path class={`edge ${kind}`} d={path} marker-end={`url(#arrow-${kind})`} />;
}

function caption({ kind, owner }: GraphNode): string {
  if (!owner) return "does not exist";
  if (kind === "exchanges") return `${isDelayed(owner) ? "delayed " : ""}${routingType(owner)}`;
  const counts = states
    .filter(({ field }) => owner[field])
    .map(({ field, tone }) => `${compact(owner[field] ?? 0)} ${tone}`);
  return counts.join(" · ") || "empty";
}

/** Any smaller and the text is unreadable, so a still wider picture scrolls. */
const LEAST_ZOOM = 0.7;

function useZoomToFit(width: number) {
  const element = useRef<HTMLDivElement>(null);
  const [room, setRoom] = useState(Infinity);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setRoom(entry?.contentRect.width ?? Infinity));
    if (element.current?.parentElement) observer.observe(element.current.parentElement);
    return () => observer.disconnect();
  }, []);
  return { element, zoom: String(Math.max(LEAST_ZOOM, Math.min(1, room / width))) };
}

interface Props {
  vhost: string;
  group: GraphNode[];
  /** What is wrong with a node, if anything. */
  faultOf: (node: GraphNode) => string | undefined;
}

export function Picture({ vhost, group, faultOf }: Props) {
  const { width, height, nodes, edges } = useMemo(() => layOut(group), [group]);
  const { element, zoom } = useZoomToFit(width);
  const retrying = nodes.filter(({ node }) => node.retry);
  return (
    <div class="picture" ref={element} style={{ width, height, zoom }}>
      <svg width={width} height={height} aria-hidden="true">
        {edges.map(({ edge, path }) => (
          <Arrow key={path} kind={edge.kind} path={path} />
        ))}
        {retrying.map(({ node, x, y }) => (
          <Arrow
            key={node.id}
            kind="retry"
            path={`M${x - 44},${y - NODE.height / 2} c6,-24 -34,-24 -28,0`}
          />
        ))}
      </svg>
      {edges.map(
        ({ edge, label, path, x, y, width: maxWidth }) =>
          label && (
            <span
              key={path}
              class={`label clipped ${edge.kind}`}
              title={edge.labels.join("\n")}
              style={{ left: x, top: y, maxWidth }}
            >
              {label}
            </span>
          ),
      )}
      {retrying.map(({ node, x, y }) => (
        <span
          key={node.id}
          class="label clipped retry"
          title={node.retry}
          style={{ left: x - 38, top: y - NODE.height / 2 - 12 }}
        >
          {node.retry}
        </span>
      ))}
      {nodes.map(({ node, x, y }) => {
        const fault = faultOf(node);
        return (
          <a
            key={node.id}
            class={`node ${node.kind} ${fault ? "faulty" : ""} ${node.owner ? "" : "missing"}`}
            href={node.owner && href([node.kind, vhost, node.name])}
            title={[node.name, fault, caption(node)].filter(Boolean).join("\n")}
            style={{ left: x, top: y, ...NODE }}
          >
            <strong class="clipped">{exchangeName(node.name)}</strong>
            <small class="clipped">
              {fault && <Icon name="warning" />} {fault ?? caption(node)}
            </small>
          </a>
        );
      })}
    </div>
  );
}
