# All that a cluster needs: kubectl apply -f infra/cluster.yaml (Kubernetes 1.30 or later).
# It grants to the group `clusternap`, which the EKS access entry gives the reconciler.
#
# The admission policies bind whoever holds the roles, be that a group, a user or a ServiceAccount. They know a holder
# by the made-up right to `obey`. No role grants `escape`, so only a cluster administrator's wildcard has that too.
apiVersion: v1
kind: Namespace
metadata:
  name: clusternap
  annotations:
    # The sleep records live here. Nothing may prune them.
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
    helm.sh/resource-policy: keep
---
# RBAC cannot limit `patch` to one field, so this does. It comes before the rights that it narrows.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: clusternap-one-field
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [batch], apiVersions: ["*"], operations: [UPDATE], resources: [cronjobs]}
      - {apiGroups: [keda.sh], apiVersions: ["*"], operations: [UPDATE], resources: [scaledobjects, scaledjobs]}
      - {apiGroups: [postgresql.cnpg.io], apiVersions: ["*"], operations: [UPDATE], resources: [clusters]}
  matchConditions:
    - name: is-clusternap
      expression: >-
        (has(request.userInfo.groups) && 'clusternap' in request.userInfo.groups) ||
        (authorizer.group('clusternap.dev').resource('policies').check('obey').allowed() &&
        !authorizer.group('clusternap.dev').resource('policies').check('escape').allowed())
  variables:
    - {name: after, expression: dyn(object)}
    - {name: before, expression: dyn(oldObject)}
    - name: specField
      expression: "{'cronjobs': 'suspend'}[?request.resource.resource].orValue('')"
    - name: annotation
      expression: >-
        {'scaledobjects': 'autoscaling.keda.sh/paused-replicas', 'scaledjobs': 'autoscaling.keda.sh/paused',
        'clusters': 'cnpg.io/hibernation'}[?request.resource.resource].orValue('')
    # Each part of the object: before, after, and the keys that may differ.
    - name: parts
      expression: >-
        [[variables.before, variables.after, dyn(['metadata', 'spec'])],
        [dyn(variables.before.metadata), dyn(variables.after.metadata), dyn(['annotations', 'generation', 'managedFields'])],
        [dyn(variables.before.metadata.?annotations.orValue({})), dyn(variables.after.metadata.?annotations.orValue({})), dyn([variables.annotation])],
        [dyn(variables.before.?spec.orValue({})), dyn(variables.after.?spec.orValue({})), dyn([variables.specField])]]
  validations:
    - message: ClusterNap may change only the field that turns this kind off
      expression: >-
        variables.parts.all(part,
        part[0].all(key, key in part[2] || (key in part[1] && part[1][key] == part[0][key])) &&
        part[1].all(key, key in part[2] || key in part[0]))
    - message: ClusterNap may not touch kube-* namespaces
      expression: "!request.namespace.startsWith('kube-')"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: clusternap-one-field
spec:
  policyName: clusternap-one-field
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: clusternap-scale
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], operations: [UPDATE], resources: ["*/scale"]}
  matchConditions:
    - name: is-clusternap
      expression: >-
        (has(request.userInfo.groups) && 'clusternap' in request.userInfo.groups) ||
        (authorizer.group('clusternap.dev').resource('policies').check('obey').allowed() &&
        !authorizer.group('clusternap.dev').resource('policies').check('escape').allowed())
  validations:
    - message: ClusterNap may not scale in kube-* namespaces
      expression: "!request.namespace.startsWith('kube-')"
    - message: ClusterNap may scale only to or from zero
      expression: "dyn(object).?spec.?replicas.orValue(0) == 0 || dyn(oldObject).?spec.?replicas.orValue(0) == 0"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: clusternap-scale
spec:
  policyName: clusternap-scale
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: clusternap
rules:
  - {apiGroups: [clusternap.dev], resources: [policies], verbs: [obey]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list]}
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # Workloads.
  - {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [get, list]}
  - {apiGroups: [apps], resources: [deployments/scale, statefulsets/scale], verbs: [patch]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get, list]}
  - {apiGroups: [argoproj.io], resources: [rollouts/scale], verbs: [patch]}
  - {apiGroups: [batch], resources: [cronjobs], verbs: [get, list]}
  - {apiGroups: [keda.sh], resources: [scaledobjects, scaledjobs], verbs: [get, list]}
  - {apiGroups: [postgresql.cnpg.io], resources: [clusters], verbs: [get, list]}
  # A scheduled sleep waits for running Jobs.
  - {apiGroups: [batch], resources: [jobs], verbs: [list]}
  # The hosts that the wake page answers for.
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [httproutes], verbs: [list]}
  # Safety checks: which pods the API server itself depends on.
  - {apiGroups: [""], resources: [services], verbs: [get]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations], verbs: [list]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list]}
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list]}
  # Attribution, `doctor`, and the syncs that a wake waits for.
  - {apiGroups: [""], resources: [configmaps], resourceNames: [argocd-cm], verbs: [list]}
  - {apiGroups: [argoproj.io], resources: [applications, appprojects], verbs: [list]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
  - {apiGroups: [helm.toolkit.fluxcd.io], resources: [helmreleases], verbs: [list]}
  - {apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations], verbs: [list]}
  - {apiGroups: [postgresql.cnpg.io], resources: [scheduledbackups], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: clusternap
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: clusternap}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: clusternap}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: clusternap-records
  namespace: clusternap
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: clusternap-records
  namespace: clusternap
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: clusternap-records}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: clusternap}]
---
# Safe only together with the policy clusternap-one-field. Without this role, these kinds are skipped with a reason.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: clusternap-patch
rules:
  - {apiGroups: [clusternap.dev], resources: [policies], verbs: [obey]}
  - {apiGroups: [batch], resources: [cronjobs], verbs: [patch]}
  - {apiGroups: [keda.sh], resources: [scaledobjects, scaledjobs], verbs: [patch]}
  - {apiGroups: [postgresql.cnpg.io], resources: [clusters], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: clusternap-patch
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: clusternap-patch}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: clusternap}]
