# The ranking API and the dashboard. Each pod holds a copy of the learner.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: clicktide-serve
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: clicktide, app.kubernetes.io/component: serve}
  template:
    metadata:
      labels: {app.kubernetes.io/name: clicktide, app.kubernetes.io/component: serve}
    spec:
      # A service's own variables, such as CLICKTIDE_SERVE_PORT, would be read as settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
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
            matchLabels: {app.kubernetes.io/name: clicktide, app.kubernetes.io/component: serve}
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
        - name: serve
          image: clicktide:0.1.0
          args: [serve, --host, 0.0.0.0]
          envFrom:
            - configMapRef: {name: clicktide}
            - secretRef: {name: clicktide-kafka, optional: true}
          env:
            - name: CLICKTIDE_SERVE_TOKEN
              valueFrom:
                secretKeyRef: {name: clicktide-serve, key: token}
          ports:
            - {name: http, containerPort: 8080}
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
  name: clicktide-serve
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: clicktide, app.kubernetes.io/component: serve}
---
apiVersion: v1
kind: Service
metadata:
  name: clicktide-serve
spec:
  selector: {app.kubernetes.io/name: clicktide, app.kubernetes.io/component: serve}
  ports:
    - {name: http, port: 80, targetPort: http}
