import { call, listPath, path } from "../api/client";
import { hasTag, useSession } from "../api/session";
import type { FederationLink, Named, Parameter, Shovel } from "../api/types";
import { named } from "../lib/format";
import { showValue } from "../lib/json";
import { type End, federationEnds, placeInWords, shovelEnd, withoutLogin } from "../links/ends";
import { askForShovel, askForUpstream } from "../links/forms";
import { DeleteButton } from "../ui/delete-button";
import { ActionButton } from "../ui/dialog";
import { Badge, Card, PageHeader, TableBadges } from "../ui/layout";
import { PagedTable } from "../ui/long-tables";
import { useVhostColumn } from "../ui/paged-list";
import type { Column } from "../ui/table";
import { Count, HolderLink } from "../ui/values";

function EndCell({ end }: { end: End }) {
  return (
    <div>
      {end.host ? <span class="name">{end.name}</span> : <HolderLink {...end} />}
      <small class="name detail">
        {end.kind.slice(0, -1)}, {placeInWords(end)}
      </small>
    </div>
  );
}

function LinkState({ state, problem }: { state: string; problem?: string }) {
  const [tone, word] =
    state === "starting"
      ? ["unacked", state]
      : state !== "running"
        ? ["parked", "stopped"]
        : problem
          ? ["unacked", "held back"]
          : ["good", state];
  return (
    <div>
      <Badge tone={tone}>{word}</Badge>
      {problem && <small class="name detail">{problem}</small>}
    </div>
  );
}

function RestartButton({ url, what }: { url: string; what: string }) {
  return (
    <ActionButton small run={() => call("DELETE", url).then(() => `Restarted ${what}.`)}>
      Restart
    </ActionButton>
  );
}

const parameterKinds = {
  shovel: {
    noun: "shovel",
    loss: "It stops. What it has not moved stays in a source queue; what it gathered from a source exchange is lost.",
  },
  "federation-upstream": {
    noun: "upstream",
    loss: "Its links stop, and what they have gathered upstream for an exchange is lost.",
  },
};
type Component = keyof typeof parameterKinds;

function DeleteParameter({ component, vhost, name }: Named & { component: Component }) {
  const { noun, loss } = parameterKinds[component];
  return (
    <DeleteButton
      small
      what={named(noun, { vhost, name })}
      consequence={loss}
      url={path(["parameters", component, vhost, name])}
    />
  );
}

const nameColumn: Column<Named> = {
  label: "Name",
  cell: ({ name }) => <span class="name">{name}</span>,
};

const figures: Column<Shovel | FederationLink>[] = [
  { label: "Moved", look: "number", cell: ({ forwarded }) => <Count value={forwarded} /> },
  { label: "Under way", look: "number", cell: ({ pending }) => <Count value={pending} /> },
];

function Shovels({ edits }: { edits: boolean }) {
  return (
    <PagedTable<Shovel>
      url={listPath("shovels", useSession().scope)}
      rowKey={({ vhost, name }) => [vhost, name]}
      empty="There are none. A shovel moves messages to another queue, here or on another broker."
      columns={[
        nameColumn,
        useVhostColumn(),
        { label: "From", cell: (shovel) => <EndCell end={shovelEnd(shovel, "src")} /> },
        { label: "To", cell: (shovel) => <EndCell end={shovelEnd(shovel, "dest")} /> },
        {
          label: "State",
          cell: ({ state, reason }) => <LinkState state={state} problem={reason} />,
        },
        ...figures,
        edits && {
          label: "Actions",
          look: "buttons",
          cell: ({ vhost, name }) => (
            <>
              <RestartButton
                url={path(["shovels", "vhost", vhost, name, "restart"])}
                what={named("shovel", { vhost, name })}
              />
              <DeleteParameter component="shovel" vhost={vhost} name={name} />
            </>
          ),
        },
      ]}
    />
  );
}

function FederationLinks({ edits }: { edits: boolean }) {
  return (
    <PagedTable<FederationLink>
      url={listPath("federation-links", useSession().scope)}
      rowKey={({ vhost, id }) => [vhost, id]}
      empty="There are none. A policy that names an upstream makes one for each exchange or queue."
      columns={[
        { label: "Upstream", cell: ({ upstream }) => <span class="name">{upstream}</span> },
        { label: "From", cell: (link) => <EndCell end={federationEnds(link)[0]} /> },
        { label: "To", cell: (link) => <EndCell end={federationEnds(link)[1]} /> },
        {
          label: "State",
          cell: ({ status, error, reason }) => (
            <LinkState state={status} problem={error ?? reason} />
          ),
        },
        ...figures,
        edits && {
          label: "Actions",
          look: "buttons",
          cell: ({ vhost, id, node, upstream }) => (
            <RestartButton
              url={path(["federation-links", "vhost", vhost, id, node, "restart"])}
              what={`the link to “${upstream}”`}
            />
          ),
        },
      ]}
    />
  );
}

function shownKeys({ value }: Parameter) {
  const shown = (key: string, given: unknown) =>
    key.endsWith("uri") ? [given].flat().map(showValue).map(withoutLogin).join(", ") : given;
  return Object.fromEntries(Object.entries(value).map(([key, given]) => [key, shown(key, given)]));
}

/** As they are defined, with no state. */
function Parameters({ component }: { component: Component }) {
  const { scope } = useSession();
  return (
    <PagedTable<Parameter>
      url={path(scope ? ["parameters", component, scope] : ["parameters", component])}
      rowKey={({ vhost, name }) => [vhost, name]}
      empty="There are none."
      columns={[
        nameColumn,
        useVhostColumn(),
        {
          label: "Settings",
          look: "fill",
          cell: (parameter) => <TableBadges table={shownKeys(parameter)} />,
        },
        {
          label: "Actions",
          look: "buttons",
          cell: ({ vhost, name }) => (
            <DeleteParameter component={component} vhost={vhost} name={name} />
          ),
        },
      ]}
    />
  );
}

export function ShovelsPage() {
  const session = useSession();
  const [watches, edits] = [hasTag(session, "monitoring"), hasTag(session, "policymaker")];
  const button = (label: string, add: () => void) =>
    edits && (
      <button class="small" onClick={add}>
        {label}
      </button>
    );
  return (
    <>
      <PageHeader title="Shovels and federation" vhost={session.scope} />
      <Card title="Shovels" actions={button("New shovel", askForShovel)}>
        {watches ? <Shovels edits={edits} /> : <Parameters component="shovel" />}
      </Card>
      {watches && (
        <Card title="Federation links">
          <FederationLinks edits={edits} />
        </Card>
      )}
      {edits && (
        <Card title="Upstreams" actions={button("New upstream", askForUpstream)}>
          <Parameters component="federation-upstream" />
        </Card>
      )}
    </>
  );
}
