import { holderPath } from "../api/client";
import type { Consumer, Holder, Named, Queue } from "../api/types";
import { LIVE, useApi } from "../api/use-api";
import { plural } from "../lib/format";
import { href } from "../lib/route";
import { MessageBrowser } from "../messages/browser";
import { DueChart } from "../messages/due-chart";
import { IncomingBindings } from "../ui/bindings";
import { DeleteButton } from "../ui/delete-button";
import { QueueFeatures, SettingsCard } from "../ui/features";
import { Await, Badge, Card, PageHeader } from "../ui/layout";
import { RequeueWarnings } from "../ui/requeue-loops";
import { LongTable } from "../ui/table";
import { StateTiles } from "../ui/tiles";
import { states } from "../ui/values";

function Consumers({ vhost, consumers }: { vhost: string; consumers: Consumer[] }) {
  return (
    <Card title="Consumers">
      <LongTable
        rows={consumers}
        rowKey={(consumer) => [consumer.channel_details, consumer.consumer_tag]}
        empty="Nothing is consuming from this queue."
        columns={[
          {
            label: "Tag",
            cell: ({ consumer_tag, ack_required, active }) => (
              <>
                <span class="name">{consumer_tag}</span> {!ack_required && <Badge>auto-ack</Badge>}{" "}
                {active === false && <Badge>waiting</Badge>}
              </>
            ),
          },
          {
            label: "Connection",
            cell: ({ channel_details: { connection_name } }) => (
              <a href={href(["connections", vhost, connection_name])}>{connection_name}</a>
            ),
          },
          { label: "Channel", look: "number", cell: (consumer) => consumer.channel_details.number },
          {
            label: "Prefetch",
            look: "number",
            cell: (consumer) => consumer.prefetch_count || "no limit",
          },
        ]}
      />
    </Card>
  );
}

function Actions({ holder, queue }: { holder: Holder; queue: Queue }) {
  const { vhost, name } = holder;
  const waiting = (queue.messages_ready ?? 0) + (queue.messages_scheduled ?? 0);
  const total = states.reduce((sum, { field }) => sum + (queue[field] ?? 0), 0);
  return (
    <>
      <a class="button" href={href(["publish"], { vhost, key: name })}>
        Publish
      </a>
      <a class="button" href={href(["topology"], { vhost, name })}>
        Topology
      </a>
      {queue.type !== "stream" && (
        <DeleteButton
          verb="Purge"
          what={`the queue “${name}”`}
          consequence={`Everything ready or scheduled, now ${plural(waiting, "message")}, will be lost. Parked messages stay.`}
          url={holderPath(holder, ["contents"])}
        />
      )}
      <DeleteButton
        what={`the queue “${name}”`}
        consequence={`Its bindings and all that it holds, now ${plural(total, "message")}, will be lost.`}
        url={holderPath(holder)}
        leaveTo="queues"
      />
    </>
  );
}

export function QueuePage({ vhost, name }: Named) {
  const holder: Holder = { kind: "queues", vhost, name };
  const loaded = useApi<Queue>(holderPath(holder), LIVE);
  const { data } = loaded;
  return (
    <>
      <PageHeader title={name} parent="Queues" summary={data && <QueueFeatures queue={data} />}>
        {data && <Actions holder={holder} queue={data} />}
      </PageHeader>
      <RequeueWarnings where={(loop) => loop.vhost === vhost && loop.queue === name} />
      <Await loaded={loaded}>
        {(queue) => (
          <>
            <StateTiles counts={queue} />
            {Boolean(queue.messages_scheduled) && <DueChart holder={holder} />}
            <MessageBrowser holder={holder} counts={queue} />
            <Consumers vhost={vhost} consumers={queue.consumer_details ?? []} />
            <div class="columns">
              <IncomingBindings holder={holder} />
              <SettingsCard owner={queue} />
            </div>
          </>
        )}
      </Await>
    </>
  );
}
