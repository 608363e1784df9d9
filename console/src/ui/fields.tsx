import type { ComponentChildren, InputHTMLAttributes } from "preact";
import { useId, useState } from "preact/hooks";
import { useSession } from "../api/session";
import type { Table } from "../api/types";
import { toTyped } from "../lib/json";
import { Icon } from "./icon";

export interface Labelled {
  label: string;
  name: string;
  hint?: string;
}

interface FrameProps extends Labelled {
  children: (control: {
    id: string;
    name: string;
    "aria-describedby"?: string;
  }) => ComponentChildren;
}

function Frame({ label, name, hint, children }: FrameProps) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children({ id, name, "aria-describedby": hint && `${id}-hint` })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export function Field({ label, name, hint, ...input }: Labelled & InputHTMLAttributes) {
  return (
    <Frame label={label} name={name} hint={hint}>
      {(control) => <input autocomplete="off" spellcheck={false} {...control} {...input} />}
    </Frame>
  );
}

export function TextArea({
  initial,
  rows,
  ...frame
}: Labelled & { initial?: string; rows: number }) {
  return (
    <Frame {...frame}>
      {(control) => <textarea {...control} rows={rows} spellcheck={false} defaultValue={initial} />}
    </Frame>
  );
}

/** The option "" stands for the default. */
export function Choice({
  options,
  initial,
  ...frame
}: Labelled & { options: string[]; initial?: string }) {
  const [chosen, choose] = useState(initial ?? options[0]);
  return (
    <Frame {...frame}>
      {(control) => (
        <select {...control} value={chosen} onInput={(event) => choose(event.currentTarget.value)}>
          {options.map((option) => (
            <option key={option} value={option}>
              {option || "default"}
            </option>
          ))}
        </select>
      )}
    </Frame>
  );
}

/** It starts at the vhost that the page shows. */
export function VhostChoice({ among }: { among?: string[] }) {
  const { vhosts, scope } = useSession();
  const options = among ?? vhosts;
  const initial = [scope, "/"].find((vhost) => options.includes(vhost));
  return <Choice label="Vhost" name="vhost" options={options} initial={initial} />;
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
export function TableField(props: Labelled & { initial?: Table }) {
  const { label, name, initial = {} } = props;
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
      <div class="spread">
        <small>Numbers and JSON keep their type; "42" is text.</small>
        <button type="button" class="small repeatable" onClick={add}>
          Add row
        </button>
      </div>
    </fieldset>
  );
}
