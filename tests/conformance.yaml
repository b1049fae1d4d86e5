# What happens to a sleep under each set-up. `make conformance` holds the real controllers to this table, and
# `make test` holds the stand-ins to it. Both check `doctor` and attribution against it. The fields are described in
# src/conformance/table.rs. For each different fix that `doctor` prints for these, one more set-up applies that fix.

# Argo CD.
- name: argo-self-heal
  via: argocd
  spec: &heal {syncPolicy: {automated: {selfHeal: true}}}
  sleep: undone-at-once
- name: argo-no-count
  via: argocd
  spec: *heal
  git: &no-count {Deployment/web: {spec: {replicas: null}}}
  sleep: holds
- name: argo-one-replica
  via: argocd
  spec: *heal
  git: &one {Deployment/web: {spec: {replicas: 1}}}
  sleep: undone-at-once
- name: argo-rule-respected
  via: argocd
  spec:
    syncPolicy: &respect {automated: {selfHeal: true}, syncOptions: [RespectIgnoreDifferences=true]}
    ignoreDifferences: &rule [{group: apps, kind: Deployment, jsonPointers: [/spec/replicas]}]
  sleep: holds
  copies: true
- name: argo-rule-alone
  via: argocd
  spec: {<<: *heal, ignoreDifferences: *rule}
  sleep: undone-on-deploy
- name: argo-respect-alone
  via: argocd
  spec: {syncPolicy: *respect}
  sleep: undone-at-once
- name: argo-rule-without-group
  via: argocd
  spec: {syncPolicy: *respect, ignoreDifferences: [{kind: Deployment, jsonPointers: [/spec/replicas]}]}
  sleep: undone-at-once
- name: argo-rule-for-managers
  via: argocd
  spec:
    syncPolicy: *respect
    ignoreDifferences: [{group: apps, kind: Deployment, managedFieldsManagers: [kube-controller-manager]}]
  sleep: undone-at-once
- name: argo-rule-with-jq-select
  via: argocd
  spec:
    syncPolicy: *respect
    ignoreDifferences: [{group: apps, kind: '*', jqPathExpressions: ['select(.kind=="Deployment") | .spec.replicas']}]
  sleep: holds
  copies: true
- name: argo-rule-with-jq-for-another
  via: argocd
  spec:
    syncPolicy: *respect
    ignoreDifferences: [{group: apps, kind: '*', jqPathExpressions: ['select(.kind=="StatefulSet") | .spec.replicas']}]
  sleep: undone-at-once
- name: argo-rule-with-braces
  via: argocd
  spec:
    syncPolicy: *respect
    ignoreDifferences: [{group: '[a-c]pps', kind: '{Deployment,StatefulSet}', jsonPointers: [/spec/replicas]}]
  sleep: holds
  copies: true
- name: argo-rule-in-argocd-cm
  via: argocd
  spec: {syncPolicy: *respect}
  subject: StatefulSet/web
  settings: {resource.customizations.ignoreDifferences.apps_StatefulSet: 'jsonPointers: [/spec/replicas]'}
  sleep: holds
  copies: true
- name: argo-rule-in-another-argocd-cm
  via: argocd
  spec: {syncPolicy: *respect}
  first:
    - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm, namespace: argocd}}
    - apply:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: argocd-cm, namespace: NS}
        data: {resource.customizations.ignoreDifferences.all: 'jsonPointers: [/spec/replicas]'}
  sleep: undone-at-once
- name: argo-by-hand
  via: argocd
  sleep: undone-on-deploy
- name: argo-automated
  via: argocd
  spec: &automated {syncPolicy: {automated: {}}}
  sleep: undone-on-deploy
  verdict: {files: 'unknown: unrelated commit'}
- name: argo-automated-after-a-commit
  via: argocd
  spec: *automated
  before: [unrelated-commit]
  sleep: undone-at-once
  verdict: {files: 'unknown: unrelated commit'}
- name: argo-self-heal-after-a-commit
  via: argocd
  spec: *heal
  before: [unrelated-commit]
  sleep: undone-at-once
- name: argo-cronjob
  via: argocd
  spec: *heal
  subject: CronJob/report
  sleep: holds
- name: argo-cronjob-unsuspended
  via: argocd
  spec: *heal
  subject: CronJob/report
  git: &unsuspended {CronJob/report: {spec: {suspend: false}}}
  sleep: undone-at-once
- name: argo-other-cluster-name
  via: argocd
  spec: {<<: *heal, destination: {server: null, name: dev-eu}}
  first:
    - apply:
        apiVersion: v1
        kind: Secret
        metadata: {name: dev-eu, namespace: argocd, labels: {argocd.argoproj.io/secret-type: cluster}}
        stringData: {name: dev-eu, server: 'https://kubernetes.default.svc', config: '{}'}
  sleep: undone-at-once
