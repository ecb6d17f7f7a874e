FROM python:3.15-slim AS build
# hmmlearn is built from source.
RUN apt-get update && apt-get install --yes --no-install-recommends g++
# "[train]" adds PyTorch, which only `fit line` needs.
ARG EXTRAS=""
WORKDIR /source
COPY . .
RUN python -m venv /opt/voices && /opt/voices/bin/pip install --no-cache-dir ".${EXTRAS}"

FROM python:3.15-slim
# `backup` and upgrades run pg_dump and pg_restore.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends postgresql-client \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/voices /opt/voices
ENV PATH="/opt/voices/bin:$PATH"
RUN useradd --create-home voices
USER voices
WORKDIR /home/voices
# A volume mounted here inherits this directory's owner and mode.
RUN mkdir --mode=700 backups
CMD ["hidden-voices", "worker"]
