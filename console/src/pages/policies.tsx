import { call, listPath, path, refuseIfTaken } from "../api/client";
import { useSession } from "../api/session";
import { queueKeys } from "../api/settings";
import type { Policy } from "../api/types";
import { RELAXED, useApi } from "../api/use-api";
import { DeleteButton } from "../ui/delete-button";
import { ask } from "../ui/dialog";
import { Choice, type Entries, Field, TableField, VhostChoice } from "../ui/form";
import { Await, PageHeader, TableBadges } from "../ui/layout";
import { useVhostColumn } from "../ui/paged-list";
import { type Column, LongTable } from "../ui/table";

const targets = ["queues", "classic_queues", "quorum_queues", "streams", "exchanges", "all"];

function askForPolicy(policy?: Policy) {
  const run = async (form: Entries) => {
    const { vhost, name } = policy ?? { vhost: form.text("vhost"), name: form.text("name") };
    const url = path(["policies", vhost, name]);
    const body = {
      pattern: form.text("pattern"),
      "apply-to": form.text("apply-to"),
      priority: Number(form.text("priority")),
      definition: form.table("definition"),
    };
    if (!policy) await refuseIfTaken(url, `The policy “${name}”`);
    await call("PUT", url, { body });
    return `Saved the policy “${name}”.`;
  };
  const body = (
    <>
      {!policy && (
        <div class="columns">
          <Field label="Name" name="name" required />
          <VhostChoice />
        </div>
      )}
      <Field
        label="Pattern"
        name="pattern"
        required
        defaultValue={policy?.pattern}
        hint="A regular expression for names, such as ^orders\."
      />
      <div class="columns">
        <Choice
          label="Applies to"
          name="apply-to"
          options={targets}
          initial={policy?.["apply-to"]}
        />
        <Field
          label="Priority"
          name="priority"
          type="number"
          defaultValue={String(policy?.priority ?? 0)}
          hint="Only the highest match applies."
        />
      </div>
      <TableField
        label="Definition"
        name="definition"
        initial={policy?.definition}
        keys={[...queueKeys, "alternate-exchange"]}
      />
      <small>
        A policy also covers messages already queued: a TTL or length limit can drop them.
      </small>
    </>
  );
  ask({ title: policy ? `Edit “${policy.name}”` : "New policy", body, submit: "Save", run });
}

const columns: Column<Policy>[] = [
  { label: "Pattern", cell: ({ pattern }) => <code class="name">{pattern}</code> },
  { label: "Applies to", cell: (policy) => policy["apply-to"] },
  { label: "Definition", cell: ({ definition }) => <TableBadges table={definition} /> },
  { label: "Priority", look: "number", cell: ({ priority }) => priority },
  {
    label: "Actions",
    look: "buttons",
    cell: (policy) => (
      <>
        <button class="small" onClick={() => askForPolicy(policy)}>
          Edit
        </button>
        <DeleteButton
          small
          what={`the policy “${policy.name}”`}
          consequence="What it matches loses these settings at once."
          url={path(["policies", policy.vhost, policy.name])}
        />
      </>
    ),
  },
];

export function PoliciesPage() {
  const loaded = useApi<Policy[]>(listPath("policies", useSession().scope), RELAXED);
  const vhostColumn = useVhostColumn();
  return (
    <>
      <PageHeader
        title="Policies"
        summary="Turn on retry, tracing or limits without touching the application."
      >
        <button onClick={() => askForPolicy()}>New policy</button>
      </PageHeader>
      <section class="card">
        <Await loaded={loaded}>
          {(policies) => (
            <LongTable<Policy>
              rows={policies}
              columns={[
                { label: "Name", cell: ({ name }) => <span class="name">{name}</span> },
                vhostColumn,
                ...columns,
              ]}
              rowKey={({ vhost, name }) => [vhost, name]}
              empty="There are no policies yet."
            />
          )}
        </Await>
      </section>
    </>
  );
}
