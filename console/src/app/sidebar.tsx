import { signOut } from "../api/client";
import { chosenVhost, hasTag, useSession } from "../api/session";
import { href, setQuery } from "../lib/route";
import { useStore } from "../lib/store";
import { theme, toggleTheme } from "../lib/theme";
import { Icon } from "../ui/icon";
import { sections } from "./sections";

function ScopeChoice() {
  const { vhosts, scope } = useSession();
  if (vhosts.length < 2) return null;
  const choose = (vhost: string) => {
    chosenVhost.set(vhost);
    setQuery({ vhost: null, page: null });
  };
  return (
    <select
      aria-label="Show vhost"
      value={scope}
      onChange={(event) => choose(event.currentTarget.value)}
    >
      <option value="">All vhosts</option>
      {vhosts.map((vhost) => (
        <option key={vhost} value={vhost}>
          {vhost}
        </option>
      ))}
    </select>
  );
}

export function Sidebar({ current }: { current?: string }) {
  const { user } = useSession();
  const otherTheme = useStore(theme) === "dark" ? "Light theme" : "Dark theme";
  return (
    <aside class="sidebar">
      <a class="brand" href={href(["overview"])}>
        <img src="icon.svg" alt="" />
        Waybill
      </a>
      <ScopeChoice />
      <nav aria-label="Sections">
        {sections
          .filter(({ tag }) => !tag || hasTag(user, tag))
          .map(({ path, label }) => (
            <a key={path} href={href([path])} aria-current={path === current ? "page" : undefined}>
              <Icon name={path} />
              {label}
            </a>
          ))}
      </nav>
      <footer>
        <span class="name clipped" title={user.name}>
          {user.name}
        </span>
        <button class="quiet" aria-label={otherTheme} title={otherTheme} onClick={toggleTheme}>
          <Icon name="theme" />
        </button>
        <button class="small" onClick={() => void signOut()}>
          Sign out
        </button>
      </footer>
    </aside>
  );
}
