apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Namespace
    metadata: { name: shop, labels: { tier: web } }
  - apiVersion: v1
    kind: Namespace
    metadata: { name: batch }
  - apiVersion: v1
    kind: Secret
    metadata:
      name: registry
      namespace: default
      labels: { copy.example.com/source: "true" }
      annotations: { copy.example.com/to: tier=web }
    type: Opaque
    stringData: { token: first }
