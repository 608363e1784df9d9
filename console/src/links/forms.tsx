import { create, path } from "../api/client";
import type { Table } from "../api/types";
import { named } from "../lib/format";
import { ask } from "../ui/dialog";
import type { Entries } from "../ui/entries";
import { Choice, Field, TableField, VhostChoice } from "../ui/fields";
import { useEntries } from "../ui/form";
import { NameField } from "../ui/name-field";

const URI_EXAMPLE = "amqps://user:password@host/vhost";

function createParameter(component: string, noun: string, form: Entries, value: Table) {
  const parameter = { vhost: form.text("vhost"), name: form.text("name") };
  const url = path(["parameters", component, parameter.vhost, parameter.name]);
  return create(url, { value: { ...value, ...form.table("others") } }, named(noun, parameter));
}

const nameFields = (
  <div class="columns">
    <Field label="Name" name="name" required />
    <VhostChoice />
  </div>
);

function EndFields({ side, word }: { side: string; word: string }) {
  const entries = useEntries();
  const kind = entries?.text(`${side}-kind`) === "exchange" ? "exchange" : "queue";
  const name = { label: `${word} name`, name: `${side}-name`, required: true };
  return (
    <div class="columns">
      <Field
        label={`${word} URI`}
        name={`${side}-uri`}
        placeholder={URI_EXAMPLE}
        hint="Empty is this vhost."
      />
      <Choice label={`${word} is`} name={`${side}-kind`} options={["queue", "exchange"]} />
      {entries?.text(`${side}-uri`) ? (
        <Field {...name} />
      ) : (
        <NameField {...name} list={`${kind}s`} />
      )}
      {kind === "exchange" && <Field label={`${word} routing key`} name={`${side}-key`} />}
    </div>
  );
}

function endIn(form: Entries, side: string): Table {
  const key = form.text(`${side}-key`);
  return {
    [`${side}-uri`]:
      form.text(`${side}-uri`).trim() || `amqp:///${encodeURIComponent(form.text("vhost"))}`,
    [`${side}-${form.text(`${side}-kind`)}`]: form.text(`${side}-name`),
    ...(key && { [`${side}-exchange-key`]: key }),
  };
}

export function askForShovel(): void {
  const body = (
    <>
      {nameFields}
      <EndFields side="src" word="Source" />
      <EndFields side="dest" word="Target" />
      <TableField label="Other keys" name="others" />
      <small>It starts at once, and moves all that the source holds.</small>
    </>
  );
  const run = (form: Entries) => {
    const [source, target] = [endIn(form, "src"), endIn(form, "dest")];
    if (
      Object.values(source).join() === Object.values(target).join() &&
      "src-queue" in source &&
      "dest-queue" in target
    ) {
      throw new Error(
        "The source and the target are one queue, so its messages would go round for ever.",
      );
    }
    return createParameter("shovel", "shovel", form, { ...source, ...target });
  };
  ask({ title: "New shovel", body, wide: true, submit: "Create", run });
}

export function askForUpstream(): void {
  const body = (
    <>
      {nameFields}
      <Field
        label="URI"
        name="uri"
        required
        placeholder={URI_EXAMPLE}
        hint="Nothing is fetched until a policy names it, under Federation."
      />
      <TableField label="Other keys" name="others" />
    </>
  );
  const run = (form: Entries) =>
    createParameter("federation-upstream", "upstream", form, { uri: form.text("uri").trim() });
  ask({ title: "New upstream", body, submit: "Create", run });
}
