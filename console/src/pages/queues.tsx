import { call, path } from "../api/client";
import { queueKeys } from "../api/settings";
import type { Queue } from "../api/types";
import { go } from "../lib/route";
import { countColumns } from "../ui/count-columns";
import { ask } from "../ui/dialog";
import { QueueFeatures } from "../ui/features";
import { Check, Choice, type Entries, Field, TableField, VhostChoice } from "../ui/form";
import { PageHeader } from "../ui/layout";
import { PagedList } from "../ui/paged-list";
import type { Column } from "../ui/table";
import { Count, HolderLink, states } from "../ui/values";

async function declareQueue(form: Entries): Promise<string> {
  const place = ["queues", form.text("vhost"), form.text("name")];
  const body = {
    type: form.text("type"),
    durable: form.checked("durable"),
    arguments: form.table("arguments"),
  };
  await call("PUT", path(place), { body });
  go(place);
  return `Declared the queue “${form.text("name")}”.`;
}

function askForQueue() {
  const body = (
    <>
      <Field label="Name" name="name" required />
      <div class="columns">
        <VhostChoice />
        <Choice label="Type" name="type" options={["classic", "quorum", "stream"]} />
      </div>
      <Check label="Durable" name="durable" initial />
      <TableField label="Arguments" name="arguments" keys={queueKeys.map((key) => `x-${key}`)} />
    </>
  );
  ask({ title: "New queue", body, submit: "Declare", run: declareQueue });
}

const columns: Column<Queue>[] = [
  { label: "Features", cell: (queue) => <QueueFeatures queue={queue} /> },
  ...countColumns("queues", states),
  {
    label: "Consumers",
    look: "number",
    sort: "consumers",
    cell: (queue) => <Count value={queue.consumers} />,
  },
];

export function QueuesPage() {
  return (
    <>
      <PageHeader title="Queues">
        <button onClick={askForQueue}>New queue</button>
      </PageHeader>
      <PagedList<Queue>
        kind="queues"
        nameCell={({ vhost, name }) => <HolderLink kind="queues" vhost={vhost} name={name} />}
        columns={columns}
      />
    </>
  );
}
