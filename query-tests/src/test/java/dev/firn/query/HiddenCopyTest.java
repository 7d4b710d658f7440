package dev.firn.query;

import static dev.firn.query.LakeSearch.PLAIN_FILES;
import static dev.firn.query.SecretMigrations.SECRET;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Hidden values and the files that a copy makes or replaces. */
class HiddenCopyTest {
  private static final String RANGE_BYTES = "firn.copy.range-bytes";
  private static final String SHOWS = "tables: [{match: public.t, " + PLAIN_FILES + "}]";
  private static final String HIDES =
      "tables: [{match: public.t, " + PLAIN_FILES + ", columns: {card: {exclude: true}}}]";

  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();
  private final FaultyLake lake = new FaultyLake(pipeline);

  @BeforeEach
  void makeSeveralRanges() {
    System.setProperty(RANGE_BYTES, "20000");
    pipeline.sql(
        """
        CREATE TABLE t (id int PRIMARY KEY, note text, card text);
        INSERT INTO t SELECT g, 'fine', '%s' FROM generate_series(1, 4000) g;
        """
            .formatted(SECRET));
  }

  @AfterEach
  void restoreRanges() {
    System.clearProperty(RANGE_BYTES);
  }

  @Test
  void aHiddenColumnThatTakesAStoredOnesNameDuringTheCopyIsNotRead() {
    pipeline.settings(HIDES);
    AtomicBoolean swapped = new AtomicBoolean();
    List<Path> leaks = new CopyOnWriteArrayList<>();
    lake.onCommit(
        (table, commit) -> {
          commit.run();
          if (table.equals("t") && isStaged() && !swapped.getAndSet(true)) {
            pipeline.sql(
                "BEGIN; ALTER TABLE t RENAME note TO old; ALTER TABLE t RENAME card TO note;"
                    + " COMMIT");
          }
          leaks.addAll(LakeSearch.filesWith(pipeline, SECRET));
        });

    lake.engine().sync();

    assertThat(swapped).isTrue();
    assertThat(leaks).isEmpty();
    assertThat(pipeline.lake().query("SELECT * FROM t WHERE id = 4000"))
        .containsExactly("4000|fine");
  }

  @Test
  void aRuleThatComesDuringTheFirstCopyRemovesWhatWasStaged() {
    pipeline.settings(SHOWS);
    AtomicInteger left = new AtomicInteger(3);
    lake.onCommit(
        (table, commit) -> {
          if (table.equals("t") && left.getAndDecrement() <= 0) {
            throw new UncheckedIOException(new IOException("the machine is gone"));
          }
          commit.run();
        });
    assertThatThrownBy(() -> lake.engine().sync()).isInstanceOf(FirnException.OutsideFailure.class);
    assertThat(LakeSearch.filesWith(pipeline, SECRET)).isNotEmpty();

    pipeline.settings(HIDES).sync();

    assertThat(LakeSearch.filesWith(pipeline, SECRET)).isEmpty();
    assertThat(pipeline.lake().query("SELECT * FROM t WHERE id = 1")).containsExactly("1|fine");
  }

  @Test
  void hidingWaitsUntilNoTagKeepsTheValuesAndOverridesRetention() {
    pipeline.settings(SHOWS).sync();
    pipeline.engine().tag("audit");
    Table table = pipeline.lake().table("t");
    table.manageSnapshots().setMinSnapshotsToKeep("main", 100).commit();

    assertThat(pipeline.settings(HIDES).engine().recopyAll().parked().get("public.t"))
        .contains("audit", "firn tag --drop", "firn recopy public.t");
    assertThat(pipeline.lake().query("SELECT card FROM t FOR VERSION AS OF 'audit' LIMIT 1"))
        .containsExactly(SECRET);

    pipeline.engine().dropTag("audit");
    pipeline.recopy("public.t");
    assertThat(LakeSearch.filesWith(pipeline, SECRET)).isEmpty();
  }

  @Test
  void aRecopyPurgesAnExcludedColumnThatTheSourceHasDropped() {
    pipeline.settings(SHOWS).sync();
    pipeline.step("ALTER TABLE t DROP card");
    assertThat(LakeSearch.filesWith(pipeline, SECRET)).isNotEmpty();

    pipeline.settings(HIDES).recopy("public.t");
    assertThat(LakeSearch.filesWith(pipeline, SECRET)).isEmpty();

    pipeline.recopy("public.t");
    assertThat(pipeline.lake().table("t").currentSnapshot().summary())
        .as("it is purged only once")
        .containsEntry("firn.kind", "copy")
        .doesNotContainKey("added-records");
    pipeline.assertEqual();
  }

  private boolean isStaged() {
    return pipeline.lake().table("t").refs().containsKey("firn-copy-" + pipeline.name());
  }
}
