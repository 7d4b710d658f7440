package dev.firn.engine.runtime;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.address.OpenLake;
import dev.firn.catalog.failure.Failures;
import dev.firn.engine.admin.CheckpointTag;
import dev.firn.engine.admin.PipelineStatus;
import dev.firn.engine.admin.PreflightCheck;
import dev.firn.engine.admin.TableStatusReader;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.checkpoint.LogGapDetector;
import dev.firn.engine.checkpoint.SessionLake;
import dev.firn.engine.checkpoint.SourceStateReader;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.context.PipelineControl;
import dev.firn.engine.internal.notify.Notifier;
import dev.firn.engine.publish.ChangePublisher;
import dev.firn.engine.service.LockChallenge;
import dev.firn.engine.service.Operation;
import dev.firn.engine.service.Request;
import dev.firn.engine.service.ServiceClient;
import dev.firn.engine.service.ServiceEngine;
import dev.firn.engine.service.ServiceLoop;
import dev.firn.engine.verify.CopyRepair;
import dev.firn.engine.verify.LakeVerifier;
import dev.firn.engine.verify.VerifyResult;
import dev.firn.source.CheckFinding;
import dev.firn.source.Source;
import dev.firn.source.ability.SupportsLogRetention;
import dev.firn.source.ability.SupportsReplay;
import dev.firn.source.ability.SupportsServerLock;
import dev.firn.source.support.LockFailures;
import dev.firn.writer.maintenance.TableMaintenance;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.OutOfMemoryException;
import org.apache.arrow.memory.RootAllocator;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs one pipeline's commands. Use it from one thread; others go through its {@link
 * PipelineControl}.
 *
 * <p>If the pipeline has a service, in any process, then {@link #recopy}, {@link #recopyAll},
 * {@link #maintain} and a repair have the service do the writing, and wait for its result.
 */
public final class IngestEngine {

  private static final Logger LOG = LoggerFactory.getLogger(IngestEngine.class);

  private final PipelineSettings settings;
  private final Supplier<Lake> lakes;
  private final Supplier<Source> sources;

  /** Only a session's source reports waits and progress; one that reads the status must not. */
  private final Function<SessionLake, Source> sessionSources;

  /** For a look at the log alone, which needs none of the tables' stored state. */
  private final Supplier<Source> logSources;

  private final PipelineControl control;
  private final TableStatusReader statusReader;

  /** Set while this engine is a service. */
  private @Nullable ServiceLoop service;

  public IngestEngine(PipelineSettings settings) {
    this(settings, settings.lake()::open);
  }

  /**
   * The supplier is asked whenever the lake is needed, and what it returns is closed afterwards.
   */
  public IngestEngine(PipelineSettings settings, Supplier<Lake> lakes) {
    this.settings = settings;
    this.lakes = lakes;
    this.control = new PipelineControl(settings);
    this.statusReader = new TableStatusReader(lakes);
    this.logSources =
        () -> control.settings().connect(() -> SourceStateReader.readCheckpoint(settings, lakes));
    this.sources = () -> control.settings().connect(() -> SourceStateReader.read(settings, lakes));
    this.sessionSources =
        lake -> control.settings().connect(lake::readState, control.activity().sourceMonitor());
  }

  /** Each supplier is asked once for every attempt, and what it returns is closed afterwards. */
  public IngestEngine(PipelineSettings settings, Supplier<Lake> lakes, Supplier<Source> sources) {
    this.settings = settings;
    this.lakes = lakes;
    this.sources = sources;
    this.sessionSources = unused -> sources.get();
    this.logSources = sources;
    this.statusReader = new TableStatusReader(lakes);
    this.control = new PipelineControl(settings);
  }

  public PipelineControl control() {
    return control;
  }

  /** Ends the next command at the first commit that it can make after the budget is spent. */
  public void finishWithin(Duration budget) {
    control.finishWithin(budget);
  }

  /** Catches up to where the source's log ends now. */
  public SessionOutcome sync() {
    return runCommand(settings, SessionGoal.SYNC);
  }

  /** Copies the tables that need it, and reads no changes. */
  public SessionOutcome copyOnly() {
    return runCommand(settings, SessionGoal.COPY_ONLY);
  }

  /** Syncs, with these tables copied again. */
  public SessionOutcome recopy(Set<String> tables) {
    return carryOut(new RecopyOperation(this, false, tables));
  }

  /** Copies every table again, and if the log has a gap starts it afresh. */
  public SessionOutcome recopyAll() {
    return carryOut(new RecopyOperation(this, true, Set.of()));
  }

  /**
   * Follows the source until stopped, or waits as a standby while another process does. Once it has
   * started, it outlasts outages, and waits for the decisions that it needs.
   */
  public void run() {
    Notifier.duringService(settings, lakes, control, this::serve);
  }

  /**
   * Removes the pipeline from the source, so that the source keeps no log for it. The lake stays.
   */
  public void detach() {
    try (Source source = sources.get();
        LockChallenge.Answers unused = lock(source)) {
      if (source instanceof SupportsLogRetention retention) {
        retention.detach();
      } else if (source instanceof SupportsReplay) {
        LOG.info("Firn keeps nothing in {}, so there is nothing to remove.", settings.source());
      }
    }
  }

  /** Compares the lake with the source. Only a repair needs the pipeline's lock. */
  public void verify(boolean repair, Consumer<VerifyResult> report) {
    withContext(
        settings,
        context -> {
          if (context.source() instanceof SupportsReplay) {
            throw new FirnException.BadSettings(
                "The source of %s has only events, and no tables to compare the lake with. firn status tells whether any event is unread or lost."
                    .formatted(settings.name()));
          }
          if (!repair) {
            LakeVerifier.compare(context, report);
          } else if (withClient(ServiceClient::isServiceWriting)) {
            CopyRepair.run(context, report, tables -> recopy(tables).parked().keySet());
          } else {
            try (LockChallenge.Answers unused = lock(context.source())) {
              LakeVerifier.repair(context, report);
            }
          }
          return true;
        });
  }

  /** Compacts and expires, however long it takes. Returns the number of compactions. */
  public int maintain(TableMaintenance.Effort effort) {
    return carryOut(new MaintainOperation(this, effort));
  }

  /** Tags every table at the last checkpoint. */
  public CheckpointTag tag(String name) {
    return withLake(lake -> CheckpointTag.create(lake, settings, name));
  }

  /** Returns the tables that had the tag. */
  public List<String> dropTag(String name) {
    return withLake(lake -> CheckpointTag.drop(lake, settings, name));
  }

  /** Opens the lake, which must exist, for the duration of some work. */
  public <T> T withLake(Function<Lake, T> work) {
    return withExplainedFailures(
        () -> {
          if (!settings.lake().exists()) {
            throw new FirnException.BadSettings(
                "There is no lake in " + settings.lake() + " yet. Make it with: firn sync");
          }
          try (Lake lake = lakes.get()) {
            return work.apply(lake);
          }
        });
  }

  /** Tests the source, the lake and the settings, and changes nothing. */
  public List<CheckFinding> check() {
    return withExplainedFailures(() -> PreflightCheck.checkAll(settings, lakes, sources));
  }

  /** Gives a running service other settings, or throws and leaves it as it is. Thread-safe. */
  public void changeSettings(PipelineSettings next) {
    if (!next.hasSameRulesAs(control.settings())) {
      Optional<CheckFinding> failure = withExplainedFailures(() -> checkNewRules(next));
      if (failure.isPresent()) {
        throw new FirnException.BadSettings(failure.get().text());
      }
    }
    control.changeSettings(next);
  }

  public PipelineStatus status() {
    return withExplainedFailures(() -> PipelineStatus.read(control.settings(), lakes, sources));
  }

  /** The part of the status that needs the source. It has no tables. */
  public PipelineStatus logStatus() {
    return withExplainedFailures(
        () -> PipelineStatus.readLog(control.settings(), lakes, logSources));
  }

  /** The part of the status that needs only the lake. */
  public PipelineStatus.Stored storedStatus() {
    return withExplainedFailures(() -> statusReader.read(control.settings()));
  }

  /** Has the service carry an operation out, or does it here if there is none. */
  private <T> T carryOut(Operation<T> operation) {
    while (true) {
      Optional<JsonNode> result =
          withClient(
              client -> client.call(operation.toRequest(settings), operation.needsSession()));
      if (result.isPresent()) {
        return operation.fromJson(result.get());
      }
      try {
        return operation.runAlone(settings);
      } catch (FirnException e) {
        // A service may have started meanwhile.
        if (LockFailures.holder(e).isEmpty()
            || control.isStopped()
            || !withClient(ServiceClient::isServiceWriting)) {
          throw e;
        }
      }
    }
  }

  private <T> T withClient(Function<ServiceClient, T> work) {
    try (ServiceClient client = new ServiceClient(control, lakes, sources)) {
      return work.apply(client);
    }
  }

  /**
   * Takes the source's lock, if need be from a frozen command. Where the lock does not reach every
   * machine, the lake is asked too. Close the result before the source.
   */
  private LockChallenge.Answers lock(Source source) {
    LockChallenge challenge = new LockChallenge(control, lakes, sources);
    try {
      source.lock();
    } catch (FirnException refusal) {
      // A service first says that it is a standby.
      boolean mayWait = service == null || control.activity().health().standby().isPresent();
      if (!mayWait || !challenge.breakIfFrozen(refusal, source)) {
        throw refusal;
      }
      source.lock();
    }
    if (service == null
        && !(source instanceof SupportsServerLock)
        && settings.lake().folder().isEmpty()) {
      try (ServiceClient client = new ServiceClient(control, lakes, sources)) {
        client.requireNoServiceWriting();
      }
    }
    return service == null ? challenge.answer() : () -> {};
  }

  /** Runs work that has the source's lock. A service says so in its lease meanwhile. */
  private <T> T asWriter(Source source, Supplier<T> work) {
    return service == null ? work.get() : service.whileWriting(source, work);
  }

  <T> T withLockedContext(PipelineSettings active, Function<PipelineContext, T> work) {
    return withContext(
        active,
        context -> {
          try (LockChallenge.Answers unused = lock(context.source())) {
            return asWriter(context.source(), () -> work.apply(context));
          }
        });
  }

  <T> T withContext(PipelineSettings active, Function<PipelineContext, T> work) {
    return withLake(
        lake -> {
          try (Source source = sources.get();
              BufferAllocator allocator = new RootAllocator(PipelineContext.MAX_OFF_HEAP_BYTES)) {
            return work.apply(
                new PipelineContext(active, lake, source, sources, allocator, control));
          }
        });
  }

  private Optional<CheckFinding> checkNewRules(PipelineSettings next) {
    try (Source source = next.connect(() -> SourceStateReader.read(settings, lakes))) {
      return PreflightCheck.checkNewRules(next, lakes, source);
    }
  }

  private void serve() {
    try (ServiceLoop loop = new ServiceLoop(new Sessions(), control, lakes, sources)) {
      service = loop;
      try (ChangePublisher unused =
          ChangePublisher.start(
              () -> loop.isActive() ? Optional.of(control.settings()) : Optional.empty(),
              lakes,
              control.activity().publishing())) {
        loop.run();
      }
    } finally {
      service = null;
    }
  }

  /** Runs the one session of a command. */
  SessionOutcome runCommand(PipelineSettings active, SessionGoal goal) {
    if (service != null) {
      // The service carries it out, and has a notifier already.
      return runSession(active, goal);
    }
    return Notifier.duringCommand(
        active,
        lakes,
        control,
        () -> runSession(active, goal),
        outcome -> outcome.complete() && goal.extent() == SessionGoal.Extent.CATCH_UP,
        goal.recopy().tables().isEmpty() && !goal.recopy().all());
  }

  private SessionOutcome runSession(PipelineSettings active, SessionGoal goal) {
    return withExplainedFailures(
        () -> {
          control.activity().sessionStarting();
          try (SessionLake sessionLake = new SessionLake(settings, lakes);
              Source source = sessionSources.apply(sessionLake);
              LockChallenge.Answers unused = lock(source)) {
            Optional<Source.LogState> log = source.logState();
            try (Lake lake = sessionLake.take();
                BufferAllocator allocator = new RootAllocator(PipelineContext.MAX_OFF_HEAP_BYTES)) {
              if (lake instanceof OpenLake open) {
                open.usage().setListener(control.activity().health()::lakeUsed);
              }
              PipelineContext context =
                  new PipelineContext(active, lake, source, sources, allocator, control);
              // The checkpoint table is created before the log, so a log without one is foreign.
              if (log.isPresent()
                  && !goal.recopy().all()
                  && !CheckpointTable.exists(lake, settings.name())) {
                throw LogGapDetector.foreignLogError(active);
              }
              Instant began = Instant.now();
              SessionOutcome outcome =
                  asWriter(
                      source,
                      () -> {
                        try (PipelineSession session = new PipelineSession(context, goal)) {
                          return session.execute(sessionLake);
                        }
                      });
              if (service == null && active.publish().isPresent()) {
                ChangePublisher.catchUp(
                    active, lakes, control.activity().publishing(), began, control::isStopped);
              }
              return outcome;
            }
          } finally {
            control.activity().sessionEnded();
          }
        });
  }

  /** Turns failures of storage, catalog and memory into a {@link FirnException} with a remedy. */
  private <T> T withExplainedFailures(Supplier<T> work) {
    try {
      return work.get();
    } catch (OutOfMemoryException e) {
      throw new FirnException.NeedsDecision(
          "The rows in flight need more than Firn's limit of %d MB outside the heap. Nothing is lost. Exclude the largest columns, or split the pipeline."
              .formatted(PipelineContext.MAX_OFF_HEAP_BYTES >> 20));
    } catch (RuntimeException e) {
      throw Failures.translateLakeFailure(
          "The lake in %s, or the cache in %s,".formatted(settings.lake(), settings.cacheFolder()),
          e);
    }
  }

  /** This engine as its service uses it. */
  private final class Sessions implements ServiceEngine {
    @Override
    public void follow(PipelineSettings active) {
      runSession(active, SessionGoal.CONTINUOUS);
    }

    @Override
    public boolean sync(PipelineSettings active) {
      SessionOutcome outcome = runSession(active, SessionGoal.SYNC);
      LOG.info(outcome.describe(active.name()));
      return !outcome.stopped();
    }

    @Override
    public Optional<Operation<?>> operationFor(Request request) {
      IngestEngine engine = IngestEngine.this;
      return switch (request.kind()) {
        case RecopyOperation.KIND -> Optional.of(RecopyOperation.of(engine, request.arguments()));
        case MaintainOperation.KIND ->
            Optional.of(MaintainOperation.of(engine, request.arguments()));
        default -> Optional.empty();
      };
    }
  }
}
