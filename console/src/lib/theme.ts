import { Store, savedStore } from "./store";

const systemDark = matchMedia("(prefers-color-scheme: dark)");
const chosen = savedStore("theme");

export const theme = new Store("");

function apply(): void {
  const name = chosen.get() || (systemDark.matches ? "dark" : "light");
  document.documentElement.dataset.theme = name;
  theme.set(name);
}

apply();
chosen.subscribe(apply);
systemDark.addEventListener("change", apply);

/** Switching back to the system's theme resumes following it. */
export function toggleTheme(): void {
  const wantDark = theme.get() !== "dark";
  chosen.set(wantDark === systemDark.matches ? "" : wantDark ? "dark" : "light");
}
