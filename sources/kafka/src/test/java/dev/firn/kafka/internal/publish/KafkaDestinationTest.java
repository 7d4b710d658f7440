package dev.firn.kafka.internal.publish;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Map;
import org.apache.kafka.common.errors.RecordTooLargeException;
import org.apache.kafka.common.errors.TimeoutException;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;
import org.junit.jupiter.api.Test;

class KafkaDestinationTest {
  private final KafkaDestination destination =
      new KafkaDestination("a:1", Map.of("ssl.key.password", "sesame"));

  @Test
  void theProducerGetsTheUsersPropertiesAndTheFixedOnes() {
    assertThat(destination.producerProperties())
        .containsEntry("ssl.key.password", "sesame")
        .containsEntry("bootstrap.servers", "a:1")
        .containsEntry("acks", "all");
  }

  @Test
  void aMissingTopicIsNoOutage() {
    assertThat(destination.isOutage(new TimeoutException())).isTrue();
    assertThat(destination.isOutage(new TimeoutException(new UnknownTopicOrPartitionException())))
        .isFalse();
  }

  @Test
  void onlyATooLargeRecordHasARemedy() {
    assertThat(destination.remedy(new RecordTooLargeException()).orElseThrow())
        .contains("max.request.size");
    assertThat(destination.remedy(new TimeoutException())).isEmpty();
  }
}
