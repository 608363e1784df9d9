BEGIN TRANSACTION;
CREATE TABLE effects (id TEXT);
CREATE TABLE waybill_inbox (
  consumer    TEXT NOT NULL,
  message_id  TEXT NOT NULL,
  fingerprint TEXT NOT NULL DEFAULT '',
  created_at  INTEGER NOT NULL DEFAULT (CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)),
  PRIMARY KEY (consumer, message_id, fingerprint)
) WITHOUT ROWID;
INSERT INTO "waybill_inbox" VALUES('rig','sha256:1b338320dfd9fe9edc0542d07c82094101c3699ab4b55f365d3135cd9f020f2f','',1798785086959);
INSERT INTO "waybill_inbox" VALUES('rig','seen','',1798785086961);
INSERT INTO "waybill_inbox" VALUES('rig','last','v2',1798785086999);
CREATE TABLE waybill_inbox_layout (
  consumer TEXT NOT NULL PRIMARY KEY,
  layout   TEXT NOT NULL
);
INSERT INTO "waybill_inbox_layout" VALUES('rig','database 1 of 1, tables 1');
CREATE TABLE waybill_outbox (
  id           INTEGER PRIMARY KEY AUTOINCREMENT,
  exchange     TEXT DEFAULT '',
  routing_key  TEXT NOT NULL,
  body         BLOB NOT NULL,
  message_id   TEXT DEFAULT (lower(hex(randomblob(16)))),
  content_type TEXT,
  headers      TEXT,
  properties   TEXT,
  deliver_at   INTEGER CONSTRAINT "deliver_at is epoch milliseconds"
                 CHECK (typeof(deliver_at) IN ('null', 'integer', 'real')),
  ordering_key TEXT,
  status       TEXT NOT NULL DEFAULT 'pending'
                 CHECK (status = 'pending' OR status = 'sent' OR status = 'failed'),
  tries        INTEGER NOT NULL DEFAULT 0,
  next_try_at  INTEGER,
  last_error   TEXT,
  created_at   INTEGER NOT NULL DEFAULT (round((julianday('now') - 2440587.5) * 86400000)),
  updated_at   INTEGER NOT NULL DEFAULT (round((julianday('now') - 2440587.5) * 86400000)),
  publish_id   TEXT NOT NULL DEFAULT (lower(hex(randomblob(16)))),
  held_key     TEXT
);
INSERT INTO "waybill_outbox" VALUES(1,'','outbox-9e7151550d224098b0ee8f4bd3e9faf5',X'73','sent',NULL,NULL,NULL,NULL,NULL,'sent',0,NULL,NULL,1798785082587,1798785082674,'a3a5599d882851f35f8df58c4c006cbe',NULL);
INSERT INTO "waybill_outbox" VALUES(2,'','dumped',X'66','failed',NULL,NULL,NULL,NULL,NULL,'failed',1,NULL,'NO_ROUTE: exchange '''', routing key ''dumped''',1798785082610,1798785082679,'6231cbf8cf3ab2ee42fe970d26071819',NULL);
INSERT INTO "waybill_outbox" VALUES(3,'','dumped',X'77','waiting',NULL,NULL,NULL,NULL,'k','pending',1,4390785086772,'NO_ROUTE: exchange '''', routing key ''dumped''',1798785082689,1798785086772,'898521c8452e8f9f1afde44acab1a373','k');
INSERT INTO "waybill_outbox" VALUES(4,'','dumped',X'62','behind',NULL,NULL,NULL,NULL,'k','pending',0,NULL,NULL,1798785082698,1798785082698,'5b9d61b9b7c1b1ddf2bbf7d84908a39d',NULL);
INSERT INTO "waybill_outbox" VALUES(5,'','dumped',X'70','plain',NULL,NULL,NULL,NULL,NULL,'pending',0,NULL,NULL,1798785086781,1798785086781,'14a883b3be1f6a637d55735af96320d7',NULL);
INSERT INTO "waybill_outbox" VALUES(6,'','dumped',X'00FF','full','image/png','{"yes": true, "big": 9223372036854775807, "text": "naïve"}','{"correlation_id": "c-1"}',NULL,NULL,'pending',0,NULL,NULL,1798785086810,1798785086810,'468715f0ad46f26c7ac8c20d990ca5ff',NULL);
INSERT INTO "waybill_outbox" VALUES(7,'','dumped',X'64','due',NULL,NULL,NULL,1700000000000,NULL,'pending',0,NULL,NULL,1798785086830,1798785086830,'adde606aec5f720bc0241e3bad477a61',NULL);
INSERT INTO "waybill_outbox" VALUES(8,'','dumped',X'74','future',NULL,NULL,NULL,7258118400000,NULL,'pending',0,NULL,NULL,1798785086853,1798785086853,'7848e280fcb15ff40bde81ceea77f1f2',NULL);
CREATE TABLE waybill_outbox_lease (
  id            INTEGER PRIMARY KEY,
  holder        BIGINT NOT NULL,
  expires_at_ms BIGINT NOT NULL
);
INSERT INTO "waybill_outbox_lease" VALUES(1,8132623824888565107,1798785090754);
CREATE INDEX waybill_outbox_pending
  ON waybill_outbox (next_try_at, deliver_at, id) WHERE status = 'pending';
CREATE INDEX waybill_outbox_held
  ON waybill_outbox (held_key, id) WHERE held_key IS NOT NULL;
CREATE INDEX waybill_outbox_settled
  ON waybill_outbox (status, updated_at) WHERE status <> 'pending';
CREATE INDEX waybill_inbox_age ON waybill_inbox (consumer, created_at);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('waybill_outbox',8);
COMMIT;
BEGIN TRANSACTION;
CREATE TABLE waybill_checks (
  message_id TEXT PRIMARY KEY, status TEXT NOT NULL, reason TEXT,
  reply_to TEXT, check_every_ms INTEGER, updated_at INTEGER);
INSERT INTO "waybill_checks" VALUES('received','done',NULL,NULL,NULL,1798785085424);
INSERT INTO "waybill_checks" VALUES('reported','failed','the consumer reported a failure',NULL,NULL,1798785085424);
INSERT INTO "waybill_checks" VALUES('lost','failed','no receipt','resends',60000,1798785085424);
INSERT INTO "waybill_checks" VALUES('retried','retrying','no receipt','resends',60000,1798785085424);
INSERT INTO "waybill_checks" VALUES('checking','pending',NULL,'resends',60000,1798785085424);
CREATE INDEX waybill_checks_status ON waybill_checks (status);
COMMIT;
