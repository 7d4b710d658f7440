package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.stream.LongStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Whatever happens to the source between two syncs, the second ends equal. */
class RandomMigrationsTest {
  private static final int SYNCS = 8;
  private static final int CHANGES_PER_SYNC = 45;

  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  static LongStream seeds() {
    return Seeds.orFirst(4);
  }

  static LongStream liveSeeds() {
    return Seeds.orFirst(1);
  }

  @ParameterizedTest(name = "seed {0}")
  @MethodSource("seeds")
  void everySyncEndsEqual(long seed) {
    RandomMigrations migrations = start(seed);
    explained(
        seed,
        migrations,
        () -> {
          for (int sync = 0; sync < SYNCS; sync++) {
            migrations.applySome(CHANGES_PER_SYNC);
            migrations.note("sync");
            if (sync % 3 == 2) {
              pipeline.deleteCache();
            }
            pipeline.sync();
            pipeline.assertEqual();
          }
        });
    assertThat(migrations.applied()).hasSizeGreaterThan(SYNCS * CHANGES_PER_SYNC / 2);
  }

  @ParameterizedTest(name = "seed {0}")
  @MethodSource("liveSeeds")
  void aServiceKeepsGoingAndEndsEqual(long seed) {
    pipeline.sql("CREATE SCHEMA side; CREATE TABLE side.beats (id serial PRIMARY KEY)");
    RandomMigrations migrations = start(seed);
    explained(
        seed,
        migrations,
        () -> {
          try (BackgroundRun service = pipeline.run()) {
            for (int burst = 0; burst < 3 * SYNCS; burst++) {
              migrations.applySome(CHANGES_PER_SYNC / 3);
              int before = pipeline.lake().history("side.beats").size();
              pipeline.sql("INSERT INTO side.beats DEFAULT VALUES");
              service.await(
                  "it commits again", () -> pipeline.lake().history("side.beats").size() > before);
            }
          }
          pipeline.sync();
          pipeline.assertEqual();
        });
  }

  /** The seed also chooses the format version and whether the lake is partitioned. */
  private RandomMigrations start(long seed) {
    boolean partitioned = seed % 2 == 0;
    pipeline.lakeKeys("format-version: " + (seed % 4 < 2 ? 3 : 2));
    pipeline.settings(
        """
        compatibility: none
        commit: {interval: 100ms}
        tables: [{match: "public.*", partition-by: [%s]}, {match: "side.*"}]
        """
            .formatted(partitioned ? "\"bucket(2, id)\", \"truncate(5, part)\"" : ""));
    RandomMigrations migrations = new RandomMigrations(pipeline.source(), seed, !partitioned);
    pipeline.sync();
    return migrations;
  }

  private static void explained(long seed, RandomMigrations migrations, Runnable test) {
    try {
      test.run();
    } catch (AssertionError | RuntimeException e) {
      throw new AssertionError(
          "Seed %s: %s%nafter:%n%s".formatted(seed, e, String.join("\n", migrations.applied())), e);
    }
  }
}
