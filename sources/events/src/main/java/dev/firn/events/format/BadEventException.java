package dev.firn.events.format;

import static java.util.Objects.requireNonNull;

import dev.firn.source.table.TableName;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A message that cannot be applied. The reason quotes no value, as that may be a masked one. */
public final class BadEventException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  private final transient @Nullable TableName table;

  public BadEventException(String reason) {
    this(null, reason);
  }

  public BadEventException(@Nullable TableName table, String reason) {
    super(reason, null, false, false);
    this.table = table;
  }

  /** The event's table, if its name could be read. */
  public Optional<TableName> table() {
    return Optional.ofNullable(table);
  }

  public String reason() {
    return requireNonNull(getMessage());
  }
}
