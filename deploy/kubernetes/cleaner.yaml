# Deletes source files older than cleaner.age, once the output is proven to hold every row of them.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: radar-output-cleaner
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      template:
        metadata:
          labels: {app.kubernetes.io/component: cleaner}
        spec:
          restartPolicy: Never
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
            - name: cleaner
              image: radar-output-restructure
              args: [-F, /etc/radar-output/config.yaml, --log-format, json, --cleaner, --no-restructure]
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
