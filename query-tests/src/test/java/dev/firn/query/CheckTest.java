package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.servers.LocalPostgres;
import dev.firn.source.CheckFinding;
import java.io.IOException;
import java.nio.file.Files;
import java.sql.SQLException;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** {@code check} finds what a sync would meet, and the SQL that it prints mends it. */
class CheckTest extends OnBothReaders {
  private static final Pattern STATEMENT =
      Pattern.compile("(GRANT|ALTER ROLE|CREATE PUBLICATION) [^;:]*?(;|(?= \\(on Amazon))");
  private static final String TABLES =
      """
      CREATE SCHEMA "Sales";
      CREATE TABLE "Sales"."o'clock" (id int PRIMARY KEY, total numeric); INSERT INTO "Sales"."o'clock" VALUES (1, 1.5);
      CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY HASH (id);
      CREATE TABLE part PARTITION OF parts FOR VALUES WITH (MODULUS 1, REMAINDER 0);
      INSERT INTO parts VALUES (1);
      """;
  private static final String CHANGES =
      "UPDATE \"Sales\".\"o'clock\" SET total = total + 1; INSERT INTO parts SELECT max(id) + 1"
          + " FROM parts;";

  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();
  private final String role = pipeline.name() + "_reader";

  @BeforeEach
  void asARoleWithNoRights() {
    pipeline.sql(TABLES + "CREATE ROLE " + role + " LOGIN");
    pipeline.url(
        pipeline.source().server().url(pipeline.name()).replace("//postgres@", "//" + role + "@"));
  }

  @Test
  void aRoleThatOwnsNothingSyncsAfterThePrintedSql() {
    pipeline.sql(
        "ALTER TABLE parts ENABLE ROW LEVEL SECURITY; CREATE TABLE loose (n int); INSERT INTO loose"
            + " VALUES (1)");
    assertThat(failures(pipeline.engine().check()))
        .filteredOn(finding -> finding.subject().equals("publication"))
        .singleElement()
        .extracting(CheckFinding::text)
        .asString()
        .contains("GRANT CREATE ON DATABASE", "source.publication");
    pipeline.publication("by_the_dba");

    List<CheckFinding> findings = pipeline.engine().check();

    assertThat(failures(findings))
        .extracting(CheckFinding::subject)
        .containsOnly("replication", "grants", "row security", "publication");
    assertThat(findings)
        .filteredOn(finding -> finding.level() == CheckFinding.Level.WARNING)
        .extracting(CheckFinding::text)
        .satisfiesExactly(
            identity ->
                assertThat(identity).contains("ALTER TABLE public.loose REPLICA IDENTITY FULL"));
    assertThat(pipeline.lake().folder()).doesNotExist();
    assertThat(pipeline.cache()).doesNotExist();
    assertThat(
            pipeline
                .source()
                .query(
                    "SELECT pubname FROM pg_publication UNION SELECT slot_name FROM"
                        + " pg_replication_slots WHERE database = current_database()"))
        .isEmpty();

    failures(findings)
        .forEach(
            finding ->
                STATEMENT
                    .matcher(finding.text())
                    .results()
                    .forEach(sql -> pipeline.sql(sql.group())));

    assertThat(failures(pipeline.engine().check())).isEmpty();
    pipeline.sync();
    pipeline.step(CHANGES + "UPDATE loose SET n = 2");
    assertThat(pipeline.lake().copies("parts")).isOne();
    pipeline.engine().verify(false, verdict -> assertThat(verdict.differences()).isZero());
    pipeline.engine().detach();
    assertThat(pipeline.source().query("SELECT pubname FROM pg_publication"))
        .containsExactly("by_the_dba");
  }

  @Test
  void whatAnotherPublicationLeavesOutIsNeverMissed() {
    pipeline.sql(
        "ALTER ROLE %s REPLICATION; GRANT pg_read_all_data TO %1$s; CREATE PUBLICATION everything FOR ALL TABLES"
            .formatted(role));
    pipeline.publication("everything").sync();
    pipeline.step(CHANGES);
    assertThat(pipeline.lake().copies("sales.o_clock")).isOne();
    assertThat(pipeline.lake().copies("parts")).as("not published by its root").isEqualTo(2);
    assertThat(pipeline.log()).contains("publish_via_partition_root");

    pipeline.step(
        "ALTER PUBLICATION everything SET (publish = 'insert');"
            + CHANGES
            + "ALTER PUBLICATION everything SET (publish = 'insert, update, delete, truncate',"
            + " publish_via_partition_root = true)");
    pipeline.step(CHANGES);
    assertThat(pipeline.lake().copies("parts")).isEqualTo(3);

    pipeline.sql("DROP PUBLICATION everything");
    assertThatThrownBy(pipeline::sync)
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContaining("CREATE PUBLICATION \"everything\"");
  }

  @Test
  void aServerThatIsNotSetUpAndALakeThatCannotBeWrittenAreAllNamedAtOnce()
      throws IOException, SQLException {
    try (LocalPostgres server =
            LocalPostgres.builder()
                .setting("wal_level", "replica")
                .setting("max_replication_slots", "1")
                .start();
        PostgresPipeline other = new PostgresPipeline(server)) {
      other.sql(TABLES);
      other.settings("tables: [{match: 'public.*', columns: {emial: {mask: sha256}}}]");
      Files.writeString(other.lake().folder(), "a file in the way");

      assertThat(failures(other.engine().check()))
          .extracting(finding -> finding.subject() + ": " + finding.text())
          .satisfiesExactly(
              text -> assertThat(text).contains("ALTER SYSTEM SET wal_level = logical"),
              text -> assertThat(text).contains("ALTER SYSTEM SET max_replication_slots = 2"),
              text -> assertThat(text).contains("has a column emial"),
              text -> assertThat(text).startsWith("lake: "));
    }
  }

  private static List<CheckFinding> failures(List<CheckFinding> findings) {
    return findings.stream().filter(CheckFinding::isFailure).toList();
  }

  @Test
  void aSlotThatTheLakeKnowsNothingOfIsAFailure() throws SQLException {
    try (PostgresPipeline other = new PostgresPipeline()) {
      other.sql(
          TABLES
              + "SELECT pg_create_logical_replication_slot('firn_"
              + other.name()
              + "', 'pgoutput')");
      assertThat(failures(other.engine().check()))
          .singleElement()
          .extracting(CheckFinding::text)
          .asString()
          .contains("knows nothing of it");
    }
  }
}
