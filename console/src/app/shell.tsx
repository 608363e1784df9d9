import { useEffect, useMemo, useRef } from "preact/hooks";
import { call, path, sessionEnded, signOut } from "../api/client";
import { type Account, SessionContext, chosenVhost, useSession } from "../api/session";
import { useHeartbeat } from "../api/status";
import { SELDOM, useLoad } from "../api/use-api";
import { keepFocus } from "../lib/focus";
import { go, route, setQuery } from "../lib/route";
import { useStore } from "../lib/store";
import { DialogHost } from "../ui/dialog";
import { Await, Empty, PageHeader } from "../ui/layout";
import { NoticeHost } from "../ui/notice";
import { Alerts } from "./alerts";
import { sections } from "./sections";
import { Sidebar } from "./sidebar";
import { SignIn, SignInAgain } from "./sign-in";

async function loadAccount(signal: AbortSignal): Promise<Account> {
  const [user, rights] = await Promise.all([
    call<Account["user"]>("GET", path(["whoami"]), { signal }),
    call<Account["rights"]>("GET", path(["rights"]), { signal }),
  ]);
  return { user, rights };
}

function CurrentPage({ segments: [first, vhost, name] }: { segments: string[] }) {
  const section = sections.find((candidate) => candidate.path === first);
  const session = useSession();
  const lacking = section?.lacks?.(session);
  if (!section || lacking) {
    return (
      <>
        <PageHeader title={section?.label ?? "Not found"} />
        <Empty>{lacking ? `This page needs ${lacking}.` : "There is no such page."}</Empty>
      </>
    );
  }
  const { Page, Detail } = section;
  return Detail && vhost && name !== undefined ? <Detail vhost={vhost} name={name} /> : <Page />;
}

function Workspace({ account }: { account: Account }) {
  const { segments: given, query } = useStore(route);
  const segments = given[0] ? given : ["overview"];
  const [section = "", pageVhost] = segments;

  // The picker never shows one vhost while the page is about another.
  const vhosts = useMemo(() => account.rights.map(({ vhost }) => vhost), [account]);
  const chosen = useStore(chosenVhost);
  const scope = query.get("vhost") ?? (vhosts.includes(chosen) ? (pageVhost ?? chosen) : "");
  const session = useMemo(() => ({ ...account, vhosts, scope }), [account, vhosts, scope]);
  const chooseScope = (vhost: string) => {
    chosenVhost.set(vhost);
    if (pageVhost && vhost && vhost !== pageVhost) go([section]);
    else setQuery({ vhost: null, page: null });
  };

  const isForm = sections.find(({ path }) => path === section)?.isForm;

  // As after a page load, the keyboard goes on from the top of the new page.
  const main = useRef<HTMLElement>(null);
  const address = JSON.stringify(segments);
  useEffect(() => {
    (main.current?.querySelector<HTMLElement>("[autofocus]") ?? main.current)?.focus();
    scrollTo(0, 0);
  }, [address]);
  useEffect(() => (main.current ? keepFocus(main.current) : undefined), []);

  return (
    <SessionContext.Provider value={session}>
      <Sidebar current={section} chooseScope={chooseScope} />
      <main class="page" ref={main} tabIndex={-1}>
        <Alerts />
        <CurrentPage
          key={JSON.stringify([isForm ? "" : (pageVhost ?? scope), segments])}
          segments={segments}
        />
      </main>
      <DialogHost />
      <NoticeHost />
    </SessionContext.Provider>
  );
}

export function Shell() {
  useHeartbeat();
  const account = useLoad(loadAccount, SELDOM);
  const ended = useStore(sessionEnded);
  if (account.data) {
    return (
      <>
        <Workspace key={account.data.user.name} account={account.data} />
        {ended && <SignInAgain user={account.data.user.name} />}
      </>
    );
  }
  if (ended) return <SignIn ended />;
  return (
    <main class="page waiting">
      <h1 class="brand">Waybill</h1>
      <Alerts />
      <Await loaded={account}>{() => null}</Await>
      {account.error && <button onClick={() => void signOut()}>Sign out</button>}
    </main>
  );
}
