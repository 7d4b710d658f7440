package dev.firn.mysql.internal.log.reader;

import dev.firn.mysql.internal.position.BinlogOffset;
import dev.firn.mysql.internal.position.BinlogTransaction;
import dev.firn.mysql.internal.position.FileOffset;
import dev.firn.mysql.internal.server.MySqlServer;
import dev.firn.source.table.TableName;

/**
 * Reads the log ahead to learn whether it has the rows of every cascade. That decides the cases in
 * which Firn cannot watch a foreign key's parent, such as a key that has been dropped since.
 */
public final class CascadeLogScanner implements BinlogReader.Listener {
  private final MySqlServer server;
  private boolean complete = true;

  private CascadeLogScanner(MySqlServer server) {
    this.server = server;
  }

  /** Whether every cascade between two offsets has row events, whatever the foreign keys. */
  public static boolean areAllCascadesLogged(
      MySqlServer server, BinlogOffset from, FileOffset end) {
    if (!server.logsCascades()) {
      return false;
    }
    CascadeLogScanner listener = new CascadeLogScanner(server);
    BinlogReader.scan(
        server, from, end, listener, PreparedXaTransactions.forRows(server, listener::wantsRowsOf));
    return listener.complete;
  }

  @Override
  public boolean wantsRowsOf(TableName table) {
    return complete;
  }

  @Override
  public void onRows(BinlogTransaction transaction, RowsEvent rows) {
    complete &= !rows.mayCascadeUnlogged(server);
  }

  @Override
  public void onEffect(BinlogTransaction transaction, StatementEffect effect) {
    complete &= !effect.invalidatesDatabase();
  }
}
