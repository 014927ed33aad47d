# One worker a pod, behind your own ingress. See docs/deployment.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: voxsieve
spec:
  selector:
    matchLabels: {app: voxsieve}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  template:
    metadata:
      labels: {app: voxsieve}
    spec:
      terminationGracePeriodSeconds: 335  # The preStop pause, the drain, and 30 s for last audio.
      automountServiceAccountToken: false
      enableServiceLinks: false  # They would set VOXSIEVE_PORT to the Service's URL.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: voxsieve
          image: voxsieve:0.1.0  # Build the Dockerfile, push it, and put its name here.
          # With an empty secret each pod would make a token of its own.
          command: [sh, -c, ': "${VOXSIEVE_TOKEN:?is empty}" && exec voxsieve serve']
          env:
            - name: VOXSIEVE_TOKEN
              valueFrom:
                secretKeyRef: {name: voxsieve, key: token}
            - name: VOXSIEVE_DRAIN_SECONDS
              value: "300"
            # So that uploads and results fit the volume `tmp`.
            - {name: VOXSIEVE_MAX_UPLOADS, value: "4"}
            - {name: VOXSIEVE_MAX_UPLOAD_MIB, value: "128"}
            - {name: VOXSIEVE_MAX_RESULT_MIB, value: "350"}
          ports:
            - {name: http, containerPort: 8000}
          resources:
            # No CPU limit: throttling stops a process for tens of milliseconds at a time.
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 3Gi}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            preStop:
              exec:
                command: [sleep, "5"]  # Until balancers have stopped sending newcomers here.
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: voxsieve
spec:
  selector: {app: voxsieve}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: voxsieve
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: voxsieve}
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 600  # Removing a pod ends the calls that outlast its drain.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: voxsieve
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: voxsieve}
