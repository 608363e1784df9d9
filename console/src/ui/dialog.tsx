import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { Store, useStore } from "../lib/store";
import type { Entries } from "./entries";
import { Form, settled } from "./form";
import { announce, clearNotice } from "./notice";

interface Dialog {
  title: string;
  body: ComponentChildren;
  wide?: boolean;
}

// A dialog lives outside the page, so what it asks about cannot change as the page refreshes.
const shown = new Store<Dialog | undefined>(undefined);

export const showDialog = (dialog: Dialog): void => shown.set(dialog);
const closeDialog = (): void => document.querySelector<HTMLDialogElement>("#dialog")?.close();
addEventListener("hashchange", closeDialog);

const acting = new Store(false);

interface ActionProps {
  /** Resolves to a sentence saying what happened. */
  run: () => Promise<string>;
  small?: boolean;
  children: ComponentChildren;
}

/** For an action that needs no confirmation. While one runs, no other starts. */
export function ActionButton({ run, small, children }: ActionProps) {
  const perform = async () => {
    const from = shown.get();
    acting.set(true);
    clearNotice();
    const outcome = await run().catch((error: unknown) => error as Error);
    if (from && shown.get() === from) closeDialog();
    announce(outcome);
    await settled();
    acting.set(false);
  };
  return (
    <button
      class={small ? "small" : ""}
      aria-disabled={useStore(acting)}
      onClick={() => void (acting.get() || perform())}
    >
      {children}
    </button>
  );
}

interface Question {
  title: string;
  body: ComponentChildren;
  submit: string;
  danger?: boolean;
  wide?: boolean;
  /** Resolves to a sentence saying what happened. */
  run: (entries: Entries) => Promise<string>;
}

export function CloseButton({ label }: { label: string }) {
  return (
    <button type="button" onClick={closeDialog}>
      {label}
    </button>
  );
}

/** Asks for confirmation or for a form's entries. Focus starts on a field or on "Go back". */
export function ask({ title, body, submit, danger, wide, run }: Question): void {
  const onSubmit = async (entries: Entries) => {
    const outcome = await run(entries).catch((error: unknown) => {
      // Once the dialog has gone, its form can no longer show it.
      if (shown.get() === dialog) throw error;
      return error as Error;
    });
    if (shown.get() === dialog) closeDialog();
    announce(outcome);
  };
  const dialog: Dialog = {
    title,
    wide,
    body: (
      <Form
        submit={submit}
        danger={danger}
        onSubmit={onSubmit}
        otherButtons={<CloseButton label="Go back" />}
      >
        {body}
      </Form>
    ),
  };
  showDialog(dialog);
}

export function DialogHost() {
  const dialog = useStore(shown);
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => element.current?.showModal(), [dialog]);
  // What one user has left open is not for the next.
  useEffect(() => () => shown.set(undefined), []);
  if (!dialog) return null;
  const forget = () => {
    if (shown.get() === dialog) shown.set(undefined);
  };
  return (
    <dialog
      id="dialog"
      key={dialog}
      ref={element}
      class={dialog.wide ? "wide" : ""}
      aria-labelledby="dialog-title"
      onClose={forget}
    >
      <h2 id="dialog-title" class="name">
        {dialog.title}
      </h2>
      {dialog.body}
    </dialog>
  );
}
