package dev.firn.query;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.feed.ChangeFeed;
import dev.firn.feed.FeedConsumer;
import dev.firn.writer.maintenance.TableMaintenance;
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
  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @Test
  void hidingAColumnLaterRemovesItsValuesFromTheLakeAndTheCache() throws IOException {
    String rule =
        "maintenance: {max-snapshots: 2}\n"
            + "tables: [{match: public.t, properties: {write.parquet.compression-codec:"
            + " uncompressed, write.avro.compression-codec: uncompressed,"
            + " write.manifest.compression-codec: uncompressed}%s}]";
    pipeline
        .settings(rule.formatted(""))
        .step(
            "CREATE TABLE t (email text PRIMARY KEY, n int); INSERT INTO t VALUES ('secret-1', 1),"
                + " ('secret-2', 2)");
    pipeline.step("ALTER TABLE t ADD card text DEFAULT 'secret-3'; UPDATE t SET n = 5 WHERE n = 1");
    pipeline.step("INSERT INTO t VALUES ('secret-4', 4)");
    pipeline.step("DELETE FROM t WHERE n = 4");
    assertThat(pipeline.lake().table("t").properties()).containsKey("firn.retired-snapshots");
    assertThat(filesWithSecrets()).isNotEmpty();

    pipeline.settings(rule.formatted(", columns: {email: {mask: sha256}, card: {exclude: true}}"));
    assertThat(pipeline.syncExpectingParked("public.t"))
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
  void aHistoryLosesHiddenValuesAndKeepsItsVersionsEvenWhileItIsOff() throws IOException {
    String rule = "tables: [{match: public.t, " + LakeSearch.PLAIN_FILES + ", history: %s}]";
    pipeline
        .settings(rule.formatted(true))
        .step(
            "CREATE TABLE t (id int PRIMARY KEY, n int, email text, pay numeric(5), old text);"
                + " INSERT INTO t VALUES (1, 1, 'secret-1', 'NaN', 'secret-2')");
    pipeline.step("ALTER TABLE t DROP old; UPDATE t SET n = 2, email = 'secret-3', pay = 1");
    pipeline.settings(
        rule.formatted("false, columns: {email: {mask: sha256}, pay: {exclude: true}}"));
    pipeline.syncExpectingParked("public.t");
    pipeline.recopy("public.t");

    assertThat(filesWithSecrets()).isEmpty();
    assertThat(
            pipeline
                .lake()
                .query("SELECT n, length(email), _rescued FROM t_history ORDER BY _valid_from"))
        .containsExactly("1|null|null", "2|null|null", "2|64|null");
  }

  @Test
  void maskingAKeyRemovesTheRecordIndexWithItsHashes() throws IOException {
    String rule = "tables: [{match: public.t, partition-by: [n]%s}]";
    pipeline
        .settings(rule.formatted(""))
        .step(
            "CREATE TABLE t (email text PRIMARY KEY, n int);"
                + " INSERT INTO t SELECT md5(g::text), g % 10 FROM generate_series(1, 200) g");
    List<Path> before = recordIndexFiles();
    assertThat(before).as("right after the first sync").hasSize(1);

    pipeline.settings(
        "maintenance: {enabled: false}\n" + rule.formatted(", columns: {email: {mask: sha256}}"));
    pipeline.recopy("public.t");

    assertThat(recordIndexFiles()).isEmpty();
    assertThat(pipeline.lake().table("t").properties()).doesNotContainKey("firn.record-index");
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
        "CREATE TABLE t (id int PRIMARY KEY, card text, pay numeric(5), n numeric(5), old text);"
            + " INSERT INTO t VALUES (1, 'secret-1', 'NaN', 'NaN', 'secret-2')");
    pipeline.settings(rule.formatted("")).sync();
    Table table = pipeline.lake().table("t");
    FeedConsumer job = ChangeFeed.of(table).consumer("job");
    job.acknowledge(table.currentSnapshot().snapshotId());
    assertThat(filesWithSecrets()).isNotEmpty();

    pipeline.sql("ALTER TABLE t DROP old");
    pipeline.sync();
    pipeline.settings(rule.formatted(", columns: {old: {exclude: true}}"));
    assertThat(pipeline.syncExpectingParked("public.t")).contains("hides");
    pipeline
        .settings(rule.formatted(", columns: {card: {exclude: true}, pay: {mask: sha256}}"))
        .recopy("public.t");

    assertThat(filesWithSecrets()).isEmpty();
    assertThat(
            pipeline
                .lake()
                .query("SELECT __commit_event, id, _rescued FROM t ORDER BY __event_number"))
        .containsExactly("read|1|{n=NaN}", "gap|null|null", "read|1|{n=NaN}");
    assertThatThrownBy(job::poll).isInstanceOf(FirnException.NeedsDecision.class);
  }

  @Test
  void aTableOfEventsSaysHowToHideAColumnThatItIsPartitionedBy() {
    String rule = "tables: [{match: public.t, mode: append%s}]";
    String hidden = rule.formatted(", columns: {email: {exclude: true}}");
    pipeline.sql("CREATE TABLE t (id int PRIMARY KEY, email text); INSERT INTO t VALUES (1, 'a')");
    pipeline.settings(rule.formatted(", partition-by: [email]")).sync();

    assertThatThrownBy(() -> pipeline.settings(hidden).recopy("public.t"))
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContaining("firn maintain --all-files");
    pipeline.settings(rule.formatted("")).recopy("public.t");
    pipeline.engine().maintain(TableMaintenance.Effort.EVERYTHING);
    pipeline.settings(hidden).recopy("public.t");

    assertThat(pipeline.lake().query("SELECT count(id) FROM t")).containsExactly("3");
    assertThat(pipeline.lake().fieldIds("t")).doesNotContainKey("email");
  }

  private List<Path> recordIndexFiles() throws IOException {
    try (Stream<Path> files = Files.walk(pipeline.folder())) {
      return files.filter(file -> file.toString().matches(".*/metadata/.*\\.keys")).toList();
    }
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
