import { call, path } from "../api/client";
import type { Exchange } from "../api/types";
import { go } from "../lib/route";
import { countColumns } from "../ui/count-columns";
import { ask } from "../ui/dialog";
import { ExchangeFeatures } from "../ui/features";
import { Check, Choice, type Entries, Field, TableField, VhostChoice } from "../ui/form";
import { PageHeader } from "../ui/layout";
import { PagedList } from "../ui/paged-list";
import type { Column } from "../ui/table";
import { HolderLink, heldStates } from "../ui/values";

async function declareExchange(form: Entries): Promise<string> {
  const place = ["exchanges", form.text("vhost"), form.text("name")];
  const delayed = form.checked("delayed") && { "x-delayed-exchange": true };
  const body = {
    type: form.text("type"),
    durable: form.checked("durable"),
    arguments: { ...delayed, ...form.table("arguments") },
  };
  await call("PUT", path(place), { body });
  go(place);
  return `Declared the exchange “${form.text("name")}”.`;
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

function askForExchange() {
  const body = (
    <>
      <Field label="Name" name="name" required />
      <div class="columns">
        <VhostChoice />
        <Choice label="Type" name="type" options={exchangeTypes} />
      </div>
      <Check label="Durable" name="durable" initial />
      <Check label="Delayed: holds messages that have an x-delay header" name="delayed" />
      <TableField
        label="Arguments"
        name="arguments"
        keys={["alternate-exchange", "x-parked-ttl", "hash-header", "hash-property"]}
      />
    </>
  );
  ask({ title: "New exchange", body, submit: "Declare", run: declareExchange });
}

const columns: Column<Exchange>[] = [
  { label: "Features", cell: (exchange) => <ExchangeFeatures exchange={exchange} /> },
  ...countColumns("exchanges", heldStates),
];

export function ExchangesPage() {
  return (
    <>
      <PageHeader title="Exchanges">
        <button onClick={askForExchange}>New exchange</button>
      </PageHeader>
      <PagedList<Exchange>
        kind="exchanges"
        nameCell={({ vhost, name }) => <HolderLink kind="exchanges" vhost={vhost} name={name} />}
        columns={columns}
      />
    </>
  );
}
