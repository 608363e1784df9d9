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

export function payloadPreview({ payload, payload_encoding }: Message): string {
  if (payload === "") return "(empty)";
  return payload_encoding === "base64"
    ? hex(decode(payload.slice(0, 64)))
    : visible(payload.slice(0, 200));
}
