package dev.firn.writer.internal;

import static dev.firn.writer.internal.Change.ABSENT;
import static dev.firn.writer.internal.Change.row;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;

import dev.firn.writer.internal.Change.Rescued;
import dev.firn.writer.internal.ChangeBatch.Operation;
import dev.firn.writer.internal.TableShape.Partitioning;
import dev.firn.writer.internal.TableShape.Rule;
import java.math.BigDecimal;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.UUID;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.transforms.Transforms;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;

/** Makes changes that a database could have made, over few enough values that they often meet. */
final class RandomChanges {
  static final int AMOUNT_ID = 12;
  static final int VERSION_ID = 16;
  private static final int KEYS = 60;

  /** The columns that identify a row. */
  enum Key {
    LONG(required(1, "id", Types.LongType.get())),
    COMPOSITE(
        required(1, "tenant", Types.IntegerType.get()),
        required(2, "code", Types.StringType.get())),
    STRING(required(1, "id", Types.StringType.get())),
    UUID_VALUE(required(1, "id", Types.UUIDType.get())),
    DECIMAL(optional(1, "id", Types.DecimalType.of(18, 2))),
    NONE(optional(1, "id", Types.IntegerType.get()));

    private final List<NestedField> fields;

    Key(NestedField... fields) {
      this.fields = List.of(fields);
    }

    List<Object> value(int n) {
      long spread = (n - KEYS / 2) * 0x0400_0000_0000_0001L;
      String text = "a long prefix that many share".repeat(n % 2) + bits(n / 2);
      return switch (this) {
        case LONG -> row(spread);
        case COMPOSITE -> row(n % 3 - 1, bits(n / 3));
        case STRING -> row(text);
        case UUID_VALUE -> row(new UUID(spread, n % 2 == 0 ? n : -n));
        case DECIMAL ->
            row(
                n % 5 != 0
                    ? BigDecimal.valueOf((n - 30) * 1_000_003L, 2)
                    : new Rescued(n % 2 == 0 ? null : BigDecimal.valueOf(1_000_003, 2), "x" + n));
        case NONE -> row(n % 4 == 0 ? null : n % 4);
      };
    }

    private static String bits(int n) {
      return Integer.toBinaryString(n + 1).substring(1).replace('0', '\0').replace('1', 'é');
    }
  }

  /** How rows are partitioned. */
  enum Spread {
    UNPARTITIONED,
    IDENTITY(new Partitioning(10, Transforms.identity())),
    BUCKET(new Partitioning(1, Transforms.bucket(3))),
    DAY(new Partitioning(11, Transforms.day()));

    private final List<Partitioning> fields;

    Spread(Partitioning... fields) {
      this.fields = List.of(fields);
    }
  }

  private final Random random;
  private final Key key;

  private final boolean events;
  private long clock;

  /**
   * @param events whether rows have a version, which often is late, and a document that is patched
   */
  RandomChanges(Random random, Key key, boolean events) {
    this.random = random;
    this.key = key;
    this.events = events;
  }

  /**
   * With small row groups, a lookup covers only part of a file. A table that takes missing rows has
   * the columns of events.
   */
  static TableShape shape(Key key, Spread spread, Set<Rule> rules, int rowGroupBytes) {
    List<NestedField> fields = new ArrayList<>(key.fields);
    fields.add(optional(10, "region", Types.StringType.get()));
    fields.add(optional(11, "at", Types.TimestampType.withZone()));
    fields.add(optional(AMOUNT_ID, "amount", Types.DecimalType.of(20, 1)));
    fields.add(optional(13, "tags", Types.ListType.ofOptional(14, Types.StringType.get())));
    if (rules.contains(Rule.MISSING_ROWS)) {
      fields.add(optional(VERSION_ID, "version", Types.LongType.get()));
      fields.add(optional(17, "document", Types.StringType.get()));
    }
    if (rules.contains(Rule.SOFT_DELETES)) {
      fields.add(optional(15, TableShape.DELETED, Types.BooleanType.get()));
    }
    List<Integer> ids =
        key == Key.NONE ? List.of() : key.fields.stream().map(NestedField::fieldId).toList();
    return new TableShape(
        new Schema(fields),
        ids,
        spread.fields,
        rules,
        Map.of(TableProperties.PARQUET_ROW_GROUP_SIZE_BYTES, Integer.toString(rowGroupBytes)));
  }

