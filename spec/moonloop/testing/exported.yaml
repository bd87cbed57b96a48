apiVersion: v1
kind: List
metadata:
  resourceVersion: ""
items:
  - apiVersion: apps/v1
    kind: ReplicaSet
    metadata:
      name: web-1
      namespace: shop
      uid: 7c1f0a52-0000-4000-8000-000000000001
      resourceVersion: "1001"
      generation: 4
      creationTimestamp: "2025-03-01T10:00:00Z"
      ownerReferences:
        - { apiVersion: apps/v1, kind: Deployment, name: web, uid: not-exported, controller: true }
      managedFields:
        - { manager: kube-controller-manager, operation: Update, fieldsType: FieldsV1, fieldsV1: {} }
    spec:
      template:
        metadata: { creationTimestamp: null }
    status: { replicas: 1 }
---
apiVersion: v1
kind: Pod
metadata:
  name: web-1-a
  namespace: shop
  ownerReferences:
    - { apiVersion: apps/v1, kind: ReplicaSet, name: web-1, uid: 7c1f0a52-0000-4000-8000-000000000001 }
