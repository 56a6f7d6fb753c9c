# One Qdrant server and the HTTP service. See docs/docker.md.
name: roi-qdrant

services:
  qdrant:
    image: qdrant/qdrant:v1.19.1
    restart: unless-stopped
    environment:
      QDRANT__SERVICE__API_KEY: ${QDRANT_API_KEY:?choose a key for Qdrant}
      QDRANT__TELEMETRY_DISABLED: "true"
    ports:
      - 127.0.0.1:6333:6333
      - 127.0.0.1:6334:6334
    volumes:
      - qdrant:/qdrant/storage
    healthcheck:
      # The image has no curl.
      test:
        - CMD
        - bash
        - -c
        - >-
          exec 3<>/dev/tcp/127.0.0.1/6333 && printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3
          && head -n 1 <&3 | grep -q ' 200 '
      interval: 2s
      retries: 10
      start_period: 10m

  search:
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        EXTRAS: ${EXTRAS:-serve}
    restart: unless-stopped
    depends_on:
      qdrant:
        condition: service_healthy
    environment:
      ROI_QDRANT_STORE: http://qdrant:6333
      QDRANT_API_KEY: ${QDRANT_API_KEY:?choose a key for Qdrant}
      ROI_QDRANT_SERVE_KEY: ${ROI_QDRANT_SERVE_KEY:?choose a key for the HTTP service}
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - data:/data
      - type: bind
        source: ${PHOTOS:?give the absolute path of your images}
        target: /photos
        read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  qdrant:
  data:
