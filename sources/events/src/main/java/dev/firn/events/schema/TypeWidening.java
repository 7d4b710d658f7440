package dev.firn.events.schema;

import dev.firn.events.format.FieldType;
import dev.firn.events.format.Fields;
import dev.firn.events.format.JsonEdits;
import dev.firn.source.column.ValueFitter;
import dev.firn.source.table.TypePromotions;
import java.math.BigDecimal;
import java.time.Instant;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.jspecify.annotations.Nullable;

/** The type that a column takes when it meets a value. */
final class TypeWidening {
  /** How far a column's type may change. */
  enum Allowed {
    /** Only as Iceberg can without touching a file. */
    IN_PLACE,
    /** Also by making the table anew. */
    BY_REPLAY,
    /** The lake does not have the column yet. */
    ANY
  }

  private static final int MAX_DIGITS = 38;
  private static final int DEFAULT_SCALE = 18;
  private static final int LONG_DIGITS = 19;
  private static final int INT_DIGITS = 10;
  private static final FieldType TEXT = FieldType.declared(Types.StringType.get());
  private static final FieldType DOUBLE = FieldType.inferred(Types.DoubleType.get());

  private TypeWidening() {}

  /** Returns the same instance if the type stays. */
  static FieldType after(
      FieldType current, @Nullable FieldType stated, @Nullable Object value, Allowed allowed) {
    if (stated != null && stated.basis() == FieldType.Basis.DECLARED) {
      return declared(current, stated, allowed);
    }
    if (value == null || value == Fields.UNCHANGED) {
      return current;
    }
    if (current.basis() == FieldType.Basis.UNKNOWN) {
      return stated != null ? stated : typeOf(value);
    }
    // Once the lake has a column, the engine rewrites it for a number that does not fit.
    if (allowed != Allowed.ANY
        || value instanceof Long
        || !(value instanceof Number)
        || current.basis() != FieldType.Basis.INFERRED) {
      return current;
    }
    // Without a schema, 2 may be the first of many numbers like 2.5.
    Type.TypeID id = current.type().typeId();
    boolean narrow = id == Type.TypeID.LONG || id == Type.TypeID.DOUBLE;
    if (!narrow || ValueFitter.exact(value, current.type()) != null) {
      return current;
    }
    FieldType seen = stated != null ? stated : typeOf(value);
    if (seen.equals(current) || seen.equals(TEXT)) {
      return current;
    }
    if (id == Type.TypeID.DOUBLE) {
      return FieldType.inferred(Types.DecimalType.of(MAX_DIGITS, DEFAULT_SCALE));
    }
    return seen;
  }

  private static FieldType declared(FieldType current, FieldType stated, Allowed allowed) {
    if (current.basis() == FieldType.Basis.UNKNOWN) {
      return stated;
    }
    Type type = current.type();
    if (!type.equals(stated.type()) && !TypePromotions.isInPlace(stated.type(), type)) {
      if (TypePromotions.isInPlace(type, stated.type())) {
        return stated;
      }
      type = allowed == Allowed.IN_PLACE ? type : common(type, stated.type());
    }
    return current.basis() == FieldType.Basis.DECLARED && type.equals(current.type())
        ? current
        : FieldType.declared(type);
  }

  /** A type for the values of both, since a replay meets the old ones again. */
  private static Type common(Type left, Type right) {
    if (left.isListType() && right.isListType()) {
      Type element = common(left.asListType().elementType(), right.asListType().elementType());
      return Types.ListType.ofOptional(0, element);
    }
    if (Set.of(Types.DateType.get(), Types.TimestampType.withoutZone())
        .containsAll(List.of(left, right))) {
      return Types.TimestampType.withoutZone();
    }
    Types.DecimalType first = asDecimal(left);
    Types.DecimalType second = asDecimal(right);
    if (first != null && second != null) {
      int scale = Math.max(first.scale(), second.scale());
      return ValueFitter.decimalType(
          scale + Math.max(first.precision() - first.scale(), second.precision() - second.scale()),
          scale);
    }
    return Stream.of(left, right)
            .allMatch(
                type ->
                    TypePromotions.isInPlace(type, DOUBLE.type())
                        || TypePromotions.isInPlace(type, Types.LongType.get()))
        ? DOUBLE.type()
        : TEXT.type();
  }

  private static Types.@Nullable DecimalType asDecimal(Type type) {
    return switch (type.typeId()) {
      case INTEGER -> Types.DecimalType.of(INT_DIGITS, 0);
      case LONG -> Types.DecimalType.of(LONG_DIGITS, 0);
      case DECIMAL -> (Types.DecimalType) type;
      default -> null;
    };
  }

  private static FieldType typeOf(Object value) {
    if (value instanceof Fields.JsonText || value instanceof JsonEdits) {
      return FieldType.JSON;
    }
    if (value instanceof Fields.ObjectId) {
      return FieldType.OBJECT_ID;
    }
    if (value instanceof BigDecimal number) {
      return typeOf(number);
    }
    return Stream.of(
            Types.StringType.get(),
            Types.LongType.get(),
            Types.DoubleType.get(),
            Types.BooleanType.get(),
            Types.TimestampType.withZone(),
            Types.UUIDType.get(),
            Types.BinaryType.get())
        .filter(type -> isNatural(value, type))
        .findFirst()
        .map(FieldType::inferred)
        .orElse(TEXT);
  }

  private static boolean isNatural(Object value, Type type) {
    return switch (type.typeId()) {
      case STRING -> value instanceof String;
      case LONG -> value instanceof Long;
      case DOUBLE -> value instanceof Double;
      case TIMESTAMP -> value instanceof Instant;
      default -> ValueFitter.exact(value, type) != null;
    };
  }

  /** A double if one prints as exactly this number, else a decimal that has all its digits. */
  private static FieldType typeOf(BigDecimal number) {
    if ((number.scale() != 0 || number.precision() < LONG_DIGITS)
        && ValueFitter.exact(number, DOUBLE.type()) != null) {
      return DOUBLE;
    }
    long whole = Math.max(0, (long) number.precision() - number.scale());
    if (whole + Math.max(0, number.scale()) > MAX_DIGITS) {
      return TEXT;
    }
    int scale =
        number.scale() <= 0
            ? 0
            : (int) Math.max(number.scale(), Math.min(DEFAULT_SCALE, MAX_DIGITS - whole));
    return FieldType.inferred(Types.DecimalType.of(MAX_DIGITS, scale));
  }
}
