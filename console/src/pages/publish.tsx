import { useState } from "preact/hooks";
import { call, holderPath } from "../api/client";
import { useSession, vhostsWith } from "../api/session";
import type { Table } from "../api/types";
import { cronInWords } from "../lib/cron";
import { exchangeName, parseDuration } from "../lib/format";
import { route } from "../lib/route";
import { useStore } from "../lib/store";
import type { Entries } from "../ui/entries";
import { Check, Choice, Field, TableField, TextArea, VhostChoice } from "../ui/fields";
import { Form, useEntries } from "../ui/form";
import { Card, PageHeader } from "../ui/layout";
import { NameField } from "../ui/name-field";
import { announce } from "../ui/notice";
import { MessageLink } from "../ui/values";

function freshId(): string {
  return Array.from(crypto.getRandomValues(new Uint32Array(2)), (part) => part.toString(36)).join(
    "",
  );
}

function scheduleHeaders(form: Entries): Table {
  const [delay, cron, zone, key] = ["delay", "cron", "zone", "schedule-key"].map((name) =>
    form.text(name).trim(),
  );
  if (key && !delay && !cron) throw new Error("A schedule key needs a delay or a cron expression.");
  if (cron && !key) throw new Error("A cron expression needs a schedule key.");
  if (zone && !cron) throw new Error("A time zone needs a cron expression.");
  return {
    ...(delay && { "x-opt-delivery-delay": parseDuration(delay) }),
    ...(cron && { "x-schedule-cron": cron }),
    ...(zone && { "x-schedule-zone": zone }),
    ...(key && { "x-schedule-key": key }),
  };
}

async function publish(form: Entries) {
  const vhost = form.text("vhost");
  const name = form.text("exchange") === exchangeName("") ? "" : form.text("exchange");
  const properties = {
    headers: { ...form.table("headers"), ...scheduleHeaders(form) },
    message_id: form.text("id") || freshId(),
    content_type: form.text("content-type") || undefined,
    delivery_mode: form.checked("persistent") ? 2 : 1,
  };
  const body = {
    properties,
    routing_key: form.text("key"),
    payload: form.text("payload"),
    payload_encoding: form.text("encoding") === "base64" ? "base64" : "string",
  };
  const url = holderPath({ kind: "exchanges", vhost, name }, ["publish"]);
  const { routed, duplicate_in } = await call<{ routed: boolean; duplicate_in?: string }>(
    "POST",
    url,
    { body },
  );
  if (!routed) throw new Error("No queue took the message. Check the exchange and routing key.");
  if (duplicate_in === "all")
    throw new Error("The message was dropped as a duplicate of an earlier one.");
  announce(
    duplicate_in ? "Published, but some of its queues dropped it as a duplicate." : "Published.",
  );
  return { vhost, id: properties.message_id };
}

function ScheduleFields() {
  const cron = useEntries()?.text("cron").trim();
  return (
    <>
      <div class="columns">
        <Field label="Delay" name="delay" hint="Such as 30s, 5m or 2h." />
        <Field label="Schedule key" name="schedule-key" hint="Lets you cancel or replace it." />
      </div>
      <div class="columns">
        <Field
          label="Cron expression"
          name="cron"
          hint={cron ? cronInWords(cron) : "Makes it recur, such as 0 9 * * MON-FRI."}
        />
        <Field label="Time zone" name="zone" list="zones" placeholder="UTC" />
        <datalist id="zones">
          {Intl.supportedValuesOf("timeZone").map((zone) => (
            <option key={zone} value={zone} />
          ))}
        </datalist>
      </div>
    </>
  );
}

export function PublishPage() {
  const { query } = useStore(route);
  const session = useSession();
  const writable = vhostsWith(session, "write");
  const [last, setLast] = useState<{ vhost: string; id: string }>();
  const lastLink = last && (
    <span class="muted">
      Last published: <MessageLink {...last} />
    </span>
  );
  return (
    <div class="stack narrow">
      <PageHeader title="Publish" />
      <Card title="New message">
        <Form
          submit="Publish"
          onSubmit={(form) => publish(form).then(setLast)}
          otherButtons={lastLink}
        >
          <div class="columns">
            <VhostChoice key={session.scope} among={session.scope ? [session.scope] : writable} />
            <NameField
              label="Exchange"
              name="exchange"
              list="exchanges"
              placeholder={exchangeName("")}
              defaultValue={query.get("exchange") ?? ""}
            />
            <NameField
              label="Routing key"
              name="key"
              list="queues"
              defaultValue={query.get("key") ?? ""}
              hint="On the default exchange, a queue's name."
            />
          </div>
          <TextArea label="Payload" name="payload" rows={6} />
          <div class="columns">
            <Choice label="Entered as" name="encoding" options={["text", "base64"]} />
            <Field label="Content type" name="content-type" />
            <Field label="Message id" name="id" placeholder="A fresh one" />
          </div>
          <ScheduleFields />
          <TableField label="Headers" name="headers" />
          <Check label="Persistent: outlasts a restart" name="persistent" initial />
        </Form>
      </Card>
    </div>
  );
}
