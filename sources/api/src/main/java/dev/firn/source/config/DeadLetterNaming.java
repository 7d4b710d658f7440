package dev.firn.source.config;

import dev.firn.source.table.TableName;
import org.apache.iceberg.catalog.TableIdentifier;

/** The names of the table in which a source of events keeps the records that it cannot read. */
public final class DeadLetterNaming {
  /** The column with a record's bytes, which may hold values that a rule later hides. */
  public static final String RECORD_COLUMN = "record";

  private DeadLetterNaming() {}

  public static TableName name(String pipeline) {
    return new TableName(TableName.FIRN_SCHEMA, "dead_letters_" + pipeline);
  }

  public static TableIdentifier id(String pipeline) {
    return TableIdentifier.of(TableName.FIRN_SCHEMA, name(pipeline).table());
  }
}
