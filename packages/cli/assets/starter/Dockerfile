FROM node:22-slim
WORKDIR /app
ENV PATH=/app/node_modules/.bin:$PATH

COPY . .
RUN npm ci --omit=dev --ignore-scripts
USER node

EXPOSE 3000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["node", "-e", "fetch('http://127.0.0.1:3000/healthz').then((r) => process.exit(r.ok ? 0 : 1))"]

# With no shell or npm in between, SIGTERM reaches the server, which then lets its calls finish.
ENTRYPOINT ["node", "node_modules/.bin/duplex", "serve", "--agent", "agent.ts", "--host", "0.0.0.0", "--port", "3000"]
