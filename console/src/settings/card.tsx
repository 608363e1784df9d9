import type { Configured, Setting } from "../api/types";
import { href } from "../lib/route";
import { Badge, Card, Facts } from "../ui/layout";
import { type Column, DataTable } from "../ui/table";
import { settingLabel, showSetting } from "./catalog";

function Source({ owner, source }: { owner: Configured; source: Setting["source"] }) {
  if (source === "argument") return <>argument</>;
  return (
    <span class="name">
      {source.replace("_", " ")}{" "}
      <a href={href(["policies"], { vhost: owner.vhost })}>{owner[source]}</a>
    </span>
  );
}

const columnsFor = (owner: Configured): Column<Setting>[] => [
  {
    label: "Setting",
    cell: ({ key }) => (
      <span class="name">
        {settingLabel(key)} <code class="muted">{key}</code>
      </span>
    ),
  },
  {
    label: "Value",
    cell: ({ key, value, effect }) => (
      <>
        <span class={effect === "in_force" ? "name" : "name idle"}>{showSetting(key, value)}</span>{" "}
        {effect === "overruled" && <Badge>overruled</Badge>}
        {effect === "none" && <Badge tone="unacked">has no effect</Badge>}
      </>
    ),
  },
  { label: "From", cell: ({ source }) => <Source owner={owner} source={source} /> },
];

/** Every argument and policy key, and which of them holds. */
export function SettingsCard({ owner }: { owner: Configured }) {
  const rows = owner.settings
    .filter(({ key }) => key !== "queue-type")
    .sort((one, other) => one.key.localeCompare(other.key));
  const kind = [owner.type, owner.durable ? "durable" : "transient"];
  if (owner.auto_delete) kind.push("auto-delete");
  return (
    <Card title="Settings">
      <Facts facts={[["Type", kind.join(", ")]]} />
      <DataTable
        rows={rows}
        columns={columnsFor(owner)}
        rowKey={({ key, source }) => [key, source]}
        empty="No argument or policy sets anything."
      />
    </Card>
  );
}
