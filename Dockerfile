# UNTESTED: this file has never been built. It runs the same xcaddy command as the README.
#   docker build -t caddy-gatekeeper .
# Keep /data in a volume: the bans and the pass key lie there.
FROM caddy:2.11-builder AS builder
COPY . /src/caddy-gatekeeper
RUN xcaddy build v2.11.9 --with github.com/caddygatekeeper/caddy-gatekeeper@v0.0.0=/src/caddy-gatekeeper

FROM caddy:2.11
COPY --from=builder /usr/bin/caddy /usr/bin/caddy
