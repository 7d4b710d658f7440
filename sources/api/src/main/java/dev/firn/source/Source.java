package dev.firn.source;

import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;

/**
 * A connection to a database that has a log of its changes. This is all that a source must
 * implement. It adds what else it can do by implementing interfaces of {@code
 * dev.firn.source.ability}.
 *
 * <p><b>Order of calls.</b> A command that writes calls {@link #lock} once, and then repeats this
 * cycle whenever a table has to be planned anew:
 *
 * <ol>
 *   <li>{@link #logState}, to see whether the log still continues from the lake's position;
 *   <li>{@link #describeTables}, which is also called before each commit, while a stream is open;
 *   <li>{@link #restartLog} if the pipeline is new or starts over, or else {@link #openSnapshot} if
 *       a table has to be copied;
 *   <li>{@link #currentPosition}, and {@link #openStream}, which is read up to there or, in a
 *       service, without end;
 *   <li>{@link ChangeStream#acknowledge} or {@link #acknowledge}, after each checkpoint.
 * </ol>
 *
 * Commands that only read ({@code check}, {@code status}, {@code verify}) take no lock, and may run
 * beside a writer. {@link #close} comes last, after every stream and snapshot has been closed.
 *
 * <p><b>Threads.</b> One thread at a time uses a source and its streams, though not always the same
 * one. Only {@link #isAtOrAfter} may be called by several at once. Snapshots are read by other
 * threads meanwhile, so they need connections of their own.
 *
 * <p><b>Failures.</b> Any method may throw a {@code FirnException}, whose message is shown to the
 * user and should name the fix: {@code OutsideFailure} if trying again may help, as a service then
 * does with a new source; {@code BadSettings} if the pipeline file or the database must be changed;
 * {@code NeedsDecision} if a person must decide. Any other exception counts as a bug.
 */
public interface Source extends AutoCloseable {
  /**
   * Whether a position is past every transaction that another is past. In a log of several
   * partitions this may be false both ways.
   */
  boolean isAtOrAfter(SourcePosition position, SourcePosition other);

  /** The latest position that is at or before both. A log of several partitions overrides this. */
  default SourcePosition earliest(SourcePosition left, SourcePosition right) {
    return isAtOrAfter(left, right) ? right : left;
  }

  /** Tests what capturing these tables needs, for {@code firn check}. It changes nothing. */
  default List<CheckFinding> check(List<SourceTable> tables) {
    return List.of();
  }

  /** What messages call the log, such as "binlog". */
  default String logName() {
    return "log";
  }

  /**
   * Makes this the only writing command of its pipeline until the source is closed. It throws an
   * {@code OutsideFailure} if another one has the lock.
   */
  void lock();

  /**
   * What the server says it is: the same by any address and role, and another for another server or
   * database. It may change when the server restarts, and holds no secret. A service copies for a
   * command only if theirs are equal. Empty if the source cannot say. It needs no lock.
   *
   * <p>A source that has no one such name gives several, a line each. Two are then equal if they
   * share a line.
   */
  default Optional<String> identity() {
    return Optional.empty();
  }

  /** The wanted tables as they are now, in an order that stays the same from call to call. */
  List<SourceTable> describeTables(Predicate<TableName> wanted);

  /**
   * About how large the table is, or 0 if that is not known. It decides into how many ranges a copy
   * is split, and is compared with {@code recopy-max-size}.
   */
  default long estimateBytes(SourceTable table) {
    return 0;
  }

  /**
   * The part of the log that the pipeline can still read. It is empty until {@link #restartLog} has
   * been called for the pipeline, in this run or an earlier one. A source that keeps nothing for a
   * pipeline knows of an earlier run by {@link SourceState#position}.
   */
  Optional<LogState> logState();

  /** Starts keeping the log afresh, and returns the database as of the log's beginning. */
  SourceSnapshot restartLog();

  /** The database as of now. The caller closes it. */
  SourceSnapshot openSnapshot();

  /** The log's end. A stream that is told to stop there, or earlier, must get there. */
  SourcePosition currentPosition();

  /**
   * Reads the transactions after a position. The caller closes the stream before it opens another.
   *
   * @param from a position that this source has returned, in this run or an earlier one
   */
  ChangeStream openStream(SourcePosition from, List<TableSubscription> tables);

  /**
   * Says that the lake has everything up to a position, so the source may discard that part of its
   * log. It is called while no stream is open.
   */
  void acknowledge(SourcePosition position);

  @Override
  void close();

  /**
   * The log that is kept for a pipeline. If the lake's position is not between its start and its
   * end, Firn reports a gap and changes nothing.
   *
   * @param start the earliest position that can still be read from
   * @param end where the log ends now
   * @param bytes how much lies between them, or -1 if the source cannot tell
   * @param broken why it cannot be read at all, if that is so
   */
  record LogState(SourcePosition start, SourcePosition end, long bytes, Optional<String> broken) {}
}
