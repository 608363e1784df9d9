CREATE TABLE IF NOT EXISTS waybill_inbox_layout (
  consumer text COLLATE "C" NOT NULL PRIMARY KEY,
  layout   TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS waybill_inbox (
  consumer    text COLLATE "C" NOT NULL,
  message_id  text COLLATE "C" NOT NULL,
  fingerprint text COLLATE "C" NOT NULL DEFAULT '',
  created_at  timestamptz NOT NULL DEFAULT (statement_timestamp()),
  PRIMARY KEY (consumer, message_id, fingerprint)
);

CREATE INDEX IF NOT EXISTS waybill_inbox_age ON waybill_inbox (consumer, created_at);
