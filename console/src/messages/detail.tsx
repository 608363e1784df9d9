import type { Message } from "../api/types";
import { bytes, exchangeName, timestamp } from "../lib/format";
import { CloseButton, showDialog } from "../ui/dialog";
import { Facts, tableFacts } from "../ui/layout";
import { MessageLink } from "../ui/values";

/** How much of each payload the console asks for. */
export const PAYLOAD_BYTES_SHOWN = 8192;

const ROW_BYTES = 16;

const decode = (base64: string) => Array.from(atob(base64), (byte) => byte.charCodeAt(0));
const hex = (row: number[]) => row.map((byte) => byte.toString(16).padStart(2, "0")).join(" ");

function hexDump(data: number[]): string {
  const lines = [];
  for (let offset = 0; offset < data.length; offset += ROW_BYTES) {
    const row = data.slice(offset, offset + ROW_BYTES);
    const letters = String.fromCharCode(...row).replace(/[^ -~]/g, ".");
    lines.push(
      `${offset.toString(16).padStart(4, "0")}  ${hex(row).padEnd(3 * ROW_BYTES)} ${letters}`,
    );
  }
  return lines.join("\n");
}

/** Control characters would be invisible, so they are drawn as Unicode's pictures of them. */
function visible(text: string): string {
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

function Detail({ vhost, message }: { vhost: string; message: Message }) {
  const { message_id, payload, payload_bytes, due_at, parked_at } = message;
  const { headers, ...properties } = message.properties;
  delete properties.message_id;
  const binary = message.payload_encoding === "base64";
  return (
    <div class="form">
      <Facts
        facts={[
          ["Timeline", message_id && <MessageLink vhost={vhost} id={message_id} />],
          ["Exchange", exchangeName(message.exchange)],
          ["Routing key", message.routing_key],
          ["Due", due_at && timestamp(due_at)],
          ["Schedule key", message.schedule_key],
          ["Parked", parked_at && timestamp(parked_at)],
          ["Reason", message.reason],
          ["First id", message.first_id === message.id ? undefined : String(message.first_id)],
          ["Delivery count", message.delivery_count],
          ...tableFacts(properties),
        ]}
      />
      {headers && Object.keys(headers).length > 0 && (
        <>
          <h3>Headers</h3>
          <Facts facts={tableFacts(headers)} />
        </>
      )}
      <h3>
        Payload, {bytes(payload_bytes)} {binary && "of binary data"}
      </h3>
      <pre class="payload" tabIndex={0}>
        {binary ? hexDump(decode(payload)) : visible(payload)}
      </pre>
      {payload_bytes > PAYLOAD_BYTES_SHOWN && (
        <small>
          This is the first {bytes(PAYLOAD_BYTES_SHOWN)}. <code>waybill peek --json</code> prints it
          all.
        </small>
      )}
      <footer>
        <CloseButton label="Close" />
      </footer>
    </div>
  );
}

export function showMessage(vhost: string, message: Message): void {
  const title = message.message_id ? `Message ${message.message_id}` : "Message";
  showDialog({ title, wide: true, body: <Detail vhost={vhost} message={message} /> });
}
