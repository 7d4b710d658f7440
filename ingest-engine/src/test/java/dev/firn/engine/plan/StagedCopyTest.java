package dev.firn.engine.plan;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.writer.spec.TableSpec;
import org.apache.iceberg.transforms.Transforms;
import org.junit.jupiter.api.Test;

class StagedCopyTest {
  /**
   * If this text changed, an upgrade would start every unfinished copy of a partitioned table over.
   */
  @Test
  void thePartitioningInAStoredDigestKeepsItsText() {
    assertThat(new TableSpec.Partitioning(3, Transforms.bucket(16)))
        .hasToString("Partitioning[fieldId=3, transform=bucket[16]]");
  }
}
