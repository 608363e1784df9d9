import { holderPath } from "../api/client";
import type { Holder, Message, MessageId, MessageState } from "../api/types";
import { nextItems } from "../api/use-api";

/** How much of each payload a listing asks for. */
export const PAYLOAD_BYTES_LISTED = 8192;

export interface Located {
  holder: Holder;
  state: MessageState;
  id: MessageId;
}

/** Nothing if it has left that state. Without `truncate`, the payload is whole. */
export async function loadMessage(
  { holder, state, id }: Located,
  truncate?: number,
  signal?: AbortSignal,
) {
  const url = holderPath(holder, ["messages"], { state, id, truncate });
  return (await nextItems<Message>(url, null, signal)).items[0];
}

export async function withWholePayload(located: Located, listed: Message): Promise<Message> {
  const whole = listed.payload_bytes <= PAYLOAD_BYTES_LISTED ? listed : await loadMessage(located);
  if (!whole) throw new Error(`The message is no longer ${located.state}.`);
  return whole;
}

export const decode = (base64: string) =>
  Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0));

const ROW_BYTES = 16;

const hex = (row: Uint8Array) =>
  Array.from(row, (byte) => byte.toString(16).padStart(2, "0")).join(" ");

export function hexDump(data: Uint8Array): string {
  const lines = [];
  for (let offset = 0; offset < data.length; offset += ROW_BYTES) {
    const row = data.subarray(offset, offset + ROW_BYTES);
    const letters = String.fromCharCode(...row).replace(/[^ -~]/g, ".");
    lines.push(
      `${offset.toString(16).padStart(4, "0")}  ${hex(row).padEnd(3 * ROW_BYTES)} ${letters}`,
    );
  }
  return lines.join("\n");
}

/** Control characters would be invisible, so they are drawn as Unicode's pictures of them. */
export function visible(text: string): string {
  return text.replace(/[^\t\n\r -\uffff]/g, (control) =>
    String.fromCharCode(0x2400 + control.charCodeAt(0)),
  );
}

/** How an AMQP 1.0 body begins that is one short or long string. Its length follows. */
const STRING_SECTIONS = new Map([
  ["AFN3oQ", 5],
  ["AFN3sQ", 8],
]);

/** The payload as text. Nothing if it is binary. */
export function textOf({ payload, payload_encoding }: Message): string | undefined {
  if (payload_encoding === "string") return payload;
  const headBytes = STRING_SECTIONS.get(btoa(atob(payload.slice(0, 8)).slice(0, 4)).slice(0, 6));
  if (headBytes === undefined) return undefined;
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(decode(payload).subarray(headBytes));
}

/** The inverse, for such a string: its section, in base64. */
export function asStringSection(text: string): string {
  const bytes = new TextEncoder().encode(text);
  const head = Uint8Array.of(0x00, 0x53, 0x77, 0xb1, 0, 0, 0, 0);
  new DataView(head.buffer).setUint32(4, bytes.length);
  return btoa(Array.from([...head, ...bytes], (byte) => String.fromCharCode(byte)).join(""));
}

export function payloadPreview(message: Message): string {
  const text = textOf(message);
  if (text === undefined) return hex(decode(message.payload.slice(0, 64)));
  return visible(text.slice(0, 200)) || "(empty)";
}
