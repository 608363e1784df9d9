FROM debian:12 AS build
COPY . /src
RUN /src/dev package

FROM debian:12-slim
COPY --from=build /src/build/waybill_*.deb /tmp/
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates /tmp/waybill_*.deb \
 && rm -rf /tmp/waybill_*.deb /var/lib/apt/lists/*
USER waybill
WORKDIR /var/lib/waybill
VOLUME /var/lib/waybill
ENV WAYBILL_AMQP=0.0.0.0:5672 WAYBILL_HTTP=0.0.0.0:15672
EXPOSE 5672 15672
ENTRYPOINT ["waybill"]
CMD ["serve", "--config", "/etc/waybill/waybill.toml"]
