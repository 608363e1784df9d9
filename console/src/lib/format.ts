export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const units = [
  ["d", DAY],
  ["h", HOUR],
  ["m", MINUTE],
  ["s", SECOND],
] as const;

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (value = 0): string => whole.format(value);
export const compact = (value: number): string => short.format(value);

export function plural(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** The two largest units, such as "2h 5m". */
export function duration(ms: number): string {
  const index = units.findIndex(([, size]) => ms >= size);
  const [major, minor] = [units[index], units[index + 1]];
  if (!major) return `${compact(ms)}ms`;
  const text = `${count(Math.floor(ms / major[1]))}${major[0]}`;
  const rest = minor ? Math.floor((ms % major[1]) / minor[1]) : 0;
  return minor && rest > 0 ? `${text} ${rest}${minor[0]}` : text;
}

/** Like `duration`, but with nothing rounded off. */
export function exactDuration(ms: number): string {
  const [name, size] = units.find(([, unit]) => ms >= unit && ms % unit === 0) ?? ["ms", 1];
  return `${ms / size}${name}`;
}

/** A bare number is refused: people mean seconds by it, and the broker milliseconds. */
export function parseDuration(text: string): number {
  const part = /(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)\s*/g;
  const parts = [...text.matchAll(part)];
  if (parts.length === 0 || text.replace(part, "").trim() !== "") {
    throw new Error(`“${text}” is not a time with its unit, such as 500ms, 30s, 5m, 2h or 1d.`);
  }
  const size = (unit?: string) => units.find(([name]) => name === unit)?.[1] ?? 1;
  return Math.round(parts.reduce((sum, [, amount, unit]) => sum + Number(amount) * size(unit), 0));
}

const sizes = ["B", "KiB", "MiB", "GiB", "TiB"];

export function bytes(value: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), sizes.length - 1);
  return `${count(Number((value / 1024 ** power).toFixed(1)))} ${sizes[power] ?? ""}`;
}

export function exactBytes(value: number): string {
  const power = sizes.findLastIndex((_, at) => at === 0 || (value > 0 && value % 1024 ** at === 0));
  return `${value / 1024 ** power} ${sizes[power] ?? ""}`;
}

export function parseBytes(text: string): number {
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?)\s*(\w+)$/.exec(text) ?? [];
  const power = sizes.findIndex((name) => name.toLowerCase() === unit.toLowerCase());
  if (power < 0) throw new Error(`“${text}” is not a size with its unit, such as 500 MiB.`);
  return Math.round(Number(amount) * 1024 ** power);
}

/** Local time as "2030-01-31 23:59:59.999". */
export function timestamp(epochMs: number): string {
  const local = new Date(epochMs - new Date(epochMs).getTimezoneOffset() * MINUTE);
  return local.toISOString().slice(0, -1).replace("T", " ");
}

export const dateTime = (epochMs: number): string => timestamp(epochMs).slice(0, -4);

export const exchangeName = (name: string): string => name || "(default)";

export const capitalised = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

/** Such as "the queue “orders” in the vhost “/”". */
export function named(noun: string, { vhost, name }: { vhost: string; name: string }): string {
  return `the ${noun} “${exchangeName(name)}” in the vhost “${vhost}”`;
}

export const holderName = (holder: { kind: string; vhost: string; name: string }): string =>
  named(holder.kind.slice(0, -1), holder);
