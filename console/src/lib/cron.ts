import cronstrue from "cronstrue";
import { DAY } from "./format";

/** Such as "At 09:00, Monday through Friday". An expression that it cannot read stays as it is. */
export function cronInWords(expression: string): string {
  if (expression.startsWith("@every")) return expression.replace("@e", "E");
  try {
    return cronstrue.toString(expression, { use24HourTimeFormat: true, verbose: false });
  } catch {
    return expression;
  }
}

/** Such as "Tomorrow at 09:00" or "Monday 4 January at 09:00", by this browser's clock. */
export function dayInWords(at: number, now: number): string {
  const midnight = (time: number) => new Date(time).setHours(0, 0, 0, 0);
  const date = new Date(at);
  const year = at - now > 300 * DAY ? "numeric" : undefined;
  const day =
    ["Today", "Tomorrow"][Math.round((midnight(at) - midnight(now)) / DAY)] ??
    date.toLocaleDateString("en-GB", { weekday: "long", day: "numeric", month: "long", year });
  return `${day} at ${date.toLocaleTimeString("en-GB").replace(/:00$/, "")}`;
}