- name: argo-deny-window
  via: argocd
  spec: *heal
  before:
    - apply:
        apiVersion: argoproj.io/v1alpha1
        kind: AppProject
        metadata: {name: NS, namespace: argocd}
        spec:
          sourceRepos: ['*']
          destinations: [{server: '*', namespace: '*'}]
          syncWindows: [{kind: deny, schedule: '0 * * * *', duration: 2h, applications: [NS]}]
    - deployer: {spec: {project: NS}}
  sleep: holds
  deploy: refused
- name: app-of-apps
  via: app-of-apps
  spec: *heal
  sleep: undone-at-once
  fix-says: the repository of Application NS-root
- name: set-self-heal
  via: applicationset
  spec: *heal
  sleep: undone-at-once
- name: set-self-heal-by-patch
  via: applicationset
  spec: *automated
  template-patch: 'spec: {syncPolicy: {automated: {selfHeal: true}}}'
  sleep: undone-at-once
  verdict: {files: 'unknown: templatePatch'}

# Argo CD with a server-side apply or diff.
- name: ssa-self-heal
  via: argocd
  spec: &ssa-heal {syncPolicy: {automated: {selfHeal: true}, syncOptions: [ServerSideApply=true]}}
  sleep: undone-at-once
- name: ssa-no-count
  via: argocd
  spec: *ssa-heal
  git: *no-count
  sleep: holds
- name: ssa-rule-alone
  via: argocd
  spec: {<<: *ssa-heal, ignoreDifferences: *rule}
  sleep: undone-on-deploy
- name: ssa-rule-respected
  via: argocd
  spec: &ssa-respected
    syncPolicy: {automated: {selfHeal: true}, syncOptions: [ServerSideApply=true, RespectIgnoreDifferences=true]}
    ignoreDifferences: *rule
  sleep: holds
  copies: true
- name: server-diff-self-heal
  via: argocd
  spec: *ssa-heal
  first: [&server-diff {deployer: {metadata: {annotations: {argocd.argoproj.io/compare-options: ServerSideDiff=true}}}}]
  sleep: undone-at-once
- name: server-diff-rule-respected
  via: argocd
  spec: *ssa-respected
  first: [*server-diff]
  sleep: holds
  copies: true
- name: ssa-zero-by-hand-after-the-wake
  via: argocd
  spec: *ssa-respected
  sleep: holds
  copies: true
  wake: scaled-to-zero-by-hand

# Argo CD with Replace=true.
- name: replace-self-heal
  via: argocd
  spec: &replace {syncPolicy: {automated: {selfHeal: true}, syncOptions: [Replace=true]}}
  sleep: undone-at-once
- name: replace-tracked-by-label
  via: argocd
  spec: *replace
  settings: {application.resourceTrackingMethod: label}
  sleep: undone-at-once
- name: replace-no-count
  via: argocd
  spec: *replace
  git: *no-count
  sleep: undone-on-deploy
  # A replace leaves the same object and owner whether the manifest says 1 or nothing.
  verdict: {awake: 'unknown: does not show', asleep: 'unknown: does not show'}
- name: replace-erases-only-a-pause
  via: argocd
  spec:
    syncPolicy: {automated: {selfHeal: true}, syncOptions: [Replace=true, RespectIgnoreDifferences=true]}
    ignoreDifferences: *rule
  subject: ScaledObject/web
  git: *no-count
  pods: 2
  sleep: undone-on-deploy
- name: replace-erases-a-pause
  via: argocd
  spec: *replace
  subject: ScaledObject/web
  git: *no-count
  pods: 2
  sleep: undone-on-deploy

# Flux.
- name: flux
  via: kustomization
  sleep: undone-at-once
- name: flux-no-count
  via: kustomization
  git: *no-count
  sleep: holds
- name: flux-one-replica
  via: kustomization
  git: *one
  sleep: undone-at-once
- name: flux-ignore
  via: kustomization
  spec: {ignore: &ignore [{paths: [/spec/replicas], target: {kind: Deployment}}]}
  sleep: holds
  copies: true
- name: flux-ignore-and-wait
  via: kustomization
  spec: {ignore: *ignore, wait: true}
  sleep: holds
  copies: true
- name: flux-ignore-another
  via: kustomization
  spec: {ignore: [{paths: [/spec/replicas], target: {kind: Deployment, name: api}}]}
  sleep: undone-at-once
- name: flux-if-not-present
  via: kustomization
  git: &if-not-present {Deployment/web: {metadata: {annotations: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent}}}}
  sleep: holds
  deploy: refused
- name: flux-if-not-present-added-later
  via: kustomization
  before: [{commit: *if-not-present}]
  sleep: holds
  deploy: refused
  # A known limit: the mark stops the apply that would bring it, so the cluster shows no trace of it.
  verdict: {awake: reverted, asleep: reverted}
