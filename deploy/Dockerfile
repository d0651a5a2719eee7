# From the project's root:  docker build -f deploy/Dockerfile -t tmrca-dask .
FROM python:3.13-trixie AS build
WORKDIR /source
COPY pyproject.toml README.md constraints.txt ./
COPY tmrca_dask tmrca_dask
RUN python -m venv /venv \
    && /venv/bin/pip install --no-cache-dir --constraint constraints.txt ".[s3,gateway]"

FROM python:3.13-slim-trixie
# kubectl lets a driver in a pod start its workers. Debian keeps only the latest build, so it has no pin.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends kubectl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 tmrca
COPY --from=build /venv /venv
# Kernels are compiled now, so that no worker waits for them. They run on any processor of this kind: x86-64-v3 is
# Intel's from 2013 and AMD's from 2015. For ARM or an older one, build with --build-arg CPU=generic.
ARG CPU=x86-64-v3
ENV PATH=/venv/bin:$PATH NUMBA_CACHE_DIR=/kernels NUMBA_CPU_NAME=$CPU NUMBA_CPU_FEATURES=""
RUN tmrca compile && chmod -R a+rX /kernels
USER 1000
WORKDIR /home/tmrca
# No entry point: Dask Gateway and cloud clusters start their own commands in this image.
CMD ["tmrca", "--help"]
