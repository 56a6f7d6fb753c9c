# From the project's root: docker build -f docker/Dockerfile -t roi-qdrant .
FROM python:3.14-slim AS build
ARG EXTRAS=serve
COPY pyproject.toml README.md /source/
COPY roi_qdrant /source/roi_qdrant
RUN python -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir "/source[${EXTRAS}]"

FROM python:3.14-slim
RUN useradd --uid 10001 --no-create-home --home-dir /data roi && install -d -o roi -g roi /data
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1
# An embedded store, uploads and downloaded models all land in /data.
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
# The first check comes one interval after the start, and `up --wait` waits for it.
HEALTHCHECK --interval=3s --timeout=5s --start-period=10m --retries=5 CMD ["python", "-I", "-S", "-c", \
    "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["roi-qdrant"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
