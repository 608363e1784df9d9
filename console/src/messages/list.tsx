import { useCallback, useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { call, holderPath } from "../api/client";
import { brokerTime } from "../api/status";
import type { CursorPage, Message } from "../api/types";
import { ONCE, RELAXED, refresh, useItems, useLoad } from "../api/use-api";
import { count } from "../lib/format";
import { hrefWith, route, setQuery } from "../lib/route";
import { useStore } from "../lib/store";
import { Await } from "../ui/layout";
import { CursorPager } from "../ui/pagers";
import { DataTable } from "../ui/table";
import { RelativeTime } from "../ui/values";
import { CancelByKeyButton, StateActions } from "./actions";
import { type Filter, filterInAddress, filterInWords } from "./choice";
import { type View, messageColumns } from "./columns";
import { ParkedSummary } from "./parked-summary";
import { PAYLOAD_BYTES_LISTED } from "./payload";
import { type Ticks, useTicks } from "./ticks";

const MESSAGES_PER_PAGE = 25;

export const NO_FILTER = { match: null, reason: null, error: null, group: null, after: null };

function SearchBox({ tab, match = "" }: { tab: string; match?: string }) {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    if (input.current) input.current.value = match;
  }, [match]);
  const search = (event: Event) => {
    event.preventDefault();
    const address = hrefWith({ tab, match: input.current?.value.trim(), after: null });
    if (address === location.hash) refresh();
    else location.hash = address;
  };
  return (
    <form class="search" role="search" onSubmit={search}>
      <input
        ref={input}
        type="search"
        aria-label="Search messages"
        placeholder="Id, key, header or payload"
        onInput={(event) => event.currentTarget.value === "" && search(event)}
      />
      <button>Search</button>
    </form>
  );
}

interface ResultsProps {
  view: View;
  filter: Filter;
  ticks: Ticks;
}

/** Whether any dead letter is among them, also behind a page of messages that have only expired. */
function useHasFailed({ holder, state }: View, { match }: Filter, items: Message[]): boolean {
  const here = items.some(({ death }) => death?.failed);
  const unsure = state === "ready" && !here && items.some(({ death }) => death);
  const url = holderPath(holder, ["messages"], { match, failed: true, limit: 1, truncate: 0 });
  const load = useCallback(
    async (signal: AbortSignal) =>
      unsure && (await call<CursorPage<Message>>("GET", url, { signal })).items.length > 0,
    [url, unsure],
  );
  return Boolean(useLoad(load, ONCE).data) || here;
}

interface BulkProps extends ResultsProps {
  items: Message[];
  /** Whether the items are all that a search has found. */
  complete: boolean;
}

/** While any message is ticked, nothing is offered for all of them. */
function BulkActions({ view, filter, ticks, items, complete }: BulkProps) {
  const { holder, state } = view;
  const hasFailed = useHasFailed(view, filter, items);
  const { chosen, clear } = ticks;
  if (chosen.length > 0) {
    return (
      <>
        <StateActions
          target={{ holder, state, ids: chosen.map(({ id }) => id) }}
          which={`${count(chosen.length)} chosen`}
          dead={chosen.every(({ death }) => death)}
          onDone={clear}
        />
        <button class="small quiet" onClick={clear}>
          Choose none
        </button>
      </>
    );
  }
  if (items.length === 0) return null;
  if (complete) {
    return (
      <StateActions
        target={{ holder, state, ids: items.map(({ id }) => id) }}
        which={`${count(items.length)} found`}
        dead={items.every(({ death }) => death?.failed)}
      />
    );
  }
  return (
    <>
      <StateActions
        target={{ holder, state, filter }}
        which={filterInWords(filter) ? "all matching" : "all"}
        dead={hasFailed}
      />
      {state === "scheduled" && <CancelByKeyButton holder={holder} />}
    </>
  );
}

function Results({ view, filter, ticks }: ResultsProps) {
  const { holder, state, acts } = view;
  const after = useStore(route).query.get("after");
  const narrowed = filterInWords(filter);
  const query = { ...filter, state, limit: MESSAGES_PER_PAGE, truncate: PAYLOAD_BYTES_LISTED };
  const url = holderPath(holder, ["messages"], query) + (filter.error === "" ? "&error=" : "");
  // A search may read every message, so it is not repeated unasked.
  const loaded = useItems<Message>(url, after, narrowed ? ONCE : RELAXED);
  const items = loaded.data?.items ?? [];
  const loadedAt = useMemo(() => loaded.data && brokerTime(), [loaded.data]);
  const complete = narrowed !== "" && after === null && loaded.data?.next === null;
  const nothing = narrowed ? `No ${state} message has ${narrowed}.` : `Nothing is ${state}.`;
  return (
    <>
      {(narrowed || acts) && (
        <div class="toolbar">
          <span class="name">
            {narrowed && (
              <>
                Those with {narrowed}
                {loadedAt && (
                  <>
                    , as of <RelativeTime at={loadedAt} />
                  </>
                )}
                . <a href={hrefWith(NO_FILTER)}>Show all</a>
              </>
            )}
          </span>
          <div class="actions">
            {acts && (
              <BulkActions
                view={view}
                filter={filter}
                ticks={ticks}
                items={items}
                complete={complete}
              />
            )}
          </div>
        </div>
      )}
      <Await loaded={loaded} waiting={narrowed ? "Searching…" : undefined}>
        {() => (
          <DataTable
            rows={items}
            columns={[acts && ticks.column(items), ...messageColumns(view, items)]}
            rowKey={({ id }) => id}
            empty={after === null ? nothing : "There are no more."}
          />
        )}
      </Await>
      <CursorPager
        after={after}
        next={loaded.data?.next}
        turnTo={(to) => setQuery({ tab: state, after: to })}
      />
    </>
  );
}

/** The messages of one state. The search and the page are in the address. */
export function MessageList({ view, size }: { view: View; size: number }) {
  const filter = filterInAddress(useStore(route).query, view.state);
  const ticks = useTicks();
  return (
    <>
      <SearchBox tab={view.state} match={filter.match} />
      {view.state === "parked" && size > 0 && !filterInWords(filter) && (
        <ParkedSummary view={view} parked={size} />
      )}
      <Results key={JSON.stringify(filter)} view={view} filter={filter} ticks={ticks} />
    </>
  );
}
