package dev.firn.engine.internal.settings;

import dev.firn.engine.internal.source.TableName;
import org.apache.iceberg.catalog.TableIdentifier;

/** The table in which a source of events keeps the records that it cannot read. */
public final class DeadLetterTable {
  /** The column with a record's bytes, which may hold values that a rule later hides. */
  public static final String RECORD_COLUMN = "record";

  private DeadLetterTable() {}

  public static TableName name(String pipeline) {
    return new TableName(TableName.FIRN_SCHEMA, "dead_letters_" + pipeline);
  }

  public static TableIdentifier id(String pipeline) {
    return TableIdentifier.of(TableName.FIRN_SCHEMA, name(pipeline).table());
  }
}
