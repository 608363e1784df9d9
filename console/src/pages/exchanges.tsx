import { create, path } from "../api/client";
import { mayInScope, useSession, vhostsWith } from "../api/session";
import type { Exchange } from "../api/types";
import { compact, named } from "../lib/format";
import { go } from "../lib/route";
import { ExchangeFeatures } from "../settings/features";
import { SettingsFields, readSettings } from "../settings/fields";
import { countColumns } from "../ui/count-columns";
import { ask } from "../ui/dialog";
import type { Entries } from "../ui/entries";
import { Check, Choice, Field, VhostChoice } from "../ui/fields";
import { PageHeader } from "../ui/layout";
import { PagedList } from "../ui/paged-list";
import type { Column } from "../ui/table";
import { HolderLink, heldStates } from "../ui/values";

async function createExchange(form: Entries): Promise<string> {
  const exchange = { vhost: form.text("vhost"), name: form.text("name") };
  const place = ["exchanges", exchange.vhost, exchange.name];
  const delayed = form.checked("delayed") && { "x-delayed-exchange": true };
  const body = {
    type: form.text("type"),
    durable: form.checked("durable"),
    arguments: { ...delayed, ...readSettings(form, "exchange") },
  };
  const outcome = await create(path(place, { strict: true }), body, named("exchange", exchange));
  go(place);
  return outcome;
}

const exchangeTypes = [
  "direct",
  "topic",
  "fanout",
  "headers",
  "x-consistent-hash",
  "x-modulus-hash",
  "x-random",
  "x-local-random",
];

function ExchangeFields() {
  return (
    <>
      <div class="columns">
        <Field label="Name" name="name" required />
        <VhostChoice among={vhostsWith(useSession(), "configure")} />
        <Choice label="Type" name="type" options={exchangeTypes} />
      </div>
      <Check label="Durable: outlasts a restart" name="durable" initial />
      <Check label="Delayed: holds messages that have an x-delay header" name="delayed" />
      <SettingsFields use="exchange" />
    </>
  );
}

const question = {
  title: "New exchange",
  body: <ExchangeFields />,
  wide: true,
  submit: "Create",
  run: createExchange,
};

const columns: Column<Exchange>[] = [
  { label: "Features", cell: (exchange) => <ExchangeFeatures exchange={exchange} /> },
  {
    label: "Published",
    look: "number",
    cell: ({ message_stats: { publish_in_details: { rate = 0 } = {} } }) => (
      <span class={rate === 0 ? "muted" : ""}>{compact(rate)}/s</span>
    ),
  },
  ...countColumns("exchanges", heldStates),
];

export function ExchangesPage() {
  const session = useSession();
  return (
    <>
      <PageHeader title="Exchanges" vhost={session.scope}>
        {mayInScope(session, "configure") && (
          <button onClick={() => ask(question)}>New exchange</button>
        )}
      </PageHeader>
      <PagedList<Exchange>
        kind="exchanges"
        extras={{ explain: true }}
        nameCell={({ vhost, name }) => <HolderLink kind="exchanges" vhost={vhost} name={name} />}
        columns={columns}
      />
    </>
  );
}
