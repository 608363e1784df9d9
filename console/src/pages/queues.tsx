import { create, path } from "../api/client";
import { mayInScope, useSession, vhostsWith } from "../api/session";
import type { Queue } from "../api/types";
import { named } from "../lib/format";
import { go } from "../lib/route";
import { TREND_QUERY, Trend } from "../queue/trend";
import { QueueFeatures } from "../settings/features";
import { SettingsFields, readSettings } from "../settings/fields";
import { countColumns } from "../ui/count-columns";
import { ask } from "../ui/dialog";
import type { Entries } from "../ui/entries";
import { Check, Choice, Field, VhostChoice } from "../ui/fields";
import { useEntries } from "../ui/form";
import { PageHeader } from "../ui/layout";
import { PagedList } from "../ui/paged-list";
import type { Column } from "../ui/table";
import { Age, Count, HolderLink, states } from "../ui/values";

const formOf = (form?: Entries) => (form?.text("type") === "stream" ? "stream" : "queue");

async function createQueue(form: Entries): Promise<string> {
  const queue = { vhost: form.text("vhost"), name: form.text("name") };
  const place = ["queues", queue.vhost, queue.name];
  const body = {
    type: form.text("type"),
    durable: form.checked("durable"),
    arguments: readSettings(form, formOf(form)),
  };
  const outcome = await create(path(place, { strict: true }), body, named("queue", queue));
  go(place);
  return outcome;
}

function QueueFields() {
  return (
    <>
      <div class="columns">
        <Field label="Name" name="name" required />
        <VhostChoice among={vhostsWith(useSession(), "configure")} />
        <Choice label="Type" name="type" options={["classic", "quorum", "stream"]} />
      </div>
      <Check label="Durable: outlasts a restart" name="durable" initial />
      <SettingsFields use={formOf(useEntries())} />
      <small>
        These cannot be changed later, and an application must declare the same. A policy has
        neither drawback.
      </small>
    </>
  );
}

const question = {
  title: "New queue",
  body: <QueueFields />,
  wide: true,
  submit: "Create",
  run: createQueue,
};

const columns: Column<Queue>[] = [
  {
    label: "Growth",
    look: "number",
    sort: "messages_ready_details.rate",
    cell: (queue) => <Trend queue={queue} />,
  },
  ...countColumns("queues", states),
  {
    label: "Oldest",
    look: "number",
    cell: ({ oldest_ready_at }) => oldest_ready_at && <Age since={oldest_ready_at} />,
  },
  {
    label: "Consumers",
    look: "number",
    sort: "consumers",
    cell: (queue) => <Count value={queue.consumers} />,
  },
];

export function QueuesPage() {
  const session = useSession();
  return (
    <>
      <PageHeader title="Queues" vhost={session.scope}>
        {mayInScope(session, "configure") && (
          <button onClick={() => ask(question)}>New queue</button>
        )}
      </PageHeader>
      <PagedList<Queue>
        kind="queues"
        extras={{ ...TREND_QUERY, explain: true }}
        nameCell={(queue) => (
          <div class="titled">
            <HolderLink kind="queues" vhost={queue.vhost} name={queue.name} />
            <QueueFeatures queue={queue} />
          </div>
        )}
        columns={columns}
      />
    </>
  );
}
