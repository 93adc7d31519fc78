# Set the image and the broker below, then:
#
#   kubectl create secret generic clicktide-serve --from-literal=token=$(openssl rand -hex 16)
#   kubectl apply -k deploy/kubernetes
#
# Kafka's credentials, such as CLICKTIDE_KAFKA_SASL_PASSWORD, go in a secret named clicktide-kafka.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - worker.yaml
  - serve.yaml
images:
  - name: clicktide
    newName: clicktide
    newTag: 0.1.0
configMapGenerator:
  - name: clicktide
    literals:
      - CLICKTIDE_BROKER=kafka:9092
      - CLICKTIDE_SHARDS=4
      - CLICKTIDE_KAFKA_PARTITIONS=12
