package dev.firn.events.format;

import static java.util.Objects.requireNonNull;

import dev.firn.source.table.TableName;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A message that cannot be applied. The reason quotes no value, as that may be a masked one. */
public final class BadEventException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  private final transient @Nullable TableName table;
  private final boolean temporary;

  public BadEventException(String reason) {
    this(null, reason);
  }

  public BadEventException(@Nullable TableName table, String reason) {
    this(table, reason, false);
  }

  private BadEventException(@Nullable TableName table, String reason, boolean temporary) {
    super(reason, null, false, false);
    this.table = table;
    this.temporary = temporary;
  }

  /** The event is sound, but cannot be applied now, so it must not become a dead letter. */
  public static BadEventException temporary(TableName table, String reason) {
    return new BadEventException(table, reason, true);
  }

  public boolean isTemporary() {
    return temporary;
  }

  /** The event's table, if its name could be read. */
  public Optional<TableName> table() {
    return Optional.ofNullable(table);
  }

  public String reason() {
    return requireNonNull(getMessage());
  }
}
