import { useEffect } from "preact/hooks";
import { signIn } from "../api/client";
import { Field, Form } from "../ui/form";

export function SignIn() {
  useEffect(() => {
    document.title = "Sign in · Waybill";
    document.querySelector("input")?.focus();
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
    </main>
  );
}
