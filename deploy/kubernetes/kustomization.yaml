# MySQL, both Redis servers and the two secrets are yours. docs/deployment.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: giftroom

resources:
  - ../nginx
  - migrate.yaml
  - web.yaml
  - worker.yaml
  - beat.yaml
  - gateway.yaml

images:
  - name: giftroom
    newName: registry.example.com/giftroom
    newTag: 0.1.0

configMapGenerator:
  - name: giftroom
    literals:
      - GIFTROOM_ALLOWED_HOSTS=gifts.example.com
    options:
      labels: {giftroom/step: migrate}
  - name: gateway
    behavior: merge
    files: [upstream.conf]
