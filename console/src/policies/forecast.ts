import { call, path } from "../api/client";
import type { Policy, PolicyPreview, Table } from "../api/types";

export type Tier = "policies" | "operator-policies";

export interface Forecast extends PolicyPreview {
  /** The keys that some queue has from a policy now, and would lose because another took over. */
  lost: string;
  /** Those settings, if adding them to this policy would give no queue anything new. */
  adoptable?: Table;
}

/** What saving the policy would do. It changes nothing. */
export async function forecast(
  tier: Tier,
  policy: Policy,
  signal?: AbortSignal,
): Promise<Forecast> {
  // The broker takes no policy without a setting, and this one suits whatever it applies to.
  const isBare = Object.keys(policy.definition).length === 0;
  const body = isBare ? { ...policy, definition: { track: "1s" } } : policy;
  const url = path([tier, policy.vhost, policy.name], { dry_run: true, summary: true });
  const [preview, existing] = await Promise.all([
    call<PolicyPreview>("PUT", url, { body, signal }),
    call<Policy[]>("GET", path([tier, policy.vhost]), { signal }),
  ]);
  const definitions = new Map(existing.map(({ name, definition }) => [name, definition]));
  const now = (name: string | null) => definitions.get(name ?? "") ?? {};
  const then = (name: string | null) => (name === policy.name ? policy.definition : now(name));
  const lostBy = ({ before, after }: PolicyPreview["items"][number]) =>
    before === after ? [] : Object.keys(now(before)).filter((key) => !(key in then(after)));

  const covered = preview.items.filter(({ effect }) => effect === "applies");
  const [first] = covered;
  const alike = first && covered.every(({ before }) => before === first.before);
  return {
    ...preview,
    lost: [...new Set(preview.items.flatMap(lostBy))].sort().join(", "),
    adoptable: alike && lostBy(first).length > 0 ? now(first.before) : undefined,
  };
}
