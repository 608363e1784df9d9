import { call, holderPath, path } from "../api/client";
import type { Binding, Holder } from "../api/types";
import { RELAXED, useApi } from "../api/use-api";
import { DeleteButton } from "./delete-button";
import { ask } from "./dialog";
import { type Entries, Field, TableField } from "./form";
import { Await, Card, TableBadges } from "./layout";
import { type Column, LongTable } from "./table";
import { HolderLink } from "./values";

const destinationOf = ({ vhost, destination, destination_type }: Binding): Holder => ({
  kind: `${destination_type}s`,
  vhost,
  name: destination,
});

function bindingsBetween(source: string, { kind, vhost, name }: Holder): string[] {
  return ["bindings", vhost, "e", source, kind === "queues" ? "q" : "e", name];
}

function askToBind(destination: Holder) {
  const run = async (form: Entries) => {
    const body = { routing_key: form.text("key"), arguments: form.table("arguments") };
    await call("POST", path(bindingsBetween(form.text("source"), destination)), { body });
    return `Bound to “${form.text("source")}”.`;
  };
  const body = (
    <>
      <Field label="From exchange" name="source" required />
      <Field label="Routing key" name="key" />
      <TableField label="Arguments" name="arguments" />
    </>
  );
  ask({ title: `Bind “${destination.name}”`, body, submit: "Bind", run });
}

const commonColumns: Column<Binding>[] = [
  {
    label: "Routing key",
    look: "fill",
    cell: (binding) => (
      <>
        <code class="name">{binding.routing_key}</code> <TableBadges table={binding.arguments} />
      </>
    ),
  },
  {
    label: "Actions",
    look: "buttons",
    cell: (binding) => (
      <DeleteButton
        small
        verb="Remove"
        what={`the binding from “${binding.source}” to “${binding.destination}”`}
        consequence={`Messages will no longer be routed by its key “${binding.routing_key}”.`}
        url={path([
          ...bindingsBetween(binding.source, destinationOf(binding)),
          binding.properties_key,
        ])}
      />
    ),
  },
];

function BindingTable({ url, end, empty }: { url: string; end: Column<Binding>; empty: string }) {
  return (
    <Await loaded={useApi<Binding[]>(url, RELAXED)}>
      {(bindings) => (
        <LongTable
          rows={bindings.filter(({ source }) => source !== "")}
          columns={[end, ...commonColumns]}
          rowKey={(row) => [row.source, row.destination_type, row.destination, row.properties_key]}
          empty={empty}
        />
      )}
    </Await>
  );
}

export function IncomingBindings({ holder }: { holder: Holder }) {
  const isQueue = holder.kind === "queues";
  const bind = (
    <button class="small" onClick={() => askToBind(holder)}>
      Bind
    </button>
  );
  return (
    <Card title="Receives from" actions={bind}>
      <BindingTable
        url={holderPath(holder, isQueue ? ["bindings"] : ["bindings", "destination"])}
        end={{
          label: "Exchange",
          cell: ({ vhost, source }) => <HolderLink kind="exchanges" vhost={vhost} name={source} />,
        }}
        empty={isQueue ? "Only the default exchange routes here." : "No exchange routes here."}
      />
    </Card>
  );
}

export function OutgoingBindings({ holder }: { holder: Holder }) {
  return (
    <Card title="Routes to">
      <BindingTable
        url={holderPath(holder, ["bindings", "source"])}
        end={{
          label: "Destination",
          cell: (binding) => <HolderLink {...destinationOf(binding)} />,
        }}
        empty="Nothing is bound to this exchange."
      />
    </Card>
  );
}
