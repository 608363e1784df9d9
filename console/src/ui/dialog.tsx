import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { token } from "../api/client";
import { refresh } from "../api/use-api";
import { SECOND } from "../lib/format";
import { Store, useStore } from "../lib/store";
import { type Entries, Form } from "./form";

interface Dialog {
  title: string;
  body: ComponentChildren;
  wide?: boolean;
}

// A dialog lives outside the page, so what it asks about cannot change as the page refreshes.
const shown = new Store<Dialog | undefined>(undefined);
const notice = new Store<{ text: string; failed?: boolean } | undefined>(undefined);

export const showDialog = (dialog: Dialog): void => shown.set(dialog);
const closeDialog = (): void => document.querySelector("dialog")?.close();
addEventListener("hashchange", closeDialog);
token.subscribe(() => shown.set(undefined));

/** Says what an action did, and reloads the figures that it changed. */
export function announce(text: string): void {
  notice.set({ text });
  refresh();
}

/** Runs an action that needs no confirmation. It resolves to a sentence saying what happened. */
export function perform(action: Promise<string>): void {
  action.then(announce, (error: unknown) => {
    notice.set({ text: (error as Error).message, failed: true });
  });
}

interface Question {
  title: string;
  body: ComponentChildren;
  submit: string;
  danger?: boolean;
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
export function ask({ title, body, submit, danger, run }: Question): void {
  const onSubmit = async (entries: Entries) => {
    const outcome = await run(entries);
    if (shown.get() === dialog) closeDialog();
    announce(outcome);
  };
  const dialog: Dialog = {
    title,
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
  if (!dialog) return null;
  const forget = () => {
    if (shown.get() === dialog) shown.set(undefined);
  };
  return (
    <dialog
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

export function NoticeHost() {
  const current = useStore(notice);
  useEffect(() => {
    const timer = setTimeout(() => notice.set(undefined), 8 * SECOND);
    return () => clearTimeout(timer);
  }, [current]);
  return (
    <div role="status">
      {current && <p class={current.failed ? "notice failed" : "notice"}>{current.text}</p>}
    </div>
  );
}
