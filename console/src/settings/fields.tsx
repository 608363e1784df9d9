import type { Table } from "../api/types";
import type { Entries } from "../ui/entries";
import { Choice, Field, TableField } from "../ui/fields";
import { NameField } from "../ui/name-field";
import { type SettingField, type Use, sectionsFor } from "./catalog";

const isPolicy = (use: Use) => use === "policy" || use === "operator";
const fieldsFor = (use: Use) => sectionsFor(use).flatMap(({ fields }) => fields);

function nameIn(use: Use, key: string): string {
  return isPolicy(use) || key === "alternate-exchange" ? key : `x-${key}`;
}

function Input({ field, initial }: { field: SettingField; initial: Table }) {
  const { key, label, form, help } = field;
  const given = key in initial ? form.show(initial[key]) : "";
  const common = { label, name: key, hint: help };
  if (form.options) return <Choice {...common} options={["", ...form.options]} initial={given} />;
  if (form.names) return <NameField {...common} list={form.names} defaultValue={given} />;
  return <Field {...common} defaultValue={given} />;
}

/** The settings of a queue, exchange or policy. `initial` is a policy's definition. */
export function SettingsFields({ use, initial = {} }: { use: Use; initial?: Table }) {
  const known = new Set(fieldsFor(use).map(({ key }) => key));
  const others = Object.entries(initial).filter(([key]) => !known.has(key));
  // Fields that this type lacks are only hidden, so that they keep what was typed in them.
  const drawn =
    use === "queue" || use === "stream" ? sectionsFor("queue", "stream") : sectionsFor(use);
  const otherTitle = isPolicy(use) ? "Other keys" : "Other arguments";
  return (
    <div class="sections">
      {drawn.map(({ title, fields }) => (
        <details
          key={title}
          hidden={!fields.some(({ key }) => known.has(key))}
          open={fields.some(({ key }) => key in initial) || undefined}
        >
          <summary>{title}</summary>
          <div class="columns">
            {fields.map((field) => (
              <div key={field.key} hidden={!known.has(field.key)}>
                <Input field={field} initial={initial} />
              </div>
            ))}
          </div>
        </details>
      ))}
      <details open={others.length > 0 || undefined}>
        <summary>{otherTitle}</summary>
        <TableField label="Keys and values" name="others" initial={Object.fromEntries(others)} />
      </details>
    </div>
  );
}

/** What `SettingsFields` holds, as arguments or as a definition. It throws for a bad entry. */
export function readSettings(entries: Entries, use: Use, initial: Table = {}): Table {
  const settings = entries.table("others");
  for (const { key, label, form } of fieldsFor(use)) {
    const name = nameIn(use, key);
    // The raw rows would take "30" for 30 ms.
    if (name in settings) throw new Error(`Enter ${name} in its own field, “${label}”.`);
    const typed = entries.text(key).trim();
    const unchanged = key in initial && entries.text(key) === form.show(initial[key]);
    try {
      if (unchanged) settings[name] = initial[key];
      else if (typed) settings[name] = form.read(typed);
    } catch (error) {
      throw new Error(`${label}: ${(error as Error).message}`);
    }
  }
  return settings;
}
