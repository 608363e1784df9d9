"""What AMQP clients and operators' scripts rely on. All of it also passes on RabbitMQ 4.2."""
