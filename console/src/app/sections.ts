import type { ComponentType } from "preact";
import { type Account, hasTag, vhostsWith } from "../api/session";
import type { Named } from "../api/types";
import { ClusterPage } from "../pages/cluster";
import { ConnectionPage, ConnectionsPage } from "../pages/connections";
import { DefinitionsPage } from "../pages/definitions";
import { ExchangePage } from "../pages/exchange";
import { ExchangesPage } from "../pages/exchanges";
import { MessagesPage } from "../pages/messages";
import { OverviewPage } from "../pages/overview";
import { PoliciesPage } from "../pages/policies";
import { PublishPage } from "../pages/publish";
import { QueuePage } from "../pages/queue";
import { QueuesPage } from "../pages/queues";
import { RecurringPage } from "../pages/recurring";
import { ShovelsPage } from "../pages/shovels";
import { TopologyPage } from "../pages/topology";
import { UsersPage } from "../pages/users";
import type { IconName } from "../ui/icon";

export interface Section {
  /** The first segment of its addresses, and the name of its icon. */
  path: IconName;
  label: string;
  Page: ComponentType;
  /** Drawn for `#/PATH/VHOST/NAME`. */
  Detail?: ComponentType<Named>;
  /** It keeps what is on it when another vhost is chosen. */
  isForm?: boolean;
  /** What a user lacks for it, if anything. That hides it; the broker does the enforcing. */
  lacks?: (account: Account) => string | false;
}

const tag =
  (...tags: string[]) =>
  (account: Account) =>
    !hasTag(account, ...tags) && `the tag “${tags.join("” or “")}”`;

const writing = (account: Account) =>
  vhostsWith(account, "write").length === 0 && "the write right in some vhost";

/** The menu, in order. A new page needs a line here and an icon. */
export const sections: Section[] = [
  { path: "overview", label: "Overview", Page: OverviewPage },
  { path: "messages", label: "Find a message", Page: MessagesPage },
  { path: "queues", label: "Queues", Page: QueuesPage, Detail: QueuePage },
  { path: "exchanges", label: "Exchanges", Page: ExchangesPage, Detail: ExchangePage },
  { path: "recurring", label: "Recurring", Page: RecurringPage },
  { path: "topology", label: "Topology", Page: TopologyPage },
  { path: "connections", label: "Connections", Page: ConnectionsPage, Detail: ConnectionPage },
  { path: "publish", label: "Publish", Page: PublishPage, isForm: true, lacks: writing },
  { path: "policies", label: "Policies", Page: PoliciesPage },
  {
    path: "shovels",
    label: "Shovels, federation",
    Page: ShovelsPage,
    lacks: tag("monitoring", "policymaker"),
  },
  { path: "cluster", label: "Cluster", Page: ClusterPage, lacks: tag("monitoring") },
  { path: "users", label: "Users", Page: UsersPage, lacks: tag("administrator") },
  { path: "definitions", label: "Definitions", Page: DefinitionsPage, lacks: tag("administrator") },
];
