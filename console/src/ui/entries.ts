import type { Table } from "../api/types";
import { fromTyped } from "../lib/json";

/** What was entered in a form, by field name. */
export class Entries {
  #data: FormData;

  constructor(form: HTMLFormElement) {
    this.#data = new FormData(form);
  }

  all(name: string): string[] {
    return this.#data.getAll(name) as string[];
  }

  text(name: string): string {
    return this.all(name)[0] ?? "";
  }

  file(name: string): File {
    return this.#data.get(name) as File;
  }

  checked(name: string): boolean {
    return this.#data.has(name);
  }

  table(name: string): Table {
    const values = this.all(`${name}.value`);
    const pairs = this.all(`${name}.key`).map((key, row) => [key, values[row] ?? ""] as const);
    if (pairs.some(([key, value]) => !key && value)) throw new Error("Every value needs a key.");
    return Object.fromEntries(
      pairs.filter(([key]) => key).map(([key, value]) => [key.trim(), fromTyped(value)]),
    );
  }
}
