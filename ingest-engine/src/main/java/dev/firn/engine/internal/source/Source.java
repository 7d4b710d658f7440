package dev.firn.engine.internal.source;

import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Predicate;

/**
 * A database with a log of its changes. A <i>position</i> is a point between two transactions of
 * that log, written as a string that only the source can order. One thread uses a source.
 */
public interface Source extends AutoCloseable {
  /**
   * Whether a position is past every transaction that another is past. Of two positions, neither
   * may cover the other.
   */
  boolean covers(String position, String other);

  /** The latest position that both cover. */
  default String earliest(String left, String right) {
    return covers(left, right) ? right : left;
  }

  /** Tests what following these tables needs of the source, and changes nothing. */
  List<Finding> check(List<SourceTable> tables);

  /** What else to store with a checkpoint at a position, to get back as {@link Memory#note}. */
  default String note(String position) {
    return "";
  }

  /**
   * Present if the source has only its log, and no tables to copy or to compare with. Its snapshots
   * then show the log's beginning, where there are no rows.
   */
  default Optional<Replay> replay() {
    return Optional.empty();
  }

  /** What holds the log for a pipeline, in the source's words. */
  default String logName() {
    return "log";
  }

  /** Makes this the only writing command of its pipeline, for as long as the source stays open. */
  void lock();

  List<SourceTable> describe(Predicate<TableName> wanted);

  /** Makes the log carry exactly these tables. Returns whether their descriptions have changed. */
  boolean follow(List<SourceTable> tables);

  /** The table's size on the source's disk. */
  long bytes(SourceTable table);

  /** The log that the source keeps for this pipeline, if it keeps any. */
  Optional<LogState> log();

  /** How much log the source holds on to for this pipeline alone. */
  default OptionalLong retainedBytes() {
    return OptionalLong.empty();
  }

  /** A copy of that log, which must exist. */
  LogCopy copyLog();

  /**
   * Changes whenever the database is started, for a source whose streams tell their last
   * transaction.
   */
  default String incarnation() {
    return "";
  }

  /** Starts keeping the log afresh, and returns the database as of its beginning. */
  SourceSnapshot restartLog();

  /** Stops keeping the log and removes all that the pipeline has made in the database. */
  void detach();

  /** The database as of now. */
  SourceSnapshot snapshot();

  /** The log's end. A stream that is told to stop there, or earlier, will get there. */
  String mark();

  /** Reads the log from a position on. */
  ChangeStream stream(String from, List<Subscription> tables);

  /** Lets the source recycle its log up to a position, while no stream is open. */
  void acknowledge(String position);

  @Override
  void close();

  /**
   * The log that is kept for a pipeline.
   *
   * @param start the earliest position that can still be read
   * @param end where the log ends now
   * @param bytes how much lies between them, or -1 if the source cannot tell
   * @param broken why it cannot be read at all, if that is so
   */
  record LogState(String start, String end, long bytes, Optional<String> broken) {}
}
