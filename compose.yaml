# A whole shop on one host, with TLS. Its settings are in .env: see docs/installing.md.
name: nextbag

x-nextbag: &nextbag
  build: .
  init: true
  restart: unless-stopped
  env_file: .env
  environment:
    DATABASE_URL: postgres://nextbag:${POSTGRES_PASSWORD:?set it in .env}@database/nextbag
  depends_on:
    migrate:
      condition: service_completed_successfully

services:
  database:
    image: postgres:15
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: nextbag
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which stays closed while the image is still making its database.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=nextbag]
      interval: 5s
      retries: 20

  migrate:
    <<: *nextbag
    command: [migrate]
    restart: "no"
    depends_on:
      database:
        condition: service_healthy

  web:
    <<: *nextbag
    stop_grace_period: 100s

  worker:
    <<: *nextbag
    command: [worker]
    stop_grace_period: 120s

  proxy:
    image: caddy:2
    restart: unless-stopped
    command: [caddy, reverse-proxy, --from, "${SITE_URL:?set it in .env}", --to, "web:8000"]
    ports: ["80:80", "443:443"]
    volumes:
      - certificates:/data

volumes:
  database:
  certificates:
