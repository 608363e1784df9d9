import type { ComponentType } from "preact";
import type { Named } from "../api/types";
import { ClusterPage } from "../pages/cluster";
import { ConnectionPage, ConnectionsPage } from "../pages/connections";
import { ExchangePage } from "../pages/exchange";
import { ExchangesPage } from "../pages/exchanges";
import { MessagesPage } from "../pages/messages";
import { OverviewPage } from "../pages/overview";
import { PoliciesPage } from "../pages/policies";
import { PublishPage } from "../pages/publish";
import { QueuePage } from "../pages/queue";
import { QueuesPage } from "../pages/queues";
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
  /** Hides it from users without this tag. The broker does the enforcing. */
  tag?: string;
}

/** The menu, in order. A new page needs a line here and an icon. */
export const sections: Section[] = [
  { path: "overview", label: "Overview", Page: OverviewPage },
  { path: "messages", label: "Find a message", Page: MessagesPage },
  { path: "queues", label: "Queues", Page: QueuesPage, Detail: QueuePage },
  { path: "exchanges", label: "Exchanges", Page: ExchangesPage, Detail: ExchangePage },
  { path: "topology", label: "Topology", Page: TopologyPage },
  { path: "connections", label: "Connections", Page: ConnectionsPage, Detail: ConnectionPage },
  { path: "publish", label: "Publish", Page: PublishPage },
  { path: "cluster", label: "Cluster", Page: ClusterPage, tag: "monitoring" },
  { path: "policies", label: "Policies", Page: PoliciesPage, tag: "policymaker" },
  { path: "users", label: "Users", Page: UsersPage, tag: "administrator" },
];
