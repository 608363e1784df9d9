import { useEffect, useMemo, useRef } from "preact/hooks";
import { call, path } from "../api/client";
import { usePulse } from "../api/pulse";
import { SessionContext, chosenVhost, hasTag, useSession } from "../api/session";
import type { User } from "../api/types";
import { ONCE, isUnreachable, useLoad } from "../api/use-api";
import { route } from "../lib/route";
import { useStore } from "../lib/store";
import { DialogHost, NoticeHost } from "../ui/dialog";
import { Await, Empty, PageHeader, Warning } from "../ui/layout";
import { sections } from "./sections";
import { Sidebar } from "./sidebar";

async function loadAccount(signal: AbortSignal) {
  const [user, vhosts] = await Promise.all([
    call<User>("GET", path(["whoami"]), { signal }),
    call<{ name: string }[]>("GET", path(["vhosts"], { columns: "name" }), { signal }),
  ]);
  return { user, vhosts: vhosts.map(({ name }) => name).sort() };
}

function CurrentPage({ segments: [first, vhost, name] }: { segments: string[] }) {
  const section = sections.find((candidate) => candidate.path === first);
  const { user } = useSession();
  if (!section || (section.tag && !hasTag(user, section.tag))) {
    return (
      <>
        <PageHeader title={section?.label ?? "Not found"} />
        <Empty>
          {section?.tag ? `This page needs the tag ${section.tag}.` : "There is no such page."}
        </Empty>
      </>
    );
  }
  const { Page, Detail } = section;
  return Detail && vhost && name !== undefined ? <Detail vhost={vhost} name={name} /> : <Page />;
}

function Outage() {
  const { error } = usePulse();
  if (!error) return null;
  return (
    <Warning>
      {error.message} {isUnreachable(error) && "What you see may be out of date. Trying again…"}
    </Warning>
  );
}

function Workspace({ user, vhosts }: { user: User; vhosts: string[] }) {
  const chosen = useStore(chosenVhost);
  const session = useMemo(() => {
    const scope = vhosts.includes(chosen) ? chosen : "";
    const usual = vhosts.includes("/") ? "/" : (vhosts[0] ?? "/");
    return { user, vhosts, scope, vhost: scope || usual };
  }, [user, vhosts, chosen]);

  const given = useStore(route).segments;
  const segments = given[0] ? given : ["overview"];
  const place = JSON.stringify([session.scope, segments]);

  // As after a page load, the keyboard goes on from the top of the new page.
  const main = useRef<HTMLElement>(null);
  const address = JSON.stringify(segments);
  useEffect(() => {
    (main.current?.querySelector<HTMLElement>("[autofocus]") ?? main.current)?.focus();
    scrollTo(0, 0);
  }, [address]);

  return (
    <SessionContext.Provider value={session}>
      <Sidebar current={segments[0]} />
      <main class="page" ref={main} tabIndex={-1}>
        <Outage />
        <CurrentPage key={place} segments={segments} />
      </main>
      <DialogHost />
      <NoticeHost />
    </SessionContext.Provider>
  );
}

export function Shell() {
  const account = useLoad(loadAccount, ONCE);
  return <Await loaded={account}>{(loaded) => <Workspace {...loaded} />}</Await>;
}
