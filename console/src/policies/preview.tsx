import { useEffect, useState } from "preact/hooks";
import { call, path } from "../api/client";
import type { Policy, PolicyPreview, Table } from "../api/types";
import { count, plural } from "../lib/format";
import { Warning } from "../ui/layout";

export type Tier = "policies" | "operator-policies";

const TYPING_PAUSE = 300;

interface Forecast extends PolicyPreview {
  /** What queues have from other policies now, and would have from none. */
  lost: Table;
}

export async function forecast(
  tier: Tier,
  policy: Policy,
  signal?: AbortSignal,
): Promise<Forecast> {
  const url = path([tier, policy.vhost, policy.name], { dry_run: true, summary: true });
  const [preview, others] = await Promise.all([
    call<PolicyPreview>("PUT", url, { body: policy, signal }),
    call<Policy[]>("GET", path([tier, policy.vhost]), { signal }),
  ]);
  const displaced = preview.items
    .filter(({ effect }) => effect === "applies")
    .map(({ before }) => before);
  const lost = others
    .filter(({ name }) => name !== policy.name && displaced.includes(name))
    .flatMap(({ definition }) => Object.entries(definition))
    .filter(([key]) => !(key in policy.definition));
  return { ...preview, lost: Object.fromEntries(lost) };
}

/** Agreeing to one loss is not agreeing to another. */
export const lossSignature = ({ lost }: Forecast): string => Object.keys(lost).sort().join(", ");

function effectInWords(item: PolicyPreview["items"][number], own: string): string {
  const { effect, kind, before, after, key, names } = item;
  const more = item.count > names.length ? ` and ${count(item.count - names.length)} more` : "";
  const whom = plural(item.count, kind);
  const sentence = {
    applies:
      before && before !== own ? `Takes over from “${before}” on ${whom}` : `Applies to ${whom}`,
    shadowed: `Loses to “${after ?? ""}” on ${whom}`,
    passed_over: `Is passed over, because of ${key ?? ""}, by ${whom}`,
    released: `No longer applies to ${whom}`,
  }[effect];
  return `${sentence}: ${names.join(", ")}${more}`;
}

interface Props {
  tier: Tier;
  /** The form's entries so far, or why they are no policy yet. */
  draft: Policy | string;
  adopt: (settings: Table) => void;
}

/** What the draft would do. It follows the typing. */
export function Preview({ tier, draft, adopt }: Props) {
  const [known, setKnown] = useState<Forecast | string>("");
  const text = JSON.stringify(draft);
  useEffect(() => {
    const policy = JSON.parse(text) as Policy | string;
    if (typeof policy === "string") {
      setKnown(policy);
      return;
    }
    const controller = new AbortController();
    const load = () =>
      forecast(tier, policy, controller.signal)
        .catch((error: unknown) => (error as Error).message)
        .then((answer) => controller.signal.aborted || setKnown(answer));
    const timer = setTimeout(() => void load(), TYPING_PAUSE);
    return () => {
      clearTimeout(timer);
      controller.abort();
    };
  }, [tier, text]);

  const own = typeof draft === "string" ? "" : draft.name;
  const lines =
    typeof known === "string"
      ? [known]
      : [
          ...(known.items.length === 0
            ? ["Matches nothing yet."]
            : known.items.map((item) => effectInWords(item, own))),
          ...known.same_pattern.map(
            ({ name, wins }) =>
              `“${name}” has the same pattern, and ${wins ? "wins" : "loses"}. Only one policy applies.`,
          ),
          ...known.without_effect.map((key) => `${key} has no effect here.`),
        ];
  const loss = typeof known !== "string" && lossSignature(known);
  return (
    <section class="forecast" aria-label="What it would do">
      <h3>What it would do</h3>
      {lines.map((line) => (
        <p key={line} class="name">
          {line}
        </p>
      ))}
      {loss && (
        <Warning>
          Only one policy applies, so what it takes over would lose <code>{loss}</code>.
          <div class="spread">
            <label class="check">
              <input key={loss} type="checkbox" name="agreed-loss" value={loss} />
              Take them away
            </label>
            <button type="button" class="small" onClick={() => adopt(known.lost)}>
              Copy them into this policy
            </button>
          </div>
        </Warning>
      )}
    </section>
  );
}
