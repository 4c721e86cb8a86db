# Lets ../kubernetes use these same files.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: gateway
    files: [nginx.conf, cache.conf, limits.conf, problems.conf, proxy.conf, upstream.conf]
