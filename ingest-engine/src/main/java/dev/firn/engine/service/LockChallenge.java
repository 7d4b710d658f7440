package dev.firn.engine.service;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.concurrent.DaemonThreads;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.checkpoint.LogGapDetector;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.context.PipelineControl;
import dev.firn.source.Source;
import dev.firn.source.ability.SupportsServerLock;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.support.LockFailures;
import dev.firn.source.support.PipelineFileLock;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.iceberg.Table;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Takes the source's lock from a command that is frozen.
 *
 * <p>A command holds no {@link Lease}, which would cost every sync two commits. Whoever is refused
 * the lock leaves a challenge in the {@link ServiceTable}, and the command that has the lock
 * removes it. So a command that nobody asks only reads, and a short one does not even do that.
 */
public final class LockChallenge {
  private static final Logger LOG = LoggerFactory.getLogger(LockChallenge.class);
  private static final Pattern PROCESS =
      Pattern.compile("firn pid (\\d{1,18})(?: on ([^,]+))?(?:,.*)?");
  private static final int READINGS_PER_POLL = 10;

  /** A lake that does not answer must not keep the command from ending. */
  private static final Duration CLOSE_TIMEOUT = Duration.ofSeconds(2);

  /** Ends the answering. */
  public interface Answers extends AutoCloseable {
    @Override
    void close();
  }

  private final PipelineControl control;
  private final Supplier<Lake> lakes;
  private final Supplier<Source> sources;

  public LockChallenge(PipelineControl control, Supplier<Lake> lakes, Supplier<Source> sources) {
    this.control = control;
    this.lakes = lakes;
    this.sources = sources;
  }

  /** Answers challenges on a thread of its own. The caller has the lock until it closes this. */
  public Answers answer() {
    CountDownLatch ended = new CountDownLatch(1);
    Thread thread = DaemonThreads.newThread("firn-lock-answers", () -> answerUntil(ended));
    thread.start();
    return () -> {
      ended.countDown();
      try {
        thread.join(CLOSE_TIMEOUT.toMillis());
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
      }
    };
  }

  /**
   * Challenges the holder that a refusal of the lock names, and breaks its lock if it stays silent.
   * Returns whether it has, so that the lock is worth another try.
   *
   * @param source the connection that was refused
   */
  public boolean breakIfFrozen(FirnException refusal, Source source) {
    Matcher process = PROCESS.matcher(LockFailures.holder(refusal).orElse(""));
    if (!process.matches()) {
      return false;
    }
    Lease.Holder holder =
        new Lease.Holder(
            "", Long.parseLong(process.group(1)), Objects.toString(process.group(2), ""));
    try (ServiceTable table = new ServiceTable(control.settings(), lakes)) {
      if (isService(table.read(), holder)
          || !wouldAnswer(source)
          || !staysSilent(table, source, holder)
          || hasLockedAgain(process.group())) {
        return false;
      }
      LOG.warn("The command {} has not answered, and is taken for frozen.", process.group());
      new HolderLocks(control.settings(), sources).breakLock(holder);
      return true;
    } catch (FirnException e) {
      LOG.debug("Could not ask the holder of the lock", e);
      return false;
    }
  }

  /** A service is asked through its lease. That tells of the lock only after it has been taken. */
  private static boolean isService(ServiceState state, Lease.Holder holder) {
    return state
        .lease()
        .filter(it -> it.writing() && it.holder().pid() == holder.pid())
        .isPresent();
  }

  /**
   * Whether another connection has the lock by now. A process may run one command after another,
   * each too short to look for a challenge.
   */
  private boolean hasLockedAgain(String holder) {
    try (Source other = sources.get()) {
      other.lock();
      return false;
    } catch (FirnException refusal) {
      return !LockFailures.holder(refusal).equals(Optional.of(holder));
    }
  }

  /**
   * A holder that writes another lake never sees the challenge. It has then taken the log over, so
   * that this lake has no checkpoint, or a gap.
   */
  private boolean wouldAnswer(Source source) {
    PipelineSettings settings = control.settings();
    if (!settings.lake().exists()) {
      return false;
    }
    Optional<Source.LogState> log = source.logState();
    try (Lake lake = lakes.get()) {
      return CheckpointTable.table(lake, settings.name())
          .filter(table -> namesWriter(table))
          .map(table -> CheckpointTable.read(table, settings.name()))
          .filter(last -> LogGapDetector.findGapWhileRunning(source, log, last).isEmpty())
          .isPresent();
    }
  }

  /** The commands of a release that names no writer in its checkpoints do not answer. */
  private boolean namesWriter(Table checkpoints) {
    return CommittedPosition.read(checkpoints.properties(), control.settings().name())
        .filter(committed -> JsonTrees.parse(committed.state()).has("writer"))
        .isPresent();
  }

  private boolean staysSilent(ServiceTable table, Source source, Lease.Holder holder) {
    Duration poll = ServiceLease.pollInterval(control.settings());
    // The holder's file may have a longer interval than this one's. Tests set the property.
    Duration longestPoll =
        Duration.ofMillis(
            Long.getLong("firn.lock.max-poll-ms", ServiceLease.MAX_POLL_INTERVAL.toMillis()));
    long timeout = new Lease(holder, longestPoll, true, 0, true).timeout().toNanos();
    String id = UUID.randomUUID().toString();
    String challenge =
        table
            .update(state -> state.lockChallenge().isEmpty() ? state.withLockChallenge(id) : state)
            .lockChallenge();
    LOG.debug("Asking whether {} is still there.", holder);
    // The holder cannot answer while the lake hangs, so only the time between readings counts.
    for (long silence = 0; silence <= timeout; ) {
      long began = System.nanoTime();
      control.sleep(poll.dividedBy(READINGS_PER_POLL));
      silence += System.nanoTime() - began;
      ServiceState state = table.read();
      if (control.isSessionEnding()
          || !state.lockChallenge().equals(challenge)
          || isService(state, holder)
          || isFree(source)) {
        return false;
      }
    }
    return true;
  }

  private boolean isFree(Source source) {
    PipelineSettings settings = control.settings();
    return source instanceof SupportsServerLock server
        ? !server.isLocked()
        : PipelineFileLock.isAbandoned(settings.lockFolder(), settings.name());
  }

  private void answerUntil(CountDownLatch ended) {
    long poll = ServiceLease.pollInterval(control.settings()).toMillis();
    try (ServiceTable table = new ServiceTable(control.settings(), lakes)) {
      while (!ended.await(poll, TimeUnit.MILLISECONDS)) {
        try {
          table.update(state -> ended.getCount() > 0 ? state.withLockChallenge("") : state);
        } catch (RuntimeException e) {
          LOG.debug("Could not look for a challenge", e);
        }
      }
    } catch (InterruptedException | FirnException e) {
      LOG.debug("No more challenges are answered", e);
    }
  }
}
