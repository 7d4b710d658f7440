package dev.firn.query;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.feed.ChangeFeed;
import dev.firn.feed.FeedConsumer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class PurgeTest {
  @AutoClose private final Pipeline pipeline = new Pipeline();

  @Test
  void hidingAColumnLaterRemovesItsValuesFromTheLakeAndTheCache() throws IOException {
    String rule =
        "tables: [{match: public.t, properties: {write.parquet.compression-codec: uncompressed,"
            + " write.avro.compression-codec: uncompressed, write.manifest.compression-codec:"
            + " uncompressed}%s}]";
    pipeline
        .settings(rule.formatted(""))
        .step(
            "CREATE TABLE t (email text PRIMARY KEY, n int); INSERT INTO t VALUES ('secret-1', 1),"
                + " ('secret-2', 2)");
    pipeline.step("ALTER TABLE t ADD card text DEFAULT 'secret-3'; UPDATE t SET n = 5 WHERE n = 1");
    assertThat(filesWithSecrets()).isNotEmpty();

    pipeline.settings(rule.formatted(", columns: {email: {mask: sha256}, card: {exclude: true}}"));
    assertThat(pipeline.syncParking("public.t"))
        .contains("email", "masked", "firn recopy public.t");
    pipeline.recopy("public.t");

    assertThat(filesWithSecrets()).isEmpty();
    pipeline.sql("UPDATE t SET n = 6 WHERE n = 2");
    pipeline.sync();
    assertThat(pipeline.lake().query("SELECT * FROM t ORDER BY n"))
        .isEqualTo(
            pipeline
                .source()
                .query("SELECT encode(sha256(email::bytea), 'hex'), n FROM t ORDER BY n"));
  }

  @Test
  void theBoundsOfPartitionsDoNotGiveAMaskedColumnAway() throws IOException {
    pipeline.settings("tables: [{match: public.t, columns: {tenant: {mask: sha256}}}]");
    pipeline.sql(
        """
        CREATE TABLE t (tenant text, n int, PRIMARY KEY (tenant, n)) PARTITION BY LIST (tenant);
        CREATE TABLE a PARTITION OF t FOR VALUES IN ('secret-1');
        CREATE TABLE b PARTITION OF t FOR VALUES IN ('secret-2');
        INSERT INTO t VALUES ('secret-1', 1), ('secret-2', 2);
        """);
    pipeline.sync();
    pipeline.sql("DROP TABLE a; INSERT INTO t VALUES ('secret-2', 3)");

    pipeline.sync();

    assertThat(filesWithSecrets()).isEmpty();
    assertThat(pipeline.lake().query("SELECT * FROM t ORDER BY n"))
        .isEqualTo(
            pipeline
                .source()
                .query("SELECT encode(sha256(tenant::bytea), 'hex'), n FROM t ORDER BY n"));
  }

  @Test
  void aTableOfEventsKeepsItsHistoryWithoutTheHiddenColumnEvenForAConsumer() throws IOException {
    String rule =
        "tables: [{match: public.t, mode: append, properties: {write.parquet.compression-codec:"
            + " uncompressed}%s}]";
    pipeline.sql(
        "CREATE TABLE t (id int PRIMARY KEY, card text); INSERT INTO t VALUES (1, 'secret-1')");
    pipeline.settings(rule.formatted("")).sync();
    Table table = pipeline.lake().table("t");
    FeedConsumer job = ChangeFeed.of(table).consumer("job");
    job.acknowledge(table.currentSnapshot().snapshotId());
    assertThat(filesWithSecrets()).isNotEmpty();

    pipeline.settings(rule.formatted(", columns: {card: {exclude: true}}")).recopy("public.t");

    assertThat(filesWithSecrets()).isEmpty();
    assertThat(pipeline.lake().query("SELECT __commit_event, id FROM t ORDER BY __event_number"))
        .containsExactly("read|1", "gap|null", "read|1");
    assertThatThrownBy(job::poll).isInstanceOf(FirnException.NeedsDecision.class);
  }

  private List<Path> filesWithSecrets() throws IOException {
    List<Path> found = new ArrayList<>();
    try (Stream<Path> files = Files.walk(pipeline.folder())) {
      for (Path file : files.filter(Files::isRegularFile).toList()) {
        // The key index holds long keys with their bytes swapped.
        if (Pattern.compile("secret-|-terces").matcher(Files.readString(file, ISO_8859_1)).find()) {
          found.add(file);
        }
      }
    }
    return found;
  }
}
