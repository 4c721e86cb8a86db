# The whole system on one machine. docs/deployment.md has the steps.
name: giftroom

x-locked-down: &locked-down
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-environment: &environment
  GIFTROOM_SECRET_KEY: ${GIFTROOM_SECRET_KEY:?set it in .env}
  GIFTROOM_JWT_SECRETS: ${GIFTROOM_JWT_SECRETS:?set it in .env}
  GIFTROOM_ALLOWED_HOSTS: ${GIFTROOM_ALLOWED_HOSTS:?set it in .env}
  GIFTROOM_DATABASE_URL: mysql://giftroom:${MYSQL_PASSWORD:?set it in .env}@mysql:3306/giftroom
  GIFTROOM_SHARD_URLS: "mysql://giftroom:${MYSQL_PASSWORD}@mysql:3306/giftroom_shard0,\
    mysql://giftroom:${MYSQL_PASSWORD}@mysql:3306/giftroom_shard1"
  GIFTROOM_WALLET_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@wallet-redis:6379/0
  GIFTROOM_BUS_REDIS_URL: redis://:${REDIS_PASSWORD}@bus-redis:6379/0
  FORWARDED_ALLOW_IPS: 172.29.0.10

x-giftroom: &giftroom
  <<: *locked-down
  image: giftroom
  pull_policy: never
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  volumes: [/tmp]
  environment: *environment
  depends_on:
    migrate: {condition: service_completed_successfully}
    # Named again, so that `down` stops them last.
    mysql: {condition: service_healthy}
    wallet-redis: {condition: service_healthy}
    bus-redis: {condition: service_healthy}

x-web: &web
  <<: *giftroom
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - from urllib.request import *; build_opener(ProxyHandler({})).open("http://127.0.0.1:8000/readyz")
    interval: 5s
    timeout: 3s
    start_period: 60s

x-redis: &redis
  image: redis:7.4-bookworm
  restart: unless-stopped
  environment:
    REDISCLI_AUTH: ${REDIS_PASSWORD}
  healthcheck:
    test: [CMD, redis-cli, -e, -p, "6379", ping]
    interval: 2s
    start_period: 60s

services:
  gateway:
    <<: *locked-down
    image: nginx:1.30-alpine
    entrypoint: [nginx, -e, stderr, -c, /etc/giftroom/nginx.conf]
    user: "101:101"
    restart: unless-stopped
    stop_signal: SIGQUIT
    stop_grace_period: 15s
    ports: ["80:8080", "443:8443"]
    volumes:
      - ./nginx:/etc/giftroom:ro
      - ./tls:/etc/tls:ro
      - /tmp
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/gatewayz"]
      interval: 5s
    networks:
      default: {ipv4_address: 172.29.0.10}
    depends_on:
      web-1: {condition: service_healthy}
      web-2: {condition: service_healthy}

  # Their addresses are fixed, because nginx/upstream.conf names them.
  web-1:
    <<: *web
    networks:
      default: {ipv4_address: 172.29.0.11}

  web-2:
    <<: *web
    networks:
      default: {ipv4_address: 172.29.0.12}

  worker:
    <<: *giftroom
    command: [celery, -A, giftroom.celery, worker, --without-gossip, --without-mingle]
    environment: {<<: *environment, GIFTROOM_WORKER_METRICS: "0.0.0.0:9100"}

  beat:
    <<: *giftroom
    command: [celery, -A, giftroom.celery, beat]

  migrate:
    <<: *giftroom
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [giftroom, migrate, --noinput]
    restart: "no"
    depends_on:
      mysql: {condition: service_healthy}
      wallet-redis: {condition: service_healthy}
      bus-redis: {condition: service_healthy}

  mysql:
    image: mariadb:10.11
    command:
      - mariadbd
      - --port=3306
      - --character-set-server=utf8mb4
      - --max-connections=500
      - --server-id=1
      - --log-bin=binlog
      - --binlog-format=ROW
      - --binlog-expire-logs-seconds=604800
      - --log-bin-trust-function-creators=1
      - --sync-binlog=1
      - --innodb-flush-log-at-trx-commit=1
      - --innodb-buffer-pool-size=1G
    restart: unless-stopped
    stop_grace_period: 2m
    environment:
      MARIADB_DATABASE: giftroom
      MARIADB_USER: giftroom
      MARIADB_PASSWORD: ${MYSQL_PASSWORD}
      MARIADB_ROOT_PASSWORD: ${MYSQL_ROOT_PASSWORD:?set it in .env}
      MARIADB_ROOT_HOST: localhost
    volumes:
      - mysql:/var/lib/mysql
      - ./mariadb:/docker-entrypoint-initdb.d:ro
    healthcheck:
      test: [CMD, healthcheck.sh, --connect, --innodb_initialized]
      interval: 2s
      start_period: 2m

  wallet-redis:
    <<: *redis
    command: >-
      redis-server --port 6379 --requirepass ${REDIS_PASSWORD} --maxmemory-policy noeviction
      --save "" --appendonly yes --appendfsync always
      --auto-aof-rewrite-min-size 512mb --rdbcompression no
    volumes: ["wallet-redis:/data"]

  bus-redis:
    <<: *redis
    command: >-
      redis-server --port 6379 --requirepass ${REDIS_PASSWORD} --maxmemory-policy noeviction
    volumes: ["bus-redis:/data"]

networks:
  default:
    ipam:
      config:
        - {subnet: 172.29.0.0/24, ip_range: 172.29.0.128/25, gateway: 172.29.0.1}

volumes:
  mysql:
  wallet-redis:
  bus-redis:
