package dev.firn.flink.internal.kafka;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerInterceptor;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/**
 * Adds a placeholder record wherever a consumer has passed offsets that hold no record for it: the
 * ends of transactions, and aborted ones. Flink's source moves on by records alone, so it would
 * stay before those in an idle partition, which looks like a gap once Kafka has removed them.
 */
public final class SkippedOffsetInterceptor implements ConsumerInterceptor<byte[], byte[]> {
  private static final byte[] NO_RECORD = new byte[0];

  @SuppressWarnings("ReferenceEquality") // a real record may be empty too
  static boolean isPlaceholder(ConsumerRecord<byte[], byte[]> record) {
    return record.value() == NO_RECORD;
  }

  @Override
  public ConsumerRecords<byte[], byte[]> onConsume(ConsumerRecords<byte[], byte[]> polled) {
    Map<TopicPartition, List<ConsumerRecord<byte[], byte[]>>> all = new HashMap<>();
    polled.partitions().forEach(partition -> all.put(partition, polled.records(partition)));
    for (Map.Entry<TopicPartition, OffsetAndMetadata> next : polled.nextOffsets().entrySet()) {
      TopicPartition partition = next.getKey();
      List<ConsumerRecord<byte[], byte[]>> records = polled.records(partition);
      long last = next.getValue().offset() - 1;
      if (last >= 0 && (records.isEmpty() || records.get(records.size() - 1).offset() < last)) {
        List<ConsumerRecord<byte[], byte[]>> more = new ArrayList<>(records);
        more.add(
            new ConsumerRecord<>(
                partition.topic(), partition.partition(), last, NO_RECORD, NO_RECORD));
        all.put(partition, more);
      }
    }
    return new ConsumerRecords<>(all, polled.nextOffsets());
  }

  @Override
  public void onCommit(Map<TopicPartition, OffsetAndMetadata> offsets) {}

  @Override
  public void configure(Map<String, ?> settings) {}

  @Override
  public void close() {}
}
