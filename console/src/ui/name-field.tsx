import type { InputHTMLAttributes } from "preact";
import { useEffect, useId, useState } from "preact/hooks";
import { call, path } from "../api/client";
import type { Named, Page } from "../api/types";
import { exchangeName } from "../lib/format";
import { Field, type Labelled } from "./fields";
import { useEntries } from "./form";

const TYPING_PAUSE = 150;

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

  useEffect(() => {
    if (!touched) return;
    const controller = new AbortController();
    const load = () =>
      call<Page<Named>>("GET", url, { signal: controller.signal }).then(
        ({ items }) => setNames(items.map(({ name }) => exchangeName(name))),
        // Any name can still be typed.
        () => undefined,
      );
    const timer = setTimeout(() => void load(), TYPING_PAUSE);
    return () => {
      clearTimeout(timer);
      controller.abort();
    };
  }, [url, touched]);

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
