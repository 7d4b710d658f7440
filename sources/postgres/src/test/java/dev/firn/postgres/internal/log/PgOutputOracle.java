package dev.firn.postgres.internal.log;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.tuple;

import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.source.testing.BatchRows;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The rows that a message stands for, in table 1 of three integers whose first is the key. */
final class PgOutputOracle {
  private static final int COLUMNS = 3;

  private PgOutputOracle() {}

  /** Empty for anything but a change to that table that PostgreSQL could have sent. */
  static Optional<List<List<@Nullable Object>>> rows(byte[] message) {
    ByteBuffer in = ByteBuffer.wrap(message);
    try {
      List<List<@Nullable Object>> rows = read(in);
      return in.hasRemaining() ? Optional.empty() : Optional.of(rows);
    } catch (BufferUnderflowException | IllegalArgumentException e) {
      return Optional.empty();
    }
  }

  private static List<List<@Nullable Object>> read(ByteBuffer in) {
    char kind = (char) in.get();
    require(in.getInt() == 1);
    String shape = "" + kind + (char) in.get();
    Object[] first = tuple(in);
    return switch (shape) {
      case "IN" -> List.of(whole(Operation.INSERT, first));
      case "UN" -> List.of(whole(Operation.UPDATE, first));
      case "DK", "DO" -> List.of(key(Operation.DELETE, first));
      case "UK", "UO" -> {
        require(in.get() == 'N');
        Object[] after = tuple(in);
        for (int column = 0; column < COLUMNS; column++) {
          if (BatchRows.ABSENT.equals(after[column]) && first[column] != null) {
            after[column] = first[column];
          }
        }
        yield first[0].equals(after[0])
            ? List.of(whole(Operation.UPDATE, after))
            : List.of(key(Operation.BEFORE, first), whole(Operation.UPDATE, after));
      }
      default -> throw new IllegalArgumentException();
    };
  }

  private static Object[] tuple(ByteBuffer in) {
    require(in.getShort() == COLUMNS);
    Object[] values = new Object[COLUMNS];
    for (int column = 0; column < COLUMNS; column++) {
      values[column] =
          switch (in.get()) {
            case 'n' -> null;
            case 'u' -> BatchRows.ABSENT;
            case 't' -> integer(in);
            default -> throw new IllegalArgumentException();
          };
    }
    require(values[0] instanceof Integer);
    return values;
  }

  private static Integer integer(ByteBuffer in) {
    int length = in.getInt();
    require(length >= 0 && length <= in.remaining());
    byte[] bytes = new byte[length];
    in.get(bytes);
    String text = new String(bytes, ISO_8859_1);
    Integer value = Integer.valueOf(text);
    require(value.toString().equals(text));
    return value;
  }

  private static List<@Nullable Object> key(Operation operation, Object[] values) {
    return whole(operation, new Object[] {values[0], null, null});
  }

  private static List<@Nullable Object> whole(Operation operation, Object[] values) {
    List<@Nullable Object> row = new ArrayList<>(List.of(operation));
    row.addAll(Arrays.asList(values));
    row.add(null); // nothing is rescued
    return row;
  }

  private static void require(boolean condition) {
    if (!condition) {
      throw new IllegalArgumentException();
    }
  }
}
