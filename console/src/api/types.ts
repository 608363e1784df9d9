/** The fields of the management API that the console reads. */

export type Table = Record<string, unknown>;

export interface Page<T> {
  items: T[];
  page_count: number;
  filtered_count: number;
}

export interface Counts {
  messages_ready?: number;
  messages_unacknowledged?: number;
  messages_scheduled?: number;
  messages_parked?: number;
}

export interface MessageStats {
  publish?: number;
  deliver_get?: number;
  ack?: number;
  redeliver?: number;
}

export interface RequeueLoop {
  vhost: string;
  queue: string;
  message_id: string | null;
  returns: number;
}

export interface Overview {
  now: number;
  waybill_version: string;
  message_stats: MessageStats;
  queue_totals: Counts;
  object_totals: Partial<Record<"queues" | "exchanges" | "connections" | "consumers", number>>;
  timers?: { fired: number; lateness_total_ms: number; lateness_max_ms: number };
  requeue_loops?: RequeueLoop[];
}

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
  etcd_reachable: boolean;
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

export interface Configured extends Named, Counts {
  type: string;
  durable: boolean;
  auto_delete: boolean;
  arguments: Table;
  policy?: string | null;
  effective_policy_definition?: Table;
}

export interface Consumer {
  consumer_tag: string;
  ack_required: boolean;
  prefetch_count: number;
  active?: boolean;
  channel_details: { connection_name: string; number: number };
}

export interface Queue extends Configured {
  exclusive: boolean;
  consumers?: number;
  consumer_details?: Consumer[];
  /** Only a stream has these. */
  first_offset?: number;
  next_offset?: number;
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
export type MessageId = string | number;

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
  delivery_count?: number;
  reason?: string;
}

export interface MessagePage {
  items: Message[];
  next: string | null;
}

export interface DueCounts {
  from: number;
  step: number;
  counts: number[];
  later: number;
  approximate: boolean;
}

export interface TraceEvent {
  at: number;
  event: string;
  queue?: string | null;
  exchange?: string;
  id?: MessageId;
  due_at?: number;
  delivery_count?: number;
  reason?: string;
}
