import { holderPath } from "../api/client";
import { useRights } from "../api/session";
import type { Exchange, Holder, Named, Rights } from "../api/types";
import { LIVE, useApi } from "../api/use-api";
import { exchangeName, holderName, plural } from "../lib/format";
import { href } from "../lib/route";
import { MessageBrowser, tabLink } from "../messages/browser";
import { SettingsCard } from "../settings/card";
import { ExchangeFeatures } from "../settings/features";
import { isDelayed } from "../settings/values";
import { IncomingBindings, OutgoingBindings } from "../ui/bindings";
import { DeleteButton } from "../ui/delete-button";
import { RatesCard, useHistoryQuery } from "../ui/history";
import { Await, Card, Empty, PageHeader } from "../ui/layout";
import { StateTiles } from "../ui/tiles";
import { heldStates } from "../ui/values";

interface Props {
  holder: Holder;
  exchange: Exchange;
  rights?: Rights;
}

function lossOnDelete(exchange: Exchange): string {
  const held = (exchange.messages_scheduled ?? 0) + (exchange.messages_parked ?? 0);
  const messages = isDelayed(exchange)
    ? ` and all that it holds, now ${plural(held, "message")},`
    : "";
  return `Its bindings${messages} will be lost, and publishing to it will fail.`;
}

function Actions({ holder, exchange, rights }: Props) {
  const { vhost, name } = holder;
  return (
    <>
      {rights?.write && !exchange.internal && (
        <a class="button" href={href(["publish"], { vhost, exchange: name })}>
          Publish
        </a>
      )}
      {name && (
        <a class="button" href={href(["topology"], { vhost, name })}>
          Topology
        </a>
      )}
      {rights?.configure && name && !name.startsWith("amq.") && (
        <DeleteButton
          what={holderName(holder)}
          consequence={lossOnDelete(exchange)}
          url={holderPath(holder)}
          leaveTo="exchanges"
        />
      )}
    </>
  );
}

function Contents({ holder, exchange, rights }: Props) {
  const delays = isDelayed(exchange);
  return (
    <>
      {delays && <StateTiles counts={exchange} shown={heldStates} link={tabLink} />}
      <RatesCard stats={exchange.message_stats} />
      {delays && <MessageBrowser holder={holder} owner={exchange} rights={rights} />}
      {holder.name ? (
        <>
          <OutgoingBindings holder={holder} rights={rights} />
          <IncomingBindings holder={holder} rights={rights} />
          <SettingsCard owner={exchange} />
        </>
      ) : (
        <Card title="Routes to">
          <Empty>The queue whose name is the routing key. It cannot be bound or deleted.</Empty>
        </Card>
      )}
    </>
  );
}

export function ExchangePage({ vhost, name }: Named) {
  const holder: Holder = { kind: "exchanges", vhost, name };
  const loaded = useApi<Exchange>(
    holderPath(holder, [], { ...useHistoryQuery(), explain: true }),
    LIVE,
  );
  const rights = useRights(holder);
  const { data } = loaded;
  return (
    <>
      <PageHeader
        title={exchangeName(name)}
        vhost={vhost}
        parent="Exchanges"
        summary={data && <ExchangeFeatures exchange={data} />}
      >
        {data && <Actions holder={holder} exchange={data} rights={rights} />}
      </PageHeader>
      <Await loaded={loaded}>
        {(exchange) => <Contents holder={holder} exchange={exchange} rights={rights} />}
      </Await>
    </>
  );
}
