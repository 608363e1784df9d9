import { useState } from "preact/hooks";
import { holderPath } from "../api/client";
import { walkInterval } from "../api/status";
import type { Group, Holder, Queue } from "../api/types";
import { RELAXED, useItems } from "../api/use-api";
import { hrefWith } from "../lib/route";
import { DiscardButton, act } from "../messages/actions";
import { NO_FILTER } from "../messages/list";
import { ActionButton } from "../ui/dialog";
import { Await, Badge, Card, Switch } from "../ui/layout";
import { CursorPager } from "../ui/pagers";
import { type Column, DataTable } from "../ui/table";
import { Count } from "../ui/values";

const KEYS_PER_PAGE = 10;

const looks = {
  ready: { tone: "ready", words: "ready" },
  busy: { tone: "unacked", words: "with a consumer" },
  retrying: { tone: "scheduled", words: "waiting to retry" },
  held: { tone: "parked", words: "held by a parked message" },
};

const filters = { All: undefined, Held: "held", Retrying: "retrying" };
type FilterName = keyof typeof filters;

interface Props {
  holder: Holder;
  queue: Queue;
  /** Whether the user may act on its messages. */
  acts: boolean;
}

function columnsFor(holder: Holder, acts: boolean): (Column<Group> | false)[] {
  const parkedOf = (group: string) => ({ holder, state: "parked", filter: { group } }) as const;
  return [
    {
      label: "Key",
      cell: ({ key, state }) => (
        <a
          class="name"
          href={
            state === "held" ? hrefWith({ ...NO_FILTER, tab: "parked", group: key }) : undefined
          }
        >
          {key || <span class="muted">no key</span>}
        </a>
      ),
    },
    {
      label: "State",
      cell: ({ state }) => <Badge tone={looks[state].tone}>{looks[state].words}</Badge>,
    },
    { label: "Ready", look: "number", cell: ({ ready }) => <Count value={ready} /> },
    { label: "Out", look: "number", cell: ({ out }) => <Count value={out} /> },
    acts && {
      label: "Actions",
      look: "buttons",
      cell: ({ key, state }) =>
        state === "held" && (
          <>
            <ActionButton small run={() => act(parkedOf(key), "replay")}>
              Replay and free
            </ActionButton>
            <DiscardButton target={parkedOf(key)} which="and free" />
          </>
        ),
    },
  ];
}

function Keys({ holder, queue, acts, state }: Props & { state?: string }) {
  const [after, turnTo] = useState<string | null>(null);
  // To find the keys in one state, the broker may have to look at them all.
  const interval = walkInterval(RELAXED, state ? queue.messages_ready : 0);
  const loaded = useItems<Group>(
    holderPath(holder, ["groups"], { limit: KEYS_PER_PAGE, state }),
    after,
    interval,
  );
  return (
    <>
      <Await loaded={loaded}>
        {({ items }) => (
          <DataTable
            rows={items}
            columns={columnsFor(holder, acts)}
            rowKey={({ key }) => key}
            empty={
              after !== null
                ? "There are no more."
                : state
                  ? `No key is ${state}.`
                  : "No key has a message."
            }
          />
        )}
      </Await>
      <CursorPager after={after} next={loaded.data?.next} turnTo={turnTo} />
    </>
  );
}

/** Held keys come first, since they wait for a person. */
export function Groups(props: Props) {
  const [chosen, choose] = useState<FilterName>();
  const shown = chosen ?? (props.queue.groups_held ? "Held" : "All");
  const names = Object.keys(filters) as FilterName[];
  return (
    <Card title="Groups" actions={<Switch options={names} chosen={shown} choose={choose} />}>
      <Keys key={shown} {...props} state={filters[shown]} />
    </Card>
  );
}
