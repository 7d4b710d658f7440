package dev.firn.source.table;

import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;

/** The changes of type that Iceberg makes without touching a file. */
public final class TypePromotions {
  private TypePromotions() {}

  /** Whether files written with one type can be read as the other, which may be the same. */
  public static boolean isInPlace(Type from, Type to) {
    if (from.isListType() && to.isListType()) {
      return isInPlace(from.asListType().elementType(), to.asListType().elementType());
    }
    if (from instanceof Types.DecimalType narrow && to instanceof Types.DecimalType wide) {
      return narrow.scale() == wide.scale() && narrow.precision() <= wide.precision();
    }
    return from.equals(to)
        || (from.typeId() == Type.TypeID.INTEGER && to.typeId() == Type.TypeID.LONG)
        || (from.typeId() == Type.TypeID.FLOAT && to.typeId() == Type.TypeID.DOUBLE);
  }
}
