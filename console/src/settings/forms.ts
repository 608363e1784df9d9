import { exactBytes, exactDuration, exchangeName, parseBytes, parseDuration } from "../lib/format";
import { showValue } from "../lib/json";

/** How one kind of value is typed and shown. The broker checks its range. */
export interface ValueForm {
  /** Throws if the text is not of this kind. */
  read: (text: string) => unknown;
  show: (value: unknown) => string;
  /** All that it can be. */
  options?: string[];
  /** A list to suggest names from. */
  names?: "exchanges" | "parameters/federation-upstream";
}

const ifNumber = (show: (value: number) => string) => (value: unknown) =>
  typeof value === "number" ? show(value) : showValue(value);

export const text: ValueForm = { read: (typed) => typed, show: showValue };

export const number: ValueForm = {
  read: (typed) => {
    if (!/^-?\d+(\.\d+)?$/.test(typed)) throw new Error(`“${typed}” is not a number.`);
    return Number(typed);
  },
  show: showValue,
};

/** RabbitMQ's own keys take only milliseconds. */
export const milliseconds: ValueForm = { read: parseDuration, show: ifNumber(exactDuration) };

/** One time or several, kept as an application would write them. */
export const times: ValueForm = {
  read: (typed) => {
    for (const part of typed.split(",")) parseDuration(part.trim());
    return typed.replace(/\s*,\s*/g, ",");
  },
  show: milliseconds.show,
};

export const size: ValueForm = { read: parseBytes, show: ifNumber(exactBytes) };

export const oneOf = (...options: string[]): ValueForm => ({ ...text, options });

export const exchange: ValueForm = {
  read: (typed) => (typed === exchangeName("") ? "" : typed),
  show: (value) => exchangeName(showValue(value)),
  names: "exchanges",
};

export const upstream: ValueForm = { ...text, names: "parameters/federation-upstream" };
