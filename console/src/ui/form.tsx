import { type ComponentChildren, createContext } from "preact";
import { useContext, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Entries } from "./entries";
import { Warning } from "./layout";
import { clearNotice } from "./notice";

const SLOW_AFTER = 1500;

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
  const [slow, setSlow] = useState(false);

  const look = () => setEntries(element.current ? new Entries(element.current) : undefined);
  useLayoutEffect(look, []);
  const run = async (form: HTMLFormElement) => {
    setBusy(true);
    setError(undefined);
    clearNotice();
    const timer = setTimeout(() => setSlow(true), SLOW_AFTER);
    try {
      await onSubmit(new Entries(form)).finally(() => {
        clearTimeout(timer);
        setSlow(false);
      });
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
        {slow && (
          <Warning>The broker has not confirmed this yet. Leaving does not call it off.</Warning>
        )}
        {otherButtons}
        <button class={danger ? "danger" : "primary"} aria-disabled={busy}>
          {submit}
        </button>
      </footer>
    </form>
  );
}