  /** Rows with distinct keys, in no order. */
  List<List<Object>> wholeTable() {
    List<List<Object>> rows = new ArrayList<>();
    for (int n = 0; n < KEYS; n++) {
      if (random.nextBoolean()) {
        rows.add(newRow(key.value(n)));
      }
    }
    Collections.shuffle(rows, random);
    return rows;
  }

  /** One change to a table with these rows, which for a key change takes two rows of a batch. */
  List<Change> next(List<List<Object>> live) {
    List<Object> anyKey = key.value(random.nextInt(KEYS));
    int choice = live.isEmpty() ? 0 : random.nextInt(10);
    if (choice < 4) {
      return List.of(new Change(Operation.INSERT, newRow(anyKey)));
    }
    List<Object> old = live.get(random.nextInt(live.size()));
    List<Object> identity = key == Key.NONE ? old : old.subList(0, anyKey.size());
    if (choice < 6) {
      boolean maybeMissing = key != Key.NONE && random.nextInt(4) == 0;
      return List.of(new Change(Operation.DELETE, removal(maybeMissing ? anyKey : identity)));
    }
    if (choice < 8 && key != Key.NONE) {
      return List.of(partial(events && random.nextInt(4) == 0 ? anyKey : identity));
    }
    return List.of(
        new Change(
            Operation.BEFORE,
            removal(events && random.nextInt(4) == 0 ? key.value(random.nextInt(KEYS)) : identity)),
        partial(anyKey));
  }

  /** A key, which in an event mostly comes with a version. */
  private List<Object> removal(List<Object> identity) {
    return events && random.nextInt(3) > 0 ? newRow(identity) : identity;
  }

  private Change partial(List<Object> newKey) {
    List<Object> values = newRow(newKey);
    for (int column = newKey.size(); key != Key.NONE && column < values.size(); column++) {
      if (random.nextBoolean()) {
        values.set(column, ABSENT);
      }
    }
    if (events && random.nextBoolean()) {
      values.set(values.size() - 1, PatchModel.randomPatches(random));
    }
    return new Change(Operation.UPDATE, values);
  }

  private List<Object> newRow(List<Object> keyValues) {
    // Without a key, few values make equal rows common.
    boolean few = key == Key.NONE;
    List<Object> values = new ArrayList<>(keyValues);
    values.add(few ? oneOf(null, "north") : oneOf(null, "north", "s/o=uth"));
    OffsetDateTime start = OffsetDateTime.of(1969, 12, 31, 0, 0, 0, 0, ZoneOffset.UTC);
    values.add(oneOf(null, start.plusSeconds(few ? 0 : random.nextInt(2 * 86_400))));
    BigDecimal amount = BigDecimal.valueOf(few ? 7 : random.nextLong(), 1);
    values.add(
        random.nextInt(12) == 0
            ? new Rescued(oneOf(null, amount), "NaN" + random.nextInt(2))
            : oneOf(null, amount, amount));
    values.add(few ? oneOf(null, row("a", null)) : oneOf(null, row(), row("t" + amount, null, "")));
    if (events) {
      long version = Math.max(0, clock++ / 20 - random.nextInt(4));
      values.add(random.nextInt(8) > 0 ? (Object) version : oneOf(null, new Rescued(null, "soon")));
      String document = PatchModel.randomValue(random);
      values.add(oneOf(null, document, document, new Rescued(null, document)));
    }
    return values;
  }

  private Object oneOf(Object... values) {
    return values[random.nextInt(values.length)];
  }
}
