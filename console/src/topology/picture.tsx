import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { exchangeName } from "../lib/format";
import { href } from "../lib/route";
import { Icon } from "../ui/icon";
import { type GraphNode, MISSING } from "./graph";
import { NODE, layOut } from "./layout";

const edgeKinds = {
  binding: "Binding",
  "dead-letter": "Dead letters",
  retry: "Retry",
  alternate: "Alternate exchange",
  link: "Shovel or federation",
  "stopped-link": "Not running",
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

export function Picture({ group }: { group: GraphNode[] }) {
  const { width, height, nodes, edges } = useMemo(() => layOut(group), [group]);
  const { element, zoom } = useZoomToFit(width);
  const retrying = nodes.filter(({ node }) => node.retry);
  return (
    <div class="picture" ref={element} style={{ width, height, zoom }}>
      <svg width={width} height={height} aria-hidden="true">
        {edges.map(({ edge, path }) => (
          <Arrow key={path} kind={edge.kind} path={path} />
        ))}
        {nodes.flatMap(({ node, x, y }) =>
          node.edges
            .filter(({ from, to }) => from === to)
            .map(({ kind }) => (
              <Arrow
                key={node.id + kind}
                kind={kind}
                path={`M${x + 44},${y + NODE.height / 2} c-6,24 34,24 28,0`}
              />
            )),
        )}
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
        const { fault, host } = node;
        const elsewhere = node.owner && node.vhost !== group[0]?.vhost;
        const caption = elsewhere ? `in the vhost ${node.vhost}` : node.caption;
        const missing = caption === MISSING;
        return (
          <a
            key={node.id}
            class={`node ${node.kind} ${fault ? "faulty" : ""} ${missing ? "missing" : ""} ${host ? "remote" : ""}`}
            href={missing || host ? undefined : href([node.kind, node.vhost, node.name])}
            title={[node.name, fault, caption].filter(Boolean).join("\n")}
            style={{ left: x, top: y, ...NODE }}
          >
            <strong class="clipped">{exchangeName(node.name)}</strong>
            <small class="clipped">
              {fault && <Icon name="warning" />} {fault ?? caption}
            </small>
          </a>
        );
      })}
    </div>
  );
}
