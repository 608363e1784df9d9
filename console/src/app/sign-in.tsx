import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { signIn, token } from "../api/client";
import { beginSignOn, hasSignOn } from "../api/sign-on";
import { ONCE, useLoad } from "../api/use-api";
import { Store, useStore } from "../lib/store";
import { Field } from "../ui/fields";
import { Form } from "../ui/form";
import { Warning } from "../ui/layout";

/** Why the last single sign-on failed; empty if it did not. */
export const signOnFailure = new Store("");

const WHY_SESSIONS_END =
  "A restart of the broker, a new leader, a new password or an expired token ends a session.";

/** With a `user`, it is over a page that must stay as it is. */
function Forms({ user, otherButtons }: { user?: string; otherButtons?: ComponentChildren }) {
  const failure = useStore(signOnFailure);
  const offersSignOn = useLoad(hasSignOn, ONCE).data;
  return (
    <>
      <Form
        submit="Sign in"
        otherButtons={otherButtons}
        onSubmit={(form) => signIn(form.text("user"), form.text("password"))}
      >
        <Field label="User" name="user" autocomplete="username" defaultValue={user} required />
        <Field
          label="Password"
          name="password"
          type="password"
          autocomplete="current-password"
          autofocus={user !== undefined}
        />
      </Form>
      {offersSignOn && (
        <Form submit="Single sign-on" onSubmit={() => beginSignOn(user !== undefined)}>
          {failure && <Warning>{failure}</Warning>}
        </Form>
      )}
    </>
  );
}

export function SignIn({ ended }: { ended?: boolean }) {
  useEffect(() => {
    document.title = "Sign in · Waybill";
    document.querySelector("input")?.focus();
    return () => signOnFailure.set("");
  }, []);
  return (
    <main class="sign-in card">
      <h1 class="brand">
        <img src="icon.svg" alt="" />
        Waybill
      </h1>
      {ended && <p class="muted">Your session has ended. {WHY_SESSIONS_END}</p>}
      <Forms />
    </main>
  );
}

/** Covers the page, and any form that is open on it, until there is a session again. */
export function SignInAgain({ user }: { user: string }) {
  const element = useRef<HTMLDialogElement>(null);
  const show = () => element.current?.showModal();
  useLayoutEffect(show, []);
  const leave = (
    <button type="button" onClick={() => token.set("")}>
      Sign out
    </button>
  );
  return (
    <dialog ref={element} class="sign-in-again" aria-labelledby="ended-title" onClose={show}>
      <h2 id="ended-title">Your session has ended</h2>
      <p>{WHY_SESSIONS_END} Sign in again, and all that you had open is still there.</p>
      <Forms user={user} otherButtons={leave} />
    </dialog>
  );
}
