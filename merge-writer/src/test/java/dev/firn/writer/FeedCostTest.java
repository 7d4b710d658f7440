package dev.firn.writer;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.feed.ChangeFeed;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.spec.TableSpec;
import java.nio.file.Path;
import java.util.AbstractList;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.UUID;
import org.apache.iceberg.Schema;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The feed reads what changed, not the table. */
@Tag("slow")
class FeedCostTest {
  private static final int ROWS = 2_000_000;
  private static final int CHANGED = 100;
  private static final List<String> STATES =
      List.of("new", "paid", "packed", "shipped", "delivered");
  private static final Schema ORDERS =
      new Schema(
          NestedField.required(1, "id", Types.LongType.get()),
          NestedField.optional(2, "customer", Types.IntegerType.get()),
          NestedField.optional(3, "status", Types.StringType.get()),
          NestedField.optional(4, "note", Types.StringType.get()),
          NestedField.optional(5, "ref", Types.UUIDType.get()));

  @Test
  void aHundredScatteredChangesReadUnderFivePercentOfTwoMillionRows(@TempDir Path folder) {
    try (TableFixture lake = new TableFixture(folder, ORDERS, 3)) {
      TableSpec spec = TableFixture.keyedByFirst(ORDERS);
      lake.copy(
          spec,
          new AbstractList<>() {
            @Override
            public List<Object> get(int id) {
              return order(
                  id,
                  STATES.get(
                      Math.floorMod(
                          UUID.nameUUIDFromBytes(new byte[] {(byte) id, (byte) (id >> 8)})
                              .hashCode(),
                          STATES.size())));
            }

            @Override
            public int size() {
              return ROWS;
            }
          });
      long start = lake.head();
      long tableBytes =
          Long.parseLong(lake.table().currentSnapshot().summary().get("total-files-size"));
      int[] ids = new Random(1).ints(0, ROWS).distinct().limit(CHANGED).sorted().toArray();
      lake.commit(
          spec,
          Arrays.stream(ids)
              .mapToObj(id -> new TestChange(ChangeBatch.Operation.UPDATE, order(id, "lost")))
              .toArray(TestChange[]::new));

      lake.io().reset();
      List<List<Object>> events = new ArrayList<>();
      ChangeFeed.of(lake.counted()).between(start, lake.head()).forEachRow(events::add);

      assertThat(events).hasSize(2 * CHANGED);
      for (int i = 0; i < CHANGED; i++) {
        assertThat(events.get(2 * i).subList(0, 5))
            .isEqualTo(order(ids[i], (String) events.get(2 * i).get(2)));
        assertThat(events.get(2 * i).get(2)).isIn(STATES);
        assertThat(events.get(2 * i + 1).subList(0, 5)).isEqualTo(order(ids[i], "lost"));
      }
      System.out.printf(
          Locale.ROOT, "The feed read %,d of %,d bytes.%n", lake.io().bytesRead(), tableBytes);
      assertThat(lake.io().bytesRead()).isLessThan(tableBytes / 20);
    }
  }

  private static List<Object> order(long id, String status) {
    SplittableRandom random = new SplittableRandom(id);
    return List.of(
        id,
        random.nextInt(200_000),
        status,
        "order "
            + Long.toHexString(random.nextLong())
            + " ship to "
            + Long.toHexString(random.nextLong()),
        new UUID(random.nextLong(), random.nextLong()));
  }
}
