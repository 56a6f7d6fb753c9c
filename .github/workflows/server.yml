name: Against a Qdrant server

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  contract:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        qdrant: [v1.16.3, v1.19.1] # the oldest that is supported, and the one that docker/ pins
    services:
      qdrant:
        image: qdrant/qdrant:${{ matrix.qdrant }}
        env:
          QDRANT__TELEMETRY_DISABLED: "true"
        ports:
          - 127.0.0.1:6333:6333
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install --editable . hypothesis pytest
      - run: curl --fail --silent --retry 30 --retry-delay 1 --retry-all-errors http://127.0.0.1:6333/readyz
      - run: pytest tests/test_contract*.py -k server
        env:
          ROI_QDRANT_TEST_URL: http://127.0.0.1:6333

  compose:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - {file: compose.yaml, options: ""}
          - {file: compose.cluster.yaml, options: --shards 3 --replicas 2 --grpc}
    env:
      COMPOSE_FILE: docker/${{ matrix.file }}
      PHOTOS: ${{ github.workspace }}/photos
      QDRANT_API_KEY: only-for-this-run
      ROI_QDRANT_SERVE_KEY: also-only-for-this-run
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install numpy opencv-python-headless pillow
      - run: python -c "from tests.photos import write_photos; write_photos('photos', 12)"
      - run: docker compose run --rm search ingest /photos ${{ matrix.options }}
      - run: docker compose up --wait
      - name: The service is not root, and finds a photo
        shell: bash
        run: |
          test "$(docker compose exec -T search id -u)" = 10001
          curl --fail --silent -H "X-API-Key: $ROI_QDRANT_SERVE_KEY" -F image=@photos/003.jpg \
            http://127.0.0.1:8000/search | jq --exit-status '.hits[0].path | endswith("003.jpg")'
      - if: failure()
        run: docker compose logs
