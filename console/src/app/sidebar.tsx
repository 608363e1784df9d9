import { useState } from "preact/hooks";
import { signOut } from "../api/client";
import { useSession } from "../api/session";
import { href } from "../lib/route";
import { useStore } from "../lib/store";
import { theme, toggleTheme } from "../lib/theme";
import { Icon } from "../ui/icon";
import { sections } from "./sections";

interface Props {
  current: string;
  chooseScope: (vhost: string) => void;
}

function ScopeChoice({ chooseScope }: Pick<Props, "chooseScope">) {
  const { vhosts, scope } = useSession();
  const options = [...new Set([...vhosts, scope])].filter(Boolean);
  if (options.length < 2) return null;
  return (
    <select
      aria-label="Show vhost"
      value={scope}
      onChange={(event) => chooseScope(event.currentTarget.value)}
    >
      <option value="">All vhosts</option>
      {options.map((vhost) => (
        <option key={vhost} value={vhost}>
          {vhost}
        </option>
      ))}
    </select>
  );
}

/** On a phone it is one line, until the menu is opened. */
export function Sidebar({ current, chooseScope }: Props) {
  const session = useSession();
  const [open, setOpen] = useState(false);
  const otherTheme = useStore(theme) === "dark" ? "Light theme" : "Dark theme";
  return (
    <header class={open ? "sidebar open" : "sidebar"}>
      <a class="brand" href={href(["overview"])}>
        <img src="icon.svg" alt="" />
        Waybill
      </a>
      <ScopeChoice chooseScope={chooseScope} />
      <button
        class="menu repeatable"
        aria-label="Menu"
        aria-expanded={open}
        onClick={() => setOpen(!open)}
      >
        <Icon name={open ? "remove" : "menu"} />
      </button>
      <nav aria-label="Sections">
        {sections
          .filter(({ lacks }) => !lacks?.(session))
          .map(({ path, label }) => (
            <a
              key={path}
              href={href([path])}
              aria-current={path === current ? "page" : undefined}
              onClick={() => setOpen(false)}
            >
              <Icon name={path} />
              {label}
            </a>
          ))}
      </nav>
      <div class="account">
        <span class="name clipped" title={session.user.name}>
          {session.user.name}
        </span>
        <button class="quiet" aria-label={otherTheme} title={otherTheme} onClick={toggleTheme}>
          <Icon name="theme" />
        </button>
        <button class="small" onClick={() => void signOut()}>
          Sign out
        </button>
      </div>
    </header>
  );
}
