# Any Debian-like image with Python 3.14 and its venv module will do.
ARG BASE_IMAGE=python:3.14-slim

FROM ${BASE_IMAGE} AS build
RUN python3 -m venv /opt/voxsieve
COPY . /source
RUN /opt/voxsieve/bin/pip install --no-cache-dir /source

FROM ${BASE_IMAGE}
COPY --from=build /opt/voxsieve /opt/voxsieve
# /tmp is all that the server writes to: compiled loops, uploads, and the workers' metrics.
ENV PATH=/opt/voxsieve/bin:$PATH \
    NUMBA_CACHE_DIR=/tmp/numba \
    VOXSIEVE_HOST=0.0.0.0 \
    VOXSIEVE_PORT=8000
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s \
    CMD ["python3", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['VOXSIEVE_PORT'])); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["voxsieve"]
CMD ["serve"]
