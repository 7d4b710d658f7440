package dev.firn.engine.internal.publish;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.engine.internal.plan.LakeTable;
import dev.firn.engine.internal.plan.LakeTables;
import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.engine.internal.settings.PublishSettings;
import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CancellationException;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.apache.kafka.common.errors.RecordTooLargeException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Publishing under one set of settings. One thread makes its passes; any may wake it. */
final class Dispatcher implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Dispatcher.class);

  /** The subject of a failure that is no single table's. */
  private static final String ALL = "";

  /** Others' commits, and compactions, are not announced. */
  private static final Duration BETWEEN_SEARCHES = Duration.ofMinutes(5);

  private static final Duration FIRST_RETRY = Duration.ofSeconds(1);
  private static final Duration LONGEST_RETRY = Duration.ofSeconds(30);

  private final PipelineSettings pipeline;
  private final PublishSettings settings;
  private final Supplier<Lake> lakes;
  private final PublishingState state;
  private final Instant began;
  private final BooleanSupplier cancelled;
  private final BooleanSupplier overdue;
  private final Map<String, TableFeed> feeds = new TreeMap<>();
  private final Set<String> toSurvey = new HashSet<>();
  private final Set<String> notOurs = new HashSet<>();
  private final Map<String, Retry> retries = new HashMap<>();
  private final Map<String, FirnException> undecided = new TreeMap<>();
  private @Nullable Lake lake;
  private @Nullable Long searchedAt;
  private boolean hasSent;
  private volatile @Nullable Outlet outlet;

  private record Retry(long at, Duration delay) {}

  /**
   * The pipeline must have {@code publish}.
   *
   * @param cancelled whether to give up at once
   * @param overdue whether to begin no further commit, once one has been sent
   */
  Dispatcher(
      PipelineSettings pipeline,
      Supplier<Lake> lakes,
      PublishingState state,
      Instant began,
      BooleanSupplier cancelled,
      BooleanSupplier overdue) {
    this.pipeline = pipeline;
    this.settings = pipeline.publish().orElseThrow();
    this.lakes = lakes;
    this.state = state;
    this.began = began;
    this.cancelled = cancelled;
    this.overdue = overdue;
    state.reset();
  }

  PublishSettings settings() {
    return settings;
  }

  /** Gives each table a turn. Returns whether more could be sent at once. Failures are noted. */
  boolean pass() {
    try {
      if (isDue(ALL)) {
        return turns();
      }
    } catch (CancellationException e) {
      abort();
    } catch (RuntimeException e) {
      abort();
      fail(ALL, e);
    }
    return false;
  }

  /** A failure that no retry mends, if there is one. */
  Optional<FirnException> undecided() {
    return undecided.values().stream().findFirst();
  }

  /** For how long the broker has owed an answer and given none. */
  Duration silence() {
    Outlet open = outlet;
    return open == null ? Duration.ZERO : open.silence();
  }

  /** Ends a wait for the broker, once this has been cancelled. */
  void wake() {
    Outlet open = outlet;
    if (open != null) {
      open.wake();
    }
  }

  /** Gives up the records that are on their way. */
  private void abort() {
    Outlet open = outlet;
    outlet = null;
    if (open != null) {
      open.close();
    }
  }

  @Override
  public void close() {
    abort();
    if (lake != null) {
      lake.close();
    }
  }

  private boolean turns() {
    toSurvey.addAll(state.takeChanged());
    toSurvey.removeAll(notOurs);
    if (searchedAt == null
        || System.nanoTime() - searchedAt > BETWEEN_SEARCHES.toNanos()
        || !feeds.keySet().containsAll(toSurvey)) {
      search();
    }
    for (TableFeed feed : feeds.values()) {
      if (isDue(feed.name()) && toSurvey.remove(feed.name())) {
        attempt(feed, () -> feed.survey(began));
      }
    }
    boolean more = false;
    for (TableFeed feed : feeds.values()) {
      if (isDue(feed.name()) && feed.hasBacklog() && !isSpent()) {
        Outlet open = outlet();
        boolean sent = attempt(feed, () -> feed.send(open, overdue));
        hasSent |= sent;
        more |= sent && feed.hasBacklog();
      }
    }
    recover(ALL);
    return more && !isSpent();
  }

  private boolean isSpent() {
    return hasSent && overdue.getAsBoolean();
  }

  private void search() {
    lake = lake == null ? lakes.get() : lake;
    List<LakeTable> tables = new LakeTables(lake, pipeline).ofPipeline();
    Set<String> former = Set.copyOf(feeds.keySet());
    feeds.clear();
    for (LakeTable table : tables) {
      if (settings.includes(table.id())) {
        feeds.put(table.name(), new TableFeed(table, pipeline, settings, state));
      } else {
        notOurs.add(table.name());
      }
    }
    for (String gone : former) {
      if (!feeds.containsKey(gone)) {
        state.waits(gone, List.of());
        recover(gone);
      }
    }
    for (String glob : settings.tables()) {
      if (searchedAt == null
          && !tables.isEmpty()
          && tables.stream().noneMatch(table -> PublishSettings.matches(glob, table.id()))) {
        LOG.warn("publish.tables has {}, which matches no table of the lake yet.", glob);
      }
    }
    toSurvey.clear();
    toSurvey.addAll(feeds.keySet());
    searchedAt = System.nanoTime();
  }

  private Outlet outlet() {
    Outlet open = outlet;
    if (open == null) {
      open = new Outlet(settings, state, cancelled);
      outlet = open;
    }
    return open;
  }

  /** Keeps one table's failure from the others. Returns whether the step worked. */
  private boolean attempt(TableFeed feed, Runnable step) {
    try {
      if (cancelled.getAsBoolean()) {
        throw new CancellationException();
      }
      step.run();
      if (!feed.hasBacklog()) {
        recover(feed.name());
      }
      return true;
    } catch (RuntimeException e) {
      toSurvey.add(feed.name());
      if (e instanceof CancellationException
          || (e instanceof Outlet.Refused refused && refused.isOutage())) {
        throw e;
      }
      abort();
      fail(feed.name(), e);
      return false;
    }
  }

  private boolean isDue(String subject) {
    Retry retry = retries.get(subject);
    return retry == null || System.nanoTime() - retry.at >= 0;
  }

  private void fail(String subject, RuntimeException failure) {
    Retry last = retries.get(subject);
    Duration delay =
        last == null
            ? FIRST_RETRY
            : Collections.min(List.of(last.delay.multipliedBy(2), LONGEST_RETRY));
    retries.put(subject, new Retry(System.nanoTime() + delay.toNanos(), delay));
    String what = subject.equals(ALL) ? "to " + settings.brokers() : subject;
    String reason = "Cannot publish %s: %s. ".formatted(what, settings.describe(failure));
    if (failure instanceof FirnException.NeedsDecision) {
      reason += "Ingestion goes on.";
      state.failed(subject, reason);
      if (undecided.put(subject, new FirnException.NeedsDecision(reason)) == null) {
        LOG.error(reason);
      }
      return;
    }
    reason +=
        failure.getCause() instanceof RecordTooLargeException
            ? "Ingestion goes on. Raise max.request.size under publish.properties, and the topic's"
                + " max.message.bytes."
            : "Ingestion goes on, and publishing catches up later.";
    if (state.failed(subject, reason)) {
      LOG.warn(reason);
    }
  }

  private void recover(String subject) {
    retries.remove(subject);
    undecided.remove(subject);
    if (state.worked(subject)) {
      LOG.info("Publishing {} works again.", subject.equals(ALL) ? "to " + settings : subject);
    }
  }
}
