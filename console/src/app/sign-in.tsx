import { useEffect } from "preact/hooks";
import { signIn } from "../api/client";
import { beginSignOn, hasSignOn } from "../api/sign-on";
import { ONCE, useLoad } from "../api/use-api";
import { Store, useStore } from "../lib/store";
import { Field, Form } from "../ui/form";
import { Warning } from "../ui/layout";

/** Why the last single sign-on failed; empty if it did not. */
export const signOnFailure = new Store("");

function SignOn() {
  const failure = useStore(signOnFailure);
  if (!useLoad(hasSignOn, ONCE).data) return null;
  return (
    <Form submit="Single sign-on" onSubmit={beginSignOn}>
      {failure && <Warning>{failure}</Warning>}
    </Form>
  );
}

export function SignIn() {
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
      <Form submit="Sign in" onSubmit={(form) => signIn(form.text("user"), form.text("password"))}>
        <Field label="User" name="user" autocomplete="username" required />
        <Field label="Password" name="password" type="password" autocomplete="current-password" />
      </Form>
      <SignOn />
    </main>
  );
}
