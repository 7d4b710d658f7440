package dev.firn.source.table;

import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A table as its source described it at one moment. It is immutable, and any thread may use it. The
 * engine hands a source only tables that this source has described, so it may cast them.
 *
 * <p>By default every change of the {@link #fingerprint} has the table copied again, which is
 * always right. A source avoids those copies by overriding {@link #diffSince} and {@link
 * #initialValue}. A table can also implement interfaces of {@code dev.firn.source.ability}.
 */
public interface SourceTable {
  TableName name();

  /** Tells this table from another that has had, or will have, its name. It is never empty. */
  String identity();

  List<SourceColumn> columns();

  /** The ids of the columns by which the log identifies a row. None means the whole row. */
  List<Integer> key();

  /**
   * Why the log does not have the table's changes, with the fix. Such a table is copied whole at
   * each sync.
   */
  default Optional<CaptureObstacle> whyNotCaptured() {
    return Optional.empty();
  }

  /**
   * Why the table cannot be read now, such as a missing right, in whole sentences with the fix. The
   * table is parked for as long as this says so, and then comes back by itself.
   */
  default Optional<String> whyUnavailable() {
    return Optional.empty();
  }

  /** All that can change about the table without row changes in the log, such as its columns. */
  default TableFingerprint fingerprint() {
    List<String> definitions =
        columns().stream()
            .map(column -> column.id() + " " + column.name() + " " + column.declaredType())
            .toList();
    return new TableFingerprint(identity() + " " + definitions + " " + key());
  }

  /** How the table has changed since it had that fingerprint. */
  default SchemaDiff diffSince(TableFingerprint fingerprint) {
    return fingerprint().equals(fingerprint)
        ? SchemaDiff.NONE
        : SchemaDiff.needsRecopy("its definition has changed");
  }

  /** Whether a copy that began under that fingerprint is still valid, and can be committed. */
  default boolean isCopyStillValid(TableFingerprint fingerprint) {
    return fingerprint().equals(fingerprint);
  }

  /**
   * The value that a column added since that fingerprint has in the rows that were there before.
   */
  default InitialValue initialValue(Projection.Output output, TableFingerprint fingerprint) {
    return new InitialValue(null, false);
  }

  /**
   * A value in Iceberg's internal form.
   *
   * @param exact false if the value is not known or does not fit the output's type. The table is
   *     then copied again
   */
  record InitialValue(@Nullable Object value, boolean exact) {}
}
