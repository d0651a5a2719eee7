# Worker pods, for a driver that runs in a pod itself: see deploy/kubernetes.
kind: kubernetes
workers: 32
options:                      # for each pod
  image: registry.example.org/tmrca-dask:0.1.0
  cores: 4
  memory: 8Gi
  container:                  # added to the container
    envFrom:
      - secretRef: {name: tmrca-storage, optional: true}   # the object store's credentials
  # pod:                      # added to the pod's spec
  #   nodeSelector: {pool: spot}
