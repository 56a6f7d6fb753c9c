# Three Qdrant nodes and the HTTP service. See docs/docker.md.
name: roi-qdrant-cluster

x-node: &node
  extends: {file: compose.yaml, service: qdrant}
  environment:
    QDRANT__CLUSTER__ENABLED: "true"
    # Two nodes hold a write before it is acknowledged. With only two replicas, one loss would stop writes.
    QDRANT__STORAGE__COLLECTION__REPLICATION_FACTOR: "3"
    QDRANT__STORAGE__COLLECTION__WRITE_CONSISTENCY_FACTOR: "2"
  networks:
    default:
      aliases: [qdrant-nodes] # one name for whichever nodes are running

# A node that cannot start holds up no other, and not the service.
x-if-it-starts: &if-it-starts {condition: service_healthy, required: false}

services:
  qdrant:
    <<: *node
    command: ./qdrant --uri http://qdrant:6335

  qdrant-2:
    <<: *node
    command: ./qdrant --bootstrap http://qdrant:6335 --uri http://qdrant-2:6335
    depends_on:
      qdrant: *if-it-starts
    ports: !reset []
    volumes:
      - qdrant-2:/qdrant/storage

  qdrant-3:
    <<: *node
    command: ./qdrant --bootstrap http://qdrant:6335 --uri http://qdrant-3:6335
    depends_on:
      qdrant-2: *if-it-starts
    ports: !reset []
    volumes:
      - qdrant-3:/qdrant/storage

  search:
    extends: {file: compose.yaml, service: search}
    environment:
      ROI_QDRANT_STORE: http://qdrant-nodes:6333
    # Shards are placed when an index is created, on the nodes that have joined by then.
    depends_on:
      qdrant: *if-it-starts
      qdrant-2: *if-it-starts
      qdrant-3: *if-it-starts

volumes:
  qdrant:
  qdrant-2:
  qdrant-3:
  data:
