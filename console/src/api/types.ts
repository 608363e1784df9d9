/** The fields of the management API that the console reads. */

export type Table = Record<string, unknown>;

export interface Page<T> {
  items: T[];
  page_count: number;
  filtered_count: number;
}

/** A page of a list that has no count. It may be short, or empty, while there is a `next`. */
export interface CursorPage<T> {
  items: T[];
  next: string | null;
}

export interface Counts {
  messages_ready?: number;
  messages_unacknowledged?: number;
  messages_scheduled?: number;
  messages_parked?: number;
  groups_held?: number;
}

export interface Details {
  rate: number;
  /** The newest first. */
  samples?: { sample: number; timestamp: number }[];
}

export interface Lengths extends Counts {
  messages_ready_details?: Details;
  messages_unacknowledged_details?: Details;
}

export type Counter =
  "publish" | "deliver_get" | "ack" | "redeliver" | "publish_in" | "publish_out";
export type MessageStats = Partial<Record<`${Counter}_details`, Details>>;

export interface RequeueLoop {
  message_id: string | null;
  returns: number;
}

export interface Status {
  now: number;
  queues: number;
  alarms: { node: string; resource: string }[];
}

export interface Overview {
  waybill_version: string;
  message_stats: MessageStats;
  queue_totals: Lengths & { queues_paused: number; queues_tripped: number };
  object_totals: Record<"queues" | "exchanges" | "connections" | "consumers", number>;
  timers: { fired: number; lateness_total_ms: number; lateness_max_ms: number };
  requeue_loops: (RequeueLoop & { vhost: string; queue: string })[];
}

export type Rights = Record<"configure" | "write" | "read", boolean>;

export interface BrokerNode {
  name: string;
  running: boolean;
  leader?: boolean;
  in_sync?: boolean;
  replica?: boolean;
  following?: boolean;
  lag_bytes?: number | null;
  uptime?: number;
  mem_used?: number;
  mem_limit?: number;
  mem_alarm?: boolean;
  disk_free?: number;
  disk_free_limit?: number;
  disk_free_alarm?: boolean;
}

export interface Cluster {
  name: string;
  epoch: number;
  min_copies: number;
  etcd_error: string | null;
  nodes: BrokerNode[];
}

export interface Named {
  vhost: string;
  name: string;
}

/** A queue or delayed exchange: whatever can hold scheduled and parked messages. */
export interface Holder extends Named {
  kind: "queues" | "exchanges";
}

/** One argument or policy key. */
export interface Setting {
  key: string;
  value: unknown;
  source: "argument" | "policy" | "operator_policy";
  effect: "in_force" | "overruled" | "none";
}

export interface Configured extends Named, Counts {
  type: string;
  durable: boolean;
  auto_delete: boolean;
  arguments: Table;
  policy: string | null;
  operator_policy: string | null;
  settings: Setting[];
  message_stats: MessageStats;
}

export interface ChannelDetails {
  connection_name: string;
  client_name: string;
  user: string;
  number: number;
}

export interface Consumer {
  consumer_tag: string;
  ack_required: boolean;
  prefetch_count: number;
  messages_unacknowledged: number;
  active: boolean;
  /** In a stream. */
  next_offset?: number;
  channel_details: ChannelDetails;
}

/** What one channel holds of a queue. */
export interface Unacked {
  count: number;
  oldest_delivered_at: number;
  channel_details: ChannelDetails;
}

export interface DeadEnd {
  cause: "no_exchange" | "no_binding" | "no_route" | "itself";
  routing_key: string;
}

export interface Queue extends Configured, Lengths {
  exclusive: boolean;
  state: "running" | "paused" | "tripped";
  paused_until?: number;
  consumers: number;
  oldest_ready_at: number | null;
  requeue_loop?: RequeueLoop;
  dead_end?: DeadEnd;
  /** Only a stream has these. */
  first_offset?: number;
  next_offset?: number;
}

export interface Group {
  key: string;
  ready: number;
  out: number;
  state: "ready" | "busy" | "retrying" | "held";
}

export interface Exchange extends Configured {
  internal: boolean;
}

export interface Binding {
  vhost: string;
  source: string;
  destination: string;
  destination_type: "queue" | "exchange";
  routing_key: string;
  arguments: Table;
  properties_key: string;
}

