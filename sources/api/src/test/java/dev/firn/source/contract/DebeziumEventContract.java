package dev.firn.source.contract;

import dev.firn.source.table.TableName;

/** The contract for a source that reads {@link ItemChange#toDebeziumJson Debezium's events}. */
public abstract class DebeziumEventContract extends SourceContract {
  @Override
  protected TableName table() {
    return new TableName("public", "items");
  }

  @Override
  protected boolean hasTransactions() {
    return false;
  }

  @Override
  protected void addNoteColumn() {}
}
