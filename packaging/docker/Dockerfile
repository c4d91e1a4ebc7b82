# From the top of the source tree:
#   docker build -f packaging/docker/Dockerfile --target redis -t bloomline .
#   docker build -f packaging/docker/Dockerfile --target valkey -t bloomline .
# The base must be a Debian image, not an Alpine one.
ARG REDIS=redis:8
ARG VALKEY=valkey/valkey:9

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN make build

FROM ${VALKEY} AS valkey
COPY --from=build /source/target/release/bloomline /usr/local/bin/
COPY --from=build /source/target/release/libbloomline.so /usr/local/lib/
COPY packaging/docker/valkey-entrypoint.sh /usr/local/bin/
ENTRYPOINT ["valkey-entrypoint.sh"]
CMD ["valkey-server"]

# The entry script of Redis 8 loads every executable .so in this folder. Taking RedisBloom's name
# removes it, and keeps the other modules, whose data a server's files may hold.
FROM ${REDIS} AS redis
COPY --from=build /source/target/release/bloomline /usr/local/bin/
COPY --from=build /source/target/release/libbloomline.so /usr/local/lib/redis/modules/redisbloom.so
