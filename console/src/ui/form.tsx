import type { ComponentChildren, InputHTMLAttributes } from "preact";
import { useId, useState } from "preact/hooks";
import { useSession } from "../api/session";
import type { Table } from "../api/types";
import { fromTyped, toTyped } from "../lib/json";
import { Icon } from "./icon";
import { Warning } from "./layout";

/** What was entered in a form, by field name. */
export class Entries {
  #data: FormData;

  constructor(form: HTMLFormElement) {
    this.#data = new FormData(form);
  }

  all(name: string): string[] {
    return this.#data.getAll(name) as string[];
  }

  text(name: string): string {
    return this.all(name)[0] ?? "";
  }

  checked(name: string): boolean {
    return this.#data.has(name);
  }

  table(name: string): Table {
    const values = this.all(`${name}.value`);
    const pairs = this.all(`${name}.key`).map((key, row) => [key, values[row] ?? ""] as const);
    if (pairs.some(([key, value]) => !key && value)) throw new Error("Every value needs a key.");
    return Object.fromEntries(
      pairs.filter(([key]) => key).map(([key, value]) => [key, fromTyped(value)]),
    );
  }
}

interface FormProps {
  submit: string;
  danger?: boolean;
  /** What it throws is shown in the form, which keeps its entries. */
  onSubmit: (entries: Entries) => Promise<void>;
  otherButtons?: ComponentChildren;
  children: ComponentChildren;
}

export function Form({ submit, danger, onSubmit, otherButtons, children }: FormProps) {
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState<string>();
  const run = async (form: HTMLFormElement) => {
    setBusy(true);
    setError(undefined);
    try {
      await onSubmit(new Entries(form));
    } catch (failure) {
      setError((failure as Error).message);
    }
    setBusy(false);
  };
  return (
    <form
      class="form"
      onSubmit={(event) => {
        event.preventDefault();
        if (!busy) void run(event.currentTarget);
      }}
    >
      {children}
      {error && <Warning>{error}</Warning>}
      <footer>
        {otherButtons}
        <button class={danger ? "danger" : "primary"} aria-disabled={busy}>
          {submit}
        </button>
      </footer>
    </form>
  );
}

interface Labelled {
  label: string;
  name: string;
}

export function Field(props: Labelled & InputHTMLAttributes & { hint?: string }) {
  const { label, hint, ...input } = props;
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <input
        id={id}
        aria-describedby={`${id}-hint`}
        autocomplete="off"
        spellcheck={false}
        {...input}
      />
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export function Choice(props: Labelled & { options: string[]; initial?: string }) {
  const id = useId();
  const [chosen, choose] = useState(props.initial ?? props.options[0]);
  return (
    <div class="field">
      <label for={id}>{props.label}</label>
      <select
        id={id}
        name={props.name}
        value={chosen}
        onChange={(event) => choose(event.currentTarget.value)}
      >
        {props.options.map((option) => (
          <option key={option} value={option}>
            {option}
          </option>
        ))}
      </select>
    </div>
  );
}

export function VhostChoice({ initial }: { initial?: string | null }) {
  const { vhosts, vhost } = useSession();
  return <Choice label="Vhost" name="vhost" options={vhosts} initial={initial ?? vhost} />;
}

export function Check(props: Labelled & { value?: string; initial?: boolean }) {
  return (
    <label class="check">
      <input type="checkbox" name={props.name} value={props.value} defaultChecked={props.initial} />
      {props.label}
    </label>
  );
}

/** Edits arguments, headers or a policy's definition as rows of key and value. */
export function TableField(props: Labelled & { initial?: Table; keys?: string[] }) {
  const { label, name, initial = {}, keys = [] } = props;
  const listId = useId();
  const given = Object.entries(initial).map(([key, value]) => [key, toTyped(value)]);
  const [rows, setRows] = useState(given.length > 0 ? given.map((_, row) => row) : [0]);
  const [nextRow, setNextRow] = useState(rows.length);
  const add = () => {
    setRows([...rows, nextRow]);
    setNextRow(nextRow + 1);
  };
  return (
    <fieldset class="field">
      <legend>{label}</legend>
      {rows.map((row) => (
        <div key={row} class="pair">
          <input
            name={`${name}.key`}
            aria-label="Key"
            placeholder="Key"
            list={listId}
            autocomplete="off"
            defaultValue={given[row]?.[0]}
          />
          <input
            name={`${name}.value`}
            aria-label="Value"
            placeholder="Value"
            autocomplete="off"
            defaultValue={given[row]?.[1]}
          />
          <button
            type="button"
            class="quiet"
            aria-label="Remove row"
            onClick={() => setRows(rows.filter((other) => other !== row))}
          >
            <Icon name="remove" />
          </button>
        </div>
      ))}
      <datalist id={listId}>
        {keys.map((key) => (
          <option key={key} value={key} />
        ))}
      </datalist>
      <div class="spread">
        <small>Numbers and JSON keep their type; "42" is text.</small>
        <button type="button" class="small" onClick={add}>
          Add row
        </button>
      </div>
    </fieldset>
  );
}
