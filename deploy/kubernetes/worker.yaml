# Workers keep nothing on disk, so they need no volume claim and no stable name.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: clicktide-worker
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: clicktide, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: clicktide, app.kubernetes.io/component: worker}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9100"
    spec:
      # A service's own variables, such as CLICKTIDE_SERVE_PORT, would be read as settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: clicktide, app.kubernetes.io/component: worker}
      volumes:
        - {name: kernels, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
      initContainers:
        # The image's compiled kernels, moved to where they can be added to.
        - name: kernels
          image: clicktide:0.1.0
          command: [cp, -R, /var/cache/clicktide/., /kernels]
          volumeMounts:
            - {name: kernels, mountPath: /kernels}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: worker
          image: clicktide:0.1.0
          args: [worker, --port, "9100"]
          envFrom:
            - configMapRef: {name: clicktide}
            - secretRef: {name: clicktide-kafka, optional: true}
          env:
            - {name: CLICKTIDE_MONITOR_HOST, value: 0.0.0.0}
          ports:
            - {name: http, containerPort: 9100}
          volumeMounts:
            - {name: kernels, mountPath: /var/cache/clicktide}
            - {name: tmp, mountPath: /tmp}
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: clicktide-worker
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: clicktide, app.kubernetes.io/component: worker}
