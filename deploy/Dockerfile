# From the root of the repository: docker build -f deploy/Dockerfile -t clicktide:0.1.0 .
FROM python:3.11-slim-bookworm AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY core core
COPY streams streams
# Numba's cache goes by the times of the source files, and layers keep only whole seconds.
RUN python -m venv /opt/clicktide \
    && /opt/clicktide/bin/pip install --no-cache-dir --no-compile --constraint constraints.txt . \
    && find /opt/clicktide -name '*.py' -exec touch -d 2020-01-01 {} + \
    && /opt/clicktide/bin/python -m compileall -q -j 0 /opt/clicktide/lib

FROM python:3.11-slim-bookworm
COPY --from=build /opt/clicktide /opt/clicktide
ENV PATH=/opt/clicktide/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/clicktide \
    OMP_NUM_THREADS=1 \
    POLARS_MAX_THREADS=2
RUN useradd --uid 10001 --no-log-init --create-home clicktide \
    && install -d -o clicktide -g clicktide /var/cache/clicktide
USER 10001
WORKDIR /home/clicktide
# The kernels are compiled for this machine's CPU. On another kind, the first start does it again.
RUN python -m clicktide.kafka.rehearsal && python -m clicktide.serve.warm_up
ENTRYPOINT ["clicktide"]
CMD ["--help"]
