import { useLayoutEffect, useState } from "preact/hooks";

/** A value that lives outside any component, and redraws those that read it with `useStore`. */
export class Store<T> {
  #listeners = new Set<(value: T) => void>();
  #value: T;

  constructor(value: T) {
    this.#value = value;
  }

  get(): T {
    return this.#value;
  }

  set(value: T): void {
    this.#value = value;
    for (const listener of [...this.#listeners]) listener(value);
  }

  subscribe(listener: (value: T) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }
}

export function useStore<T>(store: Store<T>): T {
  const [, redraw] = useState(store.get());
  useLayoutEffect(() => store.subscribe(redraw), [store]);
  return store.get();
}

/** A string that survives a reload and is shared by this console's tabs. Empty means unset. */
export function savedStore(name: string, { follows = true } = {}): Store<string> {
  // A proxy may serve several brokers from one origin.
  const key = `waybill.${name}${location.pathname.slice(0, -1)}`;
  const store = new Store(localStorage.getItem(key) ?? "");
  store.subscribe((value) => {
    if (value) localStorage.setItem(key, value);
    else localStorage.removeItem(key);
  });
  addEventListener("storage", (event) => {
    if (follows && event.key === key) store.set(localStorage.getItem(key) ?? "");
  });
  return store;
}
