import { useState } from "preact/hooks";
import { call, listPath, request } from "../api/client";
import { ApiError } from "../api/errors";
import { useSession } from "../api/session";
import { download } from "../lib/transfer";
import { ActionButton } from "../ui/dialog";
import type { Entries } from "../ui/entries";
import { Check, Field } from "../ui/fields";
import { Form } from "../ui/form";
import { Card, PageHeader } from "../ui/layout";
import { LongTable } from "../ui/long-tables";
import { announce } from "../ui/notice";

interface Report {
  unsupported?: string[];
  skipped?: string[];
}

const placeOf = (scope: string) => (scope ? `the vhost “${scope}”` : "the whole broker");

async function exportDefinitions(scope: string): Promise<string> {
  const { text } = await request("GET", listPath("definitions", scope));
  download(scope ? `definitions-${scope}.json` : "definitions.json", text);
  return `Exported the definitions of ${placeOf(scope)}.`;
}

function Findings({ title, lines = [] }: { title: string; lines?: string[] }) {
  if (lines.length === 0) return null;
  return (
    <Card title={title}>
      <LongTable
        rows={lines}
        size={20}
        columns={[
          { label: "Item", look: "fill", cell: (line) => <span class="name">{line}</span> },
        ]}
        rowKey={(line) => line}
        empty=""
      />
    </Card>
  );
}

export function DefinitionsPage() {
  const { scope } = useSession();
  const [report, setReport] = useState<Report>();
  const importFile = async (form: Entries) => {
    setReport(undefined);
    const query = { partial: form.checked("partial"), dry_run: form.checked("check") };
    const answer = await call<Report | undefined>("POST", listPath("definitions", scope, query), {
      body: form.file("file"),
    }).catch((error: unknown) => {
      const refusal = error instanceof ApiError ? (error.answer as Report | undefined) : undefined;
      if (!refusal?.unsupported) throw error;
      setReport(refusal);
      throw new Error("Nothing was imported, since the items below cannot be taken.");
    });
    setReport(answer);
    const but = answer?.unsupported?.length ? ", but for the items below" : "";
    announce(
      query.dry_run
        ? `The file can be imported${but}. Nothing was changed.`
        : `Imported the file into ${placeOf(scope)}${but}.`,
    );
  };
  return (
    <div class="stack narrow">
      <PageHeader
        title="Definitions"
        vhost={scope}
        summary="Everything but messages, in RabbitMQ's format."
      />
      <Card title="Export">
        <div class="form">
          <p>
            {scope
              ? "The vhost's queues, exchanges, bindings, policies, shovels and upstreams."
              : "Vhosts, users, permissions, queues, exchanges, bindings, policies, shovels and upstreams."}{" "}
            Keep the file safe: it holds {scope ? "" : "password hashes, and "}the passwords in
            URIs.
          </p>
          <footer>
            <ActionButton run={() => exportDefinitions(scope)}>Export</ActionButton>
          </footer>
        </div>
      </Card>
      <Card title="Import">
        <Form submit="Import" onSubmit={importFile}>
          <Field
            label="File"
            name="file"
            type="file"
            required
            hint={`It adds to ${placeOf(scope)} and updates it, and deletes nothing.`}
          />
          <Check label="Only check it, and change nothing" name="check" />
          <Check label="Take the rest if some items cannot be taken" name="partial" />
        </Form>
      </Card>
      <Findings title="Cannot be taken" lines={report?.unsupported} />
      <Findings title="Skipped, with nothing lost" lines={report?.skipped} />
    </div>
  );
}
