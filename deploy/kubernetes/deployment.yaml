apiVersion: apps/v1
kind: Deployment
metadata:
  name: radar-output
spec:
  replicas: 3
  selector:
    matchLabels: {app.kubernetes.io/name: radar-output, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/component: worker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 101
        runAsGroup: 101
        fsGroup: 101
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: config, configMap: {name: radar-output}}
        - {name: tmp, emptyDir: {}}
      containers:
        - name: worker
          image: radar-output-restructure
          args: [-F, /etc/radar-output/config.yaml, --log-format, json, --service, --listen, ":8080"]
          envFrom:
            - secretRef: {name: radar-output}
          volumeMounts:
            - {name: config, mountPath: /etc/radar-output, readOnly: true}
            - {name: tmp, mountPath: /tmp}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
