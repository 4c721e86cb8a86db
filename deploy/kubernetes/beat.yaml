# Two beats would run everything twice. Unlike a Deployment, this never starts a second pod
# before the first is gone.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: beat
spec:
  replicas: 1
  serviceName: beat
  selector:
    matchLabels: {app: beat}
  template:
    metadata:
      labels: {app: beat}
    spec:
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: beat
          image: giftroom
          command: [celery, -A, giftroom.celery, beat]
          envFrom:
            - configMapRef: {name: giftroom}
            - secretRef: {name: giftroom}
          resources:
            requests: {cpu: 50m, memory: 192Mi}
            limits: {memory: 512Mi}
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
  name: beat
spec:
  clusterIP: None
  selector: {app: beat}
