import { call, path } from "../api/client";
import { RELAXED, useApi } from "../api/use-api";
import { DeleteButton } from "../ui/delete-button";
import { ask } from "../ui/dialog";
import type { Entries } from "../ui/entries";
import { Choice, Field } from "../ui/fields";
import { Await, Card } from "../ui/layout";
import { LongTable } from "../ui/long-tables";
import type { Column } from "../ui/table";

const kinds = {
  vhost: { label: "Vhost", limits: ["max-queues", "max-connections"] },
  user: { label: "User", limits: ["max-connections", "max-channels"] },
};
type Kind = keyof typeof kinds;
type Owner = Record<Kind, string> & { value: Record<string, number> };

interface Limit {
  owner: string;
  name: string;
  value: number;
}

function askForLimit(kind: Kind, owners: string[]) {
  const run = async (form: Entries) => {
    const [owner, name] = [form.text("owner"), form.text("limit")];
    const body = { value: Number(form.text("value")) };
    await call("PUT", path([`${kind}-limits`, owner, name]), { body });
    return `Saved ${name} of the ${kind} “${owner}”.`;
  };
  const body = (
    <>
      <div class="columns">
        <Choice label={kinds[kind].label} name="owner" options={owners} />
        <Choice label="Limit" name="limit" options={kinds[kind].limits} />
      </div>
      <Field label="At most" name="value" type="number" min={0} required />
      <small>What is over a new limit stays, and only more is refused.</small>
    </>
  );
  ask({ title: `Limit a ${kind}`, body, submit: "Save", run });
}

const columnsOf = (kind: Kind): Column<Limit>[] => [
  { label: kinds[kind].label, cell: ({ owner }) => <span class="name">{owner}</span> },
  { label: "Limit", cell: ({ name }) => name },
  { label: "At most", look: "number", cell: ({ value }) => (value < 0 ? "any number" : value) },
  {
    label: "Actions",
    look: "buttons",
    cell: ({ owner, name }) => (
      <DeleteButton
        small
        verb="Remove"
        what={`${name} of the ${kind} “${owner}”`}
        consequence="Any number will be allowed."
        url={path([`${kind}-limits`, owner, name])}
      />
    ),
  },
];

export function LimitsCard({ kind, owners }: { kind: Kind; owners: string[] }) {
  const loaded = useApi<Owner[]>(path([`${kind}-limits`]), RELAXED);
  const limitsOf = (owner: Owner) =>
    Object.entries(owner.value).map(([name, value]) => ({ owner: owner[kind], name, value }));
  const button = (
    <button class="small" onClick={() => askForLimit(kind, owners)}>
      Limit a {kind}
    </button>
  );
  return (
    <Card title={`${kinds[kind].label} limits`} actions={button}>
      <Await loaded={loaded}>
        {(all) => (
          <LongTable
            rows={all.flatMap(limitsOf)}
            columns={columnsOf(kind)}
            rowKey={({ owner, name }) => [owner, name]}
            empty={`No ${kind} has a limit.`}
          />
        )}
      </Await>
    </Card>
  );
}
