import { call, create, path } from "../api/client";
import { useSession } from "../api/session";
import type { Permission, User } from "../api/types";
import { RELAXED, useApi } from "../api/use-api";
import { capitalised } from "../lib/format";
import { DeleteButton } from "../ui/delete-button";
import { ask } from "../ui/dialog";
import type { Entries } from "../ui/entries";
import { Check, Choice, Field, VhostChoice } from "../ui/fields";
import { Await, Badge, Card, PageHeader } from "../ui/layout";
import { LongTable } from "../ui/long-tables";
import type { Column } from "../ui/table";
import { LimitsCard } from "./limits";

const knownTags = new Map([
  ["management", "the console and the API, for its own vhosts"],
  ["monitoring", "that, and all connections, nodes and totals"],
  ["policymaker", "management, and changing policies and shovels"],
  ["administrator", "everything, users too"],
]);

const rights = ["configure", "write", "read"] as const;
const rightHints = {
  configure: "Create, pause and delete these queues and exchanges.",
  write: "Publish to these exchanges, and bind these queues. The default exchange is amq.default.",
  read: "See, consume and purge these queues. With write, also move and discard.",
};

function askForUser(user?: User) {
  const run = async (form: Entries) => {
    const name = user?.name ?? form.text("name");
    const url = path(["users", name]);
    const body = { tags: form.all("tags").join(","), password: form.text("password") || undefined };
    if (!user) return create(url, body, `the user “${name}”`);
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
        {[...new Set([...knownTags.keys(), ...(user?.tags ?? [])])].map((tag) => (
          <Check
            key={tag}
            label={[tag, knownTags.get(tag)].filter(Boolean).join(": ")}
            name="tags"
            value={tag}
            initial={user?.tags.includes(tag)}
          />
        ))}
        <small>An application needs none. The console and the API need one.</small>
      </fieldset>
    </>
  );
  ask({
    title: user ? `Edit the user “${user.name}”` : "New user",
    body,
    submit: user ? "Save" : "Create",
    run,
  });
}

const permissionName = ({ user, vhost }: Pick<Permission, "user" | "vhost">) =>
  `the permission of “${user}” in the vhost “${vhost}”`;

function askForPermission(users: string[], given?: Permission) {
  const run = async (form: Entries) => {
    const { user, vhost } = given ?? { user: form.text("user"), vhost: form.text("vhost") };
    const url = path(["permissions", vhost, user]);
    const body = Object.fromEntries(rights.map((right) => [right, form.text(right)]));
    const what = permissionName({ user, vhost });
    if (!given) return create(url, body, what);
    await call("PUT", url, { body });
    return `Saved ${what}.`;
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
          placeholder="nothing"
          hint={rightHints[right]}
          defaultValue={given?.[right]}
        />
      ))}
      <small>
        Each is a regular expression for names, such as ^shop\. for some or .* for all. With none,
        the user sees only names and counts.
      </small>
    </>
  );
  const title = given ? `Edit ${permissionName(given)}` : "New permission";
  ask({ title, body, submit: given ? "Save" : "Create", run });
}

function askForVhost() {
  const run = (form: Entries) =>
    create(path(["vhosts", form.text("name")]), {}, `the vhost “${form.text("name")}”`);
  ask({
    title: "New vhost",
    body: <Field label="Name" name="name" required />,
    submit: "Create",
    run,
  });
}

const userColumns = (self: string): Column<User>[] => [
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
          consequence={`${user.name === self ? "This is you. " : ""}Whoever uses it is disconnected and can no longer sign in.`}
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
          what={permissionName(permission)}
          consequence="The user's connections there are closed, and it can no longer connect."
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
  const { user, vhosts } = useSession();
  const users = useApi<User[]>(path(["users"]), RELAXED);
  const permissions = useApi<Permission[]>(path(["permissions"]), RELAXED);
  const names = users.data?.map(({ name }) => name) ?? [];
  return (
    <>
      <PageHeader
        title="Users"
        summary="Accounts, permissions, vhosts and limits of the whole broker."
      >
        <button onClick={() => askForUser()}>New user</button>
        <button onClick={() => askForPermission(names)}>New permission</button>
        <button onClick={askForVhost}>New vhost</button>
      </PageHeader>
      <Card title="Accounts">
        <Await loaded={users}>
          {(rows) => (
            <LongTable
              rows={rows}
              columns={userColumns(user.name)}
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
