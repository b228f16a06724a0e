apiVersion: apps/v1
kind: Deployment
metadata:
  name: gaspath
spec:
  # No replica count: KEDA owns it.
  selector:
    matchLabels: {app.kubernetes.io/name: gaspath}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gaspath}
    spec:
      automountServiceAccountToken: false
      # Kubernetes would put GASPATH_* variables of its own among the worker's settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: gaspath:0.1.0
          args: [run, --model, /model/fleet.model, --metrics-host, 0.0.0.0, --metrics-port, "9464"]
          env:
            - {name: GASPATH_BOOTSTRAP_SERVERS, value: "kafka.default.svc:9092"}
          envFrom:
            - secretRef: {name: gaspath-kafka, optional: true}
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 1536Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: model, mountPath: /model, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: model
          configMap: {name: gaspath-model}
        - name: tmp
          emptyDir: {}
---
# For Prometheus to find each worker, ready or not.
apiVersion: v1
kind: Service
metadata:
  name: gaspath
  labels: {app.kubernetes.io/name: gaspath}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: gaspath}
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gaspath
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: gaspath}
