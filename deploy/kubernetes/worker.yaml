apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: worker
spec:
  # Change it together with the count in GIFTROOM_WORKER_SHARE. More than one a shard gains nothing.
  replicas: 2
  serviceName: worker
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: worker}
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: giftroom
          command: [celery, -A, giftroom.celery, worker, --without-gossip, --without-mingle]
          ports:
            - {name: metrics, containerPort: 9100}
          envFrom:
            - configMapRef: {name: giftroom}
            - secretRef: {name: giftroom}
          env:
            - name: POD_INDEX
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}
            - {name: GIFTROOM_WORKER_SHARE, value: $(POD_INDEX)/2}
            - {name: GIFTROOM_WORKER_METRICS, value: "0.0.0.0:9100"}
          # They show that the process runs. The backlog's alert shows that it drains.
          startupProbe:
            httpGet: {path: /metrics, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 45
          livenessProbe:
            httpGet: {path: /metrics, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: worker
spec:
  clusterIP: None
  selector: {app: worker}
  ports:
    - {name: metrics, port: 9100, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: worker
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: worker}
