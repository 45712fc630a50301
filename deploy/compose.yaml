# One machine: PostgreSQL, the console and a worker. docs/deploying.md says what goes in .env.
name: retention

x-settings: &settings
  DATABASE_URL: postgres://retention_app:${APP_PASSWORD:?set it in .env}@database/retention
  SECRET_KEY: ${SECRET_KEY:?set it in .env}
  RETENTION_STORAGE: /var/lib/retention/store
  RETENTION_BASE_URL: ${RETENTION_BASE_URL:-http://localhost:8000}
  EMAIL_URL: ${EMAIL_URL:-}
  RETENTION_FROM_EMAIL: ${RETENTION_FROM_EMAIL:-}
  RETENTION_ALERT_EMAIL: ${RETENTION_ALERT_EMAIL:-}
  RETENTION_ALERT_BACKUP: ${RETENTION_ALERT_BACKUP:-}

x-app: &app
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    args:
      EXTRAS: ${EXTRAS:-}
  environment: *settings
  volumes:
    - store:/var/lib/retention/store
    - mail:/var/lib/retention/mail
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  depends_on:
    migrate:
      condition: service_completed_successfully

services:
  database:
    image: postgres:17
    # Statements and error details would copy personal data into the log.
    command: [postgres, -c, log_min_error_statement=panic, -c, log_error_verbosity=terse]
    environment:
      POSTGRES_DB: retention
      POSTGRES_USER: retention_owner
      POSTGRES_PASSWORD: ${OWNER_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    shm_size: 256mb
    restart: unless-stopped
    healthcheck:
      # By TCP: while it first sets itself up, the server answers on its socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=retention_owner, --dbname=retention]
      interval: 5s
      retries: 30

  # Of our containers, only this one knows the owner's password.
  migrate:
    <<: *app
    command: [migrate]
    environment:
      <<: *settings
      DATABASE_URL: postgres://retention_owner:${OWNER_PASSWORD:?set it in .env}@database/retention
      RETENTION_APP_ROLE: retention_app
      RETENTION_APP_PASSWORD: ${APP_PASSWORD:?set it in .env}
    restart: "no"
    depends_on:
      database:
        condition: service_healthy

  console:
    <<: *app
    ports:
      - 127.0.0.1:8000:8000

  worker:
    <<: *app
    command: [qcluster]

volumes:
  database:
  store:
  mail:
