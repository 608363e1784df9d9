import type { InputHTMLAttributes } from "preact";
import { useId, useState } from "preact/hooks";
import { call, path } from "../api/client";
import type { Named, Page } from "../api/types";
import { exchangeName } from "../lib/format";
import { useAfterTyping } from "../lib/typing";
import { Field, type Labelled } from "./fields";
import { useEntries } from "./form";

interface Props
  extends Labelled, Pick<InputHTMLAttributes, "required" | "defaultValue" | "placeholder"> {
  /** Its path in the API, such as "queues". */
  list: string;
  /** The default is the form's. */
  vhost?: string;
}

/** A field that offers the names which exist. The broker narrows them down, as there may be many. */
export function NameField({ list, vhost, ...field }: Props) {
  const id = useId();
  const entries = useEntries();
  const [touched, setTouched] = useState(false);
  const [names, setNames] = useState<string[]>([]);
  const query = { name: entries?.text(field.name), page: 1, page_size: 50, columns: "name" };
  const url = path([...list.split("/"), vhost ?? entries?.text("vhost") ?? ""], query);

  useAfterTyping(touched ? url : undefined, (wanted, signal) =>
    call<Page<Named>>("GET", wanted, { signal }).then(
      ({ items }) => setNames(items.map(({ name }) => exchangeName(name))),
      // Any name can still be typed.
      () => undefined,
    ),
  );

  return (
    <>
      <Field {...field} list={id} onFocus={() => setTouched(true)} />
      <datalist id={id}>
        {names.map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    </>
  );
}
