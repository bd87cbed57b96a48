apiVersion: v1
kind: Config
current-context: c
contexts: [{name: c, context: {cluster: k, user: u, namespace: shop}}]
clusters: [{name: k, cluster: {server: "https://cluster.test:6443/prefix", tls-server-name: api.test}}]
users:
  - name: u
    user:
      tokenFile: token
      as: someone
      as-groups: [a]
      as-user-extra: {a/b: [c]}
