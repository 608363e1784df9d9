import { useState } from "preact/hooks";
import type { Policy, PolicyPreview, Table } from "../api/types";
import { count, plural } from "../lib/format";
import { useAfterTyping } from "../lib/typing";
import { Warning } from "../ui/layout";
import { type Forecast, type Tier, forecast } from "./forecast";

const TYPING_PAUSE = 300;
const LINES_SHOWN = 6;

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

/** The effects on the most queues first. */
function forecastInWords({ items, same_pattern, without_effect }: Forecast, own: string): string[] {
  const sorted = items.toSorted((one, other) => other.count - one.count);
  const rest = sorted.slice(LINES_SHOWN).reduce((sum, item) => sum + item.count, 0);
  return [
    ...sorted.slice(0, LINES_SHOWN).map((item) => effectInWords(item, own)),
    rest > 0 && `It concerns ${count(rest)} more, which have other policies.`,
    items.length === 0 && "Matches nothing yet.",
    ...same_pattern
      .slice(0, LINES_SHOWN)
      .map(
        ({ name, wins }) =>
          `“${name}” has the same pattern, and ${wins ? "wins" : "loses"}. Only one policy applies.`,
      ),
    ...without_effect.map((key) => `${key} has no effect here.`),
  ].filter((line) => line !== false);
}

interface Props {
  tier: Tier;
  /** The form's entries so far, or why they are no policy yet. */
  draft: Policy | string;
  adopt: (settings: Table) => void;
}

/** What the draft would do. It follows the typing. */
export function Preview({ tier, draft, adopt }: Props) {
  const [forecasted, setForecasted] = useState<Forecast | string>("");
  const known = typeof draft === "string" ? draft : forecasted;
  const load = async (text: string, signal: AbortSignal) => {
    const answer = await forecast(tier, JSON.parse(text) as Policy, signal).catch(
      (error: unknown) => (error as Error).message,
    );
    if (!signal.aborted) setForecasted(answer);
  };
  useAfterTyping(typeof draft === "string" ? undefined : JSON.stringify(draft), load, TYPING_PAUSE);

  const lines =
    typeof known === "string"
      ? [known]
      : forecastInWords(known, typeof draft === "string" ? "" : draft.name);
  const { lost, adoptable } = typeof known === "string" ? ({} as Partial<Forecast>) : known;
  return (
    <section class="forecast" aria-label="What it would do">
      <h3>What it would do</h3>
      {lines.map((line) => (
        <p key={line} class="name">
          {line}
        </p>
      ))}
      {lost && (
        <Warning>
          Only one policy applies to each, so some would lose <code>{lost}</code>.
          <div class="spread">
            <label class="check">
              <input key={lost} type="checkbox" name="agreed-loss" value={lost} />
              Take them away
            </label>
            {adoptable && (
              <button type="button" class="small" onClick={() => adopt(adoptable)}>
                Copy them into this policy
              </button>
            )}
          </div>
        </Warning>
      )}
    </section>
  );
}
