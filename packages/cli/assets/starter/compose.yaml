services:
  agent:
    build: .
    command: ${SERVE_FLAGS:-}
    env_file: .env
    environment:
      DUPLEX_TOKEN: ${DUPLEX_TOKEN:?Set DUPLEX_TOKEN in .env}
      DUPLEX_STORE: postgres://duplex:${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}@database/duplex
    # Put a proxy with TLS in front of this: browsers and carriers need https.
    ports: ["127.0.0.1:3000:3000"]
    # Calls get 25 seconds to end. The rest are then suspended, for the next process to resume.
    stop_grace_period: 40s
    restart: unless-stopped
    depends_on:
      database:
        condition: service_healthy

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: duplex
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    volumes: ["calls:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "duplex"]
      interval: 5s
      retries: 12
    restart: unless-stopped

volumes:
  calls:
