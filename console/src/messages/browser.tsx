import { useEffect, useRef, useState } from "preact/hooks";
import { mayAct } from "../api/session";
import type { Configured, Holder, MessageState, Rights } from "../api/types";
import { count } from "../lib/format";
import { hrefWith, route, setQuery } from "../lib/route";
import { useStore } from "../lib/store";
import { Empty } from "../ui/layout";
import { type State, heldStates, states } from "../ui/values";
import { DueChart } from "./due-chart";
import { MessageList, NO_FILTER } from "./list";
import { UnackedList } from "./unacked";

/** A search for a text goes along to the other states. */
const tabQuery = ({ tone }: State) => ({
  ...NO_FILTER,
  match: route.get().query.get("match"),
  tab: tone,
});
export const tabLink = (state: State): string => hrefWith(tabQuery(state));

export function statesOf(holder: Holder, owner: Configured): State[] {
  if (holder.kind === "exchanges") return heldStates;
  return states.filter(({ tone }) => owner.type !== "stream" || tone !== "unacked");
}

interface Props {
  holder: Holder;
  owner: Configured;
  rights?: Rights;
}

/** The messages of a queue or delayed exchange, one state at a time. Looking changes nothing. */
export function MessageBrowser({ holder, owner, rights }: Props) {
  const tabs = statesOf(holder, owner);
  const size = ({ field }: State) => owner[field] ?? 0;
  const [opening] = useState(tabs.find((tab) => tab.tone !== "unacked" && size(tab) > 0));
  const wanted = useStore(route).query.get("tab");
  const shown = tabs.find(({ tone }) => tone === wanted) ?? opening ?? tabs[0];
  // On a phone it is far below the tiles and links that lead to it.
  const tabRow = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (wanted) tabRow.current?.scrollIntoView({ block: "nearest" });
  }, [wanted]);
  if (!shown) return null;

  const state = shown.tone as MessageState | "unacked";
  const list = () => {
    if (state === "unacked") return <UnackedList holder={holder} />;
    if (!rights) return <Empty>Loading…</Empty>;
    if (!rights.read) return <Empty>Seeing its messages needs the read right.</Empty>;
    const locked = owner.type === "stream" || ("exclusive" in owner && owner.exclusive === true);
    const acts = mayAct(rights) && (state !== "ready" || !locked);
    return <MessageList key={state} view={{ holder, state, acts }} size={size(shown)} />;
  };
  return (
    <>
      <section class="card browser" aria-label="Messages">
        <div class="tabs" ref={tabRow}>
          {tabs.map((tab) => (
            <button
              key={tab.tone}
              aria-pressed={tab === shown}
              onClick={() => setQuery(tabQuery(tab))}
            >
              {tab.label} <span class="muted">{count(size(tab))}</span>
            </button>
          ))}
        </div>
        {list()}
      </section>
      {rights?.read && Boolean(owner.messages_scheduled) && <DueChart holder={holder} />}
    </>
  );
}
