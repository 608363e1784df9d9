"""The handshake, settings, and the refusal of bad values."""

from features.kit import DAY, DELAY, TIME, now, publish, refused


def test_the_handshake_names_the_product_and_its_capabilities(dial):
    said = dial().greet().server_properties
    assert (said["product"], said["version"]) == ("Waybill", "4.2.0")
    assert said["waybill_version"]
    for name in ("waybill_extensions", "publisher_confirms", "basic.nack", "connection.blocked"):
        assert said["capabilities"][name]


def test_a_flag_beats_a_variable_which_beats_the_config_file(server):
    home = server.directory
    (home / "waybill.toml").write_text(f'data = "{home / "from-file"}"\n')
    config, variable = ["--config", "waybill.toml"], {"WAYBILL_DATA": str(home / "from-variable")}
    made = set()
    for server.flags, server.variables, expected in (
        ([*config, "--data", str(home / "from-flag")], variable, "from-flag"),
        (config, variable, "from-variable"),
        (config, {}, "from-file"),
    ):
        server.start()
        server.stop("SIGKILL")
        made.add(expected)
        assert {path.name for path in home.glob("from-*")} == made


def test_a_bad_queue_argument_is_refused_by_name(broker):
    for name, value in (
        ("x-queue-type", "log"),
        ("x-retry-schedule", "10s,soon"),
        ("x-retry-schedule", "5w"),
        ("x-delayed-retry-min", -5),
        ("x-delayed-retry-max", "long"),
        ("x-delayed-retry-multiplier", "double"),
        ("x-delayed-retry-type", "sometimes"),
        ("x-retry-jitter", -1),
        ("x-delivery-limit", "many"),
        ("x-nack-counts", "perhaps"),
        ("x-consumer-timeout", -5),
        ("x-parked-ttl", -5),
        ("x-dedup-window", -5),
        ("x-message-deduplication", "perhaps"),
        ("x-cache-ttl", -5),
        ("x-track", "ever"),
    ):
        arguments = {"x-delayed-retry-min": 1000, "x-message-deduplication": True, name: value}
        with refused(naming=name):
            broker.channel().queue_declare("bad", durable=True, arguments=arguments)
    assert not broker.exists("bad")


def test_a_delayed_exchange_needs_a_known_type(broker):
    for arguments in ({}, {"x-delayed-type": "sideways"}):
        with refused(naming="x-delayed-type"):
            broker.channel().exchange_declare("bad", "x-delayed-message", arguments=arguments)


def test_a_delay_that_is_no_number_or_over_ten_years_is_refused_by_name(broker):
    delayed, too_long = broker.delayed_exchange(), 3654 * DAY
    queue = broker.queue(bind=(delayed, "key"))
    for exchange, key, name, values in (
        ("", queue, DELAY, ["soon", ["5"], too_long]),
        ("", queue, TIME, ["tomorrow", int(now()) + too_long]),
        (delayed, "key", "x-delay", ["soon", str(too_long), 2**63 - 1]),
    ):
        for value in values:
            with refused(naming=name):
                publish(broker.channel(confirm=True), exchange, key, headers={name: value})
    assert broker.delete_if_empty(queue)
