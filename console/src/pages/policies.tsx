import { listPath, path } from "../api/client";
import { hasTag, useSession } from "../api/session";
import type { Policy } from "../api/types";
import { named } from "../lib/format";
import { askForPolicy, tiers } from "../policies/form";
import type { Tier } from "../policies/forecast";
import { showSetting } from "../settings/catalog";
import { DeleteButton } from "../ui/delete-button";
import { Card, PageHeader, TableBadges } from "../ui/layout";
import { PagedTable } from "../ui/long-tables";
import { useVhostColumn } from "../ui/paged-list";
import type { Column } from "../ui/table";

const withUnits = ({ definition }: Policy) =>
  Object.fromEntries(
    Object.entries(definition).map(([key, value]) => [key, showSetting(key, value)]),
  );

const columns: Column<Policy>[] = [
  {
    label: "Pattern",
    cell: (policy) => (
      <>
        <code class="name">{policy.pattern}</code>
        <small class="detail">applies to {policy["apply-to"]}</small>
      </>
    ),
  },
  { label: "Settings", look: "fill", cell: (policy) => <TableBadges table={withUnits(policy)} /> },
  { label: "Priority", look: "number", cell: ({ priority }) => priority },
];

const actionsFor = (tier: Tier): Column<Policy> => ({
  label: "Actions",
  look: "buttons",
  cell: (policy) => (
    <>
      <button class="small" onClick={() => askForPolicy(tier, policy)}>
        Edit
      </button>
      <DeleteButton
        small
        what={named(tiers[tier].noun, policy)}
        consequence="What it applies to loses these settings at once, and takes those of the next match."
        url={path([tier, policy.vhost, policy.name])}
      />
    </>
  ),
});

function Policies({
  tier,
  title,
  empty,
  edits,
}: {
  tier: Tier;
  title: string;
  empty: string;
  edits: boolean;
}) {
  const button = edits && (
    <button class="small" onClick={() => askForPolicy(tier)}>
      New {tiers[tier].noun}
    </button>
  );
  return (
    <Card title={title} actions={button}>
      <PagedTable<Policy>
        url={listPath(tier, useSession().scope)}
        columns={[
          { label: "Name", cell: ({ name }) => <span class="name">{name}</span> },
          useVhostColumn(),
          ...columns,
          edits && actionsFor(tier),
        ]}
        rowKey={({ vhost, name }) => [vhost, name]}
        empty={empty}
      />
    </Card>
  );
}

export function PoliciesPage() {
  const session = useSession();
  return (
    <>
      <PageHeader
        title="Policies"
        vhost={session.scope}
        summary="Turn on retry, tracing or limits without touching the application."
      />
      <Policies
        tier="policies"
        title="Policies"
        empty="There are none yet."
        edits={hasTag(session, "policymaker")}
      />
      <Policies
        tier="operator-policies"
        title="Operator policies"
        empty="There are none. With one, an administrator bounds what applications and policies set."
        edits={hasTag(session)}
      />
    </>
  );
}
