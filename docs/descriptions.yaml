# The descriptions that the code lacks. `make docs` refuses a name that is missing here, or that the code no longer has.

# The labels and annotations that users write, in the order of the page.
keys:
  unstale.dev/paused: >-
    Stops Unstale's writes for this object or Namespace. Any value but `false` pauses, so it can hold the reason.
  unstale.dev/mode: >-
    `audit` reports writes instead of making them. On a Namespace, `audit` or `enforce` overrides the policy.
  unstale.dev/notify: "`true` makes this Secret in the home namespace a receiver of notifications."
  install.unstale.dev/name: The chart sets it, and the commands find the installation by it.

  unstale.dev/rollout: >-
    `true` restarts the workload, or every workload in the Namespace, when its inputs change. `false` opts out.
  unstale.dev/run-on-change: "`true` starts one Job whenever the CronJob's inputs change."
  unstale.dev/also: Further inputs in the same namespace, as in `configmap/a, secret/b`. They may be absent.
  unstale.dev/except: Inputs that never cause a restart, as in `secret/tls`.
  unstale.dev/reloads: Mounted inputs that the program reads again by itself, as in `configmap/trust`.
  unstale.dev/settle: How long to wait after the first change, so that several changes share one restart.
  unstale.dev/window: >-
    When restarts may begin, as in `Mon-Fri 02:00-04:00 Europe/Berlin`. Join several with `;`.
  unstale.dev/bake: How long the new pods must stay available before the rollout counts as successful.
  unstale.dev/after: Workloads in the same namespace that restart first, as in `statefulset/db`.

  unstale.dev/mirror: "`true` keeps copies of this object in other namespaces."
  unstale.dev/to: The namespaces that get a copy, as in `*, !kube-*`.
  unstale.dev/to-selector: >-
    A label selector for those namespaces. If `to` is given too, a namespace must match both.
  unstale.dev/as: The name of the copies. The default is the source's name.
  unstale.dev/keys: The keys to copy, by default all. `a=b` copies the key `a` under the name `b`.
  unstale.dev/copy-labels: The labels to copy. Unstale's own and the opt-in labels are never copied.
  unstale.dev/copy-annotations: >-
    The annotations to copy. Unstale's, Reflector's and kubectl's `last-applied-configuration` are never copied.
  unstale.dev/pull-secret-for: The ServiceAccounts that get each copy in their `imagePullSecrets`.
  unstale.dev/prune: "`true` deletes copies that are no longer wanted."
  unstale.dev/accept-from: >-
    On a Namespace, the namespaces that may mirror into it. On a ConfigMap or Secret, the sources that may write
    into it, as `NAMESPACE/NAME`.
  unstale.dev/first: The namespaces that get a new version before the others. It implies `keep-good`.
  unstale.dev/keep-good: "`true` keeps a snapshot of the last good content, for `unstale undo`."
  unstale.dev/promoted: >-
    `unstale promote` and `unstale undo` write this digest of the content, which lets that version pass stages and holds.

  bundle.unstale.dev/: "`true` makes this object a source of the CA bundle NAME."
  unstale.dev/source-key: >-
    On a source, the one key to read, or `*` for all. The default is every key of a ConfigMap, and `ca.crt` of a Secret.
  unstale.dev/distrust: On a source, `true` removes its certificates from every target of its bundles at once.
  unstale.dev/inject-bundle: Keeps this object filled with the CA bundle that the value names.
  unstale.dev/formats: The formats to write, out of `pem`, `pkcs12` and `jks`. The default is `pem`.
  unstale.dev/bundle-key: The key for PEM. The default is `ca-bundle.crt`.
  unstale.dev/pkcs12-key: The key for the PKCS#12 store. The default is `truststore.p12`.
  unstale.dev/pkcs12-password: >-
    Its password, of 1 to 128 printable ASCII characters. By default it has none. With one, Java needs 8u301 or 11.0.12.
  unstale.dev/jks-key: The key for the JKS store. The default is `truststore.jks`.
  unstale.dev/jks-password: Its password, of 1 to 128 printable ASCII characters. The default is `changeit`.
  unstale.dev/public-roots: "`true` adds Mozilla's public roots, from the `certifi` package in the image."
  unstale.dev/drop-expired: "`true` leaves out each certificate from the moment it expires."
  unstale.dev/drop-non-ca: >-
    `true` leaves out certificates that are not CAs. A self-issued certificate of version 1 counts as a CA.
  unstale.dev/overlap: How long a removed CA stays in this target, at most `366d`.
  config.openshift.io/inject-trusted-cabundle: "`true` keeps the cluster's trusted CAs in the key `ca-bundle.crt`."

  unstale.dev/inject-proxy: "`true` keeps the proxy variables in this object."
  unstale.dev/node-proxy: "`true` gives the proxy variables to the services on the pool's nodes, which reboots them."
  unstale.dev/accept-proxy-credentials: "`true` lets Secrets in this Namespace get a proxy URL that holds a password."

  unstale.dev/kubeconfig: "`true` keeps a token Secret and a kubeconfig Secret for this account."
  unstale.dev/token-secret: The name of the token Secret. The default is `ACCOUNT-token`.
  unstale.dev/kubeconfig-secret: The name of the kubeconfig Secret. The default is `CLUSTER-kubeconfig`.
  unstale.dev/cluster-name: >-
    The cluster's name. The default is OpenShift's infrastructure name, or else `cluster`.
  unstale.dev/server: >-
    The API server's URL. The default is the address of the Service `default/kubernetes`, or with plain names in
    `only-namespaces`, `https://kubernetes.default.svc:443`.

  unstale.dev/accept-derivation: Lets the Derivation of this name write into an object that it did not create.

  unstale.dev/hosted-trust: "`true` rolls the hosted cluster's workers when the content of its CA ConfigMaps changes."

