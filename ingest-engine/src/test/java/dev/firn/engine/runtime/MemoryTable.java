package dev.firn.engine.runtime;

import dev.firn.source.ability.SupportsReadLimits;
import dev.firn.source.table.CaptureObstacle;
import dev.firn.source.table.SchemaDiff;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableFingerprint;
import dev.firn.source.table.TableName;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;

/**
 * A table of an id and a text. The log cannot follow the one that is named {@code unlogged}.
 *
 * @param version counts its migrations
 * @param rewrites counts those that may have changed its texts
 */
record MemoryTable(
    TableName name,
    List<SourceColumn> columns,
    int version,
    int rewrites,
    Optional<String> whyUnavailable,
    boolean mayHoldWithheldValues)
    implements SourceTable, SupportsReadLimits {
  static MemoryTable named(String name) {
    return new MemoryTable(
        new TableName("db", name), columns(Types.StringType.get()), 0, 0, Optional.empty(), false);
  }

  MemoryTable unavailable(String reason) {
    return new MemoryTable(
        name, columns, version, rewrites, Optional.ofNullable(reason), mayHoldWithheldValues);
  }

  /** As a source describes a table of which it can tell nothing. */
  MemoryTable undescribed(String reason) {
    return new MemoryTable(
        name, List.of(), version, rewrites, Optional.of(reason), mayHoldWithheldValues);
  }

  MemoryTable migrated() {
    return new MemoryTable(
        name, columns, version + 1, rewrites, whyUnavailable, mayHoldWithheldValues);
  }

  MemoryTable rewritten() {
    return new MemoryTable(
        name, columns, version + 1, rewrites + 1, whyUnavailable, mayHoldWithheldValues);
  }

  MemoryTable withTextAs(Type type) {
    return new MemoryTable(
        name, columns(type), version + 1, rewrites, whyUnavailable, mayHoldWithheldValues);
  }

  MemoryTable withTextNamed(String column) {
    SourceColumn text = new SourceColumn(2, column, "string", Types.StringType.get(), true, false);
    return new MemoryTable(
        name,
        List.of(columns.get(0), text),
        version + 1,
        rewrites,
        whyUnavailable,
        mayHoldWithheldValues);
  }

  MemoryTable withholding(boolean mayHold) {
    return new MemoryTable(name, columns, version, rewrites, whyUnavailable, mayHold);
  }

  @Override
  public Optional<String> whyNotRead(TableFingerprint fingerprint) {
    return mayHoldWithheldValues ? Optional.of("it may hold withheld values") : Optional.empty();
  }

  @Override
  public Optional<String> withheldSince(TableFingerprint fingerprint) {
    return Optional.empty();
  }

  @Override
  public Optional<CaptureObstacle> whyNotCaptured() {
    return Optional.of(new CaptureObstacle("it is unlogged"))
        .filter(unused -> name.table().equals("unlogged"));
  }

  @Override
  public String identity() {
    return name.table();
  }

  @Override
  public List<Integer> key() {
    return columns.isEmpty() ? List.of() : List.of(1);
  }

  @Override
  public TableFingerprint fingerprint() {
    return new TableFingerprint(version + " " + rewrites);
  }

  @Override
  public SchemaDiff diffSince(TableFingerprint old) {
    return old.equals(fingerprint())
        ? SchemaDiff.NONE
        : new SchemaDiff(
            Optional.empty(),
            true,
            old.text().endsWith(" " + rewrites) ? Set.of() : Set.of(2),
            Optional.empty());
  }

  private static List<SourceColumn> columns(Type ofText) {
    return List.of(
        new SourceColumn(1, "id", "bigint", Types.LongType.get(), false, false),
        new SourceColumn(2, "text", ofText.toString(), ofText, true, false));
  }
}
