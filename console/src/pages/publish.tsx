import { useState } from "preact/hooks";
import { call, path } from "../api/client";
import { parseDuration } from "../lib/format";
import { route } from "../lib/route";
import { useStore } from "../lib/store";
import { announce } from "../ui/dialog";
import { Check, Choice, type Entries, Field, Form, TableField, VhostChoice } from "../ui/form";
import { Card, PageHeader } from "../ui/layout";
import { MessageLink } from "../ui/values";

function freshId(): string {
  return Array.from(crypto.getRandomValues(new Uint32Array(2)), (part) => part.toString(36)).join(
    "",
  );
}

function propertiesOf(form: Entries) {
  const headers = form.table("headers");
  if (form.text("delay")) headers["x-opt-delivery-delay"] = parseDuration(form.text("delay"));
  if (form.text("schedule-key")) {
    if (!form.text("delay")) throw new Error("A schedule key needs a delay.");
    headers["x-schedule-key"] = form.text("schedule-key");
  }
  return {
    headers,
    message_id: form.text("id") || freshId(),
    content_type: form.text("content-type") || undefined,
    delivery_mode: form.checked("persistent") ? 2 : 1,
  };
}

async function publish(form: Entries) {
  const vhost = form.text("vhost");
  const properties = propertiesOf(form);
  const body = {
    properties,
    routing_key: form.text("key"),
    payload: form.text("payload"),
    payload_encoding: form.text("encoding") === "base64" ? "base64" : "string",
  };
  const url = path(["exchanges", vhost, form.text("exchange") || "amq.default", "publish"]);
  const { routed } = await call<{ routed: boolean }>("POST", url, { body });
  if (!routed) throw new Error("No queue took the message. Check the exchange and routing key.");
  return { vhost, id: properties.message_id };
}

export function PublishPage() {
  const { query } = useStore(route);
  const [last, setLast] = useState<{ vhost: string; id: string }>();
  const onSubmit = async (form: Entries) => {
    setLast(await publish(form));
    announce("Published.");
  };
  const lastLink = last && (
    <span class="muted">
      Last published: <MessageLink {...last} />
    </span>
  );
  return (
    <div class="narrow">
      <PageHeader title="Publish" />
      <Card title="New message">
        <Form submit="Publish" onSubmit={onSubmit} otherButtons={lastLink}>
          <div class="columns">
            <VhostChoice initial={query.get("vhost")} />
            <Field
              label="Exchange"
              name="exchange"
              placeholder="(default)"
              defaultValue={query.get("exchange") ?? ""}
            />
            <Field
              label="Routing key"
              name="key"
              defaultValue={query.get("key") ?? ""}
              hint="On the default exchange, a queue's name."
            />
          </div>
          <div class="field">
            <label for="payload">Payload</label>
            <textarea id="payload" name="payload" rows={6} spellcheck={false} />
          </div>
          <div class="columns">
            <Choice label="Entered as" name="encoding" options={["text", "base64"]} />
            <Field label="Content type" name="content-type" />
            <Field label="Message id" name="id" placeholder="A fresh one" />
          </div>
          <div class="columns">
            <Field label="Delay" name="delay" hint="Such as 30s, 5m or 2h." />
            <Field
              label="Schedule key"
              name="schedule-key"
              hint="Lets you cancel or replace it until it is due."
            />
          </div>
          <TableField label="Headers" name="headers" />
          <Check label="Persistent" name="persistent" initial />
        </Form>
      </Card>
    </div>
  );
}
