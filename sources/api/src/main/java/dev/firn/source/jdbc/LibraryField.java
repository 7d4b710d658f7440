package dev.firn.source.jdbc;

import dev.firn.catalog.FirnException;
import java.lang.reflect.Field;

/**
 * A field that a library does not expose, and that Firn needs because the library has no extension
 * point for it. A source looks its fields up when it connects, so that an unsuitable version of the
 * library is refused before anything is created in the database.
 */
public final class LibraryField {
  private final Field field;

  /**
   * Looks the field up.
   *
   * @param library its name and version, for the message
   * @throws FirnException.BadSettings if the library has no such field of that type, or does not
   *     open it
   */
  public LibraryField(String library, Class<?> owner, String name, Class<?> type) {
    for (Field candidate : owner.getDeclaredFields()) {
      if (candidate.getName().equals(name)
          && type.isAssignableFrom(candidate.getType())
          && candidate.trySetAccessible()) {
        field = candidate;
        return;
      }
    }
    throw new FirnException.BadSettings(
        "Firn cannot work with %s, because it cannot reach the field %s.%s there. Put the version that Firn's own pom names on the class path."
            .formatted(library, owner.getSimpleName(), name));
  }

  public Object get(Object instance) {
    try {
      return field.get(instance);
    } catch (IllegalAccessException e) {
      throw new IllegalStateException(e);
    }
  }

  public void set(Object instance, Object value) {
    try {
      field.set(instance, value);
    } catch (IllegalAccessException e) {
      throw new IllegalStateException(e);
    }
  }
}