- name: flux-if-not-present-live-only
  via: kustomization
  before: [{kubectl: annotate deployment web kustomize.toolkit.fluxcd.io/ssa=IfNotPresent}]
  sleep: undone-at-once
- name: flux-cronjob
  via: kustomization
  subject: CronJob/report
  sleep: holds
- name: flux-cronjob-unsuspended
  via: kustomization
  subject: CronJob/report
  git: *unsuspended
  sleep: undone-at-once
- name: release
  via: helmrelease
  sleep: undone-on-deploy
- name: release-one-replica
  via: helmrelease
  git: *one
  sleep: undone-on-deploy
- name: release-no-count
  via: helmrelease
  spec: &drift {driftDetection: {mode: enabled}}
  git: *no-count
  sleep: holds
- name: release-cronjob
  via: helmrelease
  spec: *drift
  subject: CronJob/report
  sleep: holds
- name: release-drift-warned
  via: helmrelease
  spec: {driftDetection: {mode: warn}}
  sleep: undone-on-deploy
- name: release-drift-corrected
  via: helmrelease
  spec: *drift
  sleep: undone-at-once
- name: release-drift-ignored
  via: helmrelease
  spec: {driftDetection: {mode: enabled, ignore: *ignore}}
  sleep: undone-on-deploy

# No controller.
- name: helm
  via: helm
  sleep: undone-on-deploy
- name: kubectl
  via: kubectl
  sleep: undone-on-deploy
- name: helm-one-replica
  via: helm
  git: *one
  sleep: undone-on-deploy
- name: kubectl-one-replica
  via: kubectl
  git: *one
  sleep: undone-on-deploy

# What Git itself turns off.
- name: off-count
  via: argocd
  spec: *heal
  git: {Deployment/web: {spec: {replicas: 0}}}
  sleep: already-off
- name: off-cronjob
  via: argocd
  spec: *heal
  subject: CronJob/report
  git: &suspended {CronJob/report: {spec: {suspend: true}}}
  sleep: already-off
- name: off-cronjob-in-flux
  via: kustomization
  subject: CronJob/report
  git: *suspended
  sleep: already-off

# KEDA.
- name: keda-minimum
  via: argocd
  spec: *heal
  subject: ScaledObject/web
  git: *no-count
  pods: 2
  sleep: holds
- name: keda-active
  via: kustomization
  subject: ScaledObject/web
  git: {<<: *no-count, ScaledObject/web: {spec: {minReplicaCount: 0}}}
  first: [{trigger: active}]
  pods: 1
  sleep: holds
- name: keda-no-pods
  via: kubectl
  subject: ScaledObject/web
  git: {Deployment/web: {spec: {replicas: 0}}, ScaledObject/web: {spec: {minReplicaCount: 0}}}
  sleep: holds
- name: keda-empty-kind
  via: kubectl
  subject: ScaledObject/web
  git: {<<: *no-count, ScaledObject/web: {spec: {scaleTargetRef: {kind: ''}}}}
  pods: 2
  sleep: holds
- name: keda-statefulset
  via: kubectl
  subject: ScaledObject/web
  git: {StatefulSet/web: {spec: {replicas: null}}, ScaledObject/web: {spec: {scaleTargetRef: {kind: StatefulSet}}}}
  pods: 2
  sleep: holds
- name: keda-rollout
  via: kubectl
  subject: ScaledObject/web
  git:
    Rollout/web: {spec: {replicas: null}}
    ScaledObject/web: {spec: {scaleTargetRef: {apiVersion: argoproj.io/v1alpha1, kind: Rollout}}}
  pods: 2
  sleep: holds
- name: keda-job
  via: argocd
  spec: *heal
  subject: ScaledJob/batch
  sleep: holds
- name: keda-job-unpaused-in-git
  via: argocd
  spec: *heal
  subject: ScaledJob/batch
  git: {ScaledJob/batch: {metadata: {annotations: {autoscaling.keda.sh/paused: 'false'}}}}
  sleep: undone-at-once
- name: keda-target-self-healed
  via: argocd
  spec: *heal
  git: &scaled {Deployment/web: {spec: {replicas: 2}}, ScaledObject/web: {}}
  sleep: undone-at-once
- name: keda-target-ignored
  via: argocd
  spec: {syncPolicy: *respect, ignoreDifferences: *rule}
  git: *scaled
  sleep: holds
  copies: true
- name: keda-trigger-fails
  via: kubectl
  subject: ScaledObject/web
  git: *no-count
  pods: 2
  night: [{trigger: failing}]
  sleep: holds
  wake: {not-ready: Ready=False}
- name: keda-scale-out-paused
  via: kubectl
  subject: ScaledObject/web
  git: {ScaledObject/web: {metadata: {annotations: {autoscaling.keda.sh/paused-scale-out: 'true'}}}, Deployment/web: {}}
  pods: 3
  sleep: {skipped: someone else paused it}
  verdict: &no-verdict {files: none, awake: none, asleep: none}
