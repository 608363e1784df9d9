CREATE TABLE IF NOT EXISTS waybill_inbox_layout (
  consumer TEXT NOT NULL PRIMARY KEY,
  layout   TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS waybill_inbox (
  consumer    TEXT NOT NULL,
  message_id  TEXT NOT NULL,
  fingerprint TEXT NOT NULL DEFAULT '',
  created_at  INTEGER NOT NULL DEFAULT (CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)),
  PRIMARY KEY (consumer, message_id, fingerprint)
) WITHOUT ROWID;

CREATE INDEX IF NOT EXISTS waybill_inbox_age ON waybill_inbox (consumer, created_at);
