# The secrets come from a .env file beside this one; see docs/how-to/operations.md.
name: hidden-voices

x-settings: &settings
  HIDDEN_VOICES_DB: postgresql://voices:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/voices
  HIDDEN_VOICES_BROKER: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0

x-program: &program
  build:
    context: .
    args:
      EXTRAS: ${EXTRAS:-}
  init: true
  # The server gives the requests in hand 15 s; Compose would kill it at 10.
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-after-migration: &after-migration
  migrate: {condition: service_completed_successfully}
  redis: {condition: service_healthy}

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    shm_size: 256m
    environment:
      POSTGRES_USER: voices
      POSTGRES_DB: voices
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    ports: ["127.0.0.1:${POSTGRES_PORT:-5432}:5432"]
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, as the server that the image starts only to create the database does not listen.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, voices]
      interval: 3s
      retries: 20

  # It holds no job, so it keeps nothing on disk.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    ports: ["127.0.0.1:${REDIS_PORT:-6379}:6379"]
    healthcheck:
      test: [CMD, redis-cli, -e, -p, "6379", ping]
      interval: 3s
      retries: 20

  migrate:
    <<: *program
    command: [hidden-voices, migrate]
    environment:
      <<: *settings
      HIDDEN_VOICES_BACKUPS: /home/voices/backups
    # The backup that precedes an upgrade must outlive this container.
    volumes: ["backups:/home/voices/backups"]
    depends_on:
      postgres: {condition: service_healthy}

  worker:
    <<: *program
    restart: unless-stopped
    command: [hidden-voices, worker, --processes, "${WORKER_PROCESSES:-1}"]
    environment:
      <<: *settings
      HIDDEN_VOICES_TIME_LIMIT: ${HIDDEN_VOICES_TIME_LIMIT:-}
    deploy:
      replicas: ${WORKERS:-2}
    depends_on: *after-migration
    healthcheck:
      test: [CMD, hidden-voices, worker, --check]
      interval: 30s
      start_period: 30s

  web:
    <<: *program
    restart: unless-stopped
    command: [hidden-voices, serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *settings
      HIDDEN_VOICES_TOKEN: ${HIDDEN_VOICES_TOKEN:?set it in .env}
      HIDDEN_VOICES_READER: voices_reader:${READER_PASSWORD:?set it in .env}
      HIDDEN_VOICES_HOSTS: ${HIDDEN_VOICES_HOSTS:-}
    ports: ["127.0.0.1:${WEB_PORT:-8000}:8000"]
    depends_on: *after-migration
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:8000/health")
      interval: 30s
      start_period: 30s

volumes:
  database:
  backups:
