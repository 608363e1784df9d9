CREATE TABLE IF NOT EXISTS waybill_inbox_layout (
  consumer VARBINARY(255) NOT NULL PRIMARY KEY,
  layout   TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS waybill_inbox (
  consumer    VARBINARY(255) NOT NULL,
  message_id  VARBINARY(255) NOT NULL,
  fingerprint VARBINARY(255) NOT NULL DEFAULT '',
  created_at  DATETIME(3) NOT NULL DEFAULT (UTC_TIMESTAMP(3)),
  PRIMARY KEY (consumer, message_id, fingerprint),
  INDEX age (consumer, created_at)
) ENGINE = InnoDB;
