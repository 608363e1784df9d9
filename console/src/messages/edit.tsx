import { useCallback } from "preact/hooks";
import type { Message } from "../api/types";
import { ONCE, useLoad } from "../api/use-api";
import { ask } from "../ui/dialog";
import type { Entries } from "../ui/entries";
import { TextArea } from "../ui/fields";
import { Await } from "../ui/layout";
import { act } from "./actions";
import { targetInWords } from "./choice";
import { type Located, asStringSection, textOf, withWholePayload } from "./payload";

/** A browser's text field gets slow beyond it. */
export const EDITABLE_BYTES_MAX = 1 << 20;

/** A text field turns every line end into LF. */
const usesCrLf = (text: string) => text.includes("\r\n") && !/(^|[^\r])\n|\r(?!\n)/.test(text);

function Fields({ message }: { message: Message }) {
  const text = textOf(message);
  const isSection = text !== undefined && message.payload_encoding === "base64";
  const crLf = usesCrLf(text ?? "");
  const mixed = !crLf && text?.includes("\r") ? " Its mixed line ends all become LF." : "";
  return (
    <>
      <TextArea
        label={text === undefined ? "Payload, as base64" : "Payload"}
        name="payload"
        rows={14}
        initial={text ?? message.payload}
        hint={`This replaces the payload. Its properties and headers stay.${mixed}`}
      />
      <input type="hidden" name="encoding" value={message.payload_encoding} />
      {crLf && <input type="hidden" name="crlf" />}
      {isSection && <input type="hidden" name="section" />}
    </>
  );
}

function Editor({ located, listed }: { located: Located; listed: Message }) {
  const load = useCallback(() => withWholePayload(located, listed), [located, listed]);
  return <Await loaded={useLoad(load, ONCE)}>{(message) => <Fields message={message} />}</Await>;
}

export function askToEdit(located: Located, listed: Message): void {
  const target = { ...located, ids: [located.id] };
  const run = (form: Entries) => {
    if (!form.checked("encoding")) throw new Error("The payload has not been loaded.");
    const typed = form.text("payload").replaceAll("\n", form.checked("crlf") ? "\r\n" : "\n");
    const payload = form.checked("section") ? asStringSection(typed) : typed;
    return act(target, "replay", { payload, payload_encoding: form.text("encoding") });
  };
  const body = <Editor located={located} listed={listed} />;
  ask({
    title: `Edit and replay ${targetInWords(target)}`,
    wide: true,
    body,
    submit: "Replay",
    run,
  });
}
