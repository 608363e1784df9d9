import { call, path, token } from "./client";

/** What this tab must remember while it is away at the issuer. */
interface Pending {
  state: string;
  verifier: string;
  /** The view that was asked for. */
  hash: string;
  /** It is in a window of its own, to be closed afterwards. */
  apart: boolean;
}

const PENDING = "waybill.sign-on";
/** There is no session yet, so a 401 says nothing about one. */
const authorization = "None";

const consoleAddress = () => location.origin + location.pathname;

export async function hasSignOn(signal: AbortSignal): Promise<boolean> {
  const options = { signal, authorization };
  return (await call<{ enabled: boolean }>("GET", path(["sign-on"]), options)).enabled;
}

/** With `apart` it happens in a new window, so that this one keeps what is on it. */
export async function beginSignOn(apart: boolean): Promise<void> {
  const target = apart ? open() : window;
  if (!target) throw new Error("The browser has blocked the window for signing on.");
  const body = { redirect_uri: consoleAddress() };
  const { url, state, verifier } = await call<{ url: string; state: string; verifier: string }>(
    "POST",
    path(["sign-on"]),
    { body, authorization },
  ).catch((error: unknown) => {
    if (apart) target.close();
    throw error;
  });
  const pending: Pending = { state, verifier, hash: location.hash, apart };
  target.sessionStorage.setItem(PENDING, JSON.stringify(pending));
  if (apart) target.opener = null;
  target.location.assign(url);
}

/** Signs in if the issuer has just sent the browser back. Throws if that does not work. */
export async function endSignOn(): Promise<void> {
  const answer = new URLSearchParams(location.search);
  if (!answer.has("code") && !answer.has("error")) return;
  const pending = JSON.parse(sessionStorage.getItem(PENDING) ?? "null") as Pending | null;
  sessionStorage.removeItem(PENDING);
  history.replaceState(null, "", consoleAddress() + (pending?.hash ?? ""));
  dispatchEvent(new HashChangeEvent("hashchange"));

  // Another site could send the browser here, to sign it in as someone else.
  if (pending?.state !== answer.get("state")) {
    throw new Error("That sign-on was not started in this tab. Try again.");
  }
  if (answer.has("error")) {
    throw new Error(
      `The issuer refused: ${answer.get("error_description") ?? answer.get("error")}`,
    );
  }
  const body = {
    code: answer.get("code"),
    verifier: pending.verifier,
    redirect_uri: consoleAddress(),
  };
  const options = { body, authorization };
  token.set((await call<{ token: string }>("POST", path(["sign-on", "session"]), options)).token);
  if (pending.apart) close();
}
