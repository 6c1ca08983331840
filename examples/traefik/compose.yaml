# Visitor, Traefik, the gate, your app. Make the image first, as docs/install.md says. Then:
#   docker compose up -d
#   docker compose exec gatekeeper caddy gatekeeper report
services:
  traefik:
    image: traefik:v3
    command:
      - --entryPoints.websecure.address=:443
      - --providers.file.filename=/etc/traefik/routes.yaml
    ports:
      - "443:443"
    volumes:
      - ./routes.yaml:/etc/traefik/routes.yaml:ro

  # It listens on 8080. Publish no port of it, or clients could choose their own address.
  gatekeeper:
    image: caddy-gatekeeper:latest
    pull_policy: never
    environment:
      GATEKEEPER_TO: app:80
      GATEKEEPER_BEHIND: private_ranges
      GATEKEEPER_OBSERVE: "true" # delete this line once the report looks right
    volumes:
      - gatekeeper:/data # bans, reports, and the key that signs passes

  app:
    image: nginx:alpine
    volumes:
      - ../blog/site:/usr/share/nginx/html:ro

volumes:
  gatekeeper:
