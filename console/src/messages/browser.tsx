import { useState } from "preact/hooks";
import { holderPath } from "../api/client";
import type { Counts, Holder, Message, MessagePage, MessageState } from "../api/types";
import { RELAXED, useApi } from "../api/use-api";
import { count } from "../lib/format";
import { route, setQuery } from "../lib/route";
import { useStore } from "../lib/store";
import { Await } from "../ui/layout";
import { type Column, DataTable, Pager } from "../ui/table";
import { CancelByKeyButton, DiscardButton, ReplayButton } from "./actions";
import { isReplayable, messageColumns } from "./columns";
import { PAYLOAD_BYTES_SHOWN } from "./detail";

const MESSAGES_PER_PAGE = 25;

const labels = { ready: "Ready", scheduled: "Scheduled", parked: "Parked" };

const keyOf = ({ id }: Message) => JSON.stringify(id);

function choiceColumn(
  items: Message[],
  chosen: Message[],
  choose: (messages: Message[]) => void,
): Column<Message> {
  const all = chosen.length === items.length;
  return {
    label: "Chosen",
    look: "tight",
    header: (
      <input
        type="checkbox"
        aria-label="Choose this page"
        checked={all}
        onChange={() => choose(all ? [] : items)}
      />
    ),
    cell: (message) => {
      const others = chosen.filter((other) => other !== message);
      const checked = others.length < chosen.length;
      return (
        <input
          type="checkbox"
          aria-label="Choose"
          checked={checked}
          onChange={() => choose(checked ? others : [...others, message])}
        />
      );
    },
  };
}

function ParkedActions({ holder, chosen }: { holder: Holder; chosen: Message[] }) {
  const ids = chosen.length > 0 ? chosen.map(({ id }) => id) : undefined;
  const which = ids ? `${count(ids.length)} chosen` : "all";
  return (
    <>
      <ReplayButton holder={holder} ids={ids} label={`Replay ${which}`} />
      <DiscardButton holder={holder} ids={ids} label={`Discard ${which}`} />
    </>
  );
}

function MessageList({ holder, state }: { holder: Holder; state: MessageState }) {
  const [cursors, setCursors] = useState<string[]>([]);
  const [chosenKeys, setChosenKeys] = useState<string[]>([]);
  const query = {
    state,
    limit: MESSAGES_PER_PAGE,
    after: cursors.at(-1),
    truncate: PAYLOAD_BYTES_SHOWN,
  };
  const loaded = useApi<MessagePage>(holderPath(holder, ["messages"], query), RELAXED);

  const items = loaded.data?.items ?? [];
  const chosen = items.filter((message) => chosenKeys.includes(keyOf(message)));
  const choose = (messages: Message[]) => setChosenKeys(messages.map(keyOf));
  return (
    <>
      <div class="actions">
        {state === "parked" && items.length > 0 && (
          <ParkedActions holder={holder} chosen={chosen} />
        )}
        {state === "scheduled" && items.length > 0 && <CancelByKeyButton holder={holder} />}
        {state === "ready" && items.some(isReplayable) && (
          <ReplayButton area="dead-letters" holder={holder} label="Replay all dead letters" />
        )}
      </div>
      <div class="list">
        <Await loaded={loaded}>
          {({ next }) => (
            <>
              <DataTable
                rows={items}
                columns={[
                  state === "parked" && choiceColumn(items, chosen, choose),
                  ...messageColumns(holder, state),
                ]}
                rowKey={keyOf}
                empty={
                  cursors.length > 0 ? "Nothing is left on this page." : `Nothing is ${state}.`
                }
              />
              <Pager
                position={`Page ${count(cursors.length + 1)}`}
                previous={cursors.length > 0 && (() => setCursors(cursors.slice(0, -1)))}
                next={next !== null && (() => setCursors([...cursors, next]))}
              />
            </>
          )}
        </Await>
      </div>
    </>
  );
}

/** The messages of a queue or delayed exchange, one state at a time. Looking changes nothing. */
export function MessageBrowser({ holder, counts }: { holder: Holder; counts: Counts }) {
  const tabs: MessageState[] =
    holder.kind === "queues" ? ["ready", "scheduled", "parked"] : ["scheduled", "parked"];
  const size = (tab: MessageState) => counts[`messages_${tab}`] ?? 0;
  const [opening] = useState(tabs.find((tab) => size(tab) > 0) ?? tabs[0] ?? "ready");
  const wanted = useStore(route).query.get("tab");
  const state = tabs.find((tab) => tab === wanted) ?? opening;
  return (
    <section class="card browser" aria-label="Messages">
      <div class="tabs">
        {tabs.map((tab) => (
          <button key={tab} aria-pressed={tab === state} onClick={() => setQuery({ tab })}>
            {labels[tab]} <span class="muted">{count(size(tab))}</span>
          </button>
        ))}
      </div>
      <MessageList key={state} holder={holder} state={state} />
    </section>
  );
}
