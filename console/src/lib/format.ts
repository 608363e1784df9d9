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

export function parseDuration(text: string): number {
  const [, amount, unit] = /^(\d+(?:\.\d+)?)\s*(ms|s|m|h|d|)$/i.exec(text.trim()) ?? [];
  if (!amount) throw new Error(`“${text}” is not a duration, such as 500ms, 10s, 5m, 2h or 1d.`);
  const size = units.find(([name]) => name === unit?.toLowerCase())?.[1] ?? 1;
  return Math.round(Number(amount) * size);
}

export function bytes(value: number): string {
  const names = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), names.length - 1);
  return `${count(Number((value / 1024 ** power).toFixed(1)))} ${names[power] ?? ""}`;
}

/** Local time as "2030-01-31 23:59:59.999". */
export function timestamp(epochMs: number): string {
  const local = new Date(epochMs - new Date(epochMs).getTimezoneOffset() * MINUTE);
  return local.toISOString().slice(0, -1).replace("T", " ");
}

export const dateTime = (epochMs: number): string => timestamp(epochMs).slice(0, -4);

export const exchangeName = (name: string): string => name || "(default)";
