apiVersion: v1
kind: Config
current-context: c
contexts: [{name: c, context: {cluster: k, user: u, namespace: shop}}]
clusters: [{name: k, cluster: {server: "https://cluster.test:6443/prefix", tls-server-name: api.test}}]
users:
  - name: u
    user:
      exec:
        apiVersion: client.authentication.k8s.io/v1
        command: ./plugin
        args: [a]
        env: [{name: A, value: b}]
        interactiveMode: Never
        provideClusterInfo: true
