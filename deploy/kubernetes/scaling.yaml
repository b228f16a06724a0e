apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: gaspath
spec:
  scaleTargetRef:
    name: gaspath
  # Never zero: the engines' metrics, and the rules on them, live in the workers.
  minReplicaCount: 1
  # One per partition; more would sit idle.
  maxReplicaCount: 12
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Each change moves partitions, whose state must be restored.
        scaleUp: {stabilizationWindowSeconds: 120}
        scaleDown: {stabilizationWindowSeconds: 900}
  triggers:
    - type: kafka
      metadata:
        # KEDA runs in its own namespace, so it needs the broker's full name.
        bootstrapServers: kafka.default.svc:9092
        consumerGroup: gaspath
        topic: gaspath.records
        lagThreshold: "500000"
        offsetResetPolicy: earliest
