# Lets ClusterNap query one Prometheus through the API server, for `traffic.service`. Put that Service's namespace,
# name and port below, just as the configuration has them, then:
#
#   kubectl apply -f infra/prometheus-access.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: clusternap-prometheus
  namespace: monitoring
rules:
  - {apiGroups: [""], resources: [services/proxy], resourceNames: ["prometheus:9090"], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: clusternap-prometheus
  namespace: monitoring
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: clusternap-prometheus}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: clusternap}]
