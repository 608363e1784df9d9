"""What Waybill adds to RabbitMQ, seen from outside. Each test starts a broker of its own."""
