package dev.firn.postgres.internal.log;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.tuple;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.code_intelligence.jazzer.junit.FuzzTest;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.postgres.internal.catalog.PostgresTable;
import dev.firn.postgres.internal.catalog.SampleFingerprints;
import dev.firn.postgres.internal.connection.ServerEncoding;
import dev.firn.source.SourcePosition;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.TableSubscription;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.table.Projection;
import dev.firn.source.testing.BatchRows;
import dev.firn.source.testing.ByteMutations;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.iceberg.types.Type;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledIfEnvironmentVariable;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Any message inside a transaction is read or refused, and leaks no memory. A sound change gives
 * exactly its rows, and no message reads beyond its own end.
 */
class PgOutputDecoderFuzzTest {
  private static final PostgresTable TABLE =
      SampleFingerprints.table(SampleFingerprints.of("id a b"));
  private static final String OID = "\0\0\0\1";
  private static final String BEGIN = "B" + "\0\0\0\0\0\0\0\2".repeat(2) + OID;
  private static final String RELATION =
      "R" + OID + "public\0t\0d\0\3" + column("\1id") + column("\0a") + column("\0b");
  private static final String INSERT = "I" + OID + "N" + tuple(value(7), value(-1), "n");

  @Test
  @Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
  void changedMessagesAreReadRightOrRefused() {
    ByteMutations.check(seeds(), 5000, PgOutputDecoderFuzzTest::check);
  }

  /** Off by default, as Jazzer would instrument every other test in this JVM too. */
  @EnabledIfEnvironmentVariable(named = "JAZZER_FUZZ", matches = "1")
  @MethodSource("seeds")
  @FuzzTest(maxDuration = "30s")
  void anyMessageIsReadRightOrRefused(byte[] message) {
    check(message);
  }

  static List<byte[]> seeds() {
    String old = tuple(value(7), value(12_345), "n");
    return Stream.of(
            BEGIN,
            RELATION,
            INSERT,
            "U" + OID + "N" + tuple(value(7), "u", value(2_000_000_000)),
            "U" + OID + "K" + tuple(value(7), "n", "n") + "N" + tuple(value(8), "u", value(3)),
            "U" + OID + "O" + old + "N" + tuple(value(7), "u", "u"),
            "D" + OID + "K" + old,
            "T" + OID + "\0" + OID,
            "M\1" + "\0".repeat(8) + "prefix\0\0\0\0\1x",
            "C\0" + "\0\0\0\0\0\0\0\3".repeat(3))
        .map(message -> message.getBytes(ISO_8859_1))
        .toList();
  }

  private static void check(byte[] message) {
    if (message == null) {
      return;
    }
    String text = new String(message, ISO_8859_1);
    Optional<List<List<@Nullable Object>>> rows = read(text, "");
    assertEquals(rows, read(text, "t\0\0\0\0011".repeat(4)), "with other bytes around it");
    PgOutputOracle.rows(message).ifPresent(expected -> assertEquals(Optional.of(expected), rows));
  }

  /** The rows that the message gave, or nothing if it was refused. */
  private static Optional<List<List<@Nullable Object>>> read(String message, String around) {
    try (BufferAllocator allocator = new RootAllocator()) {
      Rows rows = new Rows(allocator, new ArrayList<>());
      try (PgOutputDecoder output =
          new PgOutputDecoder(
              0, List.of(subscription(rows)), null, new ServerEncoding("UTF8", () -> null))) {
        output.read(buffer(BEGIN, ""));
        output.read(buffer(RELATION, ""));
        try {
          output.read(buffer(message, around));
          if (message.startsWith("R")) {
            // A description is only judged when a row needs it.
            output.read(buffer(INSERT, ""));
          }
        } catch (TableOutOfSyncException
            | TableUnavailableException
            | BufferUnderflowException
            | IndexOutOfBoundsException
            | IllegalArgumentException refused) {
          return Optional.empty();
        } catch (IllegalStateException refused) {
          assertTrue(refused.getMessage().startsWith("pgoutput sent"), refused::toString);
          return Optional.empty();
        }
        output.flush();
        return Optional.of(rows.seen);
      }
    }
  }

  private static TableSubscription subscription(Rows rows) {
    List<Projection.Output> outputs =
        TABLE.columns().stream()
            .map(column -> new Projection.Output(column, column.type(), null, column.id() - 1))
            .toList();
    return new TableSubscription(
        new Projection(TABLE, outputs),
        new SourcePosition("0/1"),
        TABLE.fingerprint(),
        Optional.empty(),
        rows);
  }

  private static ByteBuffer buffer(String message, String around) {
    byte[] bytes = (around + message + around).getBytes(ISO_8859_1);
    return ByteBuffer.wrap(bytes, around.length(), message.length());
  }

  private static String column(String flagsAndName) {
    return flagsAndName + "\0\0\0\0" + (char) SampleFingerprints.INT4 + "\377".repeat(4);
  }

  private static String tuple(String... values) {
    return "\0" + (char) values.length + String.join("", values);
  }

  private static String value(int value) {
    return "t\0\0\0" + (char) Integer.toString(value).length() + value;
  }

  private record Rows(BufferAllocator allocator, List<List<@Nullable Object>> seen)
      implements TableSubscription.Receiver {
    @Override
    public ChangeBatch newBatch() {
      List<Type> types = TABLE.columns().stream().map(column -> column.type()).toList();
      return ChangeBatch.standalone(types, allocator);
    }

    @Override
    public void accept(ChangeBatch batch) {
      try (batch) {
        seen.addAll(BatchRows.of(batch));
      }
    }

    @Override
    public void truncate(ChangeOrigin origin) {
      seen.add(List.of("truncate"));
    }
  }
}
