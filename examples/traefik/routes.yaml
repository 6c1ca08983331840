# The router that pointed at your app points at the gate. Keep your own tls settings.
http:
  routers:
    site:
      rule: Host(`example.com`)
      service: gatekeeper
      tls: {}
  services:
    gatekeeper:
      loadBalancer:
        servers:
          - url: http://gatekeeper:8080
