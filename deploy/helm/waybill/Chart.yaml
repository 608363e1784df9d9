apiVersion: v2
name: waybill
description: An AMQP broker with delays, retries, parking and dedupe built in
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.25.0-0"
