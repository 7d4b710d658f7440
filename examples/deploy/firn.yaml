# The pipeline that firn.service and compose.yaml read.
name: shop
source:
  type: postgres
  url: ${SOURCE_URL}
  password: ${SOURCE_PASSWORD}
lake:
  catalog:
    type: rest
    uri: ${LAKE_URI}
    warehouse: ${LAKE_WAREHOUSE}
    credential: ${LAKE_CREDENTIAL}
    header.X-Iceberg-Access-Delegation: vended-credentials
cache-dir: /var/cache/firn
http:
  host: ${HTTP_HOST:-127.0.0.1}
  token: ${HTTP_TOKEN}
