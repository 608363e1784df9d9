import { type ComponentChildren, createContext } from "preact";
import { useContext, useLayoutEffect, useRef, useState } from "preact/hooks";
import { outage } from "../api/status";
import { useStore } from "../lib/store";
import { Entries } from "./entries";
import { Warning } from "./layout";

/** After an action, its button rests for as long as a slow double click takes. */
export const settled = (): Promise<void> => new Promise((resolve) => setTimeout(resolve, 500));

const EntriesContext = createContext<Entries | undefined>(undefined);

/** What the enclosing form holds now. Nothing until it has been drawn once. */
export const useEntries = (): Entries | undefined => useContext(EntriesContext);

interface FormProps {
  submit: string;
  danger?: boolean;
  /** What it throws is shown in the form, which keeps its entries. */
  onSubmit: (entries: Entries) => Promise<void>;
  otherButtons?: ComponentChildren;
  children?: ComponentChildren;
}

export function Form({ submit, danger, onSubmit, otherButtons, children }: FormProps) {
  const element = useRef<HTMLFormElement>(null);
  const [entries, setEntries] = useState<Entries>();
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState<string>();
  const silence = useStore(outage);

  const look = () => setEntries(element.current ? new Entries(element.current) : undefined);
  useLayoutEffect(look, []);
  const run = async (form: HTMLFormElement) => {
    setBusy(true);
    setError(undefined);
    try {
      await onSubmit(new Entries(form));
      await settled();
    } catch (failure) {
      setError((failure as Error).message);
    }
    setBusy(false);
  };
  return (
    <form
      class="form"
      ref={element}
      onInput={look}
      onSubmit={(event) => {
        event.preventDefault();
        if (!busy) void run(event.currentTarget);
      }}
    >
      <EntriesContext.Provider value={entries}>{children}</EntriesContext.Provider>
      <footer>
        {error && <Warning>{error}</Warning>}
        {busy && silence && <Warning>{silence} It may still do this when it is back.</Warning>}
        {otherButtons}
        <button class={danger ? "danger" : "primary"} aria-disabled={busy}>
          {submit}
        </button>
      </footer>
    </form>
  );
}
