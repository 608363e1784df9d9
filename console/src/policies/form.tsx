import { useEffect, useRef, useState } from "preact/hooks";
import { call, create, path } from "../api/client";
import type { Policy, Table } from "../api/types";
import { named } from "../lib/format";
import { SettingsFields, readSettings } from "../settings/fields";
import { ask } from "../ui/dialog";
import type { Entries } from "../ui/entries";
import { Choice, Field, VhostChoice } from "../ui/fields";
import { useEntries } from "../ui/form";
import { type Tier, forecast } from "./forecast";
import { Preview } from "./preview";

const queueTargets = ["queues", "classic_queues", "quorum_queues", "streams"];

export const tiers = {
  policies: { noun: "policy", use: "policy", targets: [...queueTargets, "exchanges", "all"] },
  "operator-policies": { noun: "operator policy", use: "operator", targets: queueTargets },
} as const;

function policyIn(form: Entries, tier: Tier, existing?: Policy): Policy {
  return {
    vhost: existing?.vhost ?? form.text("vhost"),
    name: existing?.name ?? form.text("name"),
    pattern: form.text("pattern"),
    "apply-to": form.text("apply-to"),
    priority: Number(form.text("priority")),
    definition: readSettings(form, tiers[tier].use, existing?.definition),
  };
}

function draftIn(form: Entries | undefined, tier: Tier, existing?: Policy): Policy | string {
  if (!form?.text("pattern")) return "Give a pattern to see what it matches.";
  try {
    const policy = policyIn(form, tier, existing);
    return { ...policy, name: policy.name || "new" };
  } catch (error) {
    return (error as Error).message;
  }
}

function PolicyFields({ tier, existing }: { tier: Tier; existing?: Policy }) {
  const { use, targets } = tiers[tier];
  const draft = draftIn(useEntries(), tier, existing);
  const [initial, setInitial] = useState(existing?.definition);
  const adopt = (settings: Table) => {
    if (typeof draft !== "string") setInitial({ ...settings, ...draft.definition });
  };
  // Fields that are filled by a script tell the form nothing.
  const host = useRef<HTMLDivElement>(null);
  useEffect(
    () => void host.current?.dispatchEvent(new Event("input", { bubbles: true })),
    [initial],
  );
  return (
    <div class="form" ref={host}>
      {!existing && (
        <div class="columns">
          <Field label="Name" name="name" required />
          <VhostChoice />
        </div>
      )}
      <div class="columns">
        <Field
          label="Pattern"
          name="pattern"
          required
          defaultValue={existing?.pattern}
          hint="A regular expression for names, such as ^orders\."
        />
        <Choice
          label="Applies to"
          name="apply-to"
          options={[...new Set([...targets, existing?.["apply-to"] ?? "queues"])]}
          initial={existing?.["apply-to"]}
        />
        <Field
          label="Priority"
          name="priority"
          type="number"
          defaultValue={String(existing?.priority ?? 0)}
          hint="Only the highest match applies."
        />
      </div>
      <Preview tier={tier} draft={draft} adopt={adopt} />
      <SettingsFields key={initial} use={use} initial={initial} />
      <small>
        A policy also covers messages already queued: an expiry or length limit can drop them.
      </small>
    </div>
  );
}

export function askForPolicy(tier: Tier, existing?: Policy): void {
  const { noun } = tiers[tier];
  const run = async (form: Entries) => {
    const policy = policyIn(form, tier, existing);
    if (Object.keys(policy.definition).length === 0) throw new Error("Give at least one setting.");
    const { lost } = await forecast(tier, policy);
    // Agreeing to one loss is not agreeing to another.
    if (lost && lost !== form.text("agreed-loss")) {
      throw new Error(`This would take away ${lost}. If you mean that, tick “Take them away”.`);
    }
    const url = path([tier, policy.vhost, policy.name]);
    if (!existing) return create(url, policy, named(noun, policy));
    await call("PUT", url, { body: policy });
    return `Saved ${named(noun, policy)}.`;
  };
  ask({
    title: existing ? `Edit ${named(noun, existing)}` : `New ${noun}`,
    body: <PolicyFields tier={tier} existing={existing} />,
    wide: true,
    submit: existing ? "Save" : "Create",
    run,
  });
}
