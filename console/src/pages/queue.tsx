import { holderPath } from "../api/client";
import { mayAct, useRights } from "../api/session";
import type { Holder, Named, Queue, Rights } from "../api/types";
import { LIVE, useApi } from "../api/use-api";
import { count, plural } from "../lib/format";
import { MessageBrowser, statesOf, tabLink } from "../messages/browser";
import { QueueActions, ResumeButton } from "../queue/actions";
import { Consumers } from "../queue/consumers";
import { Groups } from "../queue/groups";
import { SettingsCard } from "../settings/card";
import { QueueFeatures } from "../settings/features";
import { setting } from "../settings/values";
import { IncomingBindings } from "../ui/bindings";
import { DeadEndWarning, LoopWarning } from "../ui/faults";
import { History, useHistoryQuery } from "../ui/history";
import { Await, PageHeader, Warning } from "../ui/layout";
import { StateTiles, Tile } from "../ui/tiles";
import { Age, RelativeTime } from "../ui/values";

interface Props {
  holder: Holder;
  queue: Queue;
  rights?: Rights;
}

/** The members that the page reads. All of them would include every consumer. */
const COLUMNS =
  `name vhost type durable auto_delete exclusive arguments policy operator_policy settings
  state paused_until consumers groups_held oldest_ready_at requeue_loop dead_end first_offset
  next_offset message_stats messages_ready messages_ready_details messages_unacknowledged
  messages_unacknowledged_details messages_scheduled messages_parked`.replace(/\s+/g, ",");

function Warnings({ holder, queue, rights }: Props) {
  const { state, paused_until, groups_held = 0, requeue_loop, dead_end } = queue;
  const resume = rights?.configure && <ResumeButton holder={holder} />;
  return (
    <>
      {state === "paused" && (
        <Warning action={resume}>
          Paused: consumers get nothing.{" "}
          {paused_until && (
            <span aria-live="off">
              It resumes <RelativeTime at={paused_until} />.
            </span>
          )}
        </Warning>
      )}
      {state === "tripped" && (
        <Warning action={resume}>
          Tripped: too many deliveries have failed in a row. One probe goes out every{" "}
          {setting(queue, "breaker-wait") ?? "10s"}, until one is acked.
        </Warning>
      )}
      {groups_held > 0 && (
        <Warning>
          Parked messages hold {plural(groups_held, "key")}. What is behind them waits until you
          free them.
        </Warning>
      )}
      {requeue_loop && <LoopWarning {...holder} loop={requeue_loop} />}
      {dead_end && <DeadEndWarning queue={queue} deadEnd={dead_end} />}
    </>
  );
}

function Contents({ holder, queue, rights }: Props) {
  const { oldest_ready_at, first_offset = 0, next_offset = 0 } = queue;
  const groups = rights?.read && setting(queue, "group-by") && (
    <Groups holder={holder} queue={queue} acts={mayAct(rights)} />
  );
  return (
    <>
      <Warnings holder={holder} queue={queue} rights={rights} />
      <StateTiles counts={queue} shown={statesOf(holder, queue)} link={tabLink}>
        {queue.type === "stream" && (
          <Tile label="Offsets">
            {first_offset < next_offset
              ? `${count(first_offset)}–${count(next_offset - 1)}`
              : "none"}
          </Tile>
        )}
        <Tile label="Oldest ready">
          {oldest_ready_at === null ? "none" : <Age since={oldest_ready_at} />}
        </Tile>
      </StateTiles>
      <History lengths={queue} stats={queue.message_stats} />
      {groups}
      <MessageBrowser holder={holder} owner={queue} rights={rights} />
      <Consumers holder={holder} queue={queue} />
      <SettingsCard owner={queue} />
      <IncomingBindings holder={holder} rights={rights} />
    </>
  );
}

export function QueuePage({ vhost, name }: Named) {
  const holder: Holder = { kind: "queues", vhost, name };
  const query = { ...useHistoryQuery(), explain: true, columns: COLUMNS };
  const loaded = useApi<Queue>(holderPath(holder, [], query), LIVE);
  const rights = useRights(holder);
  const { data } = loaded;
  return (
    <>
      <PageHeader
        title={name}
        vhost={vhost}
        parent="Queues"
        summary={data && <QueueFeatures queue={data} />}
      >
        {data && <QueueActions holder={holder} queue={data} rights={rights} />}
      </PageHeader>
      <Await loaded={loaded}>
        {(queue) => <Contents holder={holder} queue={queue} rights={rights} />}
      </Await>
    </>
  );
}
