package dev.firn.engine.internal.mysql;

import dev.firn.engine.internal.source.TableName;

/**
 * Reads the log ahead to learn whether it has the rows of every cascade. That settles the cases in
 * which Firn cannot watch a foreign key's parent, such as a key that has been dropped since.
 */
final class LoggedCascades implements LogReader.Listener {
  private final Server server;
  private boolean complete = true;

  private LoggedCascades(Server server) {
    this.server = server;
  }

  /** Whether every cascade from a position to a place has row events, whatever the foreign keys. */
  static boolean areComplete(Server server, Progress from, Coordinates end) {
    if (!server.logsOwnCascades()) {
      return false;
    }
    LoggedCascades listener = new LoggedCascades(server);
    LogReader.scan(server, from, end, listener, PreparedXa.forRows(server, listener::wants));
    return listener.complete;
  }

  @Override
  public boolean wants(TableName table) {
    return complete;
  }

  @Override
  public void rows(Begin transaction, RowsEvent rows) {
    complete &= !rows.mayCascadeUnlogged(server);
  }

  @Override
  public void effect(Begin transaction, Effect effect) {
    complete &= !effect.spoilsDatabase();
  }
}