# Those that Unstale writes.
records:
  unstale.dev/managed: A label on each object that Unstale created. It names the function.
  unstale.dev/owner: >-
    An annotation on those objects. Its JSON (version 1) names the object that asked for this one, and this one itself,
    so that someone's copy is not taken for Unstale's.
  unstale.dev/admitted: >-
    An annotation on a target that an admission webhook changes. Its JSON (version 1) lists the changed fields, with a
    keyed digest of their values.
  unstale.dev/due: An annotation with the time, in RFC 3339, at which Unstale has to process the object again.
  unstale.dev/poll-until: >-
    A label on workloads and snapshots. Until this Unix time, they are checked every fifteen seconds.
  unstale.dev/inputs: >-
    An annotation on workloads and CronJobs. Its JSON (version 3) holds the digest of each input, the last restart, any
    restart that waits, and the counts of an audit. Versions 1 and 2 are still read.
  unstale.dev/inputs-id: A label on workloads with a digest of those digests, by which a rollback is noticed.
  unstale.dev/restarted-for: The annotation on the pod template whose change restarts the pods.
  unstale.dev/waiting: A label on a workload whose restart waits for another workload, or is held back.
  unstale.dev/mirror-of: A label on copies and snapshots, with a digest of the source's name.
  unstale.dev/mirrored-keys: An annotation on an object that accepts a source. It lists the keys that came from there.
  unstale.dev/version: An annotation on the copies of a staged source, with a digest by which tampering is noticed.
  unstale.dev/snapshot: The label of a snapshot of the last good content.
  unstale.dev/trial: >-
    An annotation on a snapshot. Its JSON (version 1) has digests of the good, the present and the last staged
    version, and says why the present one is held.
  unstale.dev/added-pull-secrets: An annotation on a ServiceAccount. It lists the `imagePullSecrets` that Unstale added.
  unstale.dev/has-pull-secrets: A label on a ServiceAccount that has such entries.
  pull.unstale.dev/: A label on that ServiceAccount for each entry.
  from.unstale.dev/: A label on a bundle's target for each source, by which it is found when the source is deleted.
  unstale.dev/fallback: An annotation on a trusted-CA ConfigMap while it holds the fallback bundle.
  unstale.dev/derived-by: A label on the target of a Derivation, with a digest of the Derivation's name.
  unstale.dev/derived-keys: An annotation on such a target, if it has other keys too. It lists the Derivation's keys.
  unstale.dev/derived-from: An annotation on such a target, with a keyed digest that saves running slow templates again.
  unstale.dev/keep: An annotation on such a target, which is `true` if it outlives the Derivation.
  unstale.dev/token-reissued: An annotation on a token Secret, from the removal of a rejected token until one is accepted.

