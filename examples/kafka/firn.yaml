# With a broker on 127.0.0.1:9092, or the one in $BROKERS, from the repository's root:
#   kafka-console-producer.sh --bootstrap-server 127.0.0.1:9092 --topic shop.public.orders \
#     --reader-property parse.key=true < examples/kafka/records.txt   # --property on older Kafkas
#   ./firn sync -c examples/kafka/firn.yaml
#   ./firn read public.orders -c examples/kafka/firn.yaml
# The records hold a late update, an update of a deleted row, and a line that is no event.
name: shop
source:
  type: kafka
  brokers: ${BROKERS:-127.0.0.1:9092}
  topics: shop\.public\..*
  format: debezium-json
  on-bad-event: dead-letter
lake:
  path: ${STATE:-target}/lake
cache-dir: ${STATE:-target}/cache
tables:
  - match: public.*
    version-column: version
