# Exposes a cluster named `metrics` for writes and queries alone. Every other path of port 7201 is M3's admin API, with
# which anybody could delete a namespace. Add TLS and a login, in the way that your ingress controller has them.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: metrics
spec:
  rules:
    - host: metrics.example.com
      http:
        paths:
          - path: /api/v1/prom/remote/write
            pathType: Exact
            backend: &coordinators
              service: {name: m3coordinator-metrics, port: {number: 7201}}
          - {path: /api/v1/prom/remote/read, pathType: Exact, backend: *coordinators}
          - {path: /api/v1/query, pathType: Exact, backend: *coordinators}
          - {path: /api/v1/query_range, pathType: Exact, backend: *coordinators}
          - {path: /api/v1/series, pathType: Exact, backend: *coordinators}
          - {path: /api/v1/labels, pathType: Exact, backend: *coordinators}
          - {path: /api/v1/label, pathType: Prefix, backend: *coordinators}
