import { call, holderPath, path } from "../api/client";
import { useWalkInterval } from "../api/status";
import type { Binding, Holder, Rights } from "../api/types";
import { RELAXED } from "../api/use-api";
import { exchangeName, holderName } from "../lib/format";
import { DeleteButton } from "./delete-button";
import { ask } from "./dialog";
import type { Entries } from "./entries";
import { Choice, Field, TableField } from "./fields";
import { useEntries } from "./form";
import { Card, TableBadges } from "./layout";
import { PagedTable } from "./long-tables";
import { NameField } from "./name-field";
import type { Column } from "./table";
import { HolderLink } from "./values";

const destinationOf = ({ vhost, destination, destination_type }: Binding): Holder => ({
  kind: `${destination_type}s`,
  vhost,
  name: destination,
});

function bindingsBetween(source: string, { kind, vhost, name }: Holder): string[] {
  return ["bindings", vhost, "e", source, kind === "queues" ? "q" : "e", name];
}

async function bind(source: string, destination: Holder, form: Entries): Promise<string> {
  if (source === exchangeName("")) throw new Error("The default exchange cannot be bound.");
  // The binding's own call would not say which end is missing, or whether the binding is new.
  for (const end of [{ ...destination, kind: "exchanges", name: source } as const, destination]) {
    await call("GET", holderPath(end, [], { columns: "name" }));
  }
  const url = path(bindingsBetween(source, destination));
  const before = await call<Binding[]>("GET", url);
  const body = { routing_key: form.text("key"), arguments: form.table("arguments") };
  await call("POST", url, { body });
  if ((await call<Binding[]>("GET", url)).length === before.length) {
    throw new Error("That binding already exists.");
  }
  return `Bound ${holderName(destination)} to “${source}”.`;
}

const bindingFields = (
  <>
    <Field label="Routing key" name="key" hint="For a topic exchange, a pattern such as order.*" />
    <TableField label="Arguments" name="arguments" />
  </>
);

function askForSource(destination: Holder) {
  const body = (
    <>
      <NameField
        label="From exchange"
        name="source"
        list="exchanges"
        vhost={destination.vhost}
        required
      />
      {bindingFields}
    </>
  );
  const run = (form: Entries) => bind(form.text("source"), destination, form);
  ask({ title: `Bind ${holderName(destination)}`, body, submit: "Bind", run });
}

function DestinationFields({ vhost }: { vhost: string }) {
  const list = useEntries()?.text("kind") === "exchange" ? "exchanges" : "queues";
  return (
    <div class="columns">
      <NameField label="To" name="destination" list={list} vhost={vhost} required />
      <Choice label="Which is" name="kind" options={["queue", "exchange"]} />
    </div>
  );
}

function askForDestination(source: Holder) {
  const { vhost } = source;
  const body = (
    <>
      <DestinationFields vhost={vhost} />
      {bindingFields}
    </>
  );
  const run = (form: Entries) => {
    const kind = form.text("kind") === "exchange" ? "exchanges" : "queues";
    return bind(source.name, { kind, vhost, name: form.text("destination") }, form);
  };
  ask({ title: `Bind to ${holderName(source)}`, body, submit: "Bind", run });
}

const keyColumn: Column<Binding> = {
  label: "Routing key",
  look: "fill",
  cell: (binding) => (
    <>
      <code class="name">{binding.routing_key}</code> <TableBadges table={binding.arguments} />
    </>
  ),
};

const actions: Column<Binding> = {
  label: "Actions",
  look: "buttons",
  cell: (binding) =>
    binding.source !== "" && (
      <DeleteButton
        small
        verb="Remove"
        what={`the binding from “${binding.source}” to ${holderName(destinationOf(binding))}`}
        consequence={`Messages will no longer be routed by its key “${binding.routing_key}”.`}
        url={path([
          ...bindingsBetween(binding.source, destinationOf(binding)),
          binding.properties_key,
        ])}
      />
    ),
};

interface CardProps {
  title: string;
  url: string;
  end: Column<Binding>;
  empty: string;
  /** False for a user who may not. */
  add: (() => void) | false;
}

function BindingsCard({ title, url, end, empty, add }: CardProps) {
  const button = add && (
    <button class="small" onClick={add}>
      Bind
    </button>
  );
  return (
    <Card title={title} actions={button}>
      <PagedTable
        url={url}
        interval={useWalkInterval(RELAXED)}
        columns={[end, keyColumn, add && actions]}
        rowKey={(row) => [row.source, row.destination_type, row.destination, row.properties_key]}
        empty={empty}
      />
    </Card>
  );
}

export function IncomingBindings({ holder, rights }: { holder: Holder; rights?: Rights }) {
  return (
    <BindingsCard
      title="Receives from"
      url={holderPath(
        holder,
        holder.kind === "queues" ? ["bindings"] : ["bindings", "destination"],
      )}
      end={{
        label: "Exchange",
        cell: ({ vhost, source }) => <HolderLink kind="exchanges" vhost={vhost} name={source} />,
      }}
      empty="No exchange routes here."
      add={Boolean(rights?.write) && (() => askForSource(holder))}
    />
  );
}

export function OutgoingBindings({ holder, rights }: { holder: Holder; rights?: Rights }) {
  return (
    <BindingsCard
      title="Routes to"
      url={holderPath(holder, ["bindings", "source"])}
      end={{ label: "Destination", cell: (binding) => <HolderLink {...destinationOf(binding)} /> }}
      empty="Nothing is bound to this exchange."
      add={Boolean(rights?.read) && (() => askForDestination(holder))}
    />
  );
}