- name: keda-scale-in-paused
  via: kubectl
  subject: ScaledObject/web
  git: {ScaledObject/web: {metadata: {annotations: {autoscaling.keda.sh/paused-scale-in: 'true'}}}, Deployment/web: {}}
  pods: 3
  sleep: {skipped: someone else paused it}
  verdict: *no-verdict
- name: keda-in-an-early-wave
  via: argocd
  spec: *heal
  subject: ScaledObject/web
  git:
    Deployment/web: {spec: {replicas: null}, metadata: {annotations: {argocd.argoproj.io/sync-wave: '-2'}}}
    ScaledObject/web: &early {metadata: {annotations: {argocd.argoproj.io/sync-wave: '-1'}}}
  pods: 2
  sleep: holds
  deploy: waits-for-the-wake
  findings: [sync-waits-on-sleep]

# Argo Rollouts.
- name: rollout-canary
  via: argocd
  spec: *heal
  subject: Rollout/web
  sleep: undone-at-once
- name: rollout-blue-green
  via: kubectl
  subject: Rollout/web
  git:
    Service/web: {}
    Rollout/web: {spec: {strategy: {canary: null, blueGreen: {activeService: web, scaleDownDelaySeconds: 1}}}}
  sleep: undone-on-deploy
- name: rollout-no-count
  via: kustomization
  subject: Rollout/web
  git: {Rollout/web: {spec: {replicas: null}}}
  sleep: holds
- name: rollout-no-count-replaced
  via: argocd
  spec: *replace
  subject: Rollout/web
  git: {Rollout/web: {spec: {replicas: null}}}
  sleep: undone-on-deploy
- name: rollout-workload-ref
  via: kubectl
  subject: Rollout/web
  git:
    Deployment/web: {spec: {replicas: 0}}
    Rollout/web: {spec: {template: null, workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}
  sleep: undone-on-deploy
- name: rollout-awaits-promotion
  via: kubectl
  subject: Rollout/web
  git: &pausing {Rollout/web: {spec: {strategy: {canary: {steps: [{setWeight: 33}, {pause: {}}]}}}}}
  before: [release, &paused {kubectl: 'wait rollout/web --for jsonpath={.status.phase}=Paused --timeout 90s'}]
  sleep: undone-on-deploy
  deploy: none
  keeps: [/status/phase, /status/currentStepIndex, /status/stableRS]
- name: rollout-aborted
  via: kubectl
  subject: Rollout/web
  git: *pausing
  before:
    - release
    - *paused
    - kubectl: 'patch rollout/web --subresource status --type merge -p {"status":{"abort":true}}'
    - kubectl: 'wait rollout/web --for jsonpath={.status.phase}=Degraded --timeout 90s'
  sleep: undone-on-deploy
  deploy: none
  keeps: [/status/abort, /status/stableRS]
- name: rollout-preview-awaits-promotion
  via: kubectl
  subject: Rollout/web
  git:
    Service/web: {}
    Rollout/web:
      spec: {strategy: {canary: null, blueGreen: {activeService: web, autoPromotionEnabled: false, previewReplicaCount: 1}}}
  before: [release, *paused]
  sleep: {skipped: a rollout is in progress}
  verdict: {files: reverted-on-deploy, awake: reverted-on-deploy, asleep: reverted-on-deploy}
  deploy: none
- name: rollouts-controller
  via: kubectl
  git: {Deployment/web: {metadata: {labels: {app.kubernetes.io/part-of: argo-rollouts}}}}
  sleep: {skipped: this namespace runs Argo Rollouts}
  verdict: *no-verdict

# CloudNativePG, which is a stand-in in both runs.
- name: postgres-nightly-backup
  via: argocd
  spec: *heal
  subject: Cluster/pg
  git: {ScheduledBackup/nightly: {metadata: {annotations: {clusternap/exclude: 'true'}}}}
  sleep: holds
  findings: [backup-fails-asleep]
- name: postgres-awake-in-git
  via: kustomization
  subject: Cluster/pg
  git: {Cluster/pg: {metadata: {annotations: {cnpg.io/hibernation: 'off'}}}}
  sleep: undone-at-once
- name: postgres-in-an-early-wave
  via: argocd
  spec: *heal
  subject: Cluster/pg
  git: {Cluster/pg: *early}
  sleep: holds
  deploy: waits-for-the-wake
  findings: [sync-waits-on-sleep]
- name: postgres-unhealthy
  via: kubectl
  subject: Cluster/pg
  git: {Cluster/pg: {spec: {imageName: 'example.invalid/pg:broken'}}}
  pods: 1
  sleep: {never-stops: WaitingForHealthy}
  wake: broken-before
