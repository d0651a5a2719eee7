# Put your image here and in the profile. The job's files and output must be URLs that every pod can reach.
#   kubectl create configmap tmrca-job --from-file=job.yaml --from-file=profile.yaml=configs/kubernetes.yaml
#   kubectl apply -f deploy/kubernetes
apiVersion: batch/v1
kind: Job
metadata:
  name: tmrca-driver
spec:
  # A run always resumes, so a lost driver is started again. A bad job is not.
  backoffLimit: 3
  podFailurePolicy:
    rules:
      - action: FailJob
        onExitCodes: {operator: In, values: [2]}
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: tmrca-driver
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: driver
          image: registry.example.org/tmrca-dask:0.1.0
          command: [tmrca, run, /job/job.yaml, --cluster, /job/profile.yaml]
          env:
            # The driver's pod owns its workers and their key, so they go when it does.
            - name: TMRCA_POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: TMRCA_POD_UID
              valueFrom: {fieldRef: {fieldPath: metadata.uid}}
          envFrom:
            - secretRef: {name: tmrca-storage, optional: true}
          resources:
            requests: {cpu: "1", memory: 8Gi}
            limits: {memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: job, mountPath: /job, readOnly: true}
      volumes:
        - name: job
          configMap: {name: tmrca-job}
