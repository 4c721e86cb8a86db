# From the repository's root: docker build -f deploy/Dockerfile -t giftroom .

FROM node:22-bookworm-slim AS players
WORKDIR /players
COPY playback/players/package.json playback/players/package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund

FROM python:3.11-slim-bookworm AS build
# Debian drops old versions from its mirrors, so a pinned one would stop the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc libc6-dev libmariadb-dev pkg-config \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY requirements.txt ./
RUN python -m venv /opt/giftroom \
    && /opt/giftroom/bin/pip install --no-cache-dir -r requirements.txt
COPY . ./
COPY --from=players /players/node_modules /source/node_modules
RUN /opt/giftroom/bin/pip wheel --no-cache-dir --no-deps --wheel-dir dist . \
    && /opt/giftroom/bin/pip install --no-cache-dir --no-deps dist/giftroom-*.whl \
    && mv node_modules /opt/giftroom/lib/python3.*/site-packages/playback/players/

FROM python:3.11-slim-bookworm
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends libmariadb3 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home --home-dir /tmp giftroom
COPY --from=build /opt/giftroom /opt/giftroom
ENV PATH=/opt/giftroom/bin:$PATH PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1
USER 10001:10001
# The only place that is written to: uploads on their way in, and beat's schedule.
WORKDIR /tmp
EXPOSE 8000
CMD ["giftroom", "serve", "--host", "0.0.0.0", "--port", "8000"]
