package dev.firn.mysql.internal.server;

import dev.firn.catalog.FirnException;
import dev.firn.mysql.internal.connection.MySqlSession;
import dev.firn.mysql.internal.connection.MySqlSettings;
import dev.firn.mysql.internal.position.BinlogOffset;
import dev.firn.mysql.internal.position.FileOffset;
import dev.firn.mysql.internal.position.MySqlGtidSet;
import dev.firn.mysql.internal.position.MySqlPosition;
import dev.firn.mysql.internal.sql.MySqlQuoting;
import dev.firn.mysql.internal.types.CharsetConverter;
import dev.firn.source.SourceMonitor;
import dev.firn.source.SourcePosition;
import dev.firn.source.jdbc.JdbcSession;
import dev.firn.source.support.Polling;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.BooleanSupplier;

/** A server's settings and the state of its binlog, asked over one session. Any thread may ask. */
public final class MySqlServer implements AutoCloseable {
  public static final Duration COMMIT_TIMEOUT = Duration.ofSeconds(15);
  private static final String VARIABLES =
      """
      SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'log_bin', 'binlog_format', 'binlog_row_image',
        'binlog_row_value_options', 'gtid_mode', 'server_id', 'server_uuid', 'lower_case_table_names',
        'log_slave_updates', 'log_replica_updates', 'gtid_slave_pos', 'binlog_expire_logs_seconds',
        'expire_logs_days', 'innodb_native_foreign_keys')
      """;

  private final MySqlSession session;
  private final Map<String, String> variables;
  private final CharsetConverter charsets;
  private final boolean lowerCasesNames;

  private MySqlServer(MySqlSession session) {
    this.session = session;
    this.variables = session.show(VARIABLES);
    this.charsets = new CharsetConverter(session);
    this.lowerCasesNames = !variable("lower_case_table_names").equals("0");
  }

  public static MySqlServer connect(MySqlSettings settings, SourceMonitor monitor) {
    MySqlSession session = MySqlSession.open(settings.inNewGroup(monitor));
    try {
      return new MySqlServer(session);
    } catch (RuntimeException e) {
      session.close();
      throw e;
    }
  }

  public MySqlSession session() {
    return session;
  }

  public MySqlSettings settings() {
    return session.settings();
  }

  public CharsetConverter charsets() {
    return charsets;
  }

  public boolean isMariaDb() {
    return session.isMariaDb();
  }

  /**
   * A global variable as it was when the connection was opened. Empty if the server has no such
   * variable.
   */
  public String variable(String name) {
    return variables.getOrDefault(name, "");
  }

  /** An id that distinguishes this server from its primary and its replicas. */
  public String identity() {
    return variable(isMariaDb() ? "server_id" : "server_uuid");
  }

  public boolean hasGtids() {
    return isMariaDb() || variable("gtid_mode").equals("ON");
  }

  /**
   * MySQL 9.6 carries out foreign keys above InnoDB, where the binlog sees them. That holds only
   * for its own sessions: see {@code RowsEvent#mayCascadeUnlogged}.
   */
  public boolean logsCascades() {
    return variable("innodb_native_foreign_keys").equals("OFF");
  }

  public ReplicaState replicaState() {
    return new ReplicaState(
        isMariaDb() ? session.queryValue("SELECT @@global.gtid_slave_pos") : "",
        !variable("log_slave_updates").equals("OFF"));
  }

  /** A table's name in the form in which the server compares it. */
  public TableName normalizeName(String database, String table) {
    return lowerCasesNames
        ? new TableName(database.toLowerCase(Locale.ROOT), table.toLowerCase(Locale.ROOT))
        : new TableName(database, table);
  }

  public MySqlPosition parsePosition(SourcePosition position) {
    return MySqlPosition.parse(position.text(), isMariaDb());
  }

  public BinlogOffset parseOffset(String position) {
    return MySqlPosition.parse(position, isMariaDb()).offset();
  }

  /** The end of each file of the binlog, the oldest first. */
  public List<FileOffset> binlogFiles() {
    return session.query(
        "SHOW BINARY LOGS", row -> new FileOffset(row.getString(1), row.getLong(2)));
  }

  /**
   * The end of the binlog. It is past every transaction that a reader can see, and maybe past some
   * that are still committing.
   */
  public FileOffset binlogEnd() {
    return binlogStatus(row -> new FileOffset(row.getString(1), row.getLong(2)));
  }

