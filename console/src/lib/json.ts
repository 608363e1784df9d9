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
