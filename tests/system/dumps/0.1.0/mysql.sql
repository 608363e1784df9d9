CREATE TABLE `effects` (
  `id` text DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
CREATE TABLE `waybill_inbox` (
  `consumer` varbinary(255) NOT NULL,
  `message_id` varbinary(255) NOT NULL,
  `fingerprint` varbinary(255) NOT NULL DEFAULT '',
  `created_at` datetime(3) NOT NULL DEFAULT utc_timestamp(3),
  PRIMARY KEY (`consumer`,`message_id`,`fingerprint`),
  KEY `age` (`consumer`,`created_at`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
INSERT INTO `waybill_inbox` VALUES
(0x726967,0x7365656E,'','2027-01-01 06:31:21.618'),
(0x726967,0x7368613235363A31623333383332306466643966653965646330353432643037633832303934313031633336393961623462353566333635643331333563643966303230663266,'','2027-01-01 06:31:21.618'),
(0x726967,0x6C617374,0x7632,'2027-01-01 06:31:21.654');
CREATE TABLE `waybill_inbox_layout` (
  `consumer` varbinary(255) NOT NULL,
  `layout` text NOT NULL,
  PRIMARY KEY (`consumer`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
INSERT INTO `waybill_inbox_layout` VALUES
(0x726967,'database 1 of 1, tables 1');
CREATE TABLE `waybill_outbox` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `exchange` text DEFAULT '',
  `routing_key` text NOT NULL,
  `body` longblob NOT NULL,
  `message_id` text DEFAULT uuid(),
  `content_type` text DEFAULT NULL,
  `headers` longtext DEFAULT NULL CHECK (json_valid(`headers`)),
  `properties` longtext DEFAULT NULL CHECK (json_valid(`properties`)),
  `deliver_at` datetime(3) DEFAULT NULL,
  `ordering_key` text DEFAULT NULL,
  `status` enum('pending','sent','failed') NOT NULL DEFAULT 'pending',
  `tries` int(11) NOT NULL DEFAULT 0,
  `next_try_at` datetime(3) DEFAULT NULL,
  `last_error` text DEFAULT NULL,
  `created_at` datetime(3) NOT NULL DEFAULT utc_timestamp(3),
  `updated_at` datetime(3) NOT NULL DEFAULT utc_timestamp(3),
  `publish_id` char(36) CHARACTER SET ascii COLLATE ascii_bin NOT NULL DEFAULT uuid(),
  `held_key` varbinary(255) DEFAULT NULL,
  PRIMARY KEY (`id`),
  KEY `waybill_outbox_pending` (`status`,`next_try_at`,`deliver_at`,`id`),
  KEY `waybill_outbox_held` (`held_key`,`id`),
  KEY `waybill_outbox_settled` (`status`,`updated_at`)
) ENGINE=InnoDB AUTO_INCREMENT=9 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
INSERT INTO `waybill_outbox` VALUES
(1,'','outbox-fe1dccd3b3e64d1ca4b1779113ebaf37',0x73,'sent',NULL,NULL,NULL,NULL,NULL,'sent',0,NULL,NULL,'2027-01-01 06:31:21.318','2027-01-01 06:31:21.376','f57f64dd-05ac-11f2-baa3-02fc00000001',NULL),
(2,'','dumped',0x66,'failed',NULL,NULL,NULL,NULL,NULL,'failed',1,NULL,'NO_ROUTE: exchange \'\', routing key \'dumped\'','2027-01-01 06:31:21.322','2027-01-01 06:31:21.378','f5800967-05ac-11f2-baa3-02fc00000001',NULL),
(3,'','dumped',0x77,'waiting',NULL,NULL,NULL,NULL,'k','pending',1,'2109-02-20 06:31:21.433','NO_ROUTE: exchange \'\', routing key \'dumped\'','2027-01-01 06:31:21.386','2027-01-01 06:31:21.433','f589be86-05ac-11f2-baa3-02fc00000001',0x6B),
(4,'','dumped',0x62,'behind',NULL,NULL,NULL,NULL,'k','pending',0,NULL,NULL,'2027-01-01 06:31:21.394','2027-01-01 06:31:21.394','f58aeea4-05ac-11f2-baa3-02fc00000001',NULL),
(5,'','dumped',0x70,'plain',NULL,NULL,NULL,NULL,NULL,'pending',0,NULL,NULL,'2027-01-01 06:31:21.448','2027-01-01 06:31:21.448','f5934931-05ac-11f2-baa3-02fc00000001',NULL),
(6,'','dumped',0x00FF,'full','image/png','{\"yes\": true, \"big\": 9223372036854775807, \"text\": \"naïve\"}','{\"correlation_id\": \"c-1\"}',NULL,NULL,'pending',0,NULL,NULL,'2027-01-01 06:31:21.454','2027-01-01 06:31:21.454','f5942963-05ac-11f2-baa3-02fc00000001',NULL),
(7,'','dumped',0x64,'due',NULL,NULL,NULL,'2023-11-14 22:13:20.000',NULL,'pending',0,NULL,NULL,'2027-01-01 06:31:21.458','2027-01-01 06:31:21.458','f594c8dd-05ac-11f2-baa3-02fc00000001',NULL),
(8,'','dumped',0x74,'future',NULL,NULL,NULL,'2200-01-01 00:00:00.000',NULL,'pending',0,NULL,NULL,'2027-01-01 06:31:21.462','2027-01-01 06:31:21.462','f5956113-05ac-11f2-baa3-02fc00000001',NULL);
CREATE TABLE `waybill_outbox_lease` (
  `id` int(11) NOT NULL,
  `holder` bigint(20) NOT NULL,
  `expires_at_ms` bigint(20) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
INSERT INTO `waybill_outbox_lease` VALUES
(1,5017357090762229056,1798785085424);
CREATE TABLE `waybill_checks` (
  `message_id` varbinary(255) NOT NULL,
  `status` varchar(16) NOT NULL,
  `reason` text DEFAULT NULL,
  `reply_to` varbinary(255) DEFAULT NULL,
  `check_every_ms` bigint(20) DEFAULT NULL,
  `updated_at` datetime(3) DEFAULT NULL,
  PRIMARY KEY (`message_id`),
  KEY `waybill_checks_status` (`status`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `waybill_checks` VALUES
(0x636865636B696E67,'pending',NULL,0x726573656E6473,60000,'2027-01-01 06:31:25.000'),
(0x6C6F7374,'failed','no receipt',0x726573656E6473,60000,'2027-01-01 06:31:25.000'),
(0x7265636569766564,'done',NULL,NULL,NULL,'2027-01-01 06:31:25.000'),
(0x7265706F72746564,'failed','the consumer reported a failure',NULL,NULL,'2027-01-01 06:31:25.000'),
(0x72657472696564,'retrying','no receipt',0x726573656E6473,60000,'2027-01-01 06:31:25.000');
