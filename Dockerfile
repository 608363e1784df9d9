# `./dev image` builds the last stage too, and makes /image on its own machine in place of the first.
FROM debian:12 AS build
COPY . /src
WORKDIR /src
RUN ./dev build && deploy/image/gather build/waybill /image

FROM scratch
COPY --from=build /image/root/ /
COPY --from=build --chown=100:101 /image/data/ /var/lib/
# In numbers, so that Kubernetes can tell that it is not root. Existing volumes belong to these.
USER 100:101
WORKDIR /var/lib/waybill
VOLUME /var/lib/waybill
ENV PATH=/usr/bin WAYBILL_AMQP=0.0.0.0:5672 WAYBILL_HTTP=0.0.0.0:15672
EXPOSE 5672 15672
ENTRYPOINT ["/usr/bin/waybill"]
CMD ["serve", "--config", "/etc/waybill/waybill.toml"]