  public <T> T binlogStatus(JdbcSession.RowReader<T> reader) {
    boolean renamed = !isMariaDb() && !variable("version").matches("8\\.[01]\\..*");
    return session.query(renamed ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS", reader).get(0);
  }

  /** An offset past every transaction whose commit has returned. */
  public BinlogOffset committedOffset(boolean gtids) {
    return gtids
        ? parseOffset(
            session.queryValue(
                "SELECT @@global." + (isMariaDb() ? "gtid_binlog_pos" : "gtid_executed")))
        : binlogEnd();
  }

  /**
   * Like {@link #committedOffset}, but also past any transaction that the log has and that is still
   * committing.
   */
  public BinlogOffset loggedOffset(boolean gtids) {
    if (!gtids || isMariaDb()) {
      return committedOffset(gtids);
    }
    List<String> sets = new ArrayList<>(committingGtids());
    sets.add(session.queryValue("SELECT @@global.gtid_executed"));
    sets.remove("");
    return parseOffset(String.join(",", sets));
  }

  /** The earliest position that can still be read. */
  public BinlogOffset earliestOffset(boolean gtids, List<FileOffset> files) {
    FileOffset first = files.get(0).withOffset(FileOffset.FIRST_OFFSET);
    if (!gtids) {
      return first;
    }
    return isMariaDb()
        ? gtidsAt(first)
            .orElseThrow(
                () ->
                    new FirnException.OutsideFailure(
                        "%s of %s cannot be read, or has just been purged. Nothing is lost; try again."
                            .formatted(first.file(), settings())))
        : parseOffset(session.queryValue("SELECT @@global.gtid_purged"));
  }

  /** The GTIDs at a file offset, which only MariaDB can look up. Empty if no event starts there. */
  public Optional<BinlogOffset> gtidsAt(FileOffset fileOffset) {
    return session
        .query(
            "SELECT BINLOG_GTID_POS(%s, %s)"
                .formatted(MySqlQuoting.literal(fileOffset.file()), fileOffset.offset()),
            row -> Optional.ofNullable(row.getString(1)))
        .get(0)
        .map(this::parseOffset);
  }

  /**
   * A recent position, all of whose transactions a snapshot will see from now on. Empty if none was
   * found in time.
   */
  public Optional<BinlogOffset> visibleOffset(boolean gtids, Duration timeout) {
    BinlogOffset committed = committedOffset(gtids);
    return committed instanceof MySqlGtidSet || awaitCommits(timeout)
        ? Optional.of(committed)
        : Optional.empty();
  }

  /**
   * A transaction is written to the log before others see it. Waits for those that are written by
   * now, and returns whether they were done in time.
   */
  public boolean awaitCommits(Duration timeout) {
    BooleanSupplier done;
    if (isMariaDb()) {
      FileOffset end = binlogEnd();
      done =
          () -> {
            Map<String, String> last = session.show("SHOW STATUS LIKE 'binlog_snapshot_%'");
            return parseOffset(
                    last.get("binlog_snapshot_file") + ":" + last.get("binlog_snapshot_position"))
                .isAtOrAfter(end);
          };
    } else if (hasGtids()) {
      List<String> committing = committingGtids();
      done = () -> Collections.disjoint(committing, committingGtids());
    } else {
      // A transaction counts as anonymous from its write to the log until its commit.
      done =
          () ->
              session
                  .show("SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'")
                  .containsValue("0");
    }
    return Polling.until(done, timeout, Duration.ofMillis(1));
  }

  @Override
  public void close() {
    session.close();
  }

  /**
   * The GTIDs in {@code gtid_owned}. The server prints them like a GTID set, but with {@code #} and
   * a thread id after each.
   */
  private List<String> committingGtids() {
    List<String> gtids = new ArrayList<>();
    for (String entry :
        session.queryValue("SELECT @@global.gtid_owned").replaceAll("\\s", "").split(",", -1)) {
      String[] parts = entry.split(":", -1);
      String source = parts[0];
      for (String part : Arrays.asList(parts).subList(1, parts.length)) {
        if (part.contains("#")) {
          gtids.add(source + ":" + part.substring(0, part.indexOf('#')));
        } else {
          source = parts[0] + ":" + part;
        }
      }
    }
    return gtids;
  }
}
