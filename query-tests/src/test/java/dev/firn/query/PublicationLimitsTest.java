package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.firn.engine.verify.VerifyResult;
import dev.firn.feed.TableRows;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** What a publication withholds by a row filter or a column list never reaches the lake. */
class PublicationLimitsTest {
  private static final String PEOPLE =
      """
      CREATE TABLE people (id int PRIMARY KEY, card text, region text, bio text);
      ALTER TABLE people ALTER bio SET STORAGE EXTERNAL;
      INSERT INTO people VALUES (1, 'secret', 'EU', 'a'), (2, 'secret', 'EU', 'b'), (70, 'secret', 'secret', 'c');
      """;
  private static final String LIMITED = "people (id, region, bio) WHERE (id < 50)";

  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline().publication("given");

  @BeforeEach
  void onAServerThatHasThem() {
    assumeTrue(pipeline.source().server().majorVersion() >= 15);
  }

  @Test
  void theTableFollowsThePublishedPart() {
    pipeline.sql(PEOPLE + "CREATE PUBLICATION given FOR TABLE " + LIMITED);
    pipeline.sync();
    pipeline.sql(
        """
        INSERT INTO people VALUES (3, 'secret', 'US', 'd'), (71, 'secret', 'secret', repeat('x', 9000));
        UPDATE people SET id = 60 WHERE id = 2;
        ALTER TABLE people ADD later text DEFAULT 'secret';
        UPDATE people SET id = 4, region = 'UK' WHERE id = 70;
        ALTER TABLE people ALTER id SET STATISTICS 10;
        VACUUM FULL people;
        """);
    pipeline.sync();

    assertThat(rows("people")).containsExactly("1|EU|a", "3|US|d", "4|UK|c");
    assertThat(pipeline.log()).contains("Comparing");
    assertThat(pipeline.lake().copies("people")).isOne();
    List<VerifyResult> verdicts = new ArrayList<>();
    pipeline.engine().verify(true, verdicts::add);
    assertThat(verdicts)
        .extracting(one -> one.rows() + " " + one.differences())
        .containsOnly("3 0");

    // The server sends this as an insert, and leaves the large value out.
    pipeline.sql(
        "UPDATE people SET region = 'CH' WHERE id = 71; UPDATE people SET id = 5 WHERE id = 71");
    pipeline.sync();
    assertThat(pipeline.lake().value("SELECT length(bio) FROM people WHERE id = 5"))
        .isEqualTo("9000");
    assertThat(everStored("people")).doesNotContain("secret");
  }

  /** Without updates the table is copied whole at each sync, as limited ones used to be. */
  @Test
  void aLakeThatHasWithheldValuesStopsUntilTheyAreRemoved() {
    pipeline.step(PEOPLE + "CREATE PUBLICATION given FOR TABLE people WITH (publish = 'insert')");
    pipeline.sql("ALTER PUBLICATION given SET TABLE " + LIMITED);

    assertThat(pipeline.syncExpectingParked("public.people"))
        .contains("withholds", "card", "firn recopy public.people");
    pipeline.recopy("public.people");

    assertThat(rows("people")).containsExactly("1|EU|a", "2|EU|b");
    assertThat(everStored("people")).doesNotContain("secret");
  }

  @Test
  void aHistoryKeepsNoRowsThatANewFilterWithholds() {
    pipeline.settings("tables: [{match: '*', history: true}]");
    pipeline.step(PEOPLE + "CREATE PUBLICATION given FOR TABLE people");
    pipeline.sql("ALTER PUBLICATION given SET TABLE people (id, region, bio)");
    pipeline.recopy("public.people");
    assertThat(rows("people_history")).hasSize(3);

    pipeline.sql("ALTER PUBLICATION given SET TABLE " + LIMITED);
    assertThat(pipeline.engine().recopy(Set.of("public.people")).parked().get("public.people"))
        .contains("public.people_history", "Drop that table first");

    pipeline.sql("ALTER TABLE people RENAME TO persons");
    pipeline.sync();
    assertThat(everStored("persons_history")).contains("EU").doesNotContain("secret");
  }

  @Test
  void aTableThatFallsOutOfThePublicationIsNotCopiedInstead() {
    pipeline.sql(PEOPLE + "CREATE PUBLICATION given FOR TABLE " + LIMITED);
    pipeline.sync();
    pipeline.sql("ALTER TABLE people DROP bio CASCADE");

    assertThat(pipeline.syncExpectingParked("public.people")).contains("ADD TABLE");
    assertThat(pipeline.engine().recopy(Set.of("public.people")).parked()).hasSize(1);
    pipeline.sql("ALTER PUBLICATION given ADD TABLE people (id, region) WHERE (id < 50)");
    pipeline.recopy("public.people");

    assertThat(rows("people")).containsExactly("1|EU", "2|EU");
    assertThat(everStored("people")).doesNotContain("secret");
  }

  @Test
  void partitionsAreReadThroughTheFilterAndADetachedOneNotAtAll() {
    pipeline.sql(
        """
        CREATE TABLE people (id int PRIMARY KEY, region text, card text) PARTITION BY RANGE (id);
        CREATE TABLE first PARTITION OF people FOR VALUES FROM (0) TO (10);
        INSERT INTO people VALUES (1, 'EU', 'secret'), (2, 'secret', 'secret');
        CREATE PUBLICATION given FOR TABLE people (id, region) WHERE (id % 2 = 1)
          WITH (publish_via_partition_root);
        CREATE TABLE unrelated (id int PRIMARY KEY);
        """);
    pipeline.sync();
    pipeline.sql(
        """
        CREATE TABLE second (LIKE people INCLUDING ALL);
        INSERT INTO second VALUES (11, 'US', 'secret'), (12, 'secret', 'secret');
        ALTER TABLE people ATTACH PARTITION second FOR VALUES FROM (10) TO (20);
        ALTER TABLE people DETACH PARTITION first;
        """);

    assertThat(pipeline.syncExpectingParked("public.first")).contains("public.people");
    assertThat(rows("people")).containsExactly("11|US");
    assertThat(everStored("people") + everStored("first")).doesNotContain("secret");

    pipeline.sql("DROP TABLE people");
    pipeline.syncExpectingParked("public.first");
    assertThat(everStored("first")).doesNotContain("secret");
  }

  private List<String> rows(String table) {
    return pipeline.lake().query("SELECT * FROM " + table + " ORDER BY id");
  }

  /** The rows of every snapshot. */
  private String everStored(String table) {
    StringBuilder all = new StringBuilder();
    Table stored = pipeline.lake().table(table);
    for (Snapshot snapshot : stored.snapshots()) {
      TableRows.at(stored, snapshot.snapshotId()).forEachRow(all::append);
    }
    return all.toString();
  }
}
