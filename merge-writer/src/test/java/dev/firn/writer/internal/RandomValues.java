package dev.firn.writer.internal;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.time.LocalDate;
import java.util.List;
import java.util.Random;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.util.DateTimeUtil;

/** Values of every supported type, with the awkward ones made common. */
final class RandomValues {
  static final List<Type> PRIMITIVES =
      Stream.of(
              "boolean",
              "int",
              "long",
              "float",
              "double",
              "date",
              "time",
              "timestamp",
              "timestamptz",
              "string",
              "binary",
              "uuid",
              "decimal(1,0)",
              "decimal(9,2)",
              "decimal(10,10)",
              "decimal(18,3)",
              "decimal(19,0)",
              "decimal(27,5)",
              "decimal(38,9)")
          .<Type>map(Types::fromPrimitiveString)
          .toList();

  private static final long MICROS_TO_YEAR_4000 = 64_000_000_000_000_000L;
  private static final List<String> LETTERS = List.of("\0", "a", "b", "é", "\uffff", "😀");

  private final Random random;

  RandomValues(long seed) {
    random = new Random(seed);
  }

  Object orNull(Type type) {
    return random.nextInt(6) == 0 ? null : next(type);
  }

  Object next(Type type) {
    return switch (type.typeId()) {
      case BOOLEAN -> random.nextBoolean();
      case INTEGER -> sometimes(random.nextInt(), 0, Integer.MIN_VALUE, Integer.MAX_VALUE);
      case LONG -> sometimes(random.nextLong(), 0L, Long.MIN_VALUE, Long.MAX_VALUE);
      case FLOAT ->
          sometimes((float) random.nextGaussian(), 0f, -0f, Float.NaN, Float.NEGATIVE_INFINITY);
      case DOUBLE ->
          sometimes(random.nextGaussian(), 0d, -0d, Double.NaN, Double.POSITIVE_INFINITY);
      case DATE -> LocalDate.ofEpochDay(random.nextInt(-700_000, 700_000));
      case TIME -> DateTimeUtil.timeFromMicros(random.nextLong(86_400_000_000L));
      case TIMESTAMP -> {
        long micros = random.nextLong(-MICROS_TO_YEAR_4000 / 2, MICROS_TO_YEAR_4000);
        yield ((Types.TimestampType) type).shouldAdjustToUTC()
            ? DateTimeUtil.timestamptzFromMicros(micros)
            : DateTimeUtil.timestampFromMicros(micros);
      }
      case STRING -> text();
      case BINARY -> {
        byte[] bytes = new byte[random.nextInt(random.nextBoolean() ? 3 : 90)];
        for (int i = 0; i < bytes.length; i++) {
          bytes[i] = (byte) random.nextInt(-2, 2);
        }
        yield ByteBuffer.wrap(bytes);
      }
      case UUID -> new UUID(random.nextLong(), random.nextLong());
      case DECIMAL -> decimal((Types.DecimalType) type);
      case LIST ->
          IntStream.range(0, random.nextInt(4))
              .mapToObj(unused -> orNull(type.asListType().elementType()))
              .toList();
      default -> throw new IllegalArgumentException(type.toString());
    };
  }

  private String text() {
    return random
        .ints(random.nextInt(random.nextBoolean() ? 3 : 50), 0, LETTERS.size())
        .mapToObj(LETTERS::get)
        .collect(Collectors.joining());
  }

  private BigDecimal decimal(Types.DecimalType type) {
    BigInteger limit = BigInteger.TEN.pow(type.precision());
    BigInteger unscaled =
        sometimes(
            new BigInteger(1 + random.nextInt(130), random).mod(limit),
            limit.subtract(BigInteger.ONE));
    return new BigDecimal(random.nextBoolean() ? unscaled : unscaled.negate(), type.scale());
  }

  @SafeVarargs
  private <T> T sometimes(T usual, T... awkward) {
    return random.nextInt(8) == 0 ? awkward[random.nextInt(awkward.length)] : usual;
  }
}