export interface Connection extends Named {
  user: string;
  state: string;
  protocol: string;
  container_id?: string;
  ssl: boolean;
  channels: number;
  messages_unacknowledged: number;
  connected_at: number;
  client_properties?: Table;
}

export interface Channel {
  number: number;
  confirm: boolean;
  transactional: boolean;
  consumer_count: number;
  prefetch_count: number;
  messages_unacknowledged: number;
}

export interface SessionLink {
  handle: number;
  link_name: string;
  delivery_count: number;
  credit: number;
  source_address?: string;
  target_address?: string | null;
}

export interface Session {
  channel_number: number;
  incoming_window: number;
  remote_incoming_window: number;
  outgoing_unsettled_deliveries: number;
  incoming_links: SessionLink[];
  outgoing_links: SessionLink[];
}

export interface Policy extends Named {
  pattern: string;
  "apply-to": string;
  priority: number;
  definition: Table;
}

/** What saving a policy would do. */
export interface PolicyPreview {
  items: {
    kind: "queue" | "exchange";
    effect: "applies" | "shadowed" | "passed_over" | "released";
    before: string | null;
    after: string | null;
    key?: string;
    count: number;
    names: string[];
  }[];
  same_pattern: { name: string; wins: boolean }[];
  without_effect: string[];
}

export interface Parameter extends Named {
  value: Table;
}

interface LinkState {
  vhost: string;
  node: string;
  forwarded: number;
  pending: number;
  reason?: string;
}

type ShovelEnd = `${"src" | "dest"}_${"uri" | "protocol" | "queue" | "exchange" | "address"}`;

export interface Shovel extends LinkState, Partial<Record<ShovelEnd, string>> {
  name: string;
  state: string;
}

export interface FederationLink extends LinkState {
  id: string;
  type: "queue" | "exchange";
  queue?: string;
  exchange?: string;
  upstream_queue?: string;
  upstream_exchange?: string;
  upstream: string;
  uri: string;
  status: string;
  error?: string;
}

export interface EdgeEnd {
  kind: "queue" | "exchange";
  name: string;
}

export interface Topology {
  total: number;
  dead_ends: number;
  nodes: (Configured & EdgeEnd & Pick<Queue, "dead_end" | "requeue_loop">)[];
  edges: {
    vhost: string;
    type: "binding" | "dead-letter" | "alternate";
    from: EdgeEnd;
    to: EdgeEnd;
    routing_keys?: string[];
  }[];
}

export interface User {
  name: string;
  tags: string[];
}

export interface Permission {
  user: string;
  vhost: string;
  configure: string;
  write: string;
  read: string;
}

export type MessageState = "ready" | "scheduled" | "parked";
export type MessageId = number;

export interface Message {
  id: MessageId;
  /** The id that it had before a retry or parking. */
  first_id: MessageId;
  message_id: string | null;
  payload: string;
  payload_encoding: "string" | "base64";
  payload_bytes: number;
  properties: Table & { headers?: Table };
  exchange: string;
  routing_key: string;
  due_at?: number;
  parked_at?: number;
  /** In a stream. */
  offset?: number;
  schedule_key?: string;
  cron?: string;
  zone?: string;
  delivery_count?: number;
  reason?: string;
  last_error?: string;
  /** Where it was dead-lettered from. Without `failed`, that may have been a wait queue. */
  death?: { failed: boolean; queue?: string; exchange?: string; reason?: string; at?: number };
}

export interface ParkedCount {
  reason: string;
  error: string | null;
  count: number;
  /** It stands for the reason's rarer errors. */
  other?: boolean;
}

export interface DueCounts {
  from: number;
  step: number;
  counts: number[];
  later: number;
  approximate: boolean;
}

/** Neither is there once the queue or exchange has been deleted. */
export interface Placed {
  queue?: string | null;
  exchange?: string;
}

export interface TraceEvent extends Placed {
  at: number;
  event: string;
  due_at?: number;
  delivery_count?: number;
  reason?: string;
  error?: string;
}

export interface Copy extends Placed {
  id: MessageId;
  state: MessageState | "unacked";
}

export interface Trace {
  events: TraceEvent[];
  copies: Copy[];
}