policy:
  mode:
    meaning: With `audit`, Unstale [reports each write](../guides/audit.md) instead of making it.
    default: "`enforce`"
  functions:
    meaning: The functions that are on. Turning one off deletes nothing.
    default: all
  only-namespaces:
    meaning: >-
      Unstale works only in these namespaces and its own, and writes nothing cluster-scoped. Plain names work with
      Roles alone, and a wildcard needs the ClusterRoles.
    default: everywhere
  rollout-namespaces:
    meaning: In these namespaces every workload [restarts](../guides/restart.md) for its inputs, with no label.
    default: none
  settle:
    meaning: The [settle period](../guides/timing.md) where neither the workload nor its Namespace sets one.
    default: unset
  window:
    meaning: The [window](../guides/timing.md) where neither the workload nor its Namespace sets one.
    default: any time
  bake:
    meaning: The [bake time](../guides/failures.md) where neither the workload nor its Namespace sets one.
    default: unset
  max-rollouts:
    meaning: How many of Unstale's rollouts may [run at once](../guides/timing.md#limit-how-many-run-at-once).
    default: no cap
  loop-limit:
    meaning: After how many restarts in a row [a loop](../guides/loops.md) is slowed down.
    default: "`10`"
  mirror-namespaces:
    meaning: Sources in these namespaces may be [mirrored](../guides/mirror.md) anywhere, like those in the home namespace.
    default: none
  bundle-namespaces:
    meaning: These namespaces may supply CAs to [bundles](../guides/ca-bundles.md), like the home namespace.
    default: none
  input-kinds:
    meaning: The [kinds that Derivations may read](../guides/derivations.md#read-other-kinds) besides ConfigMaps and Secrets.
    default: none
  workload-kinds:
    meaning: An [operator's own kinds](../guides/other-workloads.md#an-operators-own-kinds) that may opt in to restarts.
    default: none
  compat:
    meaning: The [other controllers](peers.md) whose annotations Unstale honours.
    default: none
  proxy-from:
    meaning: The part of the Proxy that [the values come from](../guides/proxy.md).
    default: "`status` where OpenShift's network operator is installed, otherwise `spec`"

components:
  crds: Derivations and FreshnessReports, with their CRDs. The chart has it on, as `crds.enabled`.
  knative-services: Restarting Knative Services. Helm turns it on if the cluster serves them.
  argo-rollouts: Restarting Argo Rollouts. Helm turns it on if the cluster serves them.
  openshift: Reading OpenShift's configuration, and restarting DeploymentConfigs. Helm turns it on if the cluster serves them.
  hypershift: Reading HostedClusters and NodePools. Helm turns it on if the cluster serves them.
  node-proxy: Proxy settings on nodes, beside `openshift`. **It is root on every node.**
  hosted-trust: CAs on hosted workers, beside `hypershift`. **It is root on every hosted node.**
  proxy-crd: Unstale's own Proxy kind, with its CRD, for clusters other than OpenShift.
  run-on-change: Starting a Job for each change. **A right to create Jobs is a right to run pods.**
  pull-secrets: Adding mirrored pull secrets to ServiceAccounts.
  cluster-trust-bundles: ClusterTrustBundles as targets, which every pod may trust. Reading them needs no component.
  secrets-store-csi: Restarting for a rotation by the Secrets Store CSI driver.

metrics:
  unstale_target_not_fresh: 1 for each target that is not fresh.
  unstale_target_not_fresh_since_timestamp_seconds: When that target entered its state.
  unstale_unnamed_targets: The targets that are not fresh and have no series of their own.
  unstale_target_states: The number of targets in each state.
  unstale_paused: 1 while the home Namespace is paused. The series about targets then keep their last values.
  unstale_sweep_record_readable: 1 if the ledgers could be read. At 0, the series about targets and sweeps are absent.
  unstale_last_sweep_timestamp_seconds: When a full sweep last succeeded, or 0 for never.
  unstale_last_sweep_targets: The targets in the last sweep.
  unstale_bundle_expiry_timestamp_seconds: When the first certificate of a bundle expires.
  unstale_watch_queue_depth: The events that the functions have not acknowledged yet.
  unstale_watch_oldest_event_seconds: The age of the oldest such event.
  unstale_watch_deliveries_total: The attempts to deliver an event.
  unstale_watch_watches: The watches on the API server.
  unstale_watch_gaps_total: The watches that could not resume, each of which causes a sweep.
  unstale_watch_filtered_total: The changes that were not sent, because nothing uses their objects.
  unstale_watch_remembered: The objects whose names are kept for that filter.
  unstale_watch_overflows_total: The times that the queue was full.
  unstale_watch_timers: The objects that are due to be processed at a later time.
  unstale_watch_timers_dropped_total: The timers that were left to a sweep, for lack of room.
  unstale_events_total: The events that were answered, by HTTP status.
  unstale_events_in_flight: The events that are being handled.
  unstale_reconcile_seconds: The time that one event took.
  unstale_targets_total: The targets that were reconciled.
  unstale_sweep_caught_total: The changes that a sweep made because no event had.
  unstale_sweep_finished_timestamp_seconds: When this replica last finished a sweep, or 0 for never.
  unstale_api_requests_total: The requests to the API server. The code 0 means that no answer came.
  unstale_conflicts_total: The writes that met a conflict and were tried again.
  unstale_notifications_total: The messages for receivers of notifications.
  unstale_seen_expiry_timestamp_seconds: When the first certificate of a bundle expires, as this replica last saw it.

reasons:
  Audit: Audit mode withholds this write.
  BadCertificate: A source of certificates is damaged or holds a private key. The last good bundle stays.
  BadDigestKey: The Secret that keys the digests is damaged. A new key gives each workload a new baseline.
  BadPolicy: The policy is invalid or was deleted, so nothing is written anywhere.
  BadProxy: The Proxy has a value that cannot be used. The last good values stay.
  BadSource: The annotations of this copy's source do not parse, so the copy stays as it is.
  BadTemplate: A template of the Derivation fails. The message gives the key, the line and the column.
  BadValue: A label or annotation has a value that makes no sense.
  Baking: The new pods are up, and have yet to stay available for the bake time.
  BaselineRecorded: Unstale has recorded digests of the workload's inputs, and restarted nothing.
  CertificateExpired: A certificate has expired, and is left out of the bundle.
  ChangedByAdmission: An admission webhook changed what Unstale wrote. Unstale accepts the change, and warns once.
  ClusterMissing: The NodePool's HostedCluster does not exist. The pool keeps its configuration.
  ClusterPaused: The HostedCluster is paused, so the change waits.
  ConfigListFull: The NodePool's `spec.config` already has ten entries.
  ConfigMissing: The NodePool gets its entry once Unstale's ConfigMap exists.
  Cycle: A Derivation's target is among its own inputs, perhaps by way of other objects.
  DigestKeyLost: The key for digests was replaced, so a change may have been missed. Restart the workload if its Secrets changed meanwhile.
  DroppedByAdmission: An admission webhook removes a key that Unstale writes.
  EmptyBundle: No source in an allowed namespace has the bundle's label.
  Fight: Another writer keeps undoing Unstale's write, so Unstale has backed off.
  FirstBaseline: The pods started before their input was last written, and that write came before the baseline.
  FixedRevisionName: The Knative Service names its own Revision, so its template cannot be changed.
  Frozen: Unstale's node configuration overrides the cluster's own, and is no longer updated.
  HeldBack: The same change has failed elsewhere, so this restart is held.
  ImmutableInput: An immutable input was replaced, and a kubelet may still serve the old data.
  InputMissing: A required input or key is missing. New pods could not start, so nothing restarts.
  InputNotFollowed: Unstale may not read an input. Turn on the component that is named, or list the input in `unstale.dev/except`.
  InternalError: Unstale has met a fault of its own.
  JobDue: The Job for a change has yet to be created or started.
  KindNotAllowed: A Derivation reads a kind that the policy does not list.
  LaterRelease: A later release of Unstale wrote this object's record.
  LeftoverKeys: A key that Unstale or trust-manager once wrote is no longer updated.
  ManagedBundleAbsent: OpenShift's own CA bundle is absent or out of reach, so the ConfigMap keeps its content.
  Missing: The target does not exist yet.
  NameTaken: An object of the target's name belongs to someone else.
  NeverCopied: The source asks for a label or annotation to be copied that Unstale never copies.
  NeverMirrored: Service-account tokens and snapshots are not copied.
  NewPods: The pods have an earlier template, but started after their inputs were written.
  NoBaseline: The workload has opted in, and Unstale has yet to record its inputs.
  NoConsent: The receiving namespace has not agreed to this copy.
  NoEffect: A setting does nothing where it stands. The message says why.
  NoRole: The pool selects no role of its own, so a MachineConfig would reboot other pools.
  NoSources: The bundle has no source, so it holds only the public roots.
  NoTarget: The object no longer belongs to a Derivation.
  NoTemplate: The Argo Rollout has no pod template that Unstale may change.
  NodesBehind: A pool has yet to update all its nodes.
  NotACA: A certificate is not a CA, and is left out of the bundle.
  NotASupplier: The object has a bundle's label, but its namespace may not supply CAs.
  NotForServers: A certificate's trust settings rule it out for servers, so it is left out of the bundle.
  NotHonoured: Unstale would not honour this annotation of another controller.
  NotOffered: The object accepts a source that does not select its namespace, or that lacks consent.
  NotOptedIn: The workload has not opted in, and its pods started before their input was last written.
  NotPermitted: A function tried a write that Unstale's own safety rules forbid.
  NotPromoted: The pods read Flagger's copy of the input, which Flagger writes on promotion.
  NotReloaded: The kubelet may not yet have refreshed a file that the program reloads. This lasts two minutes.
  NothingFollows: Nothing is derived from the object that `--from` names.
  OldPods: Pods from before the restart still exist.
  OperatorBehind: OpenShift's network operator has yet to put the new certificates into its bundle.
  OrderCycle: Workloads wait for each other through `unstale.dev/after`.
  Orphaned: Unstale created this object, and nothing asks for it any more. The message says why it is kept.
  OutOfScope: Something that the target needs lies outside the policy's `only-namespaces`.
  Outdated: The target differs from what its sources give.
  OutsideWindow: The restart waits for its window to open.
  OwnSource: The object is a target of a bundle, so it does not count as a source of that bundle.
  OwnedElsewhere: Another of Unstale's functions already writes this object.
  Paused: The target, a source or a Namespace is paused, or the function is off.
  PodsFailing: The new pods crash, cannot be configured, or are killed for memory.
  PodsLost: Pods stopped being available soon after the rollout.
  PodsNotReplaced: The workload is paused, partitioned, set to `OnDelete`, or has its traffic pinned, so its old pods stay.
  PoolHalted: The NodePool rejects its configuration.
  PoolWithoutStatus: The content is right, but the pool has no status that shows what its nodes have.
  ProxyCredentials: The proxy's URL holds a password, which this target may not get.
  PublicRootsOnly: A source is bad, so an empty target got only the public roots, to let its pods start.
  Queued: The restart waits for a slot under `max-rollouts`.
  RecordRewound: The workload's manifest holds Unstale's own annotations. Remove them from it.
  ReloadDeclared: The program is declared to reload the file, which Unstale cannot prove.
  ReportOutdated: Your rights reach only to the namespace's report, and no recent sweep has confirmed it.
  Reported: The answer comes from the namespace's FreshnessReport.
  RestartDue: An input has changed, and the workload has not been restarted yet.
  RestartLoop: Each restart was followed by another change, so restarts are being spaced out.
  RestartUndone: Another writer removed the restart from the pod template.
  Restarted: Unstale has changed the pod template, to restart the pods.
  RolledBack: The workload was rolled back after a restart, so its pods may have old values.
  RolloutFinished: All the workload's pods have been replaced.
  RolloutFollowed: Unstale has recorded how far the rollout has got.
  RolloutInProgress: The pods have not all been replaced yet.
  RolloutStuck: The rollout has made no progress within its deadline, or its controller calls it failed.
  RolloutsUnseen: A Deployment with no replicas may serve an Argo Rollout, and Unstale may not list those.
  SecretInConfigMap: A template would put a Secret's value into a ConfigMap.
  ServiceAccountToken: A Derivation has a service-account token as an input or as its target.
  Settling: The restart waits for further changes, or for the rest of an upgrade.
  SharedKey: A manifest has a field that Unstale changes, so its next server-side apply will [conflict](../guides/gitops.md#conflicts-with-server-side-apply).
  SourceExcluded: The policy no longer covers a source of the bundle, so the bundle stays as it is.
  SourceMissing: A source, or one of its keys, does not exist. The last good content stays.
  StageFailed: A workload in the first stage has failed, so the other copies keep the old content.
  StageUnproven: No opted-in workload in the first stage restarts for this change, so the other copies keep the old content.
  Staged: The copy keeps its content until the new version has passed the first stage.
  StatusBehind: OpenShift's network operator has yet to compute the Proxy's status. It keeps the old values if it rejects the spec.
  StillListed: Unstale's ConfigMap is deleted once no NodePool lists it.
  TemplateLimit: A template exceeds a [limit](templates.md#limits).
  TemplateQuota: The namespace's templates have used their time for this minute, and go on by themselves.
  Terminating: The object is being deleted, and is created again afterwards.
  TokenPending: Kubernetes has yet to fill the token Secret.
  TokenRejected: The API server does not accept the token, and a new one would not help.
  TokenUnverified: Unstale may not review the token, so it has checked only the token's claims.
  TooLarge: The result does not fit in an object, or the inputs exceed a [limit](../operate/limits.md#sizes).
  TooManySources: The bundle has more than 100 sources.
  TwoBundles: The ConfigMap has both OpenShift's label and `unstale.dev/inject-bundle`.
  Unavailable: The API server could not be reached. The event is sent again.
  Undated: Nothing shows whether the pods are older than their input.
  Unknown: A later release stored a reason that this one does not know.
  UnknownKey: A label or annotation is mistyped, or stands in the wrong place.
  Unreadable: An object may not be read, or a ledger is damaged.
  UnseenEdit: An input was written after the report that stands in for what you may not read.
  Unwanted: The object is no longer asked for, and is due to be deleted.
  UpstreamBehind: An input that Unstale maintains has yet to be brought up to date.
  UpstreamStuck: An input that Unstale maintains is wrong, and cannot be repaired.
  WaitingForOther: The restart waits for a workload in `unstale.dev/after`.
  WaveLeftovers: Wave's owner references have yet to be removed from the workload's inputs.
  WriteDenied: RBAC, a quota or an admission policy refused the write.
  WriteFailed: The API server failed the write, as it does behind a webhook that is down. Each sweep tries again.
  WrongType: A Secret does not have the type that its source, its Derivation or its use as a pull secret calls for.
