package dev.firn.engine.publish;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.checkpoint.ParkedTables;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.config.PublishSettings;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.source.publish.MessageDestination;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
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
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.apache.iceberg.catalog.TableIdentifier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Publishes all selected tables under one set of settings, and retries each after a failure. One
 * thread calls {@link #publishOnce}; any may call {@link #wake}.
 */
final class PublishDispatcher implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(PublishDispatcher.class);

  /** The subject of a failure that is no single table's. */
  private static final String ALL_TABLES = "";

  /** How often all tables are reloaded, since compactions and others' commits are not announced. */
  private static final Duration DISCOVERY_INTERVAL = Duration.ofMinutes(5);

  private static final Duration MIN_RETRY_DELAY = Duration.ofSeconds(1);
  private static final Duration MAX_RETRY_DELAY = Duration.ofSeconds(30);

  private final PipelineSettings pipeline;
  private final PublishSettings settings;
  private final MessageDestination destination;
  private final Supplier<Lake> lakes;
  private final PublishingState state;
  private final Instant began;
  private final BooleanSupplier cancelled;
  private final BooleanSupplier overdue;
  private final Map<String, TablePublisher> publishers = new TreeMap<>();
  private final Set<String> toRefresh = new HashSet<>();

  private final Map<String, Retry> retries = new HashMap<>();
  private final Map<String, FirnException> permanentFailures = new TreeMap<>();
  private @Nullable Lake lake;
  private @Nullable Long discoveredAt;
  private boolean hasSent;
  private volatile @Nullable ConfirmingProducer producer;

  private record Retry(long at, Duration delay) {}

  /**
   * The pipeline must have {@code publish}.
   *
   * @param cancelled whether to give up at once
   * @param overdue whether to begin no further commit, once one has been sent
   */
  PublishDispatcher(
      PipelineSettings pipeline,
      Supplier<Lake> lakes,
      PublishingState state,
      Instant began,
      BooleanSupplier cancelled,
      BooleanSupplier overdue) {
    this.pipeline = pipeline;
    this.settings = pipeline.publish().orElseThrow();
    this.destination = settings.destination();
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

  /**
   * Sends a part of each table's backlog, and records any failure. Returns whether more could be
   * sent at once.
   */
  boolean publishOnce() {
    try {
      if (isDue(ALL_TABLES)) {
        return publishTables();
      }
    } catch (CancellationException e) {
      abort();
    } catch (RuntimeException e) {
      abort();
      recordFailure(ALL_TABLES, e);
    }
    return false;
  }

  /** A failure that no retry can fix, if there is one. */
  Optional<FirnException> permanentFailure() {
    return permanentFailures.values().stream().findFirst();
  }

  /** How long records have waited without any answer from the broker. */
  Duration brokerSilence() {
    ConfirmingProducer open = producer;
    return open == null ? Duration.ZERO : open.brokerSilence();
  }

  /** Ends a wait for the broker, once this has been cancelled. */
  void wake() {
    ConfirmingProducer open = producer;
    if (open != null) {
      open.wake();
    }
  }

  /** Gives up the records that are on their way. */
  private void abort() {
    ConfirmingProducer open = producer;
    producer = null;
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

  private boolean publishTables() {
    toRefresh.addAll(state.takeChanged());
    toRefresh.removeIf(name -> !settings.includes(TableIdentifier.parse(name)));
    Set<String> justLoaded = Set.of();
    if (discoveredAt == null || System.nanoTime() - discoveredAt > DISCOVERY_INTERVAL.toNanos()) {
      justLoaded = discoverTables();
    } else if (!publishers.keySet().containsAll(toRefresh)) {
      justLoaded = addTables(name -> toRefresh.contains(name) && !publishers.containsKey(name));
      toRefresh.retainAll(publishers.keySet());
    }
    for (TablePublisher publisher : publishers.values()) {
      if (isDue(publisher.name()) && toRefresh.remove(publisher.name())) {
        boolean reload = !justLoaded.contains(publisher.name());
        attempt(publisher, () -> publisher.refreshBacklog(began, reload));
      }
    }
    boolean more = false;
    for (TablePublisher publisher : publishers.values()) {
      if (isDue(publisher.name()) && publisher.hasBacklog() && !isBudgetSpent()) {
        ConfirmingProducer open = producer();
        boolean sent = attempt(publisher, () -> publisher.send(open, overdue));
        hasSent |= sent;
        more |= sent && publisher.hasBacklog();
      }
    }
    recordSuccess(ALL_TABLES);
    return more && !isBudgetSpent();
  }

  private boolean isBudgetSpent() {
    return hasSent && overdue.getAsBoolean();
  }

  /** Loads all selected tables, and returns their names. */
  private Set<String> discoverTables() {
    Set<String> found = addTables(name -> true);
    for (String gone : Set.copyOf(publishers.keySet())) {
      if (!found.contains(gone)) {
        publishers.remove(gone);
        state.setBacklog(gone, List.of());
        recordSuccess(gone);
      }
    }
    toRefresh.clear();
    toRefresh.addAll(found);
    discoveredAt = System.nanoTime();
    return found;
  }

  private Set<String> addTables(Predicate<String> wanted) {
    Lake open = lake == null ? lakes.get() : lake;
    lake = open;
    Set<String> found = new HashSet<>();
    List<TableIdentifier> all = new ArrayList<>();
    List<LakeTable> tables =
        ParkedTables.leaveOutFormer(
                new LakeTableResolver(open, pipeline),
                () -> CheckpointTable.last(open, pipeline.name()))
            .pipelineTables(
                id -> {
                  all.add(id);
                  return settings.includes(id) && wanted.test(id.toString());
                });
    for (LakeTable table : tables) {
      publishers.put(table.name(), new TablePublisher(table, pipeline, settings, state));
      found.add(table.name());
    }
    for (String glob : settings.tables()) {
      if (discoveredAt == null
          && !all.isEmpty()
          && all.stream().noneMatch(id -> PublishSettings.matches(glob, id))) {
        LOG.warn("publish.tables has {}, which matches no table of the lake yet.", glob);
      }
    }
    return found;
  }

  private ConfirmingProducer producer() {
    ConfirmingProducer open = producer;
    if (open == null) {
      open = new ConfirmingProducer(settings, state, cancelled);
      producer = open;
    }
    return open;
  }

  /**
   * Runs a step so that one table's failure does not stop the others. Returns whether it worked.
   */
  private boolean attempt(TablePublisher publisher, Runnable step) {
    try {
      if (cancelled.getAsBoolean()) {
        throw new CancellationException();
      }
      step.run();
      if (!publisher.hasBacklog()) {
        recordSuccess(publisher.name());
      }
      return true;
    } catch (RuntimeException e) {
      toRefresh.add(publisher.name());
      if (e instanceof CancellationException
          || (e instanceof ConfirmingProducer.SendFailedException send
              && destination.isOutage(send.failure))) {
        throw e;
      }
      abort();
      recordFailure(publisher.name(), e);
      return false;
    }
  }

  private boolean isDue(String subject) {
    Retry retry = retries.get(subject);
    return retry == null || System.nanoTime() - retry.at >= 0;
  }

  private void recordFailure(String subject, RuntimeException failure) {
    Retry last = retries.get(subject);
    Duration delay =
        last == null
            ? MIN_RETRY_DELAY
            : Collections.min(List.of(last.delay.multipliedBy(2), MAX_RETRY_DELAY));
    retries.put(subject, new Retry(System.nanoTime() + delay.toNanos(), delay));
    String what = subject.equals(ALL_TABLES) ? "to " + destination : subject;
    String reason = "Cannot publish %s: %s. ".formatted(what, destination.describe(failure));
    if (failure instanceof FirnException.NeedsDecision) {
      reason += "Ingestion goes on.";
      state.recordFailure(subject, reason);
      if (permanentFailures.put(subject, new FirnException.NeedsDecision(reason)) == null) {
        LOG.error(reason);
      }
      return;
    }
    reason +=
        Optional.ofNullable(failure.getCause())
            .flatMap(destination::remedy)
            .map(remedy -> "Ingestion goes on. " + remedy)
            .orElse("Ingestion goes on, and publishing catches up later.");
    if (state.recordFailure(subject, reason)) {
      LOG.warn(reason);
    }
  }

  private void recordSuccess(String subject) {
    retries.remove(subject);
    permanentFailures.remove(subject);
    if (state.clearFailure(subject)) {
      LOG.info(
          "Publishing {} works again.", subject.equals(ALL_TABLES) ? "to " + destination : subject);
    }
  }
}
