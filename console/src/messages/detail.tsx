import { mayAct, useRights } from "../api/session";
import type { Message } from "../api/types";
import { cronInWords } from "../lib/cron";
import { capitalised, dateTime, exchangeName, holderName, timestamp } from "../lib/format";
import { CloseButton, showDialog } from "../ui/dialog";
import { Facts, tableFacts } from "../ui/layout";
import { MessageLink } from "../ui/values";
import { CancelButton, StateActions } from "./actions";
import { EDITABLE_BYTES_MAX, askToEdit } from "./edit";
import type { Located } from "./payload";
import { PayloadView } from "./payload-view";
import { explain, explainDeath, lastError } from "./reasons";

interface Props {
  located: Located;
  message: Message;
}

function Actions({ located, message }: Props) {
  const { holder, state, id } = located;
  // A stream lets no message go.
  if (!mayAct(useRights(holder)) || message.offset !== undefined) return null;
  const editable =
    state === "parked" &&
    message.reason !== "damaged" &&
    message.payload_bytes <= EDITABLE_BYTES_MAX;
  return (
    <div class="actions">
      {editable && (
        <button class="small" onClick={() => askToEdit(located, message)}>
          Edit and replay
        </button>
      )}
      <StateActions target={{ holder, state, ids: [id] }} dead={message.death !== undefined} />
      {message.schedule_key && <CancelButton holder={holder} scheduleKey={message.schedule_key} />}
    </div>
  );
}

function Detail({ located, message }: Props) {
  const { holder, state } = located;
  const { message_id, due_at, parked_at, cron, zone = "UTC", reason, death } = message;
  const error = lastError(message);
  const { headers: { ...headers } = {}, ...properties } = message.properties;
  delete properties.message_id;
  if (error) delete headers["x-last-error"];
  return (
    <div class="form">
      <Facts
        facts={[
          [capitalised(state), `in ${holderName(holder)}`],
          ["Message id", message_id && <MessageLink vhost={holder.vhost} id={message_id} />],
          ["Exchange", exchangeName(message.exchange)],
          ["Routing key", message.routing_key],
          ["Offset", message.offset],
          ["Due", due_at && timestamp(due_at)],
          ["Runs", cron && `${cronInWords(cron)} (${cron}, ${zone})`],
          ["Schedule key", message.schedule_key],
          ["Parked at", parked_at && timestamp(parked_at)],
          ["Reason", reason && explain(reason)],
          [
            "Came from",
            death && (death.queue ?? `the exchange ${exchangeName(death.exchange ?? "")}`),
          ],
          [
            "Left there",
            death && explainDeath(death) + (death.at ? `, at ${dateTime(death.at)}` : ""),
          ],
          ["Tries", message.delivery_count],
          ...tableFacts(properties),
        ]}
      />
      {error && (
        <>
          <h3>Last error</h3>
          <pre class="payload error" tabIndex={0}>
            {error}
          </pre>
        </>
      )}
      <PayloadView located={located} listed={message} />
      {Object.keys(headers).length > 0 && (
        <>
          <h3>Headers</h3>
          <Facts facts={tableFacts(headers)} />
        </>
      )}
      <footer>
        <Actions located={located} message={message} />
        <CloseButton label="Close" />
      </footer>
    </div>
  );
}

export function showMessage(place: Omit<Located, "id">, message: Message): void {
  const title = message.message_id ? `Message ${message.message_id}` : "Message";
  const located = { holder: place.holder, state: place.state, id: message.id };
  showDialog({ title, wide: true, body: <Detail located={located} message={message} /> });
}
