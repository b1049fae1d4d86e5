# Merge this into Traefik's static configuration, and give it traefik-dynamic.yaml through the file provider.
entryPoints:
  # Repeat this for each entry point that serves apps.
  web:
    http:
      middlewares: [clusternap-asleep@file]
providers:
  file:
    filename: /etc/traefik/traefik-dynamic.yaml
  kubernetesIngress:
    # Otherwise a Service with no pods gives 404, and the middleware never runs. kubernetesCRD has the same option.
    allowEmptyServices: true
metrics:
  prometheus:
    # Tells health checks and crawlers from people, for `traffic.preset: traefik`.
    headerLabels:
      user_agent: User-Agent
