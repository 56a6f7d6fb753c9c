name: Against a Qdrant server

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  suite:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        qdrant: [v1.16.3, v1.19.1] # the oldest that is supported, and the one that docker/ pins
    env:
      ROI_QDRANT_TEST_SERVER: ${{ github.workspace }}/../qdrant/qdrant
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - name: Take Qdrant's program out of its release
        shell: bash
        env:
          RELEASE: https://github.com/qdrant/qdrant/releases/download/${{ matrix.qdrant }}
        run: |
          mkdir ../qdrant
          curl --fail --silent --show-error --location "$RELEASE/qdrant-x86_64-unknown-linux-musl.tar.gz" |
            tar --extract --gzip --directory ../qdrant
          "$ROI_QDRANT_TEST_SERVER" --version
      - run: python scripts/test.py -q -rs

  compose:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        file: [compose.yaml, compose.cluster.yaml]
    env:
      COMPOSE_FILE: docker/${{ matrix.file }}
      PHOTOS: ${{ github.workspace }}/photos
      QDRANT_API_KEY: only-for-this-run
      ROI_QDRANT_SERVE_KEY: also-only-for-this-run
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: pip install numpy opencv-python-headless pillow
      - run: python -c "from tests.photos import write_photos; write_photos('photos', 12)"
      - run: docker compose run --rm search ingest /photos
      - run: docker compose up --wait
      - name: The service is not root, and finds a photo
        shell: bash
        run: |
          test "$(docker compose exec -T search id -u)" = 10001
          curl --fail --silent -H "X-API-Key: $ROI_QDRANT_SERVE_KEY" -F image=@photos/003.jpg \
            http://127.0.0.1:8000/search | jq --exit-status '.hits[0].path | endswith("003.jpg")'
      - name: Without any one node, a write is taken and found
        if: matrix.file == 'compose.cluster.yaml'
        shell: bash
        run: |
          for node in qdrant qdrant-2 qdrant-3; do
            docker compose kill "$node"
            printf 'file,without\n003.jpg,%s\n' "$node" > photos/table.csv
            docker compose run --rm --no-deps search ingest /photos --metadata /photos/table.csv
            curl --fail --silent -H "X-API-Key: $ROI_QDRANT_SERVE_KEY" -F image=@photos/003.jpg \
              -F "where=without=$node" http://127.0.0.1:8000/search |
              jq --exit-status '.hits[0].path | endswith("003.jpg")'
            docker compose up --wait
          done
      - name: Without its server, the service is alive and not ready
        if: matrix.file == 'compose.yaml'
        run: |
          docker compose stop qdrant
          curl --fail --silent http://127.0.0.1:8000/healthz
          test "$(curl --silent --output /dev/null --write-out '%{http_code}' http://127.0.0.1:8000/readyz)" = 503
      - if: failure()
        run: docker compose logs
