import { useEffect } from "preact/hooks";
import { outage, status } from "../api/status";
import { useStore } from "../lib/store";
import { Warning } from "../ui/layout";
import { RelativeTime } from "../ui/values";

const alarmWords = new Map([
  ["memory", "is short of memory. Publishers are blocked until consumers have made room."],
  ["disk", "is short of disk. Publishers are blocked until consumers have made room."],
  ["copies", "has too few nodes in sync. Publishers are blocked until another has caught up."],
  ["etcd", "cannot use etcd. Losing any node now would stop the cluster."],
]);

/** What is wrong with the broker as a whole. It stays in sight on every page. */
export function Alerts() {
  const silence = useStore(outage);
  const latest = useStore(status);
  useEffect(() => {
    document.body.classList.toggle("stale", silence !== "");
    return () => document.body.classList.remove("stale");
  }, [silence]);
  return (
    <div class="alerts">
      {silence ? (
        <Warning>
          <strong>{silence}</strong>{" "}
          {latest && (
            // Or a screen reader would announce every second.
            <span aria-live="off">
              The last answer came <RelativeTime at={latest.now} />, so what you see is out of
              date.{" "}
            </span>
          )}
          Trying again…
        </Warning>
      ) : (
        latest?.alarms.map(({ node, resource }) => (
          <Warning key={resource}>
            <span class="name">{node}</span>{" "}
            {alarmWords.get(resource) ?? `has an alarm: ${resource}.`}
          </Warning>
        ))
      )}
    </div>
  );
}
