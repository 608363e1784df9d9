import { call, path, refuseIfTaken } from "../api/client";
import { useSession } from "../api/session";
import type { Permission, User } from "../api/types";
import { RELAXED, useApi } from "../api/use-api";
import { DeleteButton } from "../ui/delete-button";
import { ask } from "../ui/dialog";
import { Check, Choice, type Entries, Field, VhostChoice } from "../ui/form";
import { Await, Badge, Card, PageHeader } from "../ui/layout";
import { type Column, LongTable } from "../ui/table";
import { LimitsCard } from "./limits";

const knownTags = ["administrator", "monitoring", "policymaker", "management"];
const rights = ["configure", "write", "read"] as const;
const capitalised = (word: string) => word.charAt(0).toUpperCase() + word.slice(1);

function askForUser(user?: User) {
  const run = async (form: Entries) => {
    const name = user?.name ?? form.text("name");
    const url = path(["users", name]);
    if (!user) await refuseIfTaken(url, `The user “${name}”`);
    const body = { tags: form.all("tags").join(","), password: form.text("password") || undefined };
    await call("PUT", url, { body });
    return `Saved the user “${name}”.`;
  };
  const body = (
    <>
      {!user && <Field label="Name" name="name" required />}
      <Field
        label="Password"
        name="password"
        type="password"
        autocomplete="new-password"
        required={!user}
        hint={user && "Leave empty to keep it."}
      />
      <fieldset class="field">
        <legend>Tags</legend>
        {[...new Set([...knownTags, ...(user?.tags ?? [])])].map((tag) => (
          <Check key={tag} label={tag} name="tags" value={tag} initial={user?.tags.includes(tag)} />
        ))}
        <small>An application needs none. The console and the API need one.</small>
      </fieldset>
    </>
  );
  ask({ title: user ? `Edit “${user.name}”` : "New user", body, submit: "Save", run });
}

function askForPermission(users: string[], given?: Permission) {
  const run = async (form: Entries) => {
    const { user, vhost } = given ?? { user: form.text("user"), vhost: form.text("vhost") };
    const url = path(["permissions", vhost, user]);
    if (!given) await refuseIfTaken(url, `A permission for “${user}” in “${vhost}”`);
    await call("PUT", url, {
      body: Object.fromEntries(rights.map((right) => [right, form.text(right)])),
    });
    return `Saved what “${user}” may do in “${vhost}”.`;
  };
  const body = (
    <>
      {!given && (
        <div class="columns">
          <Choice label="User" name="user" options={users} />
          <VhostChoice />
        </div>
      )}
      {rights.map((right) => (
        <Field
          key={right}
          label={capitalised(right)}
          name={right}
          defaultValue={given?.[right] ?? ".*"}
        />
      ))}
      <small>Regular expressions for the names of queues and exchanges. Empty allows none.</small>
    </>
  );
  const title = given ? `Edit “${given.user}” in “${given.vhost}”` : "New permission";
  ask({ title, body, submit: "Save", run });
}

function askForVhost() {
  const run = async (form: Entries) => {
    await call("PUT", path(["vhosts", form.text("name")]), { body: {} });
    return `Created the vhost “${form.text("name")}”.`;
  };
  ask({
    title: "New vhost",
    body: <Field label="Name" name="name" required />,
    submit: "Create",
    run,
  });
}

const userColumns: Column<User>[] = [
  { label: "Name", cell: ({ name }) => <span class="name">{name}</span> },
  {
    label: "Tags",
    cell: ({ tags }) => (
      <span class="badges">
        {tags.map((tag) => (
          <Badge key={tag}>{tag}</Badge>
        ))}
      </span>
    ),
  },
  {
    label: "Actions",
    look: "buttons",
    cell: (user) => (
      <>
        <button class="small" onClick={() => askForUser(user)}>
          Edit
        </button>
        <DeleteButton
          small
          what={`the user “${user.name}”`}
          consequence="Whoever uses it is disconnected and can no longer sign in."
          url={path(["users", user.name])}
        />
      </>
    ),
  },
];

const permissionColumns: Column<Permission>[] = [
  { label: "User", cell: ({ user }) => <span class="name">{user}</span> },
  { label: "Vhost", cell: ({ vhost }) => <span class="name">{vhost}</span> },
  ...rights.map((right) => ({
    label: capitalised(right),
    cell: (permission: Permission) =>
      permission[right] ? (
        <code class="name">{permission[right]}</code>
      ) : (
        <span class="muted">nothing</span>
      ),
  })),
  {
    label: "Actions",
    look: "buttons",
    cell: (permission) => (
      <>
        <button class="small" onClick={() => askForPermission([], permission)}>
          Edit
        </button>
        <DeleteButton
          small
          verb="Remove"
          what={`the access of “${permission.user}” to “${permission.vhost}”`}
          consequence="The user can no longer connect to this vhost."
          url={path(["permissions", permission.vhost, permission.user])}
        />
      </>
    ),
  },
];

const vhostColumns: Column<string>[] = [
  { label: "Name", cell: (name) => <span class="name">{name}</span> },
  {
    label: "Actions",
    look: "buttons",
    cell: (name) => (
      <DeleteButton
        small
        what={`the vhost “${name}”`}
        consequence="All its queues, messages, exchanges and policies will be lost."
        url={path(["vhosts", name])}
      />
    ),
  },
];

export function UsersPage() {
  const { vhosts } = useSession();
  const users = useApi<User[]>(path(["users"]), RELAXED);
  const permissions = useApi<Permission[]>(path(["permissions"]), RELAXED);
  const names = users.data?.map(({ name }) => name) ?? [];
  return (
    <>
      <PageHeader title="Users">
        <button onClick={() => askForUser()}>New user</button>
        <button onClick={() => askForPermission(names)}>New permission</button>
        <button onClick={askForVhost}>New vhost</button>
      </PageHeader>
      <Card title="Accounts">
        <Await loaded={users}>
          {(rows) => (
            <LongTable
              rows={rows}
              columns={userColumns}
              rowKey={({ name }) => name}
              empty="There are no users."
            />
          )}
        </Await>
      </Card>
      <Card title="Permissions">
        <Await loaded={permissions}>
          {(rows) => (
            <LongTable
              rows={rows}
              columns={permissionColumns}
              rowKey={({ user, vhost }) => [user, vhost]}
              empty="No user may use any vhost."
            />
          )}
        </Await>
      </Card>
      <Card title="Vhosts">
        <LongTable
          rows={vhosts}
          columns={vhostColumns}
          rowKey={(name) => name}
          empty="There are no vhosts."
        />
      </Card>
      <LimitsCard kind="vhost" owners={vhosts} />
      <LimitsCard kind="user" owners={names} />
    </>
  );
}
