# What the driver may do: start and stop its workers, and store their key.
# Whoever can create pods can read a namespace's secrets, so give it a namespace of its own.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tmrca-driver
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tmrca-driver
rules:
  - apiGroups: [""]
    resources: [pods, secrets]
    verbs: [create, get, list, delete]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tmrca-driver
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tmrca-driver
subjects:
  - kind: ServiceAccount
    name: tmrca-driver
