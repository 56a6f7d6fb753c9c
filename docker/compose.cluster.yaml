# Three Qdrant nodes and the HTTP service. See docs/servers.md.
name: roi-qdrant-cluster

x-node: &node
  extends: {file: compose.yaml, service: qdrant}
  environment:
    QDRANT__CLUSTER__ENABLED: "true"

services:
  qdrant:
    <<: *node
    command: ./qdrant --uri http://qdrant:6335

  qdrant-2:
    <<: *node
    command: ./qdrant --bootstrap http://qdrant:6335 --uri http://qdrant-2:6335
    depends_on:
      qdrant: {condition: service_healthy}
    ports: !reset []
    volumes:
      - qdrant-2:/qdrant/storage

  qdrant-3:
    <<: *node
    command: ./qdrant --bootstrap http://qdrant:6335 --uri http://qdrant-3:6335
    depends_on:
      qdrant-2: {condition: service_healthy}
    ports: !reset []
    volumes:
      - qdrant-3:/qdrant/storage

  search:
    extends: {file: compose.yaml, service: search}
    # Shards are placed when an index is created, on the nodes that have joined by then.
    depends_on:
      qdrant-3: {condition: service_healthy}

volumes:
  qdrant:
  qdrant-2:
  qdrant-3:
  data:
