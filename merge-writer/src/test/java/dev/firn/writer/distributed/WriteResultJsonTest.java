package dev.firn.writer.distributed;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.writer.fixtures.TableFixture;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Path;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.expressions.Expressions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The resource is taken from a Flink savepoint of release 0.1.0. */
class WriteResultJsonTest {
  @Test
  void readsAndWritesTheReleasesResult(@TempDir Path folder) throws IOException {
    try (TableFixture lake = new TableFixture(folder, TableFixture.NOTES, 3);
        InputStream in = getClass().getResourceAsStream("write-result-0.1.0.json")) {
      String stored = new String(in.readAllBytes(), UTF_8).strip();
      lake.table().updateSpec().addField(Expressions.bucket("id", 2)).commit();
      TableMetadata table = lake.metadata();

      WriteResult result = WriteResultJson.read(stored, table);

      assertThat(result.subtask()).isEqualTo(new BucketAssignment.Subtask(0, 2));
      assertThat(result.files().added()).singleElement().matches(file -> file.recordCount() == 1);
      assertThat(result.files().removedKeys()).hasSize(1);
      assertThat(result.deletedRowsBefore()).hasSize(1).containsOnlyKeys(result.files().removed());
      assertThat(WriteResultJson.write(result, table)).isEqualTo(stored);
    }
  }
}
