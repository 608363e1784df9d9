declare global {
  interface JSON {
    rawJSON(text: string): unknown;
  }
}

function keepLongInteger(_key: string, value: unknown, context?: { source?: string }): unknown {
  const rounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return rounded && context?.source ? JSON.rawJSON(context.source) : value;
}

/** Like `JSON.parse`, but 64-bit integers, common in headers, keep every digit. */
export function parseJson(text: string): unknown {
  return /\d{16}/.test(text) ? JSON.parse(text, keepLongInteger) : JSON.parse(text);
}

export function showValue(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** What a person typed as a value: JSON where it is JSON, else text. */
export function fromTyped(text: string): unknown {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

/** The inverse of `fromTyped`. */
export function toTyped(value: unknown): string {
  return typeof value === "string" && fromTyped(value) === value ? value : JSON.stringify(value);
}

/** Indents JSON and changes nothing else, not even how a number is written. Nothing if it is none. */
export function indented(text: string): string | undefined {
  if (!/^\s*[[{]/.test(text) || typeof fromTyped(text) === "string") return undefined;
  let depth = 0;
  const line = (step: number) => `\n${"  ".repeat(Math.min((depth += step), 40))}`;
  return text.replace(/"(?:\\.|[^"\\])*"|[[{]\s*[\]}]|[[\]{},:]|\s+/g, (token) => {
    if (token === "{" || token === "[") return token + line(1);
    if (token === "}" || token === "]") return line(-1) + token;
    if (token === ",") return token + line(0);
    return token === ":" ? ": " : token.trim();
  });
}
