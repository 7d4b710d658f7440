# An untested starting point; see docs/tested.md.
#
# A sync every five minutes on a throw-away pod, into Glue and S3. Build the Dockerfile's image, and:
#   kubectl create secret generic firn --from-literal=SOURCE_PASSWORD=...
apiVersion: v1
kind: ServiceAccount
metadata:
  name: firn
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/firn
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: firn
data:
  firn.yaml: |
    name: shop
    source:
      type: postgres
      url: postgresql://firn@db.example.com/shop
      password: ${SOURCE_PASSWORD}
    lake:
      catalog:
        type: glue
        warehouse: s3://example-lake/warehouse
        client.region: eu-west-1
    cache-dir: /var/cache/firn
    maintenance:
      budget: 45s
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: firn
spec:
  schedule: "*/5 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # The next run is the retry.
      backoffLimit: 0
      template:
        spec:
          serviceAccountName: firn
          restartPolicy: Never
          terminationGracePeriodSeconds: 60
          securityContext:
            runAsNonRoot: true
            fsGroup: 10001
          containers:
            - name: firn
              image: registry.example.com/firn:0.1.0
              # A first copy that takes longer goes on in the next run.
              args: [sync, --for, 4m]
              envFrom:
                - secretRef:
                    name: firn
              resources:
                requests: {cpu: "2", memory: 4Gi}
                limits: {memory: 4Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
              volumeMounts:
                - {name: pipeline, mountPath: /etc/firn}
                - {name: cache, mountPath: /var/cache/firn}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - name: pipeline
              configMap: {name: firn}
            - name: cache
              emptyDir: {}
            - name: tmp
              emptyDir: {}
