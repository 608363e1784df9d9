import { holderPath } from "../api/client";
import { isDelayed } from "../api/settings";
import type { Exchange, Holder, Named } from "../api/types";
import { LIVE, useApi } from "../api/use-api";
import { exchangeName, plural } from "../lib/format";
import { href } from "../lib/route";
import { MessageBrowser } from "../messages/browser";
import { DueChart } from "../messages/due-chart";
import { IncomingBindings, OutgoingBindings } from "../ui/bindings";
import { DeleteButton } from "../ui/delete-button";
import { ExchangeFeatures, SettingsCard } from "../ui/features";
import { Await, Card, Empty, PageHeader } from "../ui/layout";
import { StateTiles } from "../ui/tiles";
import { heldStates } from "../ui/values";

function lossOnDelete(exchange: Exchange): string {
  const held = (exchange.messages_scheduled ?? 0) + (exchange.messages_parked ?? 0);
  const messages = isDelayed(exchange)
    ? ` and all that it holds, now ${plural(held, "message")},`
    : "";
  return `Its bindings${messages} will be lost, and publishing to it will fail.`;
}

function Contents({ holder, exchange }: { holder: Holder; exchange: Exchange }) {
  return (
    <>
      {isDelayed(exchange) && (
        <>
          <StateTiles counts={exchange} shown={heldStates} />
          {Boolean(exchange.messages_scheduled) && <DueChart holder={holder} />}
          <MessageBrowser holder={holder} counts={exchange} />
        </>
      )}
      <OutgoingBindings holder={holder} />
      <div class="columns">
        <IncomingBindings holder={holder} />
        <SettingsCard owner={exchange} />
      </div>
    </>
  );
}

function DefaultExchangePage({ vhost }: { vhost: string }) {
  return (
    <>
      <PageHeader title={exchangeName("")} parent="Exchanges">
        <a class="button" href={href(["publish"], { vhost })}>
          Publish
        </a>
      </PageHeader>
      <Card title="Routes to">
        <Empty>The queue whose name is the routing key. It cannot be bound or deleted.</Empty>
      </Card>
    </>
  );
}

function NamedExchangePage({ vhost, name }: Named) {
  const holder: Holder = { kind: "exchanges", vhost, name };
  const loaded = useApi<Exchange>(holderPath(holder), LIVE);
  const { data } = loaded;
  return (
    <>
      <PageHeader
        title={name}
        parent="Exchanges"
        summary={data && <ExchangeFeatures exchange={data} />}
      >
        <a class="button" href={href(["publish"], { vhost, exchange: name })}>
          Publish
        </a>
        <a class="button" href={href(["topology"], { vhost, name })}>
          Topology
        </a>
        {data && !name.startsWith("amq.") && (
          <DeleteButton
            what={`the exchange “${name}”`}
            consequence={lossOnDelete(data)}
            url={holderPath(holder)}
            leaveTo="exchanges"
          />
        )}
      </PageHeader>
      <Await loaded={loaded}>
        {(exchange) => <Contents holder={holder} exchange={exchange} />}
      </Await>
    </>
  );
}

export function ExchangePage({ vhost, name }: Named) {
  return name ? (
    <NamedExchangePage vhost={vhost} name={name} />
  ) : (
    <DefaultExchangePage vhost={vhost} />
  );
}
