# An untested starting point; see docs/tested.md.
#
# From the unpacked archive's examples/deploy, with the variables below set:  docker compose up
services:
  firn:
    build:
      context: ../..
      dockerfile: examples/deploy/Dockerfile
    environment:
      SOURCE_URL: ${SOURCE_URL:?such as postgresql://firn@db.example.com/shop}
      SOURCE_PASSWORD: ${SOURCE_PASSWORD:?}
      LAKE_URI: ${LAKE_URI:?the REST catalog}
      LAKE_WAREHOUSE: ${LAKE_WAREHOUSE:?}
      LAKE_CREDENTIAL: ${LAKE_CREDENTIAL:?client:secret}
      HTTP_HOST: 0.0.0.0
      HTTP_TOKEN: ${HTTP_TOKEN:?}
    ports:
      - 127.0.0.1:8181:8181
    volumes:
      - ./firn.yaml:/etc/firn/firn.yaml:ro
      - cache:/var/cache/firn
    mem_limit: 4g
    restart: on-failure:10
    stop_grace_period: 1m
    healthcheck:
      test:
        - CMD
        - bash
        - -c
        - exec 3<>/dev/tcp/127.0.0.1/8181 && printf 'GET /healthz HTTP/1.0\r\n\r\n' >&3 && head -n 1 <&3 | grep -q ' 200 '
      start_period: 30s

volumes:
  cache:
