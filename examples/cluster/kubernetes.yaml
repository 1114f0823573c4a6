# Eight nodes and their Valkey. Push the Dockerfile's image, name it below, and run:
#   kubectl create secret generic medusa --from-literal=password="$(openssl rand -hex 16)"
#   kubectl apply -f kubernetes.yaml
apiVersion: v1
kind: Service
metadata:
  name: medusa-valkey
spec:
  selector: { app: medusa-valkey }
  ports: [{ port: 6379 }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: medusa-valkey
spec:
  serviceName: medusa-valkey
  selector:
    matchLabels: { app: medusa-valkey }
  template:
    metadata:
      labels: { app: medusa-valkey }
    spec:
      containers:
        - name: valkey
          image: valkey/valkey:8
          args: [--requirepass, $(PASSWORD), --appendonly, "yes", --dir, /data]
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef: { name: medusa, key: password }
          readinessProbe:
            tcpSocket: { port: 6379 }
          resources:
            requests: { cpu: 500m, memory: 1Gi }
          volumeMounts: [{ name: data, mountPath: /data }]
  # The results outlive the nodes, and this pod too.
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 2Gi }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: medusa
spec:
  completionMode: Indexed
  completions: 8
  parallelism: 8
  # A node that starts before Valkey is ready exits with 6, and is tried again.
  backoffLimitPerIndex: 6
  podFailurePolicy:
    rules:
      # A test failed: the result is in, and the other nodes finish their own reports.
      - action: FailIndex
        onExitCodes: { operator: In, values: [7] }
      - action: Ignore
        onPodConditions: [{ type: DisruptionTarget }]
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: medusa
          image: medusa-vault
          imagePullPolicy: IfNotPresent
          # Each node draws its own seed, so one that is restarted does not repeat itself.
          args: [fuzz, --workers, "4", --test-limit, "0", --timeout, "86400"]
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef: { name: medusa, key: password }
            - name: MEDUSA_CLUSTER
              value: redis://:$(PASSWORD)@medusa-valkey:6379
          resources:
            requests: { cpu: "4", memory: 2Gi }
